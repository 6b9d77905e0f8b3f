/* Datagrams that say what a QUIC or DTLS server chose, and hold no byte of the real ones. Anyone
 * can decrypt an Initial packet, so an anonymized dataset gets these in their place. */
#pragma once
#include "datagram/quic_protection.h"
#include "inspector/policy.h"

#define TG_LONGEST_STAND_IN 9000

/* `serial` tells it from other handshakes on the same ports. Each returns the length, or 0. */
u32 tg_quic_stand_in(struct tg_quic_crypto *crypto, const struct tg_findings *findings,
                     enum tg_quic_side side, u64 serial, u8 *out);
u32 tg_dtls_stand_in(const struct tg_policy *policy, const struct tg_findings *findings, u64 serial,
                     u8 *out);
