/* Ends a blocked connection at both ends, out of the packets that they go on sending. */
#pragma once
#include "gate/rewrite.h"
#include "gate/verdict.h"

TG_INLINE enum tg_fate tg_send_instead(tg_context *context, const struct tg_packet *packet,
                                       u32 sequence, u8 flags, bool with_alert)
{
    return tg_rewrite_segment(context, packet, sequence, flags, with_alert) ? TG_FORWARD : TG_DROP;
}

TG_FUNCTION int tg_refuse_server(tg_context *context, struct tg_flow *flow,
                                 const struct tg_packet *packet)
{
    TG_NOT_NULL(flow && packet);
    u32 sequence = packet->payload.sequence, cut = flow->forwarded;

    if (!packet->fragment && tg_past(sequence + packet->payload.length, cut) <= 0)
        return TG_FORWARD;
    tg_count(context, TG_REFUSALS);
    if (packet->tcp_flags & TG_SYN)
        return tg_send_instead(context, packet, sequence - 1, TG_SYN | TG_ACK,
                               flow->alerted && sequence == cut);

    u32 round = flow->refusals++;
    s32 lead = tg_past(sequence, cut);
    /* The server sends again from before the cut, so the client may be standing there. */
    if (lead < 0 && round % 2)
        return tg_send_instead(context, packet, sequence, TG_RST | TG_ACK, false);
    if (flow->alerted)
        return tg_send_instead(context, packet, cut, TG_PSH | TG_ACK, true);
    /* A client that has been reset answers a bare ACK with the reset that the server needs. */
    if (round && (lead > 0 || round % 4 == 2))
        return tg_send_instead(context, packet, cut, TG_ACK, false);
    return tg_send_instead(context, packet, cut, TG_RST | TG_ACK, false);
}

/* The client's first packet after it has the alert becomes the server's reset. */
TG_INLINE enum tg_fate tg_refuse_client(tg_context *context, struct tg_flow *flow,
                                        struct tg_packet *packet)
{
    if (!flow->alerted || flow->server_reset || !(packet->tcp_flags & TG_ACK) ||
        packet->acknowledged != flow->forwarded + TG_ALERT_RECORD)
        return TG_FORWARD;
    flow->server_reset = flow->closed = true;
    return tg_send_instead(context, packet, packet->payload.sequence, TG_RST, false);
}
