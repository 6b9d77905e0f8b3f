#include "capture/stand_ins.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "datagram/quic_frames.h"
#include "inspector/protocol.h"

#define DTLS13 0xfefc
#define SMALLEST_INITIAL 1200
#define DTLS_HEADERS 25

static u8 *put_zeros(u8 *out, u32 count)
{
    return (u8 *)memset(out, 0, count) + count;
}

static u8 *put_extension(u8 *out, u16 type, u32 value, u32 size)
{
    return tg_put_number(tg_put_number(out, (u32)type << 16 | size, 4), value, size);
}

static u8 *put_server_hello(u8 *out, const struct tg_findings *findings, u16 legacy_version,
                            bool is_tls13, u64 serial)
{
    const struct tg_choice *chosen = &findings->chosen;

    out = tg_put_number(out, is_tls13 ? legacy_version : chosen->version, 2);
    out = put_zeros(tg_put_number(put_zeros(out, 4), serial, 8), TG_RANDOM - 12 + 1);
    u8 *extensions = out = put_zeros(tg_put_number(out, chosen->suite, 2), 1 + 2);
    if (is_tls13)
        out = put_extension(out, TG_EXTENSION_SUPPORTED_VERSIONS, chosen->version, 2);
    if (is_tls13 && chosen->has & TG_HAS_GROUP)
        out = put_extension(out, TG_EXTENSION_KEY_SHARE, (u32)chosen->group << 16, 4);
    if (is_tls13 && findings->traits & TG_RESUMED)
        out = put_extension(out, TG_EXTENSION_PRE_SHARED_KEY, 0, 2);
    if (findings->traits & TG_ENCRYPT_THEN_MAC)
        out = put_extension(out, TG_EXTENSION_ENCRYPT_THEN_MAC, 0, 0);
    tg_put_number(extensions - 2, out - extensions, 2);
    return out;
}

static bool has_hello(const struct tg_findings *findings)
{
    return tg_hello_is_whole(findings) && findings->chosen.has & TG_HAS_SUITE;
}

u32 tg_quic_stand_in(struct tg_quic_crypto *crypto, const struct tg_findings *findings,
                     enum tg_quic_side side, u64 serial, u8 *out)
{
    struct tg_quic_id id = {.length = sizeof(serial)};
    u8 frames[SMALLEST_INITIAL] = {TG_FRAME_PING}, *hello = frames + 8, *end = frames + 1;

    if (!has_hello(findings))
        return 0;
    tg_put_number(id.bytes, serial, sizeof(serial));
    if (side == TG_QUIC_SERVER) {
        end = put_server_hello(hello, findings, TG_TLS12, true, serial);
        tg_put_number(frames, TG_FRAME_CRYPTO << 24 | 0x4000 | (end - hello + 4), 4);
        tg_put_number(frames + 4, TG_SERVER_HELLO << 24 | (end - hello), 4);
    }
    struct tg_quic_packet like = {.version = TG_QUIC_V1, .destination = id, .source = id};
    return tg_quic_seal(crypto, &(struct tg_quic_secrets){.first_id = id}, side, &like, frames,
                        side == TG_QUIC_SERVER ? end - frames : SMALLEST_INITIAL, out);
}

/* A named group's prime, and for any other a number of the same size. */
static u8 *put_prime(u8 *out, const struct tg_findings *findings)
{
    u32 size = (findings->dh_bits + 7) / 8;
    u8 *digits = tg_put_number(out, size, 2);
    EVP_PKEY_CTX *context = NULL;
    EVP_PKEY *group = NULL;
    BIGNUM *prime = NULL;
    char name[16];

    put_zeros(digits, size);
    *digits = 1 << (findings->dh_bits - 1) % 8;
    snprintf(name, sizeof(name), "ffdhe%u", findings->dh_bits);
    if (findings->chosen.has & TG_HAS_GROUP &&
        (context = EVP_PKEY_CTX_new_from_name(NULL, "DH", NULL)) &&
        EVP_PKEY_paramgen_init(context) > 0 && EVP_PKEY_CTX_set_group_name(context, name) > 0 &&
        EVP_PKEY_paramgen(context, &group) > 0 &&
        EVP_PKEY_get_bn_param(group, OSSL_PKEY_PARAM_FFC_P, &prime))
        BN_bn2binpad(prime, digits, size);
    BN_free(prime);
    EVP_PKEY_free(group);
    EVP_PKEY_CTX_free(context);
    return digits + size;
}

static u8 *put_key_exchange(u8 *out, const struct tg_findings *findings, enum tg_key_exchange kind)
{
    if (kind == TG_KX_ECDHE_PSK || kind == TG_KX_DHE_PSK)
        out = put_zeros(out, 2);
    if (findings->chosen.has & TG_HAS_DH_BITS)
        return put_prime(out, findings);
    u32 curve = findings->chosen.has & TG_HAS_GROUP ? TG_NAMED_CURVE << 16 | findings->chosen.group
                                                    : 1 << 16;
    return put_zeros(tg_put_number(out, curve, 3), 1);
}

static u8 *put_record_header(u8 *out, u8 type, u16 version, u16 number, u32 length)
{
    out = tg_put_number(tg_put_number(out, type << 16 | version, 3), number, 8);
    return tg_put_number(out, length, 2);
}

/* Writes the headers before a body that lies DTLS_HEADERS bytes after `out` and ends at `end`. */
static u8 *frame_message(u8 *out, u8 *end, u16 version, u8 type, u16 number)
{
    u32 length = end - out - DTLS_HEADERS;

    out = put_record_header(out, TG_HANDSHAKE, version, number, length + 12);
    out = tg_put_number(tg_put_number(out, type << 24 | length, 4), number, 2);
    tg_put_number(out, length, 6);
    return end;
}

u32 tg_dtls_stand_in(const struct tg_policy *policy, const struct tg_findings *findings, u64 serial,
                     u8 *out)
{
    const struct tg_choice *chosen = &findings->chosen;
    enum tg_key_exchange kind = tg_key_exchange_of(policy, chosen->suite);
    bool is_tls13 = chosen->version == DTLS13 || kind == TG_KX_TLS13;
    u16 version = chosen->version >> 8 == 0xfe && !is_tls13 ? chosen->version : TG_DTLS12;

    if (!has_hello(findings) || findings->dh_bits / 8 > TG_LONGEST_STAND_IN / 2)
        return 0;
    u8 *end = put_server_hello(out + DTLS_HEADERS, findings, TG_DTLS12, is_tls13, serial);
    frame_message(out, end, version, TG_SERVER_HELLO, 0);
    if (is_tls13)
        return end - out;
    if (findings->traits & TG_RESUMED)
        end = tg_put_number(put_record_header(end, TG_CHANGE_CIPHER_SPEC, version, 1, 1), 1, 1);
    else if (chosen->has & (TG_HAS_GROUP | TG_HAS_DH_BITS) || findings->traits & TG_EXPLICIT_CURVE)
        end = frame_message(end, put_key_exchange(end + DTLS_HEADERS, findings, kind), version,
                            TG_SERVER_KEY_EXCHANGE, 1);
    else if (findings->progress == TG_ALL_KNOWN)
        end = frame_message(end, end + DTLS_HEADERS, version, TG_SERVER_HELLO_DONE, 1);
    return end - out;
}
