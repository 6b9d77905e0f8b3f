/* Opens and seals Initial packets, whose keys anyone can derive (RFC 9001 and RFC 9369). */
#pragma once
#include "datagram/quic_packet.h"

enum tg_quic_side { TG_QUIC_CLIENT, TG_QUIC_SERVER };

struct tg_quic_keys {
    u32 version; /* 0 until they are derived */
    u8 packet[16], iv[12], header[16];
};

/* All zero but for `first_id` at the start. */
struct tg_quic_secrets {
    struct tg_quic_id first_id; /* the destination of the client's first Initial */
    struct tg_quic_keys keys[2];
    u64 next_number[2];
};

struct tg_quic_crypto *tg_quic_crypto_new(void);
void tg_quic_crypto_free(struct tg_quic_crypto *crypto);

/* False unless that side of this connection sealed the packet. `frames` lasts until the next call.
 */
bool tg_quic_open(struct tg_quic_crypto *crypto, struct tg_quic_secrets *secrets,
                  enum tg_quic_side side, const struct tg_quic_packet *packet,
                  struct tg_cursor *frames);

/* Writes that side's next Initial, with the version and ids of `like`. Returns its length, or 0.
 */
u32 tg_quic_seal(struct tg_quic_crypto *crypto, struct tg_quic_secrets *secrets,
                 enum tg_quic_side side, const struct tg_quic_packet *like, const u8 *frames,
                 u32 length, u8 *out);
