/* Finds the connection and the payload of a live frame. */
#pragma once
#include <linux/if_ether.h>

#include "gate/shim.h"
#include "gate/tables.h"

#define TG_MAX_VLAN_TAGS 2
#define TG_MAX_IPV6_EXTENSIONS 8

enum { TG_IPV4_HEADER = 20, TG_IPV6_HEADER = 40, TG_TCP_HEADER = 20, TG_UDP_HEADER = 8 };
enum { TG_FIN = 1, TG_SYN = 2, TG_RST = 4, TG_PSH = 8, TG_ACK = 16, TG_URG = 32 };
enum { TG_GTP_PORT = 2152, TG_VXLAN_PORT = 4789, TG_GENEVE_PORT = 6081 };
enum {
    TG_IP_HOP_BY_HOP = 0,
    TG_IP_IPV4 = 4,
    TG_IP_TCP = 6,
    TG_IP_UDP = 17,
    TG_IP_IPV6 = 41,
    TG_IP_ROUTING = 43,
    TG_IP_FRAGMENT = 44,
    TG_IP_GRE = 47,
    TG_IP_AUTHENTICATION = 51,
    TG_IP_DESTINATION = 60,
};

enum tg_content {
    TG_HARMLESS,
    TG_SEGMENT,
    TG_DATAGRAM,
    TG_OPAQUE,     /* a tunnel or a later fragment: it could hide a handshake */
    TG_UNREADABLE, /* its ports are kept out of reach, as no ordinary stack does */
};

struct tg_packet {
    struct tg_connection connection;
    u64 hash;
    struct tg_span payload; /* its sequence number is past a SYN */
    u32 acknowledged;
    u16 frame, network, transport; /* where the headers are */
    u16 fragment;                  /* where the field that says "more fragments" is, or 0 */
    u8 tcp_flags;
    /* A switch says these in its shim, and reads `order` and `mark` from the answer. */
    u8 flags, generation, order;
    u16 in_port, out_port;
    u32 mark;
    bool punted;
};

TG_INLINE u16 tg_be16(const u8 *bytes)
{
    return __builtin_bswap16(*(const tg_loose_u16 *)bytes);
}

TG_INLINE u32 tg_be32(const u8 *bytes)
{
    return __builtin_bswap32(*(const tg_loose_u32 *)bytes);
}

TG_INLINE void tg_map_ipv4(union tg_address *address, const u8 *bytes)
{
    address->halves[0] = 0;
    address->halves[1] = (u64) * (const tg_loose_u32 *)bytes << 32 | 0xffff0000;
}

TG_INLINE void tg_copy_ipv6(union tg_address *address, const u8 *bytes)
{
    address->halves[0] = ((const tg_loose_u64 *)bytes)[0];
    address->halves[1] = ((const tg_loose_u64 *)bytes)[1];
}

TG_INLINE bool tg_is_vlan(u16 ether_type)
{
    return ether_type == ETH_P_8021Q || ether_type == ETH_P_8021AD || ether_type == ETH_P_QINQ1;
}

TG_INLINE bool tg_is_extension(u8 protocol)
{
    return protocol == TG_IP_HOP_BY_HOP || protocol == TG_IP_ROUTING ||
           protocol == TG_IP_FRAGMENT || protocol == TG_IP_AUTHENTICATION ||
           protocol == TG_IP_DESTINATION;
}

TG_INLINE enum tg_content tg_content_of(u8 protocol)
{
    if (protocol == TG_IP_TCP)
        return TG_SEGMENT;
    if (protocol == TG_IP_UDP)
        return TG_DATAGRAM;
    return protocol == TG_IP_IPV4 || protocol == TG_IP_IPV6 || protocol == TG_IP_GRE ||
                   protocol == TG_IP_AUTHENTICATION
               ? TG_OPAQUE
               : TG_HARMLESS;
}

/* Moves packet->transport past the extension headers, of which `protocol` is the first. */
TG_FUNCTION int tg_skip_extensions(tg_context *context, struct tg_packet *packet, u32 protocol)
{
    TG_NOT_NULL(packet);
    for (int i = 0; i < TG_MAX_IPV6_EXTENSIONS && tg_is_extension(protocol); i++) {
        const u8 *header = tg_peek(context, packet->transport, 8);
        if (!header)
            return TG_UNREADABLE;
        if (protocol == TG_IP_FRAGMENT) {
            if (tg_be16(header + 2) & 0xfff8)
                return TG_OPAQUE;
            if (header[3] & 1)
                packet->fragment = packet->transport + 2;
        }
        packet->transport += protocol == TG_IP_FRAGMENT         ? 8
                             : protocol == TG_IP_AUTHENTICATION ? 4 * (header[1] + 2)
                                                                : 8 * (header[1] + 1);
        protocol = header[0];
    }
    return tg_is_extension(protocol) ? TG_UNREADABLE : tg_content_of(protocol);
}

