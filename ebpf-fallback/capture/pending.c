/* One handshake, from its first hello to its event. */
#include <stdlib.h>

#include "capture/streams.h"
#include "inspector/inspector.h"

#define LONGEST_CLIENT_HELLO (1 << 16)
#define LONGEST_PADDING 6
/* A peer that has got so far beyond a hole is past its handshake, and the hole will stay. */
#define REORDERING_WINDOW (1 << 17)

static bool starts_server_hello(const struct tg_packet *packet)
{
    tg_context context = tg_payload_context(packet);
    return tg_hello_at(&context, 0, context.size, TG_SERVER_HELLO);
}

static void locate_server(struct tg_flow *flow, u32 sequence)
{
    struct tg_pending *pending = flow->pending;
    struct tg_side *server = &flow->sides[!pending->client_side];

    tg_reader_start(&pending->handshake.server, sequence);
    pending->server_located = true;
    pending->server_sent = server->hello_start = server->hello_end = sequence;
}

static void conclude(struct tg_streams *streams, struct tg_flow *flow, u64 *without_hello)
{
    struct tg_pending *pending = flow->pending;
    struct tg_event *event = &pending->handshake.event;
    const struct tg_reader *reader = &pending->handshake.server;

    if (event->findings.progress == TG_NO_HELLO) {
        ++*without_hello;
    } else {
        u32 side = !pending->client_side, end = reader->next + reader->record_left;
        for (struct tg_held *held = flow->held[side]; held; held = held->next)
            if (streams->keep && tg_past(end, held->packet.sequence) > 0)
                streams->keep(streams->keeper, &held->packet, NULL, false);
        flow->sides[side].hello_end = end;
        flow->sides[side].has_hello = true;
        streams->report(streams->owner, event);
    }
    tg_flow_release_all(&streams->flows, flow);
    flow->pending = NULL;
    free(pending);
}

static enum tg_reading read_server(struct tg_streams *streams, struct tg_flow *flow,
                                   const struct tg_packet *packet)
{
    struct tg_pending *pending = flow->pending;
    struct tg_handshake *handshake = &pending->handshake;
    struct tg_side *client = &flow->sides[pending->client_side];
    tg_context context = tg_payload_context(packet);
    struct tg_span span = {0, context.size, packet->sequence};
    u32 before = handshake->server.next;

    if (tg_past(packet->acknowledged, client->hello_end) > 0)
        client->hello_end = packet->acknowledged;
    enum tg_reading reading = tg_read_server(&context, handshake, streams->policy, &span);
    if (handshake->server.next != before && packet->frame.time > handshake->event.time)
        handshake->event.time = packet->frame.time;
    if (reading == TG_NEEDS_MORE &&
        tg_past(packet->sequence + packet->payload.length, handshake->server.next) > 0)
        pending->server_cut_short = true;
    return reading;
}

static enum tg_reading read_segment(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                                    const struct tg_packet *packet)
{
    struct tg_handshake *handshake = &flow->pending->handshake;
    tg_context context = tg_payload_context(packet);

    if (streams->keep)
        streams->keep(streams->keeper, packet, flow->pending, side == flow->pending->client_side);
    if (side != flow->pending->client_side)
        return read_server(streams, flow, packet);
    /* Whether this is TLS is left to the server's answer. */
    if (handshake->client.step < TG_CLIENT_PAST_HELLO &&
        tg_read_client(&context, handshake, &(struct tg_span){0, context.size, packet->sequence}) ==
            TG_NOT_TLS)
        tg_ignore_client(handshake);
    return TG_NEEDS_MORE;
}

static bool must_wait(const struct tg_pending *pending, u32 side, const struct tg_packet *packet)
{
    const struct tg_handshake *handshake = &pending->handshake;

    if (side == pending->client_side)
        return handshake->client.step < TG_CLIENT_PAST_HELLO &&
               tg_is_ahead(&handshake->client, packet->sequence);
    return !pending->server_located || tg_is_ahead(&handshake->server, packet->sequence);
}

/* Reads the packet, if there is one, and then the held segments whose turn has come. */
static void read_on(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                    const struct tg_packet *packet)
{
    enum tg_reading reading = packet ? read_segment(streams, flow, side, packet) : TG_NEEDS_MORE;

    while (reading == TG_NEEDS_MORE && flow->held[side] &&
           !must_wait(flow->pending, side, &flow->held[side]->packet)) {
        const struct tg_packet *held = &flow->held[side]->packet;
        if (tg_past(held->sequence + held->payload.length, flow->sides[side].hello_start) > 0)
            reading = read_segment(streams, flow, side, held);
        tg_flow_release(&streams->flows, flow, side);
    }
    if (reading != TG_NEEDS_MORE)
        conclude(streams, flow, &streams->counters->refused);
}

static bool start(struct tg_streams *streams, struct tg_flow *flow, u32 client_side,
                  struct tg_connection connection, u32 client_sequence)
{
    struct tg_pending *pending = malloc(sizeof(*pending) + streams->keeper_notes_size);
    struct tg_side *client = &flow->sides[client_side];

