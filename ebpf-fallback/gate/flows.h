/* The flow table. A bucket is one word with a mark byte for each of its eight flows, so a packet
 * that belongs to no watched flow costs one load. */
#pragma once
#include "gate/packet.h"

#define TG_NO_FLOW 0xffffffffu
#define TG_EACH_BYTE 0x0101010101010101ull

/* A mark is free, or reserved, or a fingerprint from 1 to 127 with or without TG_WATCHED. */
enum { TG_FREE = 0, TG_WATCHED = 0x80, TG_RESERVED = 0x80 };

/* Lets the controller reset a silent connection before its flow can be forgotten. */
#define TG_GRACE 2000000000ull

TG_INLINE u64 tg_mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

TG_INLINE u64 tg_hash(const struct tg_settings *settings, const struct tg_connection *connection)
{
    const union tg_address *client = &connection->client, *server = &connection->server;
    u64 hash = settings->seed;

    if (client->halves[0] | server->halves[0]) {
        hash = tg_mix(tg_mix(hash, client->halves[0]), server->halves[0]);
        hash = tg_mix(hash, client->halves[1] << 32 | (u32)server->halves[1]);
    }
    hash = tg_mix(hash, client->halves[1] >> 32 | server->halves[1] >> 32 << 32);
    return tg_mix(hash, (u32)connection->client_port << 16 | connection->server_port);
}

TG_INLINE u8 tg_fingerprint(u64 hash)
{
    return ((hash >> 48) * 127 >> 16) + 1;
}

/* Sets the top bit of each byte that is zero. */
TG_INLINE u64 tg_zero_bytes(u64 word)
{
    const u64 low = 0x7f * TG_EACH_BYTE;
    return ~(((word & low) + low) | word | low);
}

/* The index of the lowest byte whose top bit is set. */
TG_INLINE u32 tg_first_way(u64 ways)
{
    return (((ways & -ways) >> 7) * 0x0001020304050607 >> 56) % TG_WAYS;
}

TG_INLINE u64 tg_read_marks(tg_context *context, u32 bucket)
{
    u64 *marks = tg_marks(context, bucket);
    return marks ? *(volatile u64 *)marks : 0;
}

TG_INLINE bool tg_may_be_watched(tg_context *context, const struct tg_settings *settings, u64 hash)
{
    u64 marks = tg_read_marks(context, hash & settings->bucket_mask);
    return tg_zero_bytes(marks ^ (tg_fingerprint(hash) | TG_WATCHED) * TG_EACH_BYTE);
}

TG_INLINE void tg_set_mark(tg_context *context, u32 index, u8 mark)
{
    volatile u8 *marks = (volatile u8 *)tg_marks(context, index / TG_WAYS);
    TG_PUBLISH();
    if (marks)
        marks[index % TG_WAYS] = mark;
}

/* False if the bucket is no longer `marks`. */
TG_INLINE bool tg_swap_mark(tg_context *context, u32 index, u64 marks, u8 mark)
{
    u64 *bucket = tg_marks(context, index / TG_WAYS);
    u32 shift = 8 * (index % TG_WAYS);
    u64 changed = (marks & ~(0xffull << shift)) | (u64)mark << shift;
    return bucket && __sync_val_compare_and_swap(bucket, marks, changed) == marks;
}

TG_INLINE bool tg_same_ends(const struct tg_connection *a, const struct tg_connection *b)
{
    return !(
        (a->client.halves[0] ^ b->client.halves[0]) | (a->client.halves[1] ^ b->client.halves[1]) |
        (a->server.halves[0] ^ b->server.halves[0]) | (a->server.halves[1] ^ b->server.halves[1]) |
        (a->client_port ^ b->client_port) | (a->server_port ^ b->server_port));
}

/* The index of the packet's flow, watched or not, or TG_NO_FLOW. */
TG_INLINE u32 tg_find_flow(tg_context *context, const struct tg_packet *packet, u32 bucket)
{
    u64 fingerprints = tg_read_marks(context, bucket) & 0x7f * TG_EACH_BYTE;
    u64 ways = tg_zero_bytes(fingerprints ^ tg_fingerprint(packet->hash) * TG_EACH_BYTE);

    for (int i = 0; i < TG_WAYS && ways; i++, ways &= ways - 1) {
        u32 index = bucket * TG_WAYS + tg_first_way(ways);
        const struct tg_flow *flow = tg_flow(context, index);
        if (flow && tg_same_ends(&flow->handshake.event.connection, &packet->connection))
            return index;
    }
    return TG_NO_FLOW;
}

/* In a full bucket: the passed flow that is oldest, or else the watched one that can best be
 * spared. A flow that waits for its verdict is never chosen before its time is up. */
TG_FUNCTION u32 tg_rank_victim(tg_context *context, u32 index, u32 mark, u64 now)
{
    const struct tg_flow *flow = tg_flow(context, index);
    if (!flow || mark == TG_RESERVED)
        return 0;
    u32 youth = flow->deadline > now ? tg_min((flow->deadline - now) >> 20, 0xfffffe) : 0;
    if (!(mark & TG_WATCHED))
        return 0x2ffffff - youth;
    return flow->spare || now > flow->deadline + TG_GRACE ? 0x1ffffff - youth : 0;
}

TG_FUNCTION u32 tg_choose_victim(tg_context *context, u32 bucket, u64 marks, u64 now)
{
    u32 best = 0;
    for (u32 way = 0; way < TG_WAYS; way++) {
        u32 rank = tg_rank_victim(context, bucket * TG_WAYS + way, (u8)(marks >> 8 * way), now);
        u32 candidate = rank * TG_WAYS + way;
        best = candidate > best ? candidate : best;
    }
    return best >= TG_WAYS ? bucket * TG_WAYS + best % TG_WAYS : TG_NO_FLOW;
}

/* Reserves room for a flow. The caller fills it and then sets its mark. */
TG_INLINE u32 tg_reserve_flow(tg_context *context, u32 bucket, u64 now, bool *was_watched)
{
    for (int attempt = 0; attempt < 3; attempt++) {
        u64 marks = tg_read_marks(context, bucket), free = tg_zero_bytes(marks);
        u32 index = free ? bucket * TG_WAYS + tg_first_way(free)
                         : tg_choose_victim(context, bucket, marks, now);
        if (index == TG_NO_FLOW)
            break;
        *was_watched = marks >> 8 * (index % TG_WAYS) & TG_WATCHED;
        if (tg_swap_mark(context, index, marks, TG_RESERVED))
            return index;
    }
    return TG_NO_FLOW;
}
