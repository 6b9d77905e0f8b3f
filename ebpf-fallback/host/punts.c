/* The controller as an engine: punted frames, handshake datagrams, and a switch's digests. */
#include "host/gate.h"

#include "datagram/datagrams.h"
#include "gate/frame.h"

TG_INLINE int tg_hand_over(tg_context *context, struct tg_packet *packet, bool enforcing)
{
    struct tg_gate *gate = context->gate;
    struct tg_datagram_refusal refusal;
    const struct tg_datagram datagram = {
        .connection = packet->connection,
        .sides_known = true,
        .from_client = packet->flags & TG_FROM_INSIDE,
        .enforcing = enforcing,
        .one_way = gate->settings->one_way,
        .cut = packet->fragment ? TG_FRAGMENTED : TG_NO_TROUBLE,
        .payload = context->data + packet->payload.offset,
        .length = packet->payload.length,
        .time = tg_now() + gate->settings->clock_offset,
    };

    tg_count(context, TG_DATAGRAMS);
    gate->generation = packet->generation;
    switch (tg_datagrams_inspect(gate->datagrams, tg_policy(context, packet->generation), &datagram,
                                 &refusal)) {
    case TG_DATAGRAM_FORWARD:
        return TG_FORWARD;
    case TG_DATAGRAM_UNINSPECTED:
        return tg_turn_away(context, TG_UNINSPECTED, false);
    case TG_DATAGRAM_NO_ROOM:
        return tg_turn_away(context, TG_NO_ROOM, enforcing);
    case TG_DATAGRAM_REFUSE:
        tg_count(context, TG_REFUSALS);
        tg_replace_payload(context, packet, refusal.payload, refusal.length);
        tg_seal(context, packet, TG_IP_UDP, refusal.length);
        return TG_FORWARD;
    default:
        return tg_turn_away(context, TG_HELD_BACK, true);
    }
}

TG_INLINE void tg_reset_at_timeout(tg_context *context, struct tg_packet *packet)
{
    struct tg_flow flow = {
        .deadline = tg_now() + context->gate->settings->timeout,
        .enforcing = true,
        .forwarded = packet->acknowledged,
        .handshake.event.connection = packet->connection,
    };

    tg_keep_link_header(context, &flow, packet);
    tg_gate_add_straggler(context->gate, &flow);
}

/* `from_xdp` is for a frame that the XDP program has counted and handed over. */
void tg_gate_inspect(struct tg_gate *gate, const void *punt, u32 size, bool from_xdp)
{
    u8 buffer[sizeof(struct tg_shim) + TG_LONGEST_FRAME + TG_LONGEST_DATAGRAM_REFUSAL];
    tg_context context = {.data = buffer, .size = size, .gate = gate};
    struct tg_packet packet = {0};

    if (size > sizeof(struct tg_shim) + TG_LONGEST_FRAME) {
        tg_count(&context, TG_UNINSPECTED);
        return;
    }
    memcpy(buffer, punt, size);
    if (!tg_read_shim(&context, &packet))
        return;
    gate->engine = TG_CONTROLLER;
    if (!from_xdp)
        tg_count(&context, TG_PUNTS);
    if (tg_gate_punt(&context, gate->settings, &packet))
        tg_gate_send(&context, &packet);
}

TG_EXPORT void tg_gate_packet_in(struct tg_gate *gate, const void *punt, u32 size)
{
    tg_gate_inspect(gate, punt, size, false);
}

/* What tlsgate.native.gate packs from a digest. */
struct tg_digest {
    struct tg_connection connection;
    u16 version, suite, group;
    u16 mark; /* its low half */
    u8 generation, resumed;
} __attribute__((packed));

/* In one-way mode no second ClientHello tells the flow that the switch has moved its mark. */
static bool awaits_hello_at(const struct tg_flow *flow, u16 mark)
{
    return mark == (u16)flow->switch_mark ||
           (flow->handshake.event.findings.progress == TG_HELLO_RETRIED &&
            mark == (u16)flow->handshake.server.next);
}

/* Logs a handshake that the switch has let through, under the name that its hello gave. */
TG_EXPORT void tg_gate_digest(struct tg_gate *gate, const struct tg_digest *digest)
{
    tg_context context = {.gate = gate};
    struct tg_packet packet = {.connection = digest->connection};
    struct tg_flow nameless = {.handshake.event.connection = digest->connection};

    packet.hash = tg_hash(gate->settings, &packet.connection);
    struct tg_flow *flow = tg_find_flow(&context, gate->settings, &packet);
    if (!flow || !awaits_hello_at(flow, digest->mark))
        flow = &nameless;
    if (flow->state != TG_PENDING)
        return;

    struct tg_findings *findings = &flow->handshake.event.findings;
    if (findings->progress == TG_HELLO_RETRIED)
        findings->retry = findings->chosen;
    findings->chosen = (struct tg_choice){digest->version, digest->suite, digest->group,
                                          TG_HAS_VERSION | TG_HAS_SUITE | TG_HAS_GROUP};
    findings->traits |= digest->resumed ? TG_RESUMED : 0;
    findings->progress = TG_ALL_KNOWN;
    tg_judge_flow(&context, flow, digest->generation % TG_GENERATIONS);
    tg_settle(&context, flow, false, TG_SWITCH);
    tg_stop_watching(&context, flow);
}
