/* Takes a TCP segment to its flow, and keeps the flow's mark, here and on a switch, in step. */
#pragma once
#include "gate/from_client.h"
#include "gate/from_server.h"

/* Whether the segment could make its connection pending. */
TG_INLINE enum tg_hello_kind tg_opening_hello(tg_context *context,
                                              const struct tg_settings *settings,
                                              const struct tg_packet *packet, bool from_inside)
{
    if (!from_inside && !settings->one_way)
        return TG_NOT_A_HELLO;
    return tg_hello_at(context, packet->payload.offset, packet->payload.length,
                       from_inside ? TG_CLIENT_HELLO : TG_SERVER_HELLO);
}

TG_INLINE void tg_follow_state(tg_context *context, struct tg_flow *flow, struct tg_packet *packet)
{
    if (flow->state == TG_PASSED)
        tg_stop_watching(context, flow);
    if (packet->order == TG_ORDER_CLAIM)
        return;
    packet->mark = flow->switch_mark;
    if (flow->state == TG_PASSED)
        packet->order = TG_ORDER_PASS;
    else if (flow->state == TG_BLOCKED && flow->closed)
        packet->order = TG_ORDER_CLOSE;
    else if (flow->state == TG_BLOCKED && !(packet->flags & TG_FROM_INSIDE))
        packet->order = TG_ORDER_BLOCK;
}

TG_INLINE enum tg_fate tg_gate_client_segment(tg_context *context, struct tg_settings *settings,
                                              struct tg_packet *packet, struct tg_flow *flow,
                                              enum tg_hello_kind hello)
{
    int fate = TG_FORWARD;

    if (hello)
        flow = tg_admit_hello(context, settings, packet, flow, hello, &fate);
    if (!flow || flow->state == TG_PASSED)
        return fate;
    fate = tg_watch_client(context, flow, packet);
    tg_follow_state(context, flow, packet);
    return fate;
}

TG_INLINE enum tg_fate tg_gate_server_segment(tg_context *context, struct tg_settings *settings,
                                              struct tg_packet *packet, struct tg_flow *flow,
                                              enum tg_hello_kind hello)
{
    bool marked = packet->flags & TG_MARKED;
    bool unwatched = !flow || flow->state == TG_PASSED || (hello && flow->closed);
    int fate = TG_FORWARD;

    if (!marked && TG_UNLIKELY(unwatched)) {
        packet->mark = packet->payload.sequence;
        /* The switch could not parse it, and must say whether it watches the flow. */
        if (packet->punted)
            packet->order = hello ? TG_ORDER_CLAIM : TG_ORDER_LOOK_UP;
        if (packet->punted || !hello)
            return TG_FORWARD;
    }
    if ((marked || unwatched) && !(flow = tg_admit_answer(context, settings, packet, flow, &fate)))
        return fate;
    if (flow->state != TG_PASSED)
        fate = tg_watch_server(context, flow, packet);
    tg_follow_state(context, flow, packet);
    return fate;
}

TG_INLINE enum tg_fate tg_gate_segment(tg_context *context, struct tg_settings *settings,
                                       struct tg_packet *packet, bool from_inside)
{
    enum tg_hello_kind hello = tg_opening_hello(context, settings, packet, from_inside);

    packet->hash = tg_hash(settings, &packet->connection);
    if (TG_LIKELY(!packet->punted && !hello && !tg_may_be_watched(context, settings, packet->hash)))
        return TG_FORWARD;
    struct tg_flow *flow = tg_find_flow(context, settings, packet);
    return from_inside ? tg_gate_client_segment(context, settings, packet, flow, hello)
                       : tg_gate_server_segment(context, settings, packet, flow, hello);
}
