/* Takes the server name from a ClientHello, and notices when the client is not speaking TLS. */
#pragma once
#include "inspector/handshake.h"

enum tg_client_step {
    TG_CLIENT_AT_MESSAGE,
    TG_CLIENT_AT_SESSION_ID,
    TG_CLIENT_AT_COOKIE,
    TG_CLIENT_AT_SUITES,
    TG_CLIENT_AT_COMPRESSION,
    TG_CLIENT_AT_EXTENSION,
    TG_CLIENT_AT_NAME_LENGTH,
    TG_CLIENT_AT_NAME,
    TG_CLIENT_PAST_HELLO,
    TG_CLIENT_UNREAD,
};

/* For an SSL 2.0 hello, which has no name and no records, or a hello that was not seen. */
TG_INLINE void tg_ignore_client(struct tg_handshake *handshake)
{
    handshake->client.step = TG_CLIENT_UNREAD;
}

TG_INLINE bool tg_ignores_client(const struct tg_handshake *handshake)
{
    return handshake->client.step == TG_CLIENT_UNREAD;
}

TG_INLINE bool tg_expect_name_piece(struct tg_reader *reader)
{
    return reader->rest && tg_expect(reader, 0, tg_min(reader->rest, 8), TG_CLIENT_AT_NAME);
}

/* False when there is nothing more to learn from the hello. */
TG_INLINE bool tg_read_client_field(struct tg_handshake *handshake, u8 at, u64 field)
{
    struct tg_reader *reader = &handshake->client;
    struct tg_event *event = &handshake->event;
    u64 piece;

    switch (at) {
    case TG_CLIENT_AT_MESSAGE:
        reader->message_left = field & 0xffffff;
        return field >> 24 == TG_CLIENT_HELLO &&
               tg_expect(reader, 2 + TG_RANDOM, 1, TG_CLIENT_AT_SESSION_ID);
    case TG_CLIENT_AT_SESSION_ID:
        if (event->connection.transport == TG_DTLS)
            return tg_expect(reader, field, 1, TG_CLIENT_AT_COOKIE);
        __attribute__((fallthrough));
    case TG_CLIENT_AT_COOKIE:
        return tg_expect(reader, field, 2, TG_CLIENT_AT_SUITES);
    case TG_CLIENT_AT_SUITES:
        return tg_expect(reader, field, 1, TG_CLIENT_AT_COMPRESSION);
    case TG_CLIENT_AT_COMPRESSION:
        return tg_expect(reader, field + 2, TG_EXTENSION_HEADER, TG_CLIENT_AT_EXTENSION);
    case TG_CLIENT_AT_EXTENSION:
        if (field >> 16 != TG_EXTENSION_SERVER_NAME)
            return tg_expect(reader, (u16)field, TG_EXTENSION_HEADER, TG_CLIENT_AT_EXTENSION);
        reader->rest = field;
        return tg_expect(reader, 2, 3, TG_CLIENT_AT_NAME_LENGTH);
    case TG_CLIENT_AT_NAME_LENGTH:
        /* The field is a name type, 0 for a host name, and a length. */
        if (field > TG_MAX_NAME || field + 5 > reader->rest)
            return false;
        reader->rest = field;
        return tg_expect_name_piece(reader);
    default:
        piece = __builtin_bswap64(field << (8 * (8 - reader->field_size) & 63));
        __builtin_memcpy(__builtin_assume_aligned(&event->name[handshake->name_read & ~7], 8),
                         &piece, 8);
        handshake->name_read += reader->field_size;
        reader->rest -= reader->field_size;
        if (!reader->rest)
            event->name_length = handshake->name_read;
        return tg_expect_name_piece(reader);
    }
}

TG_INLINE bool tg_follow_field(struct tg_handshake *handshake, u8 at, u64 field)
{
    if (tg_read_client_field(handshake, at, field))
        return true;
    handshake->client.step = TG_CLIENT_PAST_HELLO;
    tg_pass_over_record(&handshake->client);
    return false;
}

