/* Puts IP fragments together, for a bounded number of packets at a time. */
#pragma once
#include "capture/packet.h"

#define TG_FRAGMENTED_PACKETS 256

struct tg_ip_fragment {
    u32 identification, offset;
    bool more;
    u8 protocol;
};

struct tg_fragments {
    struct tg_partial_packet *partial[TG_FRAGMENTED_PACKETS], *whole;
    u32 identifications[TG_FRAGMENTED_PACKETS], next_slot;
    u64 *given_up;
};

/* True if `bytes` was the last piece. It and the protocol are then the whole packet's, until
 * another packet is whole. */
bool tg_fragments_add(struct tg_fragments *fragments, const struct tg_packet *packet,
                      struct tg_ip_fragment *fragment, struct tg_bytes *bytes);

void tg_fragments_clear(struct tg_fragments *fragments);
