/* What the gate does with a segment from the outside. */
#pragma once
#include "gate/refusal.h"

/* The switch says where the answer starts, so a flow needs no hello to have come this way. With
 * only one direction in view, a ServerHello's own place is that start.
 * Returns the segment's flow, or null with its fate in `fate`. */
TG_INLINE struct tg_flow *tg_admit_answer(tg_context *context, struct tg_settings *settings,
                                          struct tg_packet *packet, struct tg_flow *flow, int *fate)
{
    const struct tg_policy *policy = tg_policy(context, packet->generation);

    TG_NOT_NULL(policy);
    if (flow && (packet->mark == flow->switch_mark || tg_expects_hello_at(flow, packet->mark))) {
        flow->switch_mark = packet->mark;
        return flow;
    }
    bool enforcing = tg_enforces_on(settings, policy, &packet->connection);
    flow = tg_open_flow(context, settings, packet, flow, enforcing);
    if (!flow && (*fate = tg_turn_away(context, TG_NO_ROOM, enforcing)) != TG_DROP)
        packet->order = TG_ORDER_PASS;
    return flow;
}

/* Returns a tg_reading. */
TG_INLINE int tg_inspect_segment(tg_context *context, struct tg_flow *flow,
                                 const struct tg_packet *packet)
{
    const struct tg_policy *policy = tg_policy(context, packet->generation);

    if (TG_UNLIKELY(packet->fragment))
        return tg_give_up(&flow->handshake, TG_FRAGMENTED);
    /* An urgent byte is taken out of the stream by some clients and not by others. */
    if (TG_UNLIKELY(packet->tcp_flags & TG_URG))
        return tg_give_up(&flow->handshake, TG_MALFORMED);
    return policy ? tg_read_server(context, &flow->handshake, policy, &packet->payload)
                  : TG_NEEDS_MORE;
}

TG_INLINE bool tg_reads_alerts(const struct tg_flow *flow)
{
    const struct tg_choice *chosen = &flow->handshake.event.findings.chosen;
    return !(chosen->has & TG_HAS_VERSION && chosen->version == TG_SSL2);
}

TG_INLINE enum tg_fate tg_follow_server(tg_context *context, struct tg_flow *flow,
                                        const struct tg_packet *packet)
{
    const struct tg_reader *reader = &flow->handshake.server;
    const struct tg_findings *findings = &flow->handshake.event.findings;

    if (!packet->fragment &&
        (!flow->start_known || tg_is_ahead(reader, packet->payload.sequence))) {
        if (flow->enforcing)
            return tg_turn_away(context, TG_HELD_BACK, true);
        flow->missed = true;
        return TG_FORWARD;
    }
    bool between_records = reader->next == flow->forwarded && tg_between_records(reader);
    u8 progress = findings->progress;
    int reading = tg_inspect_segment(context, flow, packet);

    if (reading == TG_NOT_TLS) {
        /* It may be the rest of a flight that began before the client's hello. */
        if (tg_leave_pending(flow, TG_PASSED))
            tg_count(context, TG_LET_GO);
    } else if (reading == TG_FINISHED ||
               (flow->enforcing && findings->progress != progress && tg_hello_is_whole(findings))) {
        bool blocked = tg_judge_flow(context, flow, packet->generation);
        if (blocked || reading == TG_FINISHED)
            tg_settle(context, flow, blocked,
                      blocked && packet->flags & TG_DECIDED ? TG_SWITCH : TG_THIS_ENGINE);
        if (blocked) {
            flow->alerted = between_records && tg_reads_alerts(flow);
            return tg_refuse_server(context, flow, packet);
        }
    }
    u32 end = packet->payload.sequence + packet->payload.length;
    if (tg_past(end, flow->forwarded) > 0)
        flow->forwarded = end;
    return TG_FORWARD;
}

TG_INLINE int tg_watch_server(tg_context *context, struct tg_flow *flow,
                              const struct tg_packet *packet)
{
    /* The client ignores a SYN-ACK that acknowledges what it has not sent. */
    if (TG_UNLIKELY(packet->tcp_flags & TG_SYN) && !flow->start_known &&
        packet->acknowledged - flow->hello_sequence <= flow->client_next - flow->hello_sequence)
        tg_answer_starts_at(flow, packet->payload.sequence);
    if (!packet->payload.length && !packet->fragment && !(packet->tcp_flags & TG_URG))
        return TG_FORWARD;
    if (flow->state == TG_BLOCKED)
        return tg_refuse_server(context, flow, packet);
    flow->left_to_switch = false;
    if (packet->flags & TG_COPY)
        flow->enforcing = false;
    return tg_follow_server(context, flow, packet);
}
