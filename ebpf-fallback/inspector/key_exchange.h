/* The fields of a ServerKeyExchange, up to where the group is known. */
#pragma once
#include "inspector/handshake.h"

/* The groups of RFC 7919, by the digest of all but the first byte of their primes; or 0. */
TG_INLINE u16 tg_group_of_prime(u32 bits, u64 digest)
{
    if (bits == 2048 && digest == 0x63baf1d0fe9fb5be)
        return 0x0100;
    if (bits == 3072 && digest == 0x8054ebc6dd612f51)
        return 0x0101;
    if (bits == 4096 && digest == 0xdbf243e649d99b55)
        return 0x0102;
    if (bits == 6144 && digest == 0x66a0cb4cf7dc3482)
        return 0x0103;
    if (bits == 8192 && digest == 0xea6fa59a26d22306)
        return 0x0104;
    return 0;
}

TG_INLINE enum tg_reading tg_end_flight(struct tg_handshake *handshake)
{
    handshake->event.findings.progress = TG_ALL_KNOWN;
    return TG_FINISHED;
}

TG_INLINE enum tg_reading tg_expect_parameters(struct tg_handshake *handshake, u32 skip)
{
    return handshake->key_exchange == TG_KX_ECDHE || handshake->key_exchange == TG_KX_ECDHE_PSK
               ? tg_server_expects(handshake, skip, 3, TG_AT_CURVE)
               : tg_server_expects(handshake, skip, 2, TG_AT_PRIME_LENGTH);
}

TG_INLINE enum tg_reading tg_begin_key_exchange(struct tg_handshake *handshake)
{
    switch (handshake->key_exchange) {
    case TG_KX_NO_GROUP:
        return TG_FINISHED;
    case TG_KX_ECDHE:
    case TG_KX_DHE:
        return tg_expect_parameters(handshake, 0);
    case TG_KX_ECDHE_PSK:
    case TG_KX_DHE_PSK:
        return tg_server_expects(handshake, 0, 2, TG_AT_PSK_HINT);
    default:
        return tg_give_up(handshake, TG_UNKNOWN_KEY_EXCHANGE);
    }
}

TG_INLINE u32 tg_significant_bits(u8 byte)
{
    u32 bits = 0;
    for (u32 bit = 0; bit < 8; bit++)
        bits += byte >> bit != 0;
    return bits;
}

TG_INLINE enum tg_reading tg_read_key_exchange_field(struct tg_handshake *handshake, u8 at,
                                                     u64 field)
{
    struct tg_reader *reader = &handshake->server;
    struct tg_findings *findings = &handshake->event.findings;

    switch (at) {
    case TG_AT_PSK_HINT:
        return tg_expect_parameters(handshake, field);
    case TG_AT_CURVE:
        if (field >> 16 == TG_NAMED_CURVE) {
            findings->chosen.group = field;
            findings->chosen.has |= TG_HAS_GROUP;
        } else if (field >> 16 && field >> 16 < TG_NAMED_CURVE) {
            findings->traits |= TG_EXPLICIT_CURVE;
        } else {
            return tg_give_up(handshake, TG_MALFORMED);
        }
        return tg_end_flight(handshake);
    case TG_AT_PRIME_LENGTH:
        reader->rest = field;
        field = 0;
        __attribute__((fallthrough));
    case TG_AT_PRIME_LEAD:
        /* Leading zeros must not make a small prime look large. */
        if (!reader->rest)
            return tg_give_up(handshake, TG_MALFORMED);
        if (!field) {
            reader->rest--;
            return tg_server_expects(handshake, 0, 1, TG_AT_PRIME_LEAD);
        }
        findings->dh_bits = 8 * reader->rest + tg_significant_bits(field);
        handshake->prime_digest = field ^ 0xff;
        break;
    default:
        handshake->prime_digest = tg_mix(handshake->prime_digest, field);
    }
    if (reader->rest) {
        u32 size = tg_min(reader->rest, 8);
        reader->rest -= size;
        return tg_server_expects(handshake, 0, size, TG_AT_PRIME);
    }
    findings->chosen.group = tg_group_of_prime(findings->dh_bits, handshake->prime_digest);
    findings->chosen.has |= findings->chosen.group ? TG_HAS_DH_BITS | TG_HAS_GROUP : TG_HAS_DH_BITS;
    return tg_end_flight(handshake);
}
