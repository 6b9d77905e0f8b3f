/* Ends the flows whose time is up, and forgets old ones. */
#include "host/gate.h"

#include <stdlib.h>

#include "datagram/datagrams.h"
#include "gate/punt.h"
#include "gate/rewrite.h"
#include "gate/verdict.h"

/* A closed flow is watched for so many timeouts more, unless its room is needed. */
#define LINGER 10
#define STRAGGLERS 65536

/* Sends an order to the switch, if there is one, and with `flags` a segment to the side `to`. */
static void send_segment(struct tg_gate *gate, const struct tg_flow *flow, enum tg_side to,
                         u8 flags, enum tg_order order)
{
    const struct tg_connection *ends = &flow->handshake.event.connection;
    const union tg_address *addresses[] = {&ends->client, &ends->server};
    const u16 ports[] = {ends->client_port, ends->server_port};
    const u8 *link = (const u8 *)flow->link;
    u8 frame[TG_LONGEST_LINK_HEADER + TG_IPV6_HEADER + TG_TCP_HEADER] = {0};
    tg_context context = {.data = frame, .size = sizeof(frame), .gate = gate};
    struct tg_packet packet = {
        .connection = *ends,
        .network = flow->link_length,
        .transport = flow->link_length + (ends->ipv6 ? TG_IPV6_HEADER : TG_IPV4_HEADER),
        .flags = (to == TG_OUTSIDE ? TG_FROM_INSIDE : 0) | (flags ? 0 : TG_COPY),
        .order = order,
        .in_port = flow->ports[!to],
        .out_port = flow->ports[to],
        .mark = flow->switch_mark,
    };
    u8 *ip = frame + packet.network;

    memcpy(frame, link, flow->link_length);
    if (flow->link_from_inside != (to == TG_OUTSIDE)) {
        memcpy(frame, link + ETH_ALEN, ETH_ALEN);
        memcpy(frame + ETH_ALEN, link, ETH_ALEN);
    }
    if (ends->ipv6) {
        memcpy(ip, (u8[]){0x60, 0, 0, 0, 0, 0, TG_IP_TCP, 64}, 8);
        memcpy(ip + 8, addresses[!to], 16);
        memcpy(ip + 24, addresses[to], 16);
    } else {
        memcpy(ip, (u8[]){0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, TG_IP_TCP}, 10);
        memcpy(ip + 12, &addresses[!to]->words[3], 4);
        memcpy(ip + 16, &addresses[to]->words[3], 4);
    }
    tg_store16(&context, packet.transport, ports[!to]);
    tg_store16(&context, packet.transport + 2, ports[to]);
    packet.payload.offset = packet.transport + TG_TCP_HEADER;
    tg_rewrite_segment(&context, &packet, to == TG_INSIDE ? flow->forwarded : flow->client_next,
                       flags, false);
    tg_gate_send(&context, &packet);
}

/* Whether a handshake that never came to anything must be stopped. It has no event. */
static bool blocks_silence(tg_context *context, const struct tg_flow *flow)
{
    struct tg_flow trial = *flow;
    tg_give_up(&trial.handshake, TG_TIMEOUT);
    return tg_judge_flow(context, &trial, context->gate->settings->generation);
}

/* A reset has an effect only on an end that still stands where the gate last saw it. */
static void time_out(tg_context *context, struct tg_flow *flow)
{
    struct tg_gate *gate = context->gate;
    bool stops = flow->state == TG_BLOCKED;

    if (flow->state == TG_PENDING && tg_has_begun(flow)) {
        tg_abandon(context, flow, gate->settings->generation, TG_TIMEOUT);
        stops = flow->state == TG_BLOCKED;
        send_segment(gate, flow, TG_INSIDE, 0, stops ? TG_ORDER_BLOCK : TG_ORDER_PASS);
    } else if (flow->state == TG_PENDING) {
        tg_count(context, flow->missed ? TG_UNINSPECTED : TG_UNANSWERED);
        stops = blocks_silence(context, flow);
    }
    if (stops && !flow->closed && flow->start_known) {
        send_segment(gate, flow, TG_INSIDE, TG_RST, TG_NO_ORDER);
        send_segment(gate, flow, TG_OUTSIDE, TG_RST, TG_NO_ORDER);
    }
    send_segment(gate, flow, TG_INSIDE, 0, TG_ORDER_CLOSE);
    flow->closed = flow->timed_out = true;
    if (flow->state == TG_PASSED)
        tg_stop_watching(context, flow);
}

