/* Follows QUIC handshakes. No client can finish one without the server's Initial packets, so each
 * of those that comes from outside must prove, by its keys, which connection it belongs to. */
#include "datagram/following.h"
#include "datagram/quic_frames.h"

#define SHORTEST_FIRST_DATAGRAM 1200
#define CRYPTO_ERROR 0x100
#define REASON "refused by the network's TLS policy"

static bool open_as(struct tg_udp_visit *visit, struct tg_udp_flow *flow, enum tg_quic_side side,
                    const struct tg_quic_packet *packet, struct tg_cursor *frames)
{
    return tg_quic_dialect_of(flow->quic.client_version) &&
           tg_quic_open(visit->datagrams->crypto, &flow->quic.secrets, side, packet, frames);
}

static struct tg_udp_flow *first_in_state(struct tg_udp_flow *flow, enum tg_udp_state state)
{
    while (flow && flow->state != state)
        flow = tg_udp_older(flow);
    return flow;
}

/* A client whose version cannot be spoken is told of those that can. */
static enum tg_datagram_fate refuse(struct tg_udp_visit *visit, struct tg_quic_packet packet)
{
    struct tg_quic_state *quic = &visit->flow->quic;
    u8 *out = visit->refusal->payload, frame[8 + sizeof(REASON)], *end;

    if (!tg_quic_dialect_of(quic->client_version)) {
        end = tg_quic_put_header(out, TG_QUIC_LONG_HEADER, 0, &packet.destination,
                                 &quic->secrets.first_id);
        visit->refusal->length = tg_put_number(end, (u64)TG_QUIC_V1 << 32 | TG_QUIC_V2, 8) - out;
        return TG_DATAGRAM_REFUSE;
    }
    if (packet.type == TG_QUIC_UNKNOWN_VERSION)
        packet.version = quic->client_version;
    end = tg_put_number(frame, TG_FRAME_CLOSE, 1);
    end = tg_put_number(end, 0x4000 | CRYPTO_ERROR | TG_HANDSHAKE_FAILURE, 2);
    end = tg_put_number(end, TG_FRAME_CRYPTO << 8 | strlen(REASON), 2);
    end = mempcpy(end, REASON, strlen(REASON));
    visit->refusal->length = tg_quic_seal(visit->datagrams->crypto, &quic->secrets, TG_QUIC_SERVER,
                                          &packet, frame, end - frame, out);
    return visit->refusal->length ? TG_DATAGRAM_REFUSE : TG_DATAGRAM_DROP;
}

static enum tg_datagram_fate unless_blocked(struct tg_udp_visit *visit,
                                            const struct tg_quic_packet *packet,
                                            enum tg_datagram_fate fate)
{
    return visit->datagram->enforcing && visit->flow->state == TG_UDP_BLOCKED
               ? refuse(visit, *packet)
               : fate;
}

/* After a Retry or a Version Negotiation the client starts afresh, and so does a flow. */
static enum tg_datagram_fate begin(struct tg_udp_visit *visit, const struct tg_quic_packet *packet,
                                   const struct tg_quic_secrets *secrets)
{
    if (tg_udp_begin(visit, TG_SENT_BY_CLIENT, &packet->source)) {
        visit->flow->quic.secrets = *secrets;
        visit->flow->quic.client_version = packet->version;
        return TG_DATAGRAM_FORWARD;
    }
    return visit->from_outside ? TG_DATAGRAM_FORWARD : TG_DATAGRAM_NO_ROOM;
}

/* The attempt that the server turned down need not hold its place for a whole timeout. */
static void note_second_attempt(struct tg_udp_visit *visit)
{
    struct tg_udp_flow *first = tg_udp_older(visit->flow);

    if (first && first->quic.turned_down && !first->answered) {
        first->expendable = true;
        tg_udp_touch(&visit->datagrams->flows, first, visit->datagram->time);
    }
}

static void read_client_frames(struct tg_udp_visit *visit, struct tg_cursor frames)
{
    struct tg_fragment crypto;
    enum tg_quic_frame frame;

    while ((frame = tg_quic_next_frame(&frames, &crypto)) >= TG_FRAME_PADDING) {
        if (frame == TG_FRAME_CRYPTO)
            tg_udp_read_client(visit, &crypto);
        else if (frame == TG_FRAME_CLOSE)
            tg_udp_give_up(visit, TG_ABORTED);
    }
}

/* Whether a packet that does not open is at least no outside server's. */
static bool is_clients(const struct tg_udp_visit *visit, const struct tg_quic_packet *packet)
{
    return visit->from_inside || (tg_udp_flow_of(visit, TG_SENT_BY_CLIENT, &packet->source) &&
                                  !tg_udp_flow_of(visit, TG_SENT_BY_SERVER, &packet->destination));
}

