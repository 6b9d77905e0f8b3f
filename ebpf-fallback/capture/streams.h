/* Finds the TLS handshakes among TCP segments, and feeds each to the inspector in order. */
#pragma once
#include "capture/flows.h"
#include "inspector/handshake.h"

/* The capture time for which a silent connection is remembered. */
#define TG_IDLE_SECONDS 120

/* A handshake that is being read. */
struct tg_pending {
    struct tg_handshake handshake;
    u8 client_side;
    bool server_located, server_cut_short;
    u32 server_sent;    /* the furthest that the server is known to have got */
    u64 keeper_notes[]; /* zeroed at the start */
};

struct tg_streams {
    const struct tg_policy *policy;
    struct tg_capture_counters *counters;
    void *owner, *keeper;
    void (*report)(void *owner, struct tg_event *event); /* not yet judged */
    /* If set, gets each segment of a handshake just before it is read. `pending` is NULL for the
     * rest of the record in which the handshake was settled, and for a datagram. */
    void (*keep)(void *keeper, const struct tg_packet *packet, struct tg_pending *pending,
                 bool from_client);
    size_t keeper_notes_size;
    struct tg_flows flows;
};

/* streams.c */
void tg_streams_add(struct tg_streams *streams, const struct tg_packet *packet);
void tg_streams_expire(struct tg_streams *streams, u64 now);
void tg_streams_finish(struct tg_streams *streams);

/* pending.c */
void tg_pending_start_at_client(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                                const struct tg_packet *packet, u32 offset);
void tg_pending_start_at_server(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                                const struct tg_packet *packet);
void tg_pending_add(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                    const struct tg_packet *packet);
void tg_pending_give_up(struct tg_streams *streams, struct tg_flow *flow, enum tg_trouble why);

/* Sequence numbers that are further apart belong to different connections. */
TG_INLINE bool tg_is_near(u32 sequence, u32 start)
{
    return sequence - start + (1 << 16) < 1 << 24;
}

TG_INLINE tg_context tg_payload_context(const struct tg_packet *packet)
{
    return (tg_context){.data = packet->payload.at, .size = packet->payload.captured};
}
