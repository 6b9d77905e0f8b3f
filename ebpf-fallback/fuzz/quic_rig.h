/* Seals Initial packets for the QUIC targets, since no fuzzer guesses an authentication tag. */
#pragma once
#include "fuzz/datagram_rig.h"

#define RIG_SEALING 64 /* the most that it adds */

/* `ids` picks among four first ids, two client ids and two server ids. */
static inline u32 rig_seal(u32 version, u8 ids, bool from_client, struct tg_cursor frames, u8 *out)
{
    static struct tg_quic_crypto *crypto;
    struct tg_quic_secrets secrets = {.first_id = {8, {ids & 3}}};
    struct tg_quic_id client = {ids & 4, {0}}, server = {1, {ids & 8}};
    struct tg_quic_packet header = {
        .version = version,
        .destination = from_client ? secrets.first_id : client,
        .source = from_client ? client : server,
    };

    crypto = crypto ?: tg_quic_crypto_new();
    return tg_quic_seal(crypto, &secrets, from_client ? TG_QUIC_CLIENT : TG_QUIC_SERVER, &header,
                        frames.at, frames.left, out);
}
