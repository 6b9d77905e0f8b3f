/* Replaces addresses under a secret key. No two get the same pseudonym, and prefixes are lost. */
#pragma once
#include <openssl/evp.h>

#include "capture/packet.h"

#define TG_PSEUDONYM_KEY 32

/* NULL on failure. Free it with EVP_CIPHER_CTX_free(). */
EVP_CIPHER_CTX *tg_pseudonyms_new(const u8 key[TG_PSEUDONYM_KEY]);

bool tg_pseudonymize(EVP_CIPHER_CTX *cipher, union tg_address *address, bool ipv6);