TG_INLINE enum tg_reading tg_read_client_item(tg_context *context, struct tg_handshake *handshake,
                                              const struct tg_span *span)
{
    struct tg_reader *reader = &handshake->client;
    enum tg_item item = tg_read(context, reader, span);

    if (item == TG_STARVED)
        return TG_NEEDS_MORE;
    if (item == TG_RECORD && !tg_is_record_type(tg_record_type(reader)))
        return TG_NOT_TLS;
    if (item == TG_FIELD)
        tg_follow_field(handshake, reader->step, reader->field);
    else if (reader->step == TG_CLIENT_PAST_HELLO)
        tg_pass_over_record(reader);
    return TG_READ_ON;
}

struct tg_client_walk {
    tg_context *context;
    struct tg_handshake *handshake;
    const struct tg_span *span;
    u64 reading;
};

static long tg_walk_client(u32 round, struct tg_client_walk *walk)
{
    (void)round;
    enum tg_reading reading = tg_read_client_item(walk->context, walk->handshake, walk->span);
    if (reading == TG_READ_ON)
        return 0;
    walk->reading = reading;
    return 1;
}

TG_FUNCTION int tg_read_client_on(tg_context *context, struct tg_handshake *handshake,
                                  const struct tg_span *span)
{
    TG_NOT_NULL(handshake && span);
    struct tg_client_walk walk = {context, handshake, span, TG_NEEDS_MORE};

    TG_REPEAT(TG_MAX_STEPS, tg_walk_client, &walk);
    return walk.reading;
}

/* Has the reader skip the uncut extensions before the name. This keeps its place in registers. */
TG_INLINE void tg_pass_over_other_extensions(tg_context *context, struct tg_reader *reader,
                                             const struct tg_span *span)
{
    u32 skip = reader->skip, most = reader->skip + reader->message_left;
    u64 header;

    TG_A_FEW_TIMES(24)
    {
        if (skip + TG_EXTENSION_HEADER > reader->record_left ||
            !tg_peek_span(context, span, reader->next + skip, TG_EXTENSION_HEADER, &header) ||
            header >> 16 == TG_EXTENSION_SERVER_NAME ||
            skip + TG_EXTENSION_HEADER + (u16)header > most)
            break;
        skip += TG_EXTENSION_HEADER + (u16)header;
    }
    reader->message_left = most - skip;
    reader->skip = skip;
}

#define TG_CLIENT_FIELD(step) \
    (tg_take_whole(context, reader, span, step, &field) && tg_follow_field(handshake, step, field))

/* Returns TG_NEEDS_MORE, or TG_NOT_TLS. A span that is ahead of handshake->client is ignored. */
TG_INLINE int tg_read_client(tg_context *context, struct tg_handshake *handshake,
                             const struct tg_span *span)
{
    struct tg_reader *reader = &handshake->client;
    u64 field;

    if (tg_ignores_client(handshake) || tg_is_ahead(reader, span->sequence))
        return TG_NEEDS_MORE;
    if (reader->step == TG_CLIENT_AT_MESSAGE && tg_enter_record(context, reader, span) &&
        TG_CLIENT_FIELD(TG_CLIENT_AT_MESSAGE) && TG_CLIENT_FIELD(TG_CLIENT_AT_SESSION_ID) &&
        TG_CLIENT_FIELD(TG_CLIENT_AT_SUITES) && TG_CLIENT_FIELD(TG_CLIENT_AT_COMPRESSION)) {
        tg_pass_over_other_extensions(context, reader, span);
        (void)TG_CLIENT_FIELD(TG_CLIENT_AT_EXTENSION);
        (void)TG_CLIENT_FIELD(TG_CLIENT_AT_NAME_LENGTH);
        TG_A_FEW_TIMES(8)
        {
            if (!TG_CLIENT_FIELD(TG_CLIENT_AT_NAME))
                break;
        }
    }
    return tg_catch_up(reader, span) > 0 ? tg_read_client_on(context, handshake, span)
                                         : TG_NEEDS_MORE;
}
