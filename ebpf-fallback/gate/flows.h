/* The flow table. A flow hashes to a bucket and takes one of its eight ways.
 *
 *   marks    a byte for each way, a word for each bucket: all that bulk traffic ever reads
 *   places   for each way, where its flow is kept
 *   hints    the latest places by hash, few enough to stay in the cache
 *   flows    given out in turn, so that the handshakes under way lie close together
 *
 * A flow that is no longer watched is remembered until its way or its place is needed. */
#pragma once
#include "gate/packet.h"

#define TG_NO_FLOW 0xffffffffu
#define TG_EACH_BYTE 0x0101010101010101ull
#define TG_PLACE_BITS 22

/* A mark is free, or reserved, or a fingerprint from 1 to 127 with or without TG_WATCHED. */
enum { TG_FREE = 0, TG_WATCHED = 0x80, TG_RESERVED = 0x80 };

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
    const volatile u64 *marks = tg_marks(context, bucket);
    return marks ? *marks : 0;
}

/* `way` counts through all the buckets. */
TG_INLINE u8 tg_mark_in(u64 marks, u32 way)
{
    return marks >> 8 * (way % TG_WAYS);
}

TG_INLINE bool tg_may_be_watched(tg_context *context, const struct tg_settings *settings, u64 hash)
{
    u64 marks = tg_read_marks(context, hash & settings->bucket_mask);
    return tg_zero_bytes(marks ^ (tg_fingerprint(hash) | TG_WATCHED) * TG_EACH_BYTE);
}

TG_INLINE void tg_set_mark(tg_context *context, u32 way, u8 mark)
{
    volatile u8 *marks = (volatile u8 *)tg_marks(context, way / TG_WAYS);
    TG_PUBLISH();
    if (marks)
        marks[way % TG_WAYS] = mark;
}

/* False if the bucket's marks are no longer `marks`. */
TG_INLINE bool tg_swap_mark(tg_context *context, u32 way, u64 marks, u8 mark)
{
    u64 *bucket = tg_marks(context, way / TG_WAYS);
    u64 changed = marks ^ (u64)(tg_mark_in(marks, way) ^ mark) << 8 * (way % TG_WAYS);
    return bucket && __sync_val_compare_and_swap(bucket, marks, changed) == marks;
}

TG_INLINE struct tg_flow *tg_flow_in(tg_context *context, u32 way)
{
    const u32 *places = tg_places(context, way / TG_WAYS);
    return places ? tg_flow(context, places[way % TG_WAYS]) : 0;
}

TG_INLINE u32 *tg_hint(struct tg_settings *settings, u64 hash)
{
    return &settings->hints[(hash >> 32) % TG_HINTS];
}

/* The bits of a hint that lie above the place. */
TG_INLINE u32 tg_hint_check(u64 hash)
{
    return (u32)hash >> TG_PLACE_BITS << TG_PLACE_BITS;
}

TG_INLINE bool tg_belongs_to(const struct tg_flow *flow, const struct tg_connection *b)
{
    const struct tg_connection *a = &flow->handshake.event.connection;
    return !(
        (a->client.halves[0] ^ b->client.halves[0]) | (a->client.halves[1] ^ b->client.halves[1]) |
        (a->server.halves[0] ^ b->server.halves[0]) | (a->server.halves[1] ^ b->server.halves[1]) |
        (a->client_port ^ b->client_port) | (a->server_port ^ b->server_port));
}

/* Of `ways`, the place of the packet's flow. */
TG_FUNCTION u32 tg_search_bucket(tg_context *context, const struct tg_packet *packet, u32 bucket,
                                 u64 ways)
{
    TG_NOT_NULL(packet);
    for (int i = 0; i < TG_WAYS && ways; i++, ways &= ways - 1) {
        const struct tg_flow *flow = tg_flow_in(context, bucket * TG_WAYS + tg_first_way(ways));
        if (flow && tg_belongs_to(flow, &packet->connection))
            return flow->place;
    }
    return TG_NO_FLOW;
}

/* The packet's flow, watched or not, or null. */
TG_INLINE struct tg_flow *tg_find_flow(tg_context *context, struct tg_settings *settings,
                                       const struct tg_packet *packet)
{
    u32 bucket = packet->hash & settings->bucket_mask;
    u64 fingerprints = tg_read_marks(context, bucket) & 0x7f * TG_EACH_BYTE;
    u64 ways = tg_zero_bytes(fingerprints ^ tg_fingerprint(packet->hash) * TG_EACH_BYTE);

    if (!ways)
        return 0;
    struct tg_flow *flow =
        tg_flow(context, *tg_hint(settings, packet->hash) ^ tg_hint_check(packet->hash));
    if (TG_LIKELY(flow && tg_belongs_to(flow, &packet->connection)))
        return flow;
    return tg_flow(context, tg_search_bucket(context, packet, bucket, ways));
}

TG_INLINE void tg_stop_watching(tg_context *context, struct tg_flow *flow)
{
    volatile u64 *taken = tg_taken(context, flow->place);

    if (flow->watched && taken) {
        flow->watched = false;
        tg_set_mark(context, flow->way, flow->fingerprint);
        *taken = false;
    }
}
