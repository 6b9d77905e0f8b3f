#include "capture/decode.h"

#include <endian.h>
#include <netinet/in.h>
#include <pcap/dlt.h>

#include "capture/layers.h"
#include "inspector/datagram_signature.h"

#define MOST_HEADERS 48
#define OVER_IP(protocol) (TG_IP_PROTOCOL + (protocol))

/* Captures taken above segmentation offload have no length in their IP headers. */
static void bound(struct tg_decoding *decoding, u32 stated, u32 uncounted)
{
    if (stated) {
        decoding->rest.length = stated + uncounted;
        decoding->rest.captured = tg_min(decoding->rest.captured, decoding->rest.length);
    }
}

/* A first fragment is read at once too, since a filter on ports captures none of the others. */
static u32 reassemble(struct tg_decoding *decoding, struct tg_fragments *fragments,
                      struct tg_ip_fragment fragment)
{
    if (decoding->overrun)
        return TG_BAD_HEADER;
    if (!fragment.offset && !fragment.more)
        return OVER_IP(fragment.protocol);
    decoding->packet->frame.data = NULL;
    if (decoding->partial ||
        !tg_fragments_add(fragments, decoding->packet, &fragment, &decoding->rest)) {
        decoding->partial = true;
        return fragment.offset ? TG_OF_NO_INTEREST : OVER_IP(fragment.protocol);
    }
    return OVER_IP(fragment.protocol);
}

static union tg_address mapped(u32 ipv4)
{
    return (union tg_address){.halves = {0, htobe64(0xffffull << 32 | ipv4)}};
}

static u32 pass_ipv4(struct tg_decoding *decoding, struct tg_fragments *fragments)
{
    struct tg_connection *connection = &decoding->packet->connection;
    u32 size = 4 * (tg_peek(decoding, 0, 1) & 15), placing = tg_peek(decoding, 6, 2);
    u8 protocol = tg_peek(decoding, 9, 1);
    struct tg_ip_fragment fragment = {tg_peek(decoding, 4, 2) << 8 | protocol,
                                      (placing & 0x1fff) * 8, placing & 0x2000, protocol};

    connection->client = mapped(tg_peek(decoding, 12, 4));
    connection->server = mapped(tg_peek(decoding, 16, 4));
    connection->ipv6 = false;
    bound(decoding, tg_peek(decoding, 2, 2), 0);
    if (size < 20)
        return TG_BAD_HEADER;
    tg_then(decoding, size, 0);
    return reassemble(decoding, fragments, fragment);
}

static u32 pass_ipv6(struct tg_decoding *decoding)
{
    struct tg_connection *connection = &decoding->packet->connection;

    if (decoding->rest.captured >= 40) {
        memcpy(&connection->client, decoding->rest.at + 8, sizeof(connection->client));
        memcpy(&connection->server, decoding->rest.at + 24, sizeof(connection->server));
    }
    connection->ipv6 = true;
    bound(decoding, tg_peek(decoding, 4, 2), 40);
    return tg_then(decoding, 40, OVER_IP(tg_peek(decoding, 6, 1)));
}

static u32 pass_ipv6_fragment(struct tg_decoding *decoding, struct tg_fragments *fragments)
{
    u32 placing = tg_peek(decoding, 2, 2);
    struct tg_ip_fragment fragment = {tg_peek(decoding, 4, 4), placing & ~7, placing & 1,
                                      tg_peek(decoding, 0, 1)};
    tg_then(decoding, 8, 0);
    return reassemble(decoding, fragments, fragment);
}

static void note_ports(struct tg_decoding *decoding)
{
    decoding->packet->connection.client_port = tg_peek(decoding, 0, 2);
    decoding->packet->connection.server_port = tg_peek(decoding, 2, 2);
}

static u32 pass_tcp(struct tg_decoding *decoding)
{
    struct tg_packet *packet = decoding->packet;
    u32 size = 4 * (tg_peek(decoding, 12, 1) >> 4);

    note_ports(decoding);
    packet->flags = tg_peek(decoding, 13, 1);
    packet->sequence = tg_peek(decoding, 4, 4) + !!(packet->flags & TG_SYN);
    packet->acknowledged = tg_peek(decoding, 8, 4);
    return size < 20 ? TG_BAD_HEADER : tg_then(decoding, size, TG_FOUND);
}

