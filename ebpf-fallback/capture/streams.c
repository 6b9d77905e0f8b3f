/* Decides which segments start a handshake. */
#include "capture/streams.h"

#include "inspector/signature.h"

/* A side's first segments are kept if they come early, since a hello may yet come before them. */
#define OPENING_SEGMENTS 32
/* How far into its turn a ClientHello may start, as behind a PROXY protocol header. */
#define LONGEST_PREAMBLE 256
#define SMALLEST_CLIENT_HELLO 28

static void forget(struct tg_streams *streams, struct tg_flow *flow, enum tg_trouble why)
{
    tg_pending_give_up(streams, flow, why);
    tg_flow_remove(&streams->flows, flow);
}

/* The same ports now serve another connection. */
static void start_over(struct tg_streams *streams, struct tg_flow *flow)
{
    flow->closed = true;
    tg_pending_give_up(streams, flow, TG_ABORTED);
    tg_flow_release_all(&streams->flows, flow);
    memset(flow->sides, 0, sizeof(flow->sides));
    flow->closed = false;
    tg_flow_requeue(&streams->flows, flow, TG_FLOWS_OPEN);
}

/* Only a Fast Open handshake relies on the SYN-ACK to say where the answer starts. */
static bool is_stale_syn_ack(const struct tg_flow *flow, u32 side, const struct tg_packet *packet)
{
    const struct tg_side *peer = &flow->sides[!side];

    return flow->pending && !flow->pending->server_located && packet->flags & TG_ACK &&
           packet->acknowledged - peer->initial > peer->next - peer->initial;
}

static void note_syn(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                     const struct tg_packet *packet)
{
    struct tg_side *sender = &flow->sides[side];

    if (sender->has_initial ? sender->initial != packet->sequence || flow->closed
                            : sender->has_next && !tg_is_near(sender->next, packet->sequence))
        start_over(streams, flow);
    sender->initial = packet->sequence;
    sender->has_initial = true;
    if (sender->has_next)
        return;
    sender->next = sender->turn_start = packet->sequence;
    sender->turn_answers = packet->acknowledged;
    sender->has_next = true;
    sender->has_turn = packet->flags & TG_ACK;
    /* A SYN-ACK may answer a Fast Open ClientHello, and its number then tells nothing. */
    const struct tg_side *peer = &flow->sides[!side];
    sender->turn_is_answer = peer->has_initial && peer->initial != packet->acknowledged;
}

/* True if no earlier data of the sender's present turn has been seen. */
static bool opens_turn(struct tg_side *sender, const struct tg_packet *packet)
{
    s32 received = tg_past(packet->acknowledged, sender->turn_answers);

    if (!sender->has_turn || received > 0 || !tg_is_near(packet->sequence, sender->next)) {
        sender->turn_is_answer = !sender->has_turn || (u32)received >= SMALLEST_CLIENT_HELLO;
        sender->turn_answers = packet->acknowledged;
        sender->has_turn = true;
    } else if (received < 0 || tg_past(packet->sequence, sender->turn_start) > 0) {
        return false;
    }
    sender->turn_start = packet->sequence;
    sender->turn_is_plain = false;
    return true;
}

static bool is_repeat(const struct tg_side *sender, u32 sequence)
{
    return sender->has_hello &&
           sequence - sender->hello_start < sender->hello_end - sender->hello_start;
}

/* Returns its offset, or -1. */
static int find_client_hello(tg_context *context, u32 furthest)
{
    const u8 *at = context->data, *end = at + tg_min(context->size, furthest + 1);

    for (; at; at = memchr(at + 1, TG_HANDSHAKE, end - at - 1))
        if (tg_hello_at(context, at - context->data, context->data + context->size - at,
                        TG_CLIENT_HELLO))
            return at - context->data;
    return -1;
}

/* Where no ClientHello was seen, a ServerHello must open the answer to bytes that could have been
 * one. In the midst of a download it is only data. */
static bool could_answer_hello(const struct tg_flow *flow, u32 side, const struct tg_packet *packet)
{
    const struct tg_side *peer = &flow->sides[!side];

    return flow->sides[side].turn_is_answer &&
           !(peer->turn_is_plain && peer->next == packet->acknowledged);
}

/* True if the segment starts a handshake. `in_order` says that nothing is missing before it. */
static bool look_for_hello(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                           const struct tg_packet *packet, bool opens, bool in_order)
{
    struct tg_side *sender = &flow->sides[side];
    tg_context context = tg_payload_context(packet);
    bool may_start = opens && !sender->has_hello && sender->data_segments < OPENING_SEGMENTS;

    if (context.size < TG_SIGNATURE_SIZE) {
        streams->counters->cut_short += may_start && packet->payload.length >= TG_SIGNATURE_SIZE;
        return false;
    }
    if (tg_hello_at(&context, 0, context.size, TG_SERVER_HELLO)) {
        if (opens && could_answer_hello(flow, side, packet)) {
            tg_pending_start_at_server(streams, flow, side, packet);
            return true;
        }
        streams->counters->stray_hellos++;
        return false;
    }
    int offset = find_client_hello(&context, may_start ? LONGEST_PREAMBLE : 0);
    if (offset >= 0 && !is_repeat(sender, packet->sequence + offset))
        tg_pending_start_at_client(streams, flow, side, packet, offset);
    else if (opens)
        sender->turn_is_plain = in_order || !memcmp(context.data + context.size - 2, "\r\n", 2);
    return offset >= 0;
}

