/* A frame is decoded one header at a time. Each step passes over its header and names the next. */
#pragma once
#include "capture/packet.h"

/* An EtherType, TG_IP_PROTOCOL plus a protocol number, or a header that has neither. */
enum tg_layer {
    TG_IPV4 = 0x0800,
    TG_IPV6 = 0x86dd,
    TG_ETHERNET = 0x6558,
    TG_PPP = 0x880b,
    TG_MPLS = 0x8847,
    TG_PPPOE = 0x8864,
    TG_ERSPAN2 = 0x88be,
    TG_NSH = 0x894f,
    TG_IP_PROTOCOL = 0x10000,
    TG_ANY_IP = 0x20000,
    TG_LLC,
    TG_WIFI,
    TG_FOUND, /* a segment, or a handshake datagram */
    TG_OF_NO_INTEREST,
    TG_UNKNOWN_LINK,
    TG_BAD_HEADER,
};

struct tg_decoding {
    struct tg_bytes rest;
    bool overrun; /* a header went beyond what was captured */
    bool partial; /* inside the first fragment of a packet that is not whole yet */
    struct tg_packet *packet;
};

/* Up to four bytes as a big-endian number, or 0 where they were not captured. */
TG_INLINE u32 tg_peek(const struct tg_decoding *decoding, u32 offset, u32 size)
{
    u32 value = 0;
    if (offset + size <= decoding->rest.captured)
        memcpy(&value, decoding->rest.at + offset, size);
    return __builtin_bswap32(value) >> (32 - 8 * size);
}

TG_INLINE u32 tg_then(struct tg_decoding *decoding, u32 header_size, u32 next_layer)
{
    if (header_size > decoding->rest.captured) {
        decoding->overrun = true;
        return TG_BAD_HEADER;
    }
    decoding->rest.at += header_size;
    decoding->rest.captured -= header_size;
    decoding->rest.length -= header_size;
    return next_layer;
}

/* links.c */
u32 tg_pass_capture_header(struct tg_decoding *decoding, u32 link_type);
u32 tg_pass_link_header(struct tg_decoding *decoding, u32 layer);

/* tunnels.c */
u32 tg_pass_gre(struct tg_decoding *decoding);
u32 tg_pass_udp_tunnel(struct tg_decoding *decoding, u16 port);
