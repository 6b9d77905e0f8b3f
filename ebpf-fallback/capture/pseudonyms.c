#include "capture/pseudonyms.h"

#define FEISTEL_ROUNDS 10

EVP_CIPHER_CTX *tg_pseudonyms_new(const u8 key[TG_PSEUDONYM_KEY])
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();

    if (cipher && EVP_EncryptInit_ex(cipher, EVP_aes_256_ecb(), NULL, key, NULL))
        return cipher;
    EVP_CIPHER_CTX_free(cipher);
    return NULL;
}

static bool encrypt_block(EVP_CIPHER_CTX *cipher, u8 block[16])
{
    int written;
    return EVP_EncryptUpdate(cipher, block, &written, block, 16);
}

/* An IPv6 address is one AES block. A Feistel network makes a cipher as small as an IPv4 one. */
bool tg_pseudonymize(EVP_CIPHER_CTX *cipher, union tg_address *address, bool ipv6)
{
    u8 *ipv4 = address->bytes + 12;

    if (ipv6)
        return encrypt_block(cipher, address->bytes);
    for (u8 round = 0; round < FEISTEL_ROUNDS; round++) {
        u8 *source = ipv4 + round % 2 * 2, *target = ipv4 + (1 - round % 2) * 2;
        u8 block[16] = {0xff, round, source[0], source[1]};
        if (!encrypt_block(cipher, block))
            return false;
        target[0] ^= block[0];
        target[1] ^= block[1];
    }
    return true;
}
