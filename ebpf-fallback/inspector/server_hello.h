/* The fields of a ServerHello or a HelloRetryRequest. */
#pragma once
#include "inspector/handshake.h"

/* SHA-256 of "HelloRetryRequest": its first four bytes, and the rest in pieces of seven. */
#define TG_RETRY_RANDOM_HEAD 0xcf21ad74
#define TG_RETRY_RANDOM_PIECE 7

TG_INLINE u64 tg_retry_random_piece(u32 bytes_left)
{
    return bytes_left == 28   ? 0xe59a6111be1d8c
           : bytes_left == 21 ? 0x021e65b891c2a2
           : bytes_left == 14 ? 0x11167abb8c5e07
                              : 0x9e09e2c8a8339c;
}

/* These name their version in the hello, and have no session id and no compression method. */
TG_INLINE bool tg_is_early_draft(u16 version)
{
    return version == TG_TLS13 || (version >= TG_DRAFTS && version < TG_DRAFT_22);
}

TG_INLINE bool tg_has_draft_key_share(u16 version)
{
    return version >= TG_EXPERIMENTS && version <= TG_DRAFT_22;
}

TG_INLINE enum tg_reading tg_begin_hello(struct tg_handshake *handshake, u8 message_type)
{
    struct tg_findings *findings = &handshake->event.findings;

    findings->retry = findings->chosen;
    findings->chosen.has = 0;
    findings->progress = TG_HELLO_UNFINISHED;
    if (message_type == TG_DRAFT_RETRY_REQUEST) {
        handshake->server.notes = TG_SAW_RETRY_RANDOM;
        return tg_server_expects(handshake, 0, 2, TG_AT_DRAFT_RETRY_VERSION);
    }
    handshake->server.notes = 0;
    return tg_server_expects(handshake, 0, 6, TG_AT_VERSION);
}

TG_INLINE enum tg_reading tg_end_tls13_hello(struct tg_handshake *handshake)
{
    struct tg_findings *findings = &handshake->event.findings;
    struct tg_choice *chosen = &findings->chosen;
    u32 notes = handshake->server.notes;

    if (notes & TG_SAW_DRAFT_KEY_SHARE &&
        (tg_has_draft_key_share(chosen->version) || !(notes & TG_SAW_SELECTED_VERSION))) {
        chosen->group = handshake->draft_group;
        chosen->has |= TG_HAS_GROUP;
    }
    /* A client that overlooked the extension would go on to a key exchange that nobody judged. */
    if (notes & TG_SAW_SELECTED_VERSION &&
        ((handshake->hello_version != TG_TLS12 && handshake->hello_version != TG_DTLS12) ||
         (handshake->key_exchange != TG_KX_TLS13 && handshake->key_exchange != TG_KX_UNKNOWN)))
        return tg_give_up(handshake, TG_MALFORMED);
    if (notes & TG_SAW_RETRY_RANDOM) {
        if (findings->traits & TG_RETRIED)
            return tg_give_up(handshake, TG_MALFORMED);
        findings->traits |= TG_RETRIED;
        findings->progress = TG_HELLO_RETRIED;
        tg_expect_next_message(&handshake->server);
        return TG_READ_ON;
    }
    if (notes & TG_SAW_PRE_SHARED_KEY)
        findings->traits |= TG_RESUMED;
    else if (!(chosen->has & TG_HAS_GROUP))
        return tg_give_up(handshake, TG_MALFORMED);
    findings->progress = TG_ALL_KNOWN;
    return TG_FINISHED;
}

TG_INLINE enum tg_reading tg_end_hello(struct tg_handshake *handshake)
{
    struct tg_findings *findings = &handshake->event.findings;

    findings->chosen.has |= TG_HAS_VERSION;
    if (handshake->server.notes & TG_SAW_SELECTED_VERSION ||
        tg_is_early_draft(handshake->hello_version))
        return tg_end_tls13_hello(handshake);
    /* Before TLS 1.3 only the ServerKeyExchange can name the group. */
    findings->chosen.has &= ~TG_HAS_GROUP;
    findings->progress =
        handshake->key_exchange == TG_KX_NO_GROUP ? TG_ALL_KNOWN : TG_GROUP_AWAITED;
    tg_expect_next_message(&handshake->server);
    return TG_READ_ON;
}

/* Ends the hello if `skip` reaches its end, and otherwise asks for the field that lies there. */
TG_INLINE enum tg_reading tg_end_hello_or_expect(struct tg_handshake *handshake, u32 skip, u32 size,
                                                 u8 step)
{
    return skip == handshake->server.message_left ? tg_end_hello(handshake)
                                                  : tg_server_expects(handshake, skip, size, step);
}

TG_INLINE enum tg_reading tg_after_random(struct tg_handshake *handshake, u32 skip)
{
    return tg_is_early_draft(handshake->hello_version)
               ? tg_server_expects(handshake, skip, 2, TG_AT_SUITE)
               : tg_server_expects(handshake, skip, 1, TG_AT_SESSION_ID);
}