static u32 pass_udp(struct tg_decoding *decoding)
{
    struct tg_connection *connection = &decoding->packet->connection;
    u32 length = tg_peek(decoding, 4, 2);

    note_ports(decoding);
    if (length >= 8 && length < decoding->rest.length)
        bound(decoding, length, 0);
    if (tg_then(decoding, 8, 0))
        return TG_BAD_HEADER;
    tg_context context = {.data = decoding->rest.at, .size = decoding->rest.captured};
    u16 port = connection->client_port == TG_QUIC_PORT ? TG_QUIC_PORT : connection->server_port;
    connection->transport = tg_handshake_datagram_at(&context, 0, context.size, port, false);
    if (connection->transport != TG_TCP)
        return decoding->partial ? TG_OF_NO_INTEREST : TG_FOUND;
    u32 layer = tg_pass_udp_tunnel(decoding, connection->server_port);
    return layer == TG_OF_NO_INTEREST ? tg_pass_udp_tunnel(decoding, connection->client_port)
                                      : layer;
}

static u32 pass_header(struct tg_decoding *decoding, struct tg_fragments *fragments, u32 layer)
{
    switch (layer) {
    case TG_ANY_IP:
    case TG_IPV4:
    case TG_IPV6:
    case OVER_IP(IPPROTO_IPIP):
    case OVER_IP(IPPROTO_IPV6):
        if (tg_peek(decoding, 0, 1) >> 4 == 4)
            return pass_ipv4(decoding, fragments);
        return tg_peek(decoding, 0, 1) >> 4 == 6 ? pass_ipv6(decoding) : TG_BAD_HEADER;
    case OVER_IP(IPPROTO_TCP):
        return pass_tcp(decoding);
    case OVER_IP(IPPROTO_UDP):
        return pass_udp(decoding);
    case OVER_IP(IPPROTO_HOPOPTS):
    case OVER_IP(IPPROTO_ROUTING):
    case OVER_IP(IPPROTO_DSTOPTS):
        return tg_then(decoding, 8 + 8 * tg_peek(decoding, 1, 1), OVER_IP(tg_peek(decoding, 0, 1)));
    case OVER_IP(IPPROTO_AH):
        return tg_then(decoding, 8 + 4 * tg_peek(decoding, 1, 1), OVER_IP(tg_peek(decoding, 0, 1)));
    case OVER_IP(IPPROTO_FRAGMENT):
        return pass_ipv6_fragment(decoding, fragments);
    case OVER_IP(IPPROTO_GRE):
        return tg_pass_gre(decoding);
    case OVER_IP(IPPROTO_MPLS):
        return TG_MPLS;
    case OVER_IP(IPPROTO_ETHERNET):
        return TG_ETHERNET;
    case OVER_IP(97): /* EtherIP */
        return tg_then(decoding, 2, TG_ETHERNET);
    default:
        return tg_pass_link_header(decoding, layer);
    }
}

bool tg_decode(const struct tg_frame *frame, struct tg_fragments *fragments,
               struct tg_capture_counters *counters, struct tg_packet *packet)
{
    bool snapped = frame->captured < frame->length;
    struct tg_decoding decoding = {
        .rest = {frame->data, frame->captured, snapped ? frame->length : frame->captured},
        .packet = packet,
    };

    *packet = (struct tg_packet){.connection.vlan = TG_NO_VLAN};
    packet->frame = *frame;
    /* Most frames are plain IPv4 on Ethernet. */
    u32 layer = frame->link_type == DLT_EN10MB && tg_peek(&decoding, 12, 2) == TG_IPV4
                    ? tg_then(&decoding, 14, TG_IPV4)
                    : tg_pass_capture_header(&decoding, frame->link_type);
    for (u32 headers = 0; layer < TG_FOUND; headers++)
        layer = headers < MOST_HEADERS ? pass_header(&decoding, fragments, layer) : TG_BAD_HEADER;
    if (layer == TG_UNKNOWN_LINK)
        counters->unknown_link++;
    else if (layer == TG_BAD_HEADER && !decoding.partial)
        ++*(snapped ? &counters->cut_short : &counters->unreadable);
    if (decoding.partial) {
        decoding.rest.length = decoding.rest.captured;
        packet->flags &= ~TG_FIN;
    }
    packet->payload = decoding.rest;
    return layer == TG_FOUND;
}
