/* QUIC's versions and long headers. */
#pragma once
#include "datagram/cursor.h"

#define TG_QUIC_V1 0x00000001
#define TG_QUIC_V2 0x6b3343cf
#define TG_QUIC_SALT 20
#define TG_QUIC_LONGEST_ID 20
#define TG_QUIC_LONG_HEADER 0xc0

/* How a version protects its Initial packets. */
struct tg_quic_dialect {
    const char *salt;
    bool like_v2; /* in its labels and packet types */
};

/* Only an unknown version may have a longer id. Its start is kept. */
struct tg_quic_id {
    u8 length, bytes[TG_QUIC_LONGEST_ID];
};

enum tg_quic_type {
    TG_QUIC_INITIAL,
    TG_QUIC_EARLY_DATA,
    TG_QUIC_HANDSHAKE,
    TG_QUIC_RETRY,
    TG_QUIC_NEGOTIATION,
    TG_QUIC_UNKNOWN_VERSION,
};

struct tg_quic_packet {
    enum tg_quic_type type;
    u32 version;
    struct tg_quic_id destination, source;
    const u8 *start;
    u32 number_offset, length;
    bool whole;
};

/* NULL for a version that cannot be read. */
const struct tg_quic_dialect *tg_quic_dialect_of(u32 version);

/* False unless a long header comes next, as far as its connection ids. */
bool tg_quic_next_packet(struct tg_cursor *datagram, struct tg_quic_packet *packet);

/* Writes a long header as far as its connection ids, and returns the end. */
u8 *tg_quic_put_header(u8 *out, u8 first, u32 version, const struct tg_quic_id *destination,
                       const struct tg_quic_id *source);
