/* A live gate as the controller holds it, and what gate/ needs from the host. */
#pragma once
#include <time.h>

#include "host/event_json.h"

#include "gate/tables.h"

#define TG_PUBLISH() __atomic_thread_fence(__ATOMIC_RELEASE)
#define TG_THIS_ENGINE (context->gate->engine)

/* The failed checks, by bit, and after them the troubles. */
#define TG_REASONS (5 + TG_TROUBLES - 1)

/* tlsgate.native.gate reads this as a row of numbers. */
struct tg_tally {
    u64 counters[TG_COUNTERS];
    u64 verdicts[3][2]; /* by tg_verdict, then by whether it was blocked */
    u64 reasons[TG_REASONS];
    u64 flows_watched;
};

struct tg_gate {
    struct tg_settings *settings;
    struct tg_policy *policies;
    u32 *places;
    u64 *marks, *taken, *rates;
    struct tg_flow *flows;
    u32 flow_count;
    struct tg_xdp *xdp; /* null if the tables are on the heap */

    enum tg_engine engine; /* in whose name the host is working just now */
    u8 generation;         /* by which it is judging datagrams just now */
    char name[TG_LONGEST_LABEL];
    struct tg_datagrams *datagrams;
    struct tg_flow *stragglers; /* a ring of flows that found no room, by deadline */
    u32 stragglers_added, stragglers_ended;
    struct tg_tally tally;
    struct tg_lines lines;
    struct tg_lines frames; /* to be sent: each a u16 length, a tg_return and the frame */
};

struct tg_gate *tg_gate_allocate(const char *name, u32 flows);
void tg_gate_start_tables(struct tg_gate *gate);
void tg_gate_add_straggler(struct tg_gate *gate, const struct tg_flow *flow);
void tg_gate_log(struct tg_gate *gate, const struct tg_event *event);
void tg_gate_inspect(struct tg_gate *gate, const void *punt, u32 size, bool from_xdp);

struct tg_packet;
/* `context` holds the frame at packet->frame. */
void tg_gate_send(tg_context *context, const struct tg_packet *packet);

void tg_xdp_close(struct tg_gate *gate);
void tg_xdp_add_counters(const struct tg_gate *gate, u64 *counters);

TG_INLINE u32 tg_bucket_count(u32 flows)
{
    return (flows + TG_WAYS - 1) / TG_WAYS;
}

TG_INLINE struct tg_settings *tg_settings(tg_context *context)
{
    return context->gate->settings;
}

TG_INLINE const struct tg_policy *tg_policy(tg_context *context, u32 generation)
{
    return &context->gate->policies[generation % TG_GENERATIONS];
}

TG_INLINE u64 *tg_marks(tg_context *context, u32 bucket)
{
    return bucket < tg_bucket_count(context->gate->flow_count) ? &context->gate->marks[bucket]
                                                               : NULL;
}

TG_INLINE u32 *tg_places(tg_context *context, u32 bucket)
{
    return tg_marks(context, bucket) ? &context->gate->places[bucket * TG_WAYS] : NULL;
}

/* Whether a watched flow is kept at that place. */
TG_INLINE u64 *tg_taken(tg_context *context, u32 place)
{
    return place < context->gate->flow_count ? &context->gate->taken[place] : NULL;
}

TG_INLINE struct tg_flow *tg_flow(tg_context *context, u32 place)
{
    return place < context->gate->flow_count ? &context->gate->flows[place] : NULL;
}

TG_INLINE u64 *tg_rate(tg_context *context, u32 slot)
{
    return &context->gate->rates[slot];
}

TG_INLINE void tg_count(tg_context *context, enum tg_counter counter)
{
    context->gate->tally.counters[counter]++;
}

TG_INLINE u64 tg_read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

TG_INLINE u64 tg_now(void)
{
    return tg_read_clock(CLOCK_MONOTONIC);
}

TG_INLINE bool tg_emit(tg_context *context, const struct tg_event *event)
{
    tg_gate_log(context->gate, event);
    return true;
}

TG_INLINE const u8 *tg_peek(tg_context *context, u32 offset, u32 size)
{
    return offset + size <= context->size ? context->data + offset : NULL;
}

TG_INLINE u32 tg_size(tg_context *context)
{
    return context->size;
}

TG_INLINE bool tg_reaches(tg_context *context, u32 end)
{
    return end <= context->size;
}

TG_INLINE void tg_store(tg_context *context, u32 offset, const void *bytes, u32 size)
{
    memcpy(context->data + offset, bytes, size);
}

/* A live context lies in a buffer with room for this. */
TG_INLINE bool tg_resize(tg_context *context, u32 size)
{
    context->size = size;
    return true;
}
