#include "capture/decode.h"

#include <netinet/in.h>

#include "capture/layers.h"
#include "inspector/datagram_signature.h"

#define MOST_HEADERS 48
#define OVER_IP(protocol) (TG_IP_PROTOCOL + (protocol))

/* Captures taken above segmentation offload have no length in their IP headers. */
static void bound(struct tg_cursor *cursor, u32 stated, u32 uncounted)
{
    if (stated) {
        cursor->rest.length = stated + uncounted;
        cursor->rest.captured = tg_min(cursor->rest.captured, cursor->rest.length);
    }
}

/* A first fragment is read at once too, since a filter on ports captures none of the others. */
static u32 reassemble(struct tg_cursor *cursor, struct tg_fragments *fragments,
                      struct tg_fragment fragment)
{
    if (cursor->overrun)
        return TG_BAD_HEADER;
    if (!fragment.offset && !fragment.more)
        return OVER_IP(fragment.protocol);
    cursor->packet->frame.data = NULL;
    if (cursor->partial || !tg_fragments_add(fragments, cursor->packet, &fragment, &cursor->rest)) {
        cursor->partial = true;
        return fragment.offset ? TG_OF_NO_INTEREST : OVER_IP(fragment.protocol);
    }
    return OVER_IP(fragment.protocol);
}

static u32 pass_ipv4(struct tg_cursor *cursor, struct tg_fragments *fragments)
{
    struct tg_connection *connection = &cursor->packet->connection;
    u32 size = 4 * (tg_peek(cursor, 0, 1) & 15), placing = tg_peek(cursor, 6, 2);
    u8 protocol = tg_peek(cursor, 9, 1);
    struct tg_fragment fragment = {tg_peek(cursor, 4, 2) << 8 | protocol, (placing & 0x1fff) * 8,
                                   placing & 0x2000, protocol};

    connection->client = (union tg_address){.words = {0, 0, htonl(0xffff)}};
    connection->server = connection->client;
    connection->client.words[3] = htonl(tg_peek(cursor, 12, 4));
    connection->server.words[3] = htonl(tg_peek(cursor, 16, 4));
    connection->ipv6 = false;
    bound(cursor, tg_peek(cursor, 2, 2), 0);
    if (size < 20)
        return TG_BAD_HEADER;
    tg_then(cursor, size, 0);
    return reassemble(cursor, fragments, fragment);
}

static u32 pass_ipv6(struct tg_cursor *cursor)
{
    struct tg_connection *connection = &cursor->packet->connection;

    if (cursor->rest.captured >= 40) {
        memcpy(&connection->client, cursor->rest.at + 8, sizeof(connection->client));
        memcpy(&connection->server, cursor->rest.at + 24, sizeof(connection->server));
    }
    connection->ipv6 = true;
    bound(cursor, tg_peek(cursor, 4, 2), 40);
    return tg_then(cursor, 40, OVER_IP(tg_peek(cursor, 6, 1)));
}

static u32 pass_ipv6_fragment(struct tg_cursor *cursor, struct tg_fragments *fragments)
{
    u32 placing = tg_peek(cursor, 2, 2);
    struct tg_fragment fragment = {tg_peek(cursor, 4, 4), placing & ~7, placing & 1,
                                   tg_peek(cursor, 0, 1)};
    tg_then(cursor, 8, 0);
    return reassemble(cursor, fragments, fragment);
}

static void note_ports(struct tg_cursor *cursor)
{
    cursor->packet->connection.client_port = tg_peek(cursor, 0, 2);
    cursor->packet->connection.server_port = tg_peek(cursor, 2, 2);
}

static u32 pass_tcp(struct tg_cursor *cursor)
{
    struct tg_packet *packet = cursor->packet;
    u32 size = 4 * (tg_peek(cursor, 12, 1) >> 4);

    note_ports(cursor);
    packet->flags = tg_peek(cursor, 13, 1);
    packet->sequence = tg_peek(cursor, 4, 4) + !!(packet->flags & TG_SYN);
    packet->acknowledged = tg_peek(cursor, 8, 4);
    return size < 20 ? TG_BAD_HEADER : tg_then(cursor, size, TG_FOUND);
}