    if (!(flow->pending = pending)) {
        streams->counters->no_room++;
        return false;
    }
    memset(pending, 0, sizeof(*pending) + streams->keeper_notes_size);
    pending->client_side = client_side;
    pending->handshake.event.connection = connection;
    tg_handshake_start(&pending->handshake, client_sequence, 0);
    client->hello_start = client_sequence;
    client->hello_end = client_sequence + 1;
    client->has_hello = true;
    flow->sides[!client_side].has_hello = false;
    return true;
}

void tg_pending_start_at_client(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                                const struct tg_packet *packet, u32 offset)
{
    if (!start(streams, flow, side, packet->connection, packet->sequence + offset))
        return;
    if (packet->payload.at[offset] != TG_HANDSHAKE)
        tg_ignore_client(&flow->pending->handshake);
    if (packet->flags & TG_ACK)
        locate_server(flow, packet->acknowledged);
    read_on(streams, flow, side, packet);
    read_on(streams, flow, !side, NULL);
}

void tg_pending_start_at_server(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                                const struct tg_packet *packet)
{
    u32 earliest_client_hello = packet->acknowledged - LONGEST_CLIENT_HELLO;

    if (!start(streams, flow, !side, tg_turned_round(packet->connection), earliest_client_hello))
        return;
    tg_ignore_client(&flow->pending->handshake);
    locate_server(flow, packet->sequence);
    read_on(streams, flow, side, packet);
}

/* The ClientHello's ACK number is no guide if it had none, or if only a late copy was captured. */
static bool shows_where_server_starts(const struct tg_flow *flow, u32 side,
                                      const struct tg_packet *packet)
{
    const struct tg_pending *pending = flow->pending;
    u32 expected = flow->sides[side].hello_start;

    if (!pending->server_located)
        return packet->flags & TG_SYN || starts_server_hello(packet);
    return pending->handshake.event.findings.progress == TG_NO_HELLO &&
           (tg_past(packet->sequence, expected) < 0 || !tg_is_near(packet->sequence, expected)) &&
           starts_server_hello(packet);
}

/* Some middleboxes count the Ethernet padding of a bare ACK as data. No record starts with zero. */
static bool is_padding(const struct tg_side *sender, const struct tg_packet *packet)
{
    return packet->sequence == sender->hello_start && packet->payload.length <= LONGEST_PADDING &&
           packet->payload.captured && !*packet->payload.at;
}

static void hold(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                 const struct tg_packet *packet)
{
    struct tg_pending *pending = flow->pending;
    bool from_client = side == pending->client_side;
    u32 awaited = from_client ? pending->handshake.client.next : pending->handshake.server.next;

    if (packet->sequence - awaited < REORDERING_WINDOW ||
        (!from_client && !pending->server_located))
        streams->counters->no_room += !tg_flow_hold(&streams->flows, flow, side, packet);
    else if (!from_client && tg_is_near(packet->sequence, awaited))
        tg_pending_give_up(streams, flow, TG_GAP);
}

void tg_pending_add(struct tg_streams *streams, struct tg_flow *flow, u32 side,
                    const struct tg_packet *packet)
{
    struct tg_pending *pending = flow->pending;
    bool from_client = side == pending->client_side;
    u32 end = packet->sequence + packet->payload.length;

    if (!from_client && shows_where_server_starts(flow, side, packet))
        locate_server(flow, packet->sequence);
    /* A FIN takes a sequence number, so being one further shows nothing. */
    u32 server_sent = from_client ? packet->acknowledged : end;
    if (packet->flags & TG_ACK && tg_past(server_sent - 1, pending->server_sent) > 0)
        pending->server_sent = server_sent - 1;
    if (!packet->payload.length || packet->flags & TG_RST ||
        is_padding(&flow->sides[side], packet) ||
        (tg_past(end, flow->sides[side].hello_start) <= 0 &&
         (from_client || pending->server_located)))
        read_on(streams, flow, side, NULL);
    else if (!must_wait(pending, side, packet))
        read_on(streams, flow, side, packet);
    else
        hold(streams, flow, side, packet);
}

/* A hole may have swallowed a HelloRetryRequest or the end of the plaintext, but not the hello. */
static void read_beyond_hole(struct tg_streams *streams, struct tg_flow *flow, u32 side)
{
    while (flow->held[side] && !starts_server_hello(&flow->held[side]->packet))
        tg_flow_release(&streams->flows, flow, side);
    if (flow->held[side]) {
        locate_server(flow, flow->held[side]->packet.sequence);
        read_on(streams, flow, side, NULL);
    }
}

void tg_pending_give_up(struct tg_streams *streams, struct tg_flow *flow, enum tg_trouble why)
{
    if (flow->pending && flow->pending->handshake.event.findings.progress == TG_NO_HELLO &&
        !flow->pending->server_cut_short)
        read_beyond_hole(streams, flow, !flow->pending->client_side);
    struct tg_pending *pending = flow->pending;
    if (!pending)
        return;
    if (pending->server_cut_short)
        why = TG_TRUNCATED;
    else if (flow->held[!pending->client_side] ||
             tg_is_ahead(&pending->handshake.server, pending->server_sent))
        why = TG_GAP;
    else if (flow->closed)
        why = TG_ABORTED;
    tg_give_up(&pending->handshake, why);
    struct tg_capture_counters *counters = streams->counters;
    conclude(streams, flow,
             pending->server_cut_short ? &counters->cut_short : &counters->unanswered);
}
