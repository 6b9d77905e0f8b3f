/* Opens a flow, and settles it: the one place where a live handshake gets its event. */
#pragma once
#include "gate/room.h"
#include "inspector/inspector.h"

enum tg_fate { TG_FORWARD, TG_DROP };

TG_INLINE bool tg_enforces_on(const struct tg_settings *settings, const struct tg_policy *policy,
                              const struct tg_connection *connection)
{
    return settings->enforcing && tg_in_scope(policy, connection);
}

TG_INLINE bool tg_has_begun(const struct tg_flow *flow)
{
    return flow->handshake.event.findings.progress != TG_NO_HELLO;
}

/* Judges what is known so far, and says whether the gate should block it. */
TG_INLINE int tg_judge_flow(tg_context *context, struct tg_flow *flow, u32 generation)
{
    const struct tg_settings *settings = tg_settings(context);
    const struct tg_policy *policy = tg_policy(context, generation);
    TG_NOT_NULL(settings && policy);
    struct tg_event *event = &flow->handshake.event;

    event->time = tg_now() + settings->clock_offset;
    event->generation = generation;
    tg_judge(policy, event);
    return flow->enforcing && event->judgement.blocks;
}

/* False if another CPU, or the controller, has settled it first. */
TG_INLINE bool tg_leave_pending(struct tg_flow *flow, enum tg_flow_state state)
{
    return __sync_val_compare_and_swap(&flow->state, TG_PENDING, state) == TG_PENDING;
}

/* After tg_judge_flow(). */
TG_INLINE int tg_settle(tg_context *context, struct tg_flow *flow, u32 blocked, u32 engine)
{
    struct tg_event *event = &flow->handshake.event;

    if (!tg_leave_pending(flow, blocked ? TG_BLOCKED : TG_PASSED))
        return 0;
    event->blocked = blocked;
    event->engine = engine;
    if (!tg_emit(context, event))
        tg_count(context, TG_EVENTS_LOST);
    return 0;
}

/* Settles a flow of which no more will be read. */
TG_FUNCTION int tg_abandon(tg_context *context, struct tg_flow *flow, u32 generation, u32 trouble)
{
    TG_NOT_NULL(flow);
    tg_give_up(&flow->handshake, flow->missed ? TG_GAP : trouble);
    return tg_settle(context, flow, tg_judge_flow(context, flow, generation), TG_THIS_ENGINE);
}

TG_INLINE void tg_answer_starts_at(struct tg_flow *flow, u32 start)
{
    flow->start = flow->forwarded = flow->handshake.server.next = start;
    flow->start_known = true;
}

TG_INLINE void tg_keep_link_header(tg_context *context, struct tg_flow *flow,
                                   const struct tg_packet *packet)
{
    const tg_loose_u64 *link = (const void *)tg_peek(context, packet->frame, sizeof(flow->link));
    bool from_inside = packet->flags & TG_FROM_INSIDE;

    if (link) {
        for (u32 i = 0; i < sizeof(flow->link) / 8; i++)
            flow->link[i] = link[i];
    }
    flow->link_length = packet->network - packet->frame;
    flow->link_from_inside = from_inside;
    flow->ports[TG_INSIDE] = from_inside ? packet->in_port : packet->out_port;
    flow->ports[TG_OUTSIDE] = from_inside ? packet->out_port : packet->in_port;
}

/* Makes the packet's connection pending, after the `earlier` one between the same ends, if any.
 * packet->mark and TG_OPENING say where the answer starts. Null if there is no room. */
TG_INLINE struct tg_flow *tg_open_flow(tg_context *context, struct tg_settings *settings,
                                       const struct tg_packet *packet, struct tg_flow *earlier,
                                       bool enforcing)
{
    struct tg_flow *flow = earlier;
    bool from_inside = packet->flags & TG_FROM_INSIDE, evicts = earlier && earlier->watched;
    u64 now = tg_now();

    if (!evicts) {
        /* No search must find it in place of the new one. */
        if (earlier)
            earlier->handshake.event.connection = (struct tg_connection){0};
        flow = tg_reserve_flow(context, settings, packet->hash, now, &evicts);
    }
    if (!flow)
        return 0;
    if (evicts && flow->state == TG_PENDING && tg_has_begun(flow))
        tg_abandon(context, flow, packet->generation, TG_TRUNCATED);

    /* First, lest the controller take the new flow for one whose time is up. */
    flow->deadline = now + settings->timeout;
    TG_PUBLISH();
    __builtin_memset(flow, 0, __builtin_offsetof(struct tg_flow, fingerprint));
    flow->enforcing = enforcing;
    flow->switch_mark = packet->mark;
    flow->hello_sequence = flow->client_next =
        from_inside ? packet->payload.sequence : packet->acknowledged;
    tg_keep_link_header(context, flow, packet);
    flow->handshake.event.connection = packet->connection;
    tg_handshake_start(&flow->handshake, flow->hello_sequence, 0);
    if (!from_inside)
        tg_ignore_client(&flow->handshake);
    if (!(packet->flags & TG_OPENING))
        tg_answer_starts_at(flow, packet->mark);
    tg_start_watching(context, settings, flow, packet->hash);
    return flow;
}

/* Whether a hello that acknowledges `position` belongs to the flow's connection. */
TG_INLINE bool tg_expects_hello_at(const struct tg_flow *flow, u32 position)
{
    bool retried = flow->handshake.event.findings.traits & TG_RETRIED;
    return flow->start_known &&
           position - flow->start <= (retried ? flow->handshake.server.next - flow->start : 0);
}

TG_INLINE enum tg_fate tg_turn_away(tg_context *context, enum tg_counter why, bool enforcing)
{
    tg_count(context, why);
    return enforcing ? TG_DROP : TG_FORWARD;
}
