/* Says how much of a segment is handshake, and copies those bytes of it that are known to be
 * harmless. Bytes are never wiped: what is not understood is simply not copied. */
#pragma once
#include "capture/streams.h"

/* Lives in a pending handshake's `keeper_notes`. */
struct tg_redaction {
    struct tg_handshake client;
    u32 client_seen;                /* where the bytes that have been dealt with end */
    u32 harmless_from, harmless_to; /* a list that may reach into later segments */
    bool started, client_done, in_harmless_extension;
    u8 prime_bytes;
    bool prime_is_own;
};

/* `out` is as long as the captured payload, and zeroed. Returns the length to keep; 0 for none. */
u32 tg_redact_client(const struct tg_packet *packet, struct tg_pending *pending, u8 *out);
u32 tg_redact_server(const struct tg_packet *packet, struct tg_pending *pending,
                     const struct tg_policy *policy, u8 *out);
