/* The headers below IP. */
#include <linux/if_ether.h>
#include <pcap/dlt.h>

#include "capture/layers.h"

/* Raw IP has this number in files, and another in each system's libpcap. */
#define LINKTYPE_RAW 101
#define NFLOG_PAYLOAD 9

static u32 peek_little_endian16(const struct tg_decoding *decoding, u32 offset)
{
    return __builtin_bswap16(tg_peek(decoding, offset, 2));
}

static u32 pass_nflog(struct tg_decoding *decoding)
{
    for (u32 at = 4, size; (size = peek_little_endian16(decoding, at)) >= 4; at += (size + 3) & ~3)
        if (peek_little_endian16(decoding, at + 2) == NFLOG_PAYLOAD)
            return tg_then(decoding, at + 4, TG_ANY_IP);
    return TG_OF_NO_INTEREST;
}

u32 tg_pass_capture_header(struct tg_decoding *decoding, u32 link_type)
{
    /* Per-packet information wraps a frame of any other type. */
    if (link_type == DLT_PPI) {
        link_type = peek_little_endian16(decoding, 4);
        tg_then(decoding, peek_little_endian16(decoding, 2), 0);
    }
    switch (link_type) {
    case DLT_EN10MB:
        return TG_ETHERNET;
    case DLT_RAW:
    case LINKTYPE_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
        return TG_ANY_IP;
    case DLT_NULL:
    case DLT_LOOP:
        return tg_then(decoding, 4, TG_ANY_IP);
    case DLT_LINUX_SLL:
        return tg_then(decoding, 16, tg_peek(decoding, 14, 2));
    case DLT_LINUX_SLL2:
        return tg_then(decoding, 20, tg_peek(decoding, 0, 2));
    case DLT_PPP:
    case DLT_PPP_SERIAL:
    case DLT_C_HDLC:
        /* Cisco's framing turns up under all three. */
        return (tg_peek(decoding, 0, 2) & 0x7fff) == 0x0f00
                   ? tg_then(decoding, 4, tg_peek(decoding, 2, 2))
                   : TG_PPP;
    case DLT_PPP_WITH_DIR:
        return tg_then(decoding, 1, TG_PPP);
    case DLT_PPP_ETHER:
        return TG_PPPOE;
    case DLT_PFLOG:
        return tg_then(decoding, (tg_peek(decoding, 0, 1) + 3) & ~3, TG_ANY_IP);
    case DLT_NFLOG:
        return pass_nflog(decoding);
    case DLT_FDDI:
        return tg_then(decoding, 13, TG_LLC);
    case DLT_IEEE802_11:
        return TG_WIFI;
    case DLT_IEEE802_11_RADIO:
        return tg_then(decoding, peek_little_endian16(decoding, 2), TG_WIFI);
    default:
        return TG_UNKNOWN_LINK;
    }
}

static u32 pass_ppp(struct tg_decoding *decoding)
{
    u32 framing = tg_peek(decoding, 0, 2) == 0xff03 ? 2 : 0;
    u32 size = tg_peek(decoding, framing, 1) & 1 ? 1 : 2;
    u32 protocol = size == 1 ? tg_peek(decoding, framing, 1) : tg_peek(decoding, framing, 2);

    if (protocol == 0x21 || protocol == 0x57)
        return tg_then(decoding, framing + size, TG_ANY_IP);
    return protocol == 0x0281 ? tg_then(decoding, framing + size, TG_MPLS) : TG_OF_NO_INTEREST;
}

/* Nothing names what follows the last label: IP, or a pseudowire, maybe behind a control word. */
static u32 pass_mpls(struct tg_decoding *decoding)
{
    u32 version = tg_peek(decoding, 4, 1) >> 4, type = tg_peek(decoding, 16, 2);
    bool typed = type == TG_IPV4 || type == TG_IPV6 || type == ETH_P_8021Q;

    if (!(tg_peek(decoding, 2, 1) & 1))
        return tg_then(decoding, 4, TG_MPLS);
    if (version == 4 || version == 6)
        return tg_then(decoding, 4, TG_ANY_IP);
    return tg_then(decoding, version || typed ? 4 : 8, TG_ETHERNET);
}

static u32 pass_wifi(struct tg_decoding *decoding)
{
    u32 kind = tg_peek(decoding, 0, 1), flags = tg_peek(decoding, 1, 1);
    u32 quality_of_service = kind & 0x80 ? (flags & 0x80 ? 6 : 2) : 0;
    u32 size = 24 + ((flags & 3) == 3 ? 6 : 0) + quality_of_service;

    if ((kind & 0x4f) != 0x08)
        return TG_OF_NO_INTEREST;
    /* An encrypted frame may hide anything. Some drivers pad the header to four bytes. */
    if (flags & 0x40)
        return TG_UNKNOWN_LINK;
    return tg_then(decoding, tg_peek(decoding, size, 2) == 0xaaaa ? size : (size + 3) & ~3, TG_LLC);
}

static u32 pass_type(struct tg_decoding *decoding, u32 offset)
{
    u32 type = tg_peek(decoding, offset, 2);
    return tg_then(decoding, offset + 2, type <= ETH_DATA_LEN ? TG_LLC : type);
}

u32 tg_pass_link_header(struct tg_decoding *decoding, u32 layer)
{
    switch (layer) {
    case TG_ETHERNET:
        return pass_type(decoding, 2 * ETH_ALEN);
    case ETH_P_8021Q:
    case ETH_P_8021AD:
    case ETH_P_QINQ1:
    case ETH_P_QINQ2:
        decoding->packet->connection.vlan = tg_peek(decoding, 0, 2) & 0xfff;
        return pass_type(decoding, 2);
    case 0x8926: /* VN-Tag */
        return pass_type(decoding, 4);
    case 0x8909: /* Cisco metadata */
    case 0x893f: /* 802.1BR */
        return pass_type(decoding, 6);
    case ETH_P_8021AH:
        return tg_then(decoding, 4, TG_ETHERNET);
    case TG_LLC:
        return tg_peek(decoding, 0, 3) == 0xaaaa03 ? tg_then(decoding, 8, tg_peek(decoding, 6, 2))
                                                   : TG_OF_NO_INTEREST;
    case TG_MPLS:
    case ETH_P_MPLS_MC:
        return pass_mpls(decoding);
    case TG_PPPOE:
        return tg_then(decoding, 6, TG_PPP);
    case TG_PPP:
        return pass_ppp(decoding);
    case TG_WIFI:
        return pass_wifi(decoding);
    case TG_ERSPAN2:
        return tg_then(decoding, 8, TG_ETHERNET);
    case ETH_P_ERSPAN2: /* which is type III */
        return tg_then(decoding, tg_peek(decoding, 11, 1) & 1 ? 20 : 12, TG_ETHERNET);
    case TG_NSH:
        return tg_then(decoding, 4 * (tg_peek(decoding, 1, 1) & 0x3f),
                       tg_peek(decoding, 3, 1) == 3 ? TG_ETHERNET : TG_ANY_IP);
    default:
        return TG_OF_NO_INTEREST;
    }
}