/* Sets `end` to where the IP packet ends, or to 0 if it does not say. */
TG_INLINE enum tg_content tg_decode_ipv4(tg_context *context, struct tg_packet *packet,
                                         bool from_inside, u32 at, u32 *end)
{
    const u8 *ip = tg_peek(context, at, TG_IPV4_HEADER);
    if (!ip)
        return TG_HARMLESS;
    u32 length = tg_be16(ip + 2), fragment = tg_be16(ip + 6);

    tg_map_ipv4(&packet->connection.client, ip + (from_inside ? 12 : 16));
    tg_map_ipv4(&packet->connection.server, ip + (from_inside ? 16 : 12));
    packet->transport = at + 4 * (ip[0] & 15);
    *end = length ? at + length : 0;
    if (TG_UNLIKELY(fragment & 0x3fff)) {
        if (fragment & 0x1fff)
            return TG_OPAQUE;
        packet->fragment = at + 6;
    }
    return (ip[0] & 15) < 5 ? TG_HARMLESS : tg_content_of(ip[9]);
}

TG_INLINE enum tg_content tg_decode_ipv6(tg_context *context, struct tg_packet *packet,
                                         bool from_inside, u32 at, u32 *end)
{
    const u8 *ip = tg_peek(context, at, TG_IPV6_HEADER);
    if (!ip)
        return TG_HARMLESS;
    u32 length = tg_be16(ip + 4);

    tg_copy_ipv6(&packet->connection.client, ip + (from_inside ? 8 : 24));
    tg_copy_ipv6(&packet->connection.server, ip + (from_inside ? 24 : 8));
    packet->connection.ipv6 = true;
    packet->transport = at + TG_IPV6_HEADER;
    *end = length ? at + TG_IPV6_HEADER + length : 0;
    return ip[6] == TG_IP_TCP ? TG_SEGMENT : tg_skip_extensions(context, packet, ip[6]);
}

TG_INLINE void tg_decode_ports(struct tg_packet *packet, bool from_inside, const u8 *header)
{
    packet->connection.client_port = tg_be16(header + (from_inside ? 0 : 2));
    packet->connection.server_port = tg_be16(header + (from_inside ? 2 : 0));
}

TG_INLINE enum tg_content tg_decode_transport(tg_context *context, struct tg_packet *packet,
                                              bool from_inside, enum tg_content content, u32 end)
{
    u32 at = packet->transport, payload;
    const u8 *header;

    if (content == TG_SEGMENT) {
        if (!(header = tg_peek(context, at, TG_TCP_HEADER)))
            return packet->fragment ? TG_UNREADABLE : TG_HARMLESS;
        tg_decode_ports(packet, from_inside, header);
        packet->tcp_flags = header[13];
        packet->payload.sequence = tg_be32(header + 4) + (header[13] / TG_SYN & 1);
        packet->acknowledged = tg_be32(header + 8);
        payload = at + 4 * (header[12] >> 4);
        if (payload < at + TG_TCP_HEADER)
            return TG_HARMLESS;
    } else {
        if (!(header = tg_peek(context, at, TG_UDP_HEADER)))
            return packet->fragment ? TG_UNREADABLE : TG_HARMLESS;
        tg_decode_ports(packet, from_inside, header);
        payload = at + TG_UDP_HEADER;
    }
    if (payload > end)
        return packet->fragment ? TG_UNREADABLE : TG_HARMLESS;
    packet->payload.offset = payload;
    packet->payload.length = end - payload;
    return content;
}

/* The frame starts at `at`. The packet must be zero but for what the shim said. */
TG_INLINE enum tg_content tg_decode(tg_context *context, struct tg_packet *packet, bool from_inside,
                                    u32 at)
{
    const u8 *header = tg_peek(context, at, ETH_HLEN);
    if (!header)
        return TG_HARMLESS;
    u32 ether_type = tg_be16(header + 12), end = 0;
    enum tg_content content;

    packet->frame = at;
    packet->connection.vlan = TG_NO_VLAN;
    at += ETH_HLEN;
    for (int i = 0; i < TG_MAX_VLAN_TAGS && ether_type != ETH_P_IP && tg_is_vlan(ether_type); i++) {
        if (!(header = tg_peek(context, at, 4)))
            return TG_HARMLESS;
        packet->connection.vlan = tg_be16(header) & 0xfff;
        ether_type = tg_be16(header + 2);
        at += 4;
    }
    packet->network = at;
    if (TG_LIKELY(ether_type == ETH_P_IP))
        content = tg_decode_ipv4(context, packet, from_inside, at, &end);
    else if (ether_type == ETH_P_IPV6)
        content = tg_decode_ipv6(context, packet, from_inside, at, &end);
    else
        return tg_is_vlan(ether_type) || ether_type == ETH_P_MPLS_UC || ether_type == ETH_P_PPP_SES
                   ? TG_OPAQUE
                   : TG_HARMLESS;
    if (content != TG_SEGMENT && content != TG_DATAGRAM)
        return content;
    if (!end)
        end = tg_size(context);
    /* No host accepts a packet that is shorter than it claims. */
    if (!tg_reaches(context, end))
        return TG_HARMLESS;
    return tg_decode_transport(context, packet, from_inside, content, end);
}

TG_INLINE bool tg_is_tunnel_port(u16 port)
{
    return port == TG_VXLAN_PORT || port == TG_GENEVE_PORT || port == TG_GTP_PORT;
}