static u32 pass_udp(struct tg_cursor *cursor)
{
    struct tg_connection *connection = &cursor->packet->connection;
    u32 length = tg_peek(cursor, 4, 2);

    note_ports(cursor);
    if (length >= 8 && length < cursor->rest.length)
        bound(cursor, length, 0);
    if (tg_then(cursor, 8, 0))
        return TG_BAD_HEADER;
    tg_context context = {.data = cursor->rest.at, .size = cursor->rest.captured};
    u16 port = connection->client_port == TG_QUIC_PORT ? TG_QUIC_PORT : connection->server_port;
    connection->transport = tg_handshake_datagram_at(&context, 0, context.size, port, false);
    if (connection->transport != TG_TCP)
        return cursor->partial ? TG_OF_NO_INTEREST : TG_FOUND;
    u32 layer = tg_pass_udp_tunnel(cursor, connection->server_port);
    return layer == TG_OF_NO_INTEREST ? tg_pass_udp_tunnel(cursor, connection->client_port) : layer;
}

static u32 pass_header(struct tg_cursor *cursor, struct tg_fragments *fragments, u32 layer)
{
    switch (layer) {
    case TG_ANY_IP:
    case TG_IPV4:
    case TG_IPV6:
    case OVER_IP(IPPROTO_IPIP):
    case OVER_IP(IPPROTO_IPV6):
        if (tg_peek(cursor, 0, 1) >> 4 == 4)
            return pass_ipv4(cursor, fragments);
        return tg_peek(cursor, 0, 1) >> 4 == 6 ? pass_ipv6(cursor) : TG_BAD_HEADER;
    case OVER_IP(IPPROTO_TCP):
        return pass_tcp(cursor);
    case OVER_IP(IPPROTO_UDP):
        return pass_udp(cursor);
    case OVER_IP(IPPROTO_HOPOPTS):
    case OVER_IP(IPPROTO_ROUTING):
    case OVER_IP(IPPROTO_DSTOPTS):
        return tg_then(cursor, 8 + 8 * tg_peek(cursor, 1, 1), OVER_IP(tg_peek(cursor, 0, 1)));
    case OVER_IP(IPPROTO_AH):
        return tg_then(cursor, 8 + 4 * tg_peek(cursor, 1, 1), OVER_IP(tg_peek(cursor, 0, 1)));
    case OVER_IP(IPPROTO_FRAGMENT):
        return pass_ipv6_fragment(cursor, fragments);
    case OVER_IP(IPPROTO_GRE):
        return tg_pass_gre(cursor);
    case OVER_IP(IPPROTO_MPLS):
        return TG_MPLS;
    case OVER_IP(IPPROTO_ETHERNET):
        return TG_ETHERNET;
    case OVER_IP(97): /* EtherIP */
        return tg_then(cursor, 2, TG_ETHERNET);
    default:
        return tg_pass_link_header(cursor, layer);
    }
}

bool tg_decode(const struct tg_frame *frame, struct tg_fragments *fragments,
               struct tg_capture_counters *counters, struct tg_packet *packet)
{
    bool snapped = frame->captured < frame->length;
    struct tg_cursor cursor = {
        .rest = {frame->data, frame->captured, snapped ? frame->length : frame->captured},
        .packet = packet,
    };

    *packet = (struct tg_packet){.frame = *frame, .connection.vlan = TG_NO_VLAN};
    u32 layer = tg_pass_capture_header(&cursor, frame->link_type);
    for (u32 headers = 0; layer < TG_FOUND; headers++)
        layer = headers < MOST_HEADERS ? pass_header(&cursor, fragments, layer) : TG_BAD_HEADER;
    if (layer == TG_UNKNOWN_LINK)
        counters->unknown_link++;
    else if (layer == TG_BAD_HEADER && !cursor.partial)
        ++*(snapped ? &counters->cut_short : &counters->unreadable);
    if (cursor.partial) {
        cursor.rest.length = cursor.rest.captured;
        packet->flags &= ~TG_FIN;
    }
    packet->payload = cursor.rest;
    return layer == TG_FOUND;
}
