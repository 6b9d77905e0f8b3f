/* Finds room in the flow table. A flow that waits for its verdict is never put out before its
 * time is up. */
#pragma once
#include "gate/flows.h"

#define TG_PLACES_TRIED 32

/* Lets the controller reset a silent connection before its flow can be forgotten. */
#define TG_GRACE 2000000000ull

/* 0 if the way's flow is not a watched one that can be spared, and higher the older it is. */
TG_FUNCTION u32 tg_rank_victim(tg_context *context, u32 way, u64 marks, u64 now)
{
    const struct tg_settings *settings = tg_settings(context);
    const struct tg_flow *flow = tg_flow_in(context, way);

    if (!settings || !flow || tg_mark_in(marks, way) <= TG_WATCHED)
        return 0;
    /* With no controller to take its digests, nothing ends the flows that a switch has passed. */
    bool orphaned = flow->left_to_switch && now > settings->swept + TG_GRACE;
    if (!flow->closed && !orphaned && now <= flow->deadline + TG_GRACE)
        return 0;
    return 0xffffff - (flow->deadline > now ? tg_min((flow->deadline - now) >> 20, 0xfffffe) : 0);
}

/* Reserves and returns the way of the watched flow that can best be spared, or TG_NO_FLOW. */
TG_FUNCTION u32 tg_reserve_victim(tg_context *context, u32 bucket, u64 now)
{
    u64 marks = tg_read_marks(context, bucket);
    u32 first = bucket * TG_WAYS, best = 0;

    for (u32 i = 0; i < TG_WAYS; i++) {
        u32 candidate = tg_rank_victim(context, first + i, marks, now) * TG_WAYS + i;
        best = candidate > best ? candidate : best;
    }
    u32 way = first + best % TG_WAYS;
    return best >= TG_WAYS && tg_swap_mark(context, way, marks, TG_RESERVED) ? way : TG_NO_FLOW;
}

/* Reserves a free way, or else one whose flow is only remembered. */
TG_INLINE u32 tg_reserve_way(tg_context *context, u32 bucket, u32 turn)
{
    TG_A_FEW_TIMES(3)
    {
        u64 marks = tg_read_marks(context, bucket), ways = tg_zero_bytes(marks);
        if (!ways) {
            u64 unwatched = ~marks & TG_WATCHED * TG_EACH_BYTE;
            u64 in_turn = unwatched & ~0ull << 8 * (turn % TG_WAYS);
            ways = in_turn ? in_turn : unwatched;
        }
        if (!ways)
            break;
        u32 way = bucket * TG_WAYS + tg_first_way(ways);
        if (tg_swap_mark(context, way, marks, TG_RESERVED))
            return way;
    }
    return TG_NO_FLOW;
}

TG_INLINE u32 tg_take_place(tg_context *context, struct tg_settings *settings)
{
    TG_A_FEW_TIMES(TG_PLACES_TRIED)
    {
        u32 place = settings->next_place++ & settings->place_mask;
        u64 *taken = tg_taken(context, place);
        if (taken && !__sync_val_compare_and_swap(taken, false, true))
            return place;
    }
    return TG_NO_FLOW;
}

/* Reserves room, which the caller fills and then gives to tg_start_watching(). Null if there is
 * none. `evicts` says that it still holds a watched flow. */
TG_INLINE struct tg_flow *tg_reserve_flow(tg_context *context, struct tg_settings *settings,
                                          u64 hash, u64 now, bool *evicts)
{
    u32 bucket = hash & settings->bucket_mask, *places = tg_places(context, bucket);
    u32 way = tg_reserve_way(context, bucket, settings->next_place);

    if (TG_LIKELY(way != TG_NO_FLOW && places)) {
        u32 place = tg_take_place(context, settings);
        struct tg_flow *flow = tg_flow(context, place);
        if (TG_LIKELY(flow)) {
            places[way % TG_WAYS] = flow->place = place;
            flow->way = way;
            return flow;
        }
        tg_set_mark(context, way, TG_FREE);
    }
    *evicts = true;
    return tg_flow_in(context, tg_reserve_victim(context, bucket, now));
}

TG_INLINE void tg_start_watching(tg_context *context, struct tg_settings *settings,
                                 struct tg_flow *flow, u64 hash)
{
    flow->fingerprint = tg_fingerprint(hash);
    flow->watched = true;
    *tg_hint(settings, hash) = tg_hint_check(hash) | flow->place;
    tg_set_mark(context, flow->way, flow->fingerprint | TG_WATCHED);
}