static enum tg_datagram_fate inspect_client_initial(struct tg_udp_visit *visit,
                                                    const struct tg_quic_packet *packet)
{
    struct tg_udp_flow *flow = tg_udp_flow_of(visit, TG_SENT_BY_CLIENT, &packet->source);
    struct tg_cursor frames;

    while (flow && !open_as(visit, flow, TG_QUIC_CLIENT, packet, &frames))
        flow = tg_udp_older(flow);
    if (flow) {
        tg_udp_resume(visit, flow);
    } else {
        struct tg_quic_secrets secrets = {.first_id = packet->destination};
        if (!tg_quic_open(visit->datagrams->crypto, &secrets, TG_QUIC_CLIENT, packet, &frames))
            return is_clients(visit, packet) ? TG_DATAGRAM_FORWARD : tg_udp_unreadable(visit);
        enum tg_datagram_fate fate = begin(visit, packet, &secrets);
        if (!visit->flow)
            return fate;
        note_second_attempt(visit);
    }
    read_client_frames(visit, frames);
    return TG_DATAGRAM_FORWARD;
}

static bool take_from_server(void *visit, const struct tg_fragment *crypto)
{
    return tg_udp_read_server(visit, crypto->data, crypto->length, crypto->offset);
}

static void note_answer(struct tg_udp_flow *flow, const struct tg_quic_packet *packet)
{
    flow->answered = true;
    flow->quic.server_version = packet->version;
    flow->quic.server_id = packet->source;
}

static enum tg_datagram_fate read_server_frames(struct tg_udp_visit *visit,
                                                const struct tg_quic_packet *packet,
                                                struct tg_cursor frames)
{
    struct tg_udp_flow *flow = visit->flow;
    struct tg_fragment crypto;
    enum tg_quic_frame frame;
    u32 furthest = 0;
    bool kept = true;

    while ((frame = tg_quic_next_frame(&frames, &crypto)) >= TG_FRAME_PADDING) {
        if (frame == TG_FRAME_CLOSE)
            tg_udp_give_up(visit, TG_ABORTED);
        if (frame != TG_FRAME_CRYPTO)
            continue;
        note_answer(flow, packet);
        kept &= tg_backlog_offer(&flow->server_backlog, &crypto, take_from_server, visit);
        if (crypto.offset + crypto.length > furthest)
            furthest = crypto.offset + crypto.length;
    }
    if (frame == TG_FRAMES_BROKEN)
        tg_udp_give_up(visit, TG_MALFORMED);
    if (flow->state == TG_UDP_PASSED)
        return TG_DATAGRAM_FORWARD;
    if (tg_is_ahead(&flow->handshake.server, furthest))
        return tg_udp_early(visit, kept);
    return frame == TG_FRAMES_BROKEN ? tg_udp_unreadable(visit) : TG_DATAGRAM_FORWARD;
}

/* Two servers behind one address may both answer a client, which takes the first that it hears. */
enum kinship { SAME_SERVER, FIRST_SERVER, OTHER_SERVER, KINSHIPS };

static enum kinship kinship_of(const struct tg_udp_flow *flow, const struct tg_quic_packet *packet)
{
    if (!flow->answered)
        return FIRST_SERVER;
    return flow->quic.server_version == packet->version &&
                   !memcmp(&flow->quic.server_id, &packet->source, sizeof(packet->source))
               ? SAME_SERVER
               : OTHER_SERVER;
}

static bool begin_twin(struct tg_udp_visit *visit, const struct tg_udp_flow *flow)
{
    struct tg_udp_flow original = *flow;

    if (!tg_udp_begin(visit, TG_SENT_BY_SERVER, &original.key.client_id))
        return false;
    visit->flow->quic = original.quic;
    visit->flow->handshake.event = original.handshake.event;
    visit->flow->handshake.event.findings = (struct tg_findings){0};
    visit->flow->handshake.event.time = visit->datagram->time;
    visit->flow->handshake.client = original.handshake.client;
    visit->flow->handshake.name_read = original.handshake.name_read;
    return true;
}

static enum tg_datagram_fate inspect_initial(struct tg_udp_visit *visit,
                                             const struct tg_quic_packet *packet)
{
    struct tg_udp_flow *newest = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, &packet->destination);
    struct tg_cursor frames;

    for (enum kinship kinship = SAME_SERVER; kinship < KINSHIPS; kinship++) {
        for (struct tg_udp_flow *flow = newest; flow; flow = tg_udp_older(flow)) {
            if (kinship_of(flow, packet) != kinship ||
                !open_as(visit, flow, TG_QUIC_SERVER, packet, &frames))
                continue;
            if (kinship != OTHER_SERVER)
                tg_udp_resume(visit, flow);
            else if (!begin_twin(visit, flow))
                return TG_DATAGRAM_NO_ROOM;
            return unless_blocked(visit, packet, read_server_frames(visit, packet, frames));
        }
    }
    return inspect_client_initial(visit, packet);
}