TG_INLINE void tg_note_hello_version(struct tg_handshake *handshake, u16 version)
{
    struct tg_choice *chosen = &handshake->event.findings.chosen;

    handshake->hello_version = chosen->version = version;
    handshake->key_exchange = TG_KX_UNKNOWN;
    if (version != TG_TLS12 && version != TG_DTLS12)
        chosen->has |= TG_HAS_VERSION;
}

/* Returns the step that reads the extension's first two bytes, or TG_AT_EXTENSION if none does. */
TG_INLINE enum tg_server_step tg_note_extension(struct tg_handshake *handshake, u16 type)
{
    if (type == TG_EXTENSION_SUPPORTED_VERSIONS)
        return TG_AT_SELECTED_VERSION;
    if (type == TG_EXTENSION_KEY_SHARE)
        return TG_AT_KEY_SHARE;
    if (type == TG_EXTENSION_DRAFT_KEY_SHARE)
        return TG_AT_DRAFT_KEY_SHARE;
    if (type == TG_EXTENSION_PRE_SHARED_KEY)
        handshake->server.notes |= TG_SAW_PRE_SHARED_KEY;
    if (type == TG_EXTENSION_ENCRYPT_THEN_MAC)
        handshake->event.findings.traits |= TG_ENCRYPT_THEN_MAC;
    return TG_AT_EXTENSION;
}

TG_INLINE enum tg_reading tg_read_hello_field(struct tg_handshake *handshake,
                                              const struct tg_policy *policy, u8 at, u64 field)
{
    struct tg_reader *reader = &handshake->server;
    struct tg_choice *chosen = &handshake->event.findings.chosen;
    enum tg_server_step step;

    switch (at) {
    case TG_AT_VERSION:
        tg_note_hello_version(handshake, field >> 32);
        reader->rest = TG_RANDOM - 4;
        if ((u32)field != TG_RETRY_RANDOM_HEAD)
            return tg_after_random(handshake, reader->rest);
        return tg_server_expects(handshake, 0, TG_RETRY_RANDOM_PIECE, TG_AT_RETRY_RANDOM);
    case TG_AT_RETRY_RANDOM:
        if (field != tg_retry_random_piece(reader->rest))
            return tg_after_random(handshake, reader->rest - TG_RETRY_RANDOM_PIECE);
        reader->rest -= TG_RETRY_RANDOM_PIECE;
        if (reader->rest)
            return tg_server_expects(handshake, 0, TG_RETRY_RANDOM_PIECE, TG_AT_RETRY_RANDOM);
        reader->notes |= TG_SAW_RETRY_RANDOM;
        return tg_after_random(handshake, 0);
    case TG_AT_DRAFT_RETRY_VERSION:
        tg_note_hello_version(handshake, field);
        if (!tg_is_early_draft(field))
            return tg_give_up(handshake, TG_MALFORMED);
        return tg_server_expects(handshake, 0, 2,
                                 field < TG_DRAFT_19 ? TG_AT_EXTENSIONS : TG_AT_SUITE);
    case TG_AT_SESSION_ID:
        if (field > TG_LONGEST_SESSION_ID)
            return tg_give_up(handshake, TG_MALFORMED);
        return tg_server_expects(handshake, field, 2, TG_AT_SUITE);
    case TG_AT_SUITE:
        chosen->suite = field;
        chosen->has |= TG_HAS_SUITE;
        handshake->key_exchange = tg_key_exchange_of(policy, field);
        return tg_end_hello_or_expect(handshake, !tg_is_early_draft(handshake->hello_version), 2,
                                      TG_AT_EXTENSIONS);
    case TG_AT_EXTENSIONS:
        if (field != reader->message_left)
            return tg_give_up(handshake, TG_MALFORMED);
        reader->rest = 0;
        break;
    case TG_AT_EXTENSION:
        reader->rest = field;
        step = tg_note_extension(handshake, field >> 16);
        if (step == TG_AT_EXTENSION || (step == TG_AT_DRAFT_KEY_SHARE && reader->rest < 2))
            break;
        if (reader->rest < 2)
            return tg_give_up(handshake, TG_MALFORMED);
        reader->rest -= 2;
        return tg_server_expects(handshake, 0, 2, step);
    case TG_AT_SELECTED_VERSION:
        /* Of two values, nobody can say which one the client takes. */
        if (reader->notes & TG_SAW_SELECTED_VERSION || reader->rest)
            return tg_give_up(handshake, TG_MALFORMED);
        reader->notes |= TG_SAW_SELECTED_VERSION;
        chosen->version = field;
        chosen->has |= TG_HAS_VERSION;
        break;
    case TG_AT_KEY_SHARE:
        if (chosen->has & TG_HAS_GROUP)
            return tg_give_up(handshake, TG_MALFORMED);
        chosen->group = field;
        chosen->has |= TG_HAS_GROUP;
        break;
    default:
        reader->notes |= TG_SAW_DRAFT_KEY_SHARE;
        handshake->draft_group = field;
    }
    return tg_end_hello_or_expect(handshake, reader->rest, TG_EXTENSION_HEADER, TG_AT_EXTENSION);
}
