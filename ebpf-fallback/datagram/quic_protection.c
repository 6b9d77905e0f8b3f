#include "datagram/quic_protection.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdlib.h>

enum { DIGEST = 32, TAG = 16, SAMPLE = 16, LONGEST_NUMBER = 4, LONGEST_PACKET = 65535 };

/* Made once and given new keys, since fetching an algorithm costs more than using it. */
struct tg_quic_crypto {
    EVP_MAC_CTX *hmac;
    EVP_CIPHER_CTX *gcm, *ecb;
    u8 plain[LONGEST_PACKET];
};

struct tg_quic_crypto *tg_quic_crypto_new(void)
{
    struct tg_quic_crypto *crypto = malloc(sizeof(*crypto));
    if (!crypto)
        return NULL;
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    OSSL_PARAM sha256[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6),
                           OSSL_PARAM_END};

    crypto->hmac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    crypto->gcm = EVP_CIPHER_CTX_new();
    crypto->ecb = EVP_CIPHER_CTX_new();
    EVP_MAC_free(hmac);
    if (crypto->hmac && crypto->gcm && crypto->ecb &&
        EVP_MAC_CTX_set_params(crypto->hmac, sha256) &&
        EVP_EncryptInit_ex(crypto->gcm, EVP_aes_128_gcm(), NULL, NULL, NULL) &&
        EVP_EncryptInit_ex(crypto->ecb, EVP_aes_128_ecb(), NULL, NULL, NULL))
        return crypto;
    tg_quic_crypto_free(crypto);
    return NULL;
}

void tg_quic_crypto_free(struct tg_quic_crypto *crypto)
{
    if (!crypto)
        return;
    EVP_MAC_CTX_free(crypto->hmac);
    EVP_CIPHER_CTX_free(crypto->gcm);
    EVP_CIPHER_CTX_free(crypto->ecb);
    free(crypto);
}

/* A NULL key stands for the last one. */
static bool hmac(EVP_MAC_CTX *context, const void *key, u32 key_length, const u8 *text, u32 length,
                 u8 *digest)
{
    size_t written;
    return EVP_MAC_init(context, key, key ? key_length : 0, NULL) &&
           EVP_MAC_update(context, text, length) &&
           EVP_MAC_final(context, digest, &written, DIGEST);
}

/* HKDF-Expand-Label, for one block and no context. */
static bool expand(EVP_MAC_CTX *context, const u8 *secret, const char *prefix, const char *label,
                   u8 *out, u32 length)
{
    u8 info[32] = {0, length, strlen(prefix) + strlen(label)}, block[DIGEST];
    u8 *end = tg_put_number((u8 *)stpcpy(stpcpy((char *)info + 3, prefix), label), 1, 2);

    return hmac(context, secret, DIGEST, info, end - info, block) && memcpy(out, block, length);
}

/* A server may answer in another version than the client's (RFC 9368), so keys follow the packet.
 */
static const struct tg_quic_keys *keys_for(EVP_MAC_CTX *context, struct tg_quic_secrets *secrets,
                                           enum tg_quic_side side, u32 version)
{
    struct tg_quic_keys *keys = &secrets->keys[side];
    if (keys->version == version)
        return keys;
    const struct tg_quic_dialect *dialect = tg_quic_dialect_of(version);
    const struct tg_quic_id *id = &secrets->first_id;
    const char *prefix = dialect->like_v2 ? "tls13 quicv2 " : "tls13 quic ";
    const char *label = side == TG_QUIC_CLIENT ? "client in" : "server in";
    u8 secret[DIGEST];

    bool derived = hmac(context, dialect->salt, TG_QUIC_SALT, id->bytes, id->length, secret) &&
                   expand(context, secret, "tls13 ", label, secret, DIGEST) &&
                   expand(context, secret, prefix, "key", keys->packet, sizeof(keys->packet)) &&
                   expand(context, NULL, prefix, "iv", keys->iv, sizeof(keys->iv)) &&
                   expand(context, NULL, prefix, "hp", keys->header, sizeof(keys->header));
    keys->version = derived ? version : 0;
    return derived ? keys : NULL;
}

static bool header_mask(EVP_CIPHER_CTX *ecb, const struct tg_quic_keys *keys, const u8 *number,
                        u8 mask[SAMPLE])
{
    int written;
    return EVP_EncryptInit_ex(ecb, NULL, NULL, keys->header, NULL) &&
           EVP_EncryptUpdate(ecb, mask, &written, number + LONGEST_NUMBER, SAMPLE);
}