static void sweep_flow(tg_context *context, u32 way, u64 marks, u64 now)
{
    struct tg_gate *gate = context->gate;
    struct tg_flow *flow = tg_flow_in(context, way);
    u8 mark = tg_mark_in(marks, way);

    if (mark == TG_FREE || mark == TG_RESERVED || now < flow->deadline)
        return;
    if (!(mark & TG_WATCHED)) {
        tg_swap_mark(context, way, marks, TG_FREE);
    } else if (!flow->timed_out || (flow->state == TG_PENDING && tg_has_begun(flow))) {
        time_out(context, flow);
    } else if (now > flow->deadline + LINGER * gate->settings->timeout) {
        send_segment(gate, flow, TG_INSIDE, 0, TG_ORDER_PASS);
        flow->state = TG_PASSED;
        tg_stop_watching(context, flow);
    }
}

static struct tg_flow *oldest_straggler(struct tg_gate *gate)
{
    return gate->stragglers_added == gate->stragglers_ended
               ? NULL
               : &gate->stragglers[gate->stragglers_ended % STRAGGLERS];
}

/* A client that has had an answer has moved on, and ignores the reset. */
static void end_straggler(struct tg_gate *gate)
{
    const struct tg_flow *flow = oldest_straggler(gate);

    if (blocks_silence(&(tg_context){.gate = gate}, flow))
        send_segment(gate, flow, TG_INSIDE, TG_RST, TG_NO_ORDER);
    gate->stragglers_ended++;
}

void tg_gate_add_straggler(struct tg_gate *gate, const struct tg_flow *flow)
{
    if (!gate->stragglers)
        gate->stragglers = aligned_alloc(_Alignof(struct tg_flow), STRAGGLERS * sizeof(*flow));
    if (!gate->stragglers)
        return;
    if (gate->stragglers_added - gate->stragglers_ended == STRAGGLERS)
        end_straggler(gate);
    gate->stragglers[gate->stragglers_added++ % STRAGGLERS] = *flow;
}

TG_EXPORT void tg_gate_sweep(struct tg_gate *gate)
{
    tg_context context = {.gate = gate};
    struct tg_settings *settings = gate->settings;
    u64 now = tg_now();

    settings->clock_offset = tg_read_clock(CLOCK_REALTIME) - now;
    settings->swept = now;
    gate->engine = gate->xdp ? TG_XDP : TG_CONTROLLER;
    for (u32 way = 0; way < gate->flow_count; way++)
        sweep_flow(&context, way, tg_read_marks(&context, way / TG_WAYS), now);
    while (oldest_straggler(gate) && oldest_straggler(gate)->deadline <= now)
        end_straggler(gate);
    gate->generation = settings->generation;
    tg_datagrams_expire(gate->datagrams, tg_policy(&context, gate->generation),
                        now + settings->clock_offset, TG_TIMEOUT);
}

/* Has a switch that lost its state mark again the flows that the gate is watching. */
TG_EXPORT void tg_gate_restore_marks(struct tg_gate *gate)
{
    tg_context context = {.gate = gate};

    for (u32 way = 0; way < gate->flow_count; way++) {
        const struct tg_flow *flow = tg_flow_in(&context, way);
        u8 mark = tg_mark_in(tg_read_marks(&context, way / TG_WAYS), way);

        if (mark > TG_WATCHED && flow->state != TG_PASSED && !flow->closed)
            send_segment(gate, flow, TG_INSIDE, 0, TG_ORDER_CLAIM);
    }
}
