/* Tells whether a payload starts a hello. Strict, since a few fixed bytes also occur in ciphertext.
 */
#pragma once
#include "inspector/reader.h"

#define TG_SIGNATURE_SIZE 11
#define TG_SMALLEST_HELLO 34

enum tg_hello_kind { TG_NOT_A_HELLO, TG_TLS_HELLO, TG_SSL2_HELLO };

TG_INLINE bool tg_is_record_version(u16 version)
{
    return (version >= TG_SSL3 && version <= TG_TLS13) || version == TG_TLCP;
}

/* `head` is the payload's first eight bytes and `tail` the next three. */
TG_INLINE bool tg_starts_tls_hello(u64 head, u32 tail, u8 message_type)
{
    u32 record_length = head >> 24 & 0xffff, message_length = (head & 0xff) << 8 | tail >> 16;
    u16 version = tail;
    bool is_draft = message_type == TG_SERVER_HELLO && version >> 8 == TG_DRAFTS >> 8;
    /* Other messages may share a record with a ServerHello, but not with a ClientHello. */
    u32 longest = message_type == TG_CLIENT_HELLO ? message_length + 4 : TG_LONGEST_RECORD;

    return head >> 56 == TG_HANDSHAKE && tg_is_record_version(head >> 40) &&
           (head >> 8 & 0xffff) == (u32)message_type << 8 &&
           (tg_is_record_version(version) || is_draft) && message_length >= TG_SMALLEST_HELLO &&
           record_length >= TG_SIGNATURE_SIZE - TG_RECORD_HEADER && record_length <= longest;
}

TG_INLINE bool tg_starts_ssl2_client_hello(u64 head, u32 tail)
{
    u32 length = head >> 48 & 0x7fff, suites = head >> 8 & 0xffff;
    u32 session = (head & 0xff) << 8 | tail >> 16, challenge = tail & 0xffff;
    u16 version = head >> 24;

    return head >> 60 == 8 && (head >> 40 & 0xff) == TG_CLIENT_HELLO &&
           (version == TG_SSL2 || (version >= TG_SSL3 && version <= TG_TLS12)) && suites % 3 == 0 &&
           (session == 0 || session == 16) && challenge >= 16 && challenge <= 32 &&
           length == 9 + suites + session + challenge;
}

/* `message_type` is TG_CLIENT_HELLO or TG_SERVER_HELLO. */
TG_INLINE enum tg_hello_kind tg_hello_at(tg_context *context, u32 offset, u32 length,
                                         u8 message_type)
{
    if (length < TG_SIGNATURE_SIZE)
        return TG_NOT_A_HELLO;
    u64 head = tg_load(context, offset, 8);
    if (head >> 56 == TG_HANDSHAKE)
        return tg_starts_tls_hello(head, tg_load(context, offset + 8, 3), message_type)
                   ? TG_TLS_HELLO
                   : TG_NOT_A_HELLO;
    if (message_type == TG_CLIENT_HELLO && (head >> 40 & 0xff) == TG_CLIENT_HELLO &&
        tg_starts_ssl2_client_hello(head, tg_load(context, offset + 8, 3)))
        return TG_SSL2_HELLO;
    return TG_NOT_A_HELLO;
}