static bool is_hello_of_another_connection(const struct tg_flow *flow, u32 side,
                                           const struct tg_packet *packet)
{
    const struct tg_side *sender = &flow->sides[side];
    tg_context context = tg_payload_context(packet);
    bool from_client = side == flow->pending->client_side;

    if (!from_client && flow->pending->handshake.event.findings.progress == TG_NO_HELLO)
        return false;
    return !tg_is_near(packet->sequence, sender->hello_start) &&
           tg_hello_at(&context, 0, context.size, from_client ? TG_CLIENT_HELLO : TG_SERVER_HELLO);
}

static void add_data(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                     const struct tg_packet *packet)
{
    struct tg_side *sender = &flow->sides[side];
    const struct tg_side *peer = &flow->sides[!side];
    u32 end = packet->sequence + packet->payload.length;
    bool in_order = sender->has_next ? tg_past(packet->sequence, sender->next) <= 0
                                     : peer->has_turn && peer->turn_answers == packet->sequence;
    bool is_new = !sender->has_next || tg_past(packet->sequence, sender->next) >= 0;
    bool opens = opens_turn(sender, packet);

    if (!sender->has_next || tg_past(end, sender->next) > 0 || !tg_is_near(end, sender->next))
        sender->next = end;
    sender->has_next = true;
    if (flow->pending) {
        tg_pending_add(streams, flow, side, packet);
    } else if (is_repeat(sender, packet->sequence)) {
        if (streams->keep && is_new)
            streams->keep(streams->keeper, packet, NULL, false);
    } else if (!look_for_hello(streams, flow, side, packet, opens, in_order) &&
               !sender->has_hello && sender->data_segments < OPENING_SEGMENTS) {
        if (++sender->data_segments == OPENING_SEGMENTS)
            tg_flow_release_all(&streams->flows, flow);
        else if (!in_order || flow->held[side])
            tg_flow_hold(&streams->flows, flow, side, packet);
    }
}

static void note_closing(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                         const struct tg_packet *packet)
{
    struct tg_side *sender = &flow->sides[side], *peer = &flow->sides[!side];

    flow->closed = true;
    sender->sent_fin |= !!(packet->flags & TG_FIN);
    peer->fin_arrived |= peer->sent_fin && packet->acknowledged == peer->next + 1;
    if (sender->fin_arrived && peer->fin_arrived)
        tg_flow_requeue(&streams->flows, flow, TG_FLOWS_DELIVERED);
}

static struct tg_flow *first_to_go(struct tg_flows *flows)
{
    return TAILQ_FIRST(&flows->by_age[TG_FLOWS_DELIVERED])
               ?: TAILQ_FIRST(&flows->by_age[TG_FLOWS_OPEN]);
}

void tg_streams_add(struct tg_streams *streams, const struct tg_packet *packet)
{
    struct tg_flows *flows = &streams->flows;
    u32 side;

    if (flows->count == TG_MOST_FLOWS) {
        streams->counters->no_room += first_to_go(flows)->pending != NULL;
        forget(streams, first_to_go(flows), TG_TIMEOUT);
    }
    struct tg_flow *flow = tg_flow_of(flows, packet, &side);
    if (!flow) {
        streams->counters->no_room++;
        return;
    }
    if (packet->flags & TG_SYN && is_stale_syn_ack(flow, side, packet))
        return;
    if (packet->flags & TG_SYN)
        note_syn(streams, flow, side, packet);
    else if (flow->pending && is_hello_of_another_connection(flow, side, packet))
        start_over(streams, flow);
    if (packet->payload.length && !(packet->flags & TG_RST))
        add_data(streams, flow, side, packet);
    else if (flow->pending)
        tg_pending_add(streams, flow, side, packet);
    if (flow->closed || packet->flags & (TG_FIN | TG_RST))
        note_closing(streams, flow, side, packet);
}

void tg_streams_expire(struct tg_streams *streams, u64 now)
{
    /* A mirror's second copy of a packet still needs its flow. */
    static const u64 idle_seconds[] = {[TG_FLOWS_OPEN] = TG_IDLE_SECONDS, [TG_FLOWS_DELIVERED] = 1};
    struct tg_flow *flow;

    for (u32 queue = 0; queue < TG_FLOW_QUEUES; queue++)
        while ((flow = TAILQ_FIRST(&streams->flows.by_age[queue])) &&
               flow->last_second + idle_seconds[queue] < now / TG_SECOND)
            forget(streams, flow, TG_TIMEOUT);
}

void tg_streams_finish(struct tg_streams *streams)
{
    while (streams->flows.count)
        forget(streams, first_to_go(&streams->flows), TG_TRUNCATED);
}