/* `packet` holds the header in the clear. The transformed `body` is written behind it. */
static bool transform(EVP_CIPHER_CTX *gcm, const struct tg_quic_keys *keys, u64 number,
                      bool sealing, u8 *packet, u32 header, const u8 *body, u32 length)
{
    u8 nonce[sizeof(keys->iv)] = {0};
    int written;

    tg_put_number(nonce + sizeof(nonce) - sizeof(number), number, sizeof(number));
    for (u32 i = 0; i < sizeof(nonce); i++)
        nonce[i] ^= keys->iv[i];
    return EVP_CipherInit_ex(gcm, NULL, NULL, keys->packet, nonce, sealing) &&
           (sealing || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, TAG, (u8 *)body + length)) &&
           EVP_CipherUpdate(gcm, NULL, &written, packet, header) &&
           EVP_CipherUpdate(gcm, packet + header, &written, body, length) &&
           EVP_CipherFinal_ex(gcm, packet + header + length, &written) > 0;
}

/* The packet number nearest to `expected` that ends in these bytes (RFC 9000, appendix A.3). */
static u64 full_number(u64 expected, u64 truncated, u32 size)
{
    u64 window = 1ull << 8 * size, number = (expected & -window) | truncated;

    if (number + window / 2 <= expected)
        return number + window;
    return number > expected + window / 2 && number >= window ? number - window : number;
}

bool tg_quic_open(struct tg_quic_crypto *crypto, struct tg_quic_secrets *secrets,
                  enum tg_quic_side side, const struct tg_quic_packet *packet,
                  struct tg_cursor *frames)
{
    u32 header = packet->number_offset;
    u8 mask[SAMPLE], *plain = crypto->plain;
    u64 number = 0;

    if (packet->length < header + LONGEST_NUMBER + SAMPLE || packet->length > LONGEST_PACKET)
        return false;
    const struct tg_quic_keys *keys = keys_for(crypto->hmac, secrets, side, packet->version);
    if (!keys || !header_mask(crypto->ecb, keys, packet->start + header, mask))
        return false;
    memcpy(plain, packet->start, header + LONGEST_NUMBER);
    plain[0] ^= mask[0] & 0x0f;
    u32 size = (plain[0] & 3) + 1;
    for (u32 i = 1; i <= size; i++)
        number = number << 8 | (plain[header++] ^= mask[i]);
    number = full_number(secrets->next_number[side], number, size);

    u32 length = packet->length - header - TAG;
    if (!transform(crypto->gcm, keys, number, false, plain, header, packet->start + header, length))
        return false;
    if (number >= secrets->next_number[side])
        secrets->next_number[side] = number + 1;
    *frames = (struct tg_cursor){.at = plain + header, .left = length};
    return true;
}

u32 tg_quic_seal(struct tg_quic_crypto *crypto, struct tg_quic_secrets *secrets,
                 enum tg_quic_side side, const struct tg_quic_packet *like, const u8 *frames,
                 u32 length, u8 *out)
{
    const struct tg_quic_keys *keys = keys_for(crypto->hmac, secrets, side, like->version);
    u64 number = secrets->next_number[side];
    u8 type = tg_quic_dialect_of(like->version)->like_v2 << 4, mask[SAMPLE];

    u8 *at = tg_quic_put_header(out, TG_QUIC_LONG_HEADER | type | (LONGEST_NUMBER - 1),
                                like->version, &like->destination, &like->source);
    *at++ = 0; /* no token */
    u8 *number_at = tg_put_number(at, 0x4000 | (LONGEST_NUMBER + length + TAG), 2);
    u32 header = tg_put_number(number_at, number, LONGEST_NUMBER) - out;

    if (!keys || !transform(crypto->gcm, keys, number, true, out, header, frames, length) ||
        !EVP_CIPHER_CTX_ctrl(crypto->gcm, EVP_CTRL_AEAD_GET_TAG, TAG, out + header + length) ||
        !header_mask(crypto->ecb, keys, number_at, mask))
        return 0;
    out[0] ^= mask[0] & 0x0f;
    for (u32 i = 0; i < LONGEST_NUMBER; i++)
        number_at[i] ^= mask[i + 1];
    return header + length + TAG;
}
