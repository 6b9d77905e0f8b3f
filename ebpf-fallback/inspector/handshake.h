/* The inspector's whole state for one handshake. */
#pragma once
#include "inspector/policy.h"
#include "inspector/reader.h"

/* What reading a span came to. */
enum tg_reading {
    TG_READ_ON, /* inside the inspector: there is more in this span */
    TG_NEEDS_MORE,
    TG_FINISHED, /* the findings are final; they may hold trouble */
    TG_NOT_TLS,  /* no handshake, so no event */
};

struct tg_handshake {
    struct tg_reader client, server;
    u64 prime_digest;
    u16 hello_version, draft_group;
    u8 key_exchange, name_read;
    struct tg_event event;
};

/* The server's first byte will have number `server_sequence`. Leaves the connection as it is. */
TG_INLINE void tg_handshake_start(struct tg_handshake *handshake, u32 client_sequence,
                                  u32 server_sequence)
{
    tg_reader_start(&handshake->client, client_sequence);
    tg_reader_start(&handshake->server, server_sequence);
    handshake->name_read = 0;
    handshake->event.findings = (struct tg_findings){0};
    handshake->event.name_length = 0;
}

TG_INLINE enum tg_reading tg_give_up(struct tg_handshake *handshake, enum tg_trouble trouble)
{
    handshake->event.findings.trouble = trouble;
    return TG_FINISHED;
}

TG_INLINE enum tg_reading tg_server_expects(struct tg_handshake *handshake, u32 skip, u32 size,
                                            u8 step)
{
    return tg_expect(&handshake->server, skip, size, step) ? TG_READ_ON
                                                           : tg_give_up(handshake, TG_MALFORMED);
}

enum tg_server_step {
    TG_AT_MESSAGE,
    TG_AT_VERSION,
    TG_AT_RETRY_RANDOM,
    TG_AT_SESSION_ID,
    TG_AT_SUITE,
    TG_AT_EXTENSIONS,
    TG_AT_EXTENSION,
    TG_AT_SELECTED_VERSION,
    TG_AT_KEY_SHARE,
    TG_AT_DRAFT_KEY_SHARE,
    TG_AT_DRAFT_RETRY_VERSION,
    TG_AT_SSL2_VERSION,
    TG_AT_PSK_HINT,
    TG_AT_CURVE,
    TG_AT_PRIME_LENGTH,
    TG_AT_PRIME_LEAD,
    TG_AT_PRIME,
};

/* The server reader's notes. */
enum {
    TG_SAW_RETRY_RANDOM = 1,
    TG_SAW_SELECTED_VERSION = 2,
    TG_SAW_DRAFT_KEY_SHARE = 4,
    TG_SAW_PRE_SHARED_KEY = 8,
    TG_SAW_CERTIFICATE = 16,
};
