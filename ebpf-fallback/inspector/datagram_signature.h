/* Tells whether a UDP payload may belong to a QUIC or DTLS handshake. It keeps no state, so later
 * packets cost nothing. p4src/parser.p4 makes the same choice. */
#pragma once
#include "inspector/event.h"
#include "inspector/protocol.h"

#define TG_QUIC_PORT 443
#define TG_DTLS_HEADER 13

/* Drafts 16 to 35. A resolver's DNS query would often pass for draft 0. */
TG_INLINE bool tg_is_known_quic_version(u32 version)
{
    return version == 1 || version == 0x6b3343cf || version == 0x709a50c4 ||
           version - 0xff000010 < 20 || version >> 8 == 0xfaceb0;
}

/* `head` is the payload's first eight bytes. Any long header counts, since an Initial packet may be
 * coalesced behind another. An unknown version can be told from noise only by its port. */
TG_INLINE bool tg_may_be_quic_handshake(u64 head, u16 server_port)
{
    return head >> 63 &&
           (tg_is_known_quic_version(head >> 24) ||
            (server_port == TG_QUIC_PORT && head >> 62 == 3 && (u8)(head >> 16) < 32));
}

/* A record of epoch 0. */
TG_INLINE bool tg_may_be_dtls_handshake(u64 head)
{
    u16 version = head >> 40;
    return head >> 58 == TG_CHANGE_CIPHER_SPEC >> 2 &&
           (version >> 2 == 0xfefc >> 2 || version == 0x0100) && !(u16)(head >> 24);
}

/* TG_QUIC, TG_DTLS, or TG_TCP for neither. Of a DTLS client, only the hello counts. */
TG_INLINE enum tg_transport tg_handshake_datagram_at(tg_context *context, u32 offset, u32 length,
                                                     u16 server_port, bool from_client)
{
    if (length <= TG_DTLS_HEADER)
        return TG_TCP;
    u64 head = tg_load(context, offset, 8);
    if (tg_may_be_quic_handshake(head, server_port))
        return TG_QUIC;
    if (!tg_may_be_dtls_handshake(head))
        return TG_TCP;
    bool is_client_hello = head >> 56 == TG_HANDSHAKE &&
                           tg_load(context, offset + TG_DTLS_HEADER, 1) == TG_CLIENT_HELLO;
    return is_client_hello || !from_client ? TG_DTLS : TG_TCP;
}
