/* What the gate does with a segment from the inside. */
#pragma once
#include "gate/refusal.h"

/* A SYN from further before the hello than this opens another connection. */
#define TG_LONGEST_PREAMBLE (1 << 20)

/* The platform's, for a hello that the switch has marked and for which there is no room here. If
 * the server stays silent, the client must be reset before the switch gives the slot away. */
TG_INLINE void tg_reset_at_timeout(tg_context *context, struct tg_packet *packet);

/* Counts in windows of 2^30 ns, as a switch can. */
TG_FUNCTION int tg_exceeds_rate(tg_context *context, const struct tg_packet *packet, u32 limit,
                                u64 seed)
{
    TG_NOT_NULL(packet);
    const union tg_address *client = &packet->connection.client;
    u64 hash = tg_mix(tg_mix(tg_mix(seed, client->halves[0]), client->halves[1]), 0);
    u64 *tally = tg_rate(context, hash % TG_RATE_SLOTS), window = tg_now() >> 30 << 32;

    TG_NOT_NULL(tally);
    if (*tally < window)
        *tally = window;
    return (u32)__sync_fetch_and_add(tally, 1) >= limit;
}

TG_INLINE bool tg_repeats_hello(const struct tg_flow *flow, const struct tg_packet *packet)
{
    if (packet->tcp_flags & TG_SYN || !flow->start_known)
        return packet->payload.sequence == flow->hello_sequence;
    /* A server that does not acknowledge the hello gets it again, with a later ACK number. */
    if (packet->payload.sequence == flow->hello_sequence &&
        packet->acknowledged - flow->start <= flow->forwarded + TG_ALERT_RECORD - flow->start)
        return true;
    return tg_expects_hello_at(flow, packet->acknowledged);
}

/* Returns the hello's flow, or null with the segment's fate in `fate`. */
TG_INLINE struct tg_flow *tg_admit_hello(tg_context *context, struct tg_settings *settings,
                                         struct tg_packet *packet, struct tg_flow *flow,
                                         enum tg_hello_kind hello, int *fate)
{
    const struct tg_policy *policy = tg_policy(context, packet->generation);
    bool in_syn = packet->tcp_flags & TG_SYN, switch_watches = packet->flags & TG_MARKED;

    TG_NOT_NULL(policy);
    packet->mark = in_syn ? packet->payload.sequence - 1 : packet->acknowledged;
    packet->flags = (packet->flags & ~TG_OPENING) | (in_syn ? TG_OPENING : 0);
    if (!switch_watches)
        packet->order = TG_ORDER_CLAIM;
    if (flow && tg_repeats_hello(flow, packet)) {
        flow->switch_mark = packet->mark;
        if (!flow->start_known && !in_syn)
            tg_answer_starts_at(flow, packet->acknowledged);
        /* A segment that the switch diverted can overtake the hello's copy, and open the flow. */
        if (hello == TG_TLS_HELLO && tg_ignores_client(&flow->handshake))
            tg_reader_start(&flow->handshake.client, packet->payload.sequence);
        return flow;
    }

    bool enforcing = tg_enforces_on(settings, policy, &packet->connection);
    if (policy->handshakes_per_second && !packet->punted &&
        tg_exceeds_rate(context, packet, policy->handshakes_per_second, settings->seed) &&
        (*fate = tg_turn_away(context, TG_RATE_LIMITED, enforcing)) == TG_DROP)
        return 0;
    if (!(flow = tg_open_flow(context, settings, packet, flow, enforcing))) {
        if (!packet->punted)
            *fate = tg_turn_away(context, TG_NO_ROOM, enforcing);
        else if (enforcing)
            tg_reset_at_timeout(context, packet);
        return 0;
    }
    flow->left_to_switch = packet->punted;
    if (hello == TG_SSL2_HELLO)
        tg_ignore_client(&flow->handshake);
    return flow;
}

TG_INLINE void tg_follow_client(tg_context *context, struct tg_flow *flow,
                                const struct tg_packet *packet)
{
    u32 end = packet->payload.sequence + packet->payload.length;

    if (tg_past(end, flow->client_next) > 0)
        flow->client_next = end;
    if (packet->payload.length &&
        tg_read_client(context, &flow->handshake, &packet->payload) == TG_NOT_TLS &&
        !tg_has_begun(flow))
        tg_leave_pending(flow, TG_PASSED);

    /* The client has bytes that went by out of order, so they will not come again. */
    if (flow->missed && packet->tcp_flags & TG_ACK &&
        tg_is_ahead(&flow->handshake.server, packet->acknowledged))
        tg_abandon(context, flow, packet->generation, TG_GAP);
}

TG_INLINE int tg_watch_client(tg_context *context, struct tg_flow *flow, struct tg_packet *packet)
{
    if (packet->tcp_flags & TG_SYN && (flow->closed || flow->state == TG_BLOCKED) &&
        flow->hello_sequence - packet->payload.sequence > TG_LONGEST_PREAMBLE) {
        if (flow->state == TG_PENDING && tg_has_begun(flow))
            tg_abandon(context, flow, packet->generation, TG_TRUNCATED);
        flow->state = TG_PASSED;
        return TG_FORWARD;
    }
    if (packet->tcp_flags & (TG_FIN | TG_RST)) {
        flow->closed = true;
        packet->order = TG_ORDER_CLOSE;
    }
    if (flow->state == TG_BLOCKED)
        return tg_refuse_client(context, flow, packet);
    tg_follow_client(context, flow, packet);
    return TG_FORWARD;
}