/* A client that has handshake keys while no hello has passed got one by a way around the gate. */
static enum tg_datagram_fate inspect_handshake(struct tg_udp_visit *visit,
                                               const struct tg_quic_packet *packet)
{
    if (!visit->datagram->enforcing)
        return TG_DATAGRAM_FORWARD;
    struct tg_udp_flow *flow = visit->from_inside
                                   ? tg_udp_flow_of(visit, TG_SENT_BY_CLIENT, &packet->source)
                                   : tg_udp_flow_of(visit, TG_SENT_BY_SERVER, &packet->destination);
    if (!flow || first_in_state(flow, TG_UDP_PASSED))
        return TG_DATAGRAM_FORWARD;
    if (flow->state == TG_UDP_BLOCKED)
        return TG_DATAGRAM_DROP;
    return visit->from_inside ? tg_udp_unreadable(visit) : TG_DATAGRAM_FORWARD;
}

static struct tg_udp_flow *first_in_version(struct tg_udp_flow *flow, u32 version)
{
    while (flow && flow->quic.client_version != version && flow->quic.server_version != version)
        flow = tg_udp_older(flow);
    return flow;
}

static enum tg_datagram_fate inspect_unknown_version(struct tg_udp_visit *visit,
                                                     const struct tg_quic_packet *packet)
{
    struct tg_udp_flow *newest = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, &packet->destination);
    struct tg_udp_flow *flow = first_in_version(newest, packet->version);

    /* The server may have moved a client of a known version to this one. */
    if (!flow && newest && !newest->answered && tg_quic_dialect_of(newest->quic.client_version))
        flow = newest;
    if (flow) {
        tg_udp_resume(visit, flow);
        note_answer(flow, packet);
        tg_udp_give_up(visit, TG_UNSUPPORTED_VERSION);
        return unless_blocked(visit, packet, TG_DATAGRAM_FORWARD);
    }
    flow = tg_udp_flow_of(visit, TG_SENT_BY_CLIENT, &packet->source);
    if ((flow = first_in_version(flow, packet->version)))
        tg_udp_resume(visit, flow);
    else if (packet->length >= SHORTEST_FIRST_DATAGRAM || visit->datagram->cut)
        return begin(visit, packet, &(struct tg_quic_secrets){.first_id = packet->destination});
    return TG_DATAGRAM_FORWARD;
}

static enum tg_datagram_fate inspect_packet(struct tg_udp_visit *visit,
                                            const struct tg_quic_packet *packet)
{
    struct tg_udp_flow *flow;

    switch (packet->type) {
    case TG_QUIC_INITIAL:
        return packet->whole ? inspect_initial(visit, packet) : TG_DATAGRAM_FORWARD;
    case TG_QUIC_HANDSHAKE:
        return inspect_handshake(visit, packet);
    case TG_QUIC_RETRY:
    case TG_QUIC_NEGOTIATION:
        if ((flow = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, &packet->destination)))
            flow->quic.turned_down = true;
        return TG_DATAGRAM_FORWARD;
    case TG_QUIC_UNKNOWN_VERSION:
        /* Behind another packet, it is padding. */
        if (packet->start == visit->datagram->payload)
            return inspect_unknown_version(visit, packet);
        __attribute__((fallthrough));
    default:
        return TG_DATAGRAM_FORWARD;
    }
}

/* The missing end may hold an Initial packet, with the connection ids of the first packet. */
static enum tg_datagram_fate inspect_missing_end(struct tg_udp_visit *visit,
                                                 const struct tg_quic_packet *first)
{
    struct tg_udp_flow *flow = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, &first->destination);

    if (flow) {
        tg_udp_resume(visit, flow);
        if (flow->state == TG_UDP_PASSED)
            return TG_DATAGRAM_FORWARD;
        if (first->type == TG_QUIC_INITIAL && !first->whole && !flow->answered)
            note_answer(flow, first);
        return unless_blocked(visit, first, tg_udp_cut_short(visit));
    }
    if (tg_udp_flow_of(visit, TG_SENT_BY_CLIENT, &first->source))
        return TG_DATAGRAM_FORWARD;
    if (visit->from_outside)
        return tg_udp_unreadable(visit);
    /* The header alone gives the keys to the server's answer. */
    if (first->type == TG_QUIC_INITIAL)
        return begin(visit, first, &(struct tg_quic_secrets){.first_id = first->destination});
    return TG_DATAGRAM_FORWARD;
}

enum tg_datagram_fate tg_quic_inspect(struct tg_udp_visit *visit)
{
    struct tg_cursor rest = {.at = visit->datagram->payload, .left = visit->datagram->length};
    struct tg_quic_packet first, packet;

    if (!tg_quic_next_packet(&rest, &first))
        return visit->datagram->cut && visit->from_outside ? tg_udp_unreadable(visit)
                                                           : TG_DATAGRAM_FORWARD;
    enum tg_datagram_fate fate = inspect_packet(visit, &first);
    while (tg_quic_next_packet(&rest, &packet))
        fate = tg_sterner(fate, inspect_packet(visit, &packet));
    if (visit->datagram->cut && first.type < TG_QUIC_RETRY)
        fate = tg_sterner(fate, inspect_missing_end(visit, &first));
    return fate;
}
