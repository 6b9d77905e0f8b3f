/* The headers of tunnels over IP and UDP. */
#include "capture/layers.h"

enum {
    L2TP = 1701,
    GTP_USER = 2152,
    TEREDO = 3544,
    GRE_IN_UDP = 4754,
    VXLAN = 4789,
    VXLAN_GPE = 4790,
    GENEVE = 6081,
    MPLS_IN_UDP = 6635,
    VXLAN_OF_LINUX = 8472,
    TZSP = 37008,
};

u32 tg_pass_gre(struct tg_decoding *decoding)
{
    enum { CHECKSUM = 0x8000, KEY = 0x2000, SEQUENCE = 0x1000, ACKNOWLEDGEMENT = 0x80 };
    u32 flags = tg_peek(decoding, 0, 2), type = tg_peek(decoding, 2, 2);
    u32 size = 4 + 4 * __builtin_popcount(flags & (CHECKSUM | KEY | SEQUENCE | ACKNOWLEDGEMENT));

    /* ERSPAN type I has no header of its own, and no sequence number. */
    return tg_then(decoding, size, type == TG_ERSPAN2 && !(flags & SEQUENCE) ? TG_ETHERNET : type);
}

static u32 pass_gtp(struct tg_decoding *decoding)
{
    u32 flags = tg_peek(decoding, 0, 1), size = flags & 7 ? 12 : 8;

    if ((tg_peek(decoding, 0, 2) & 0xf0ff) != 0x30ff)
        return TG_OF_NO_INTEREST;
    while (flags & 4 && tg_peek(decoding, size - 1, 1) && tg_peek(decoding, size, 1))
        size += 4 * tg_peek(decoding, size, 1);
    return tg_then(decoding, size, TG_ANY_IP);
}

static u32 pass_l2tp(struct tg_decoding *decoding)
{
    u32 flags = tg_peek(decoding, 0, 2);
    u32 size = 6 + (flags & 0x4000 ? 2 : 0) + (flags & 0x0800 ? 4 : 0);

    if ((flags & 0x800f) != 2)
        return TG_OF_NO_INTEREST;
    return tg_then(decoding, flags & 0x0200 ? size + 2 + tg_peek(decoding, size, 2) : size, TG_PPP);
}

static u32 pass_tzsp(struct tg_decoding *decoding)
{
    enum { PADDING, END };
    u32 at = 4;

    if (tg_peek(decoding, 0, 4) != 0x01000001)
        return TG_OF_NO_INTEREST;
    while (at < decoding->rest.captured && tg_peek(decoding, at, 1) != END)
        at += tg_peek(decoding, at, 1) == PADDING ? 1 : 2 + tg_peek(decoding, at + 1, 1);
    return tg_then(decoding, at + 1, TG_ETHERNET);
}

static u32 pass_vxlan(struct tg_decoding *decoding)
{
    static const u32 protocols[] = {TG_ETHERNET, TG_IPV4, TG_IPV6, TG_ETHERNET, TG_NSH, TG_MPLS};
    u32 flags = tg_peek(decoding, 0, 1), protocol = flags & 4 ? tg_peek(decoding, 3, 1) : 0;

    return flags & 8 && protocol <= 5 ? tg_then(decoding, 8, protocols[protocol])
                                      : TG_OF_NO_INTEREST;
}

u32 tg_pass_udp_tunnel(struct tg_decoding *decoding, u16 port)
{
    u32 first = tg_peek(decoding, 0, 1);

    switch (port) {
    case VXLAN:
    case VXLAN_GPE:
    case VXLAN_OF_LINUX:
        return pass_vxlan(decoding);
    case GENEVE:
        return first >> 6 ? TG_OF_NO_INTEREST
                          : tg_then(decoding, 8 + 4 * first, tg_peek(decoding, 2, 2));
    case GTP_USER:
        return pass_gtp(decoding);
    case L2TP:
        return pass_l2tp(decoding);
    case TZSP:
        return pass_tzsp(decoding);
    case GRE_IN_UDP:
        return tg_pass_gre(decoding);
    case MPLS_IN_UDP:
        return TG_MPLS;
    case TEREDO:
        return first >> 4 == 6 ? TG_IPV6 : TG_OF_NO_INTEREST;
    default:
        return TG_OF_NO_INTEREST;
    }
}
