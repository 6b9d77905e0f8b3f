/* Where a live frame enters the gate: straight from a wire, or punted by a switch. */
#pragma once
#include "gate/punt.h"
#include "gate/segment.h"

/* The platform's: gets a QUIC or DTLS datagram to user space. Returns a tg_fate. */
TG_INLINE int tg_hand_over(tg_context *context, struct tg_packet *packet, bool enforcing);

TG_FUNCTION int tg_may_drop(tg_context *context, const struct tg_packet *packet)
{
    const struct tg_settings *settings = tg_settings(context);
    TG_NOT_NULL(packet && settings);
    const struct tg_policy *policy = tg_policy(context, packet->generation);
    TG_NOT_NULL(policy);

    if (packet->punted)
        return !(packet->flags & TG_COPY);
    return tg_enforces_on(settings, policy, &packet->connection);
}

/* Everything but a TCP segment. */
TG_FUNCTION int tg_gate_other(tg_context *context, struct tg_packet *packet, u32 content)
{
    TG_NOT_NULL(packet);
    struct tg_connection *connection = &packet->connection;
    bool from_inside = packet->flags & TG_FROM_INSIDE;

    if (content == TG_DATAGRAM) {
        connection->transport =
            tg_handshake_datagram_at(context, packet->payload.offset, packet->payload.length,
                                     connection->server_port, from_inside);
        if (connection->transport != TG_TCP)
            return tg_hand_over(context, packet, tg_may_drop(context, packet));
        if (!tg_is_tunnel_port(from_inside ? connection->server_port : connection->client_port))
            return TG_FORWARD;
    }
    if (content == TG_UNREADABLE && tg_may_drop(context, packet))
        return tg_turn_away(context, TG_UNREADABLE_DROPPED, true);
    tg_count(context, TG_UNINSPECTED);
    return TG_FORWARD;
}

TG_INLINE enum tg_fate tg_gate_frame(tg_context *context, struct tg_settings *settings,
                                     struct tg_packet *packet, bool from_inside, u32 at)
{
    enum tg_content content = tg_decode(context, packet, from_inside, at);

    if (TG_LIKELY(content == TG_SEGMENT))
        return tg_gate_segment(context, settings, packet, from_inside);
    return content == TG_HARMLESS ? TG_FORWARD : tg_gate_other(context, packet, content);
}

/* After tg_read_shim(). Says whether the switch needs an answer. */
TG_INLINE bool tg_gate_punt(tg_context *context, struct tg_settings *settings,
                            struct tg_packet *packet)
{
    const u32 at = sizeof(struct tg_shim);
    enum tg_fate fate = packet->flags & TG_FROM_INSIDE
                            ? tg_gate_frame(context, settings, packet, true, at)
                            : tg_gate_frame(context, settings, packet, false, at);

    if (fate == TG_DROP)
        packet->flags |= TG_COPY;
    return !(packet->flags & TG_COPY) || packet->order;
}
