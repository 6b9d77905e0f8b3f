/* Takes handshake fields out of one direction's byte stream, however segments and records cut it.
 * A parser says how much to pass over and how long its next field is. What it passes over is
 * never read, and need never be seen. */
#pragma once
#include "inspector/base.h"
#include "inspector/protocol.h"

/* A segment has at most two steps for each byte. */
#define TG_MAX_STEPS (1 << 18)

struct tg_reader {
    u64 field, header;
    u32 next; /* the sequence number of the first byte that is still needed */
    u32 skip, record_left, message_left;
    u8 field_size, field_read, header_read;
    u8 step;   /* the parser's: what the field means */
    u16 rest;  /* the parser's: what is left of the item that it is in */
    u16 notes; /* the parser's */
};

/* `length` bytes at `offset` in the context, the first of which has number `sequence`. */
struct tg_span {
    u32 offset, length, sequence;
};

enum tg_item {
    TG_STARVED,
    TG_PART, /* of a field or a record header */
    TG_FIELD,
    TG_RECORD,      /* its header, in the reader */
    TG_WHOLE_ALERT, /* its header and both bytes */
};

TG_INLINE void tg_reader_start(struct tg_reader *reader, u32 sequence)
{
    *reader = (struct tg_reader){.next = sequence, .field_size = TG_MESSAGE_HEADER};
}

/* For QUIC and DTLS, whose messages come to the reader without records around them. */
TG_INLINE void tg_reader_without_records(struct tg_reader *reader)
{
    reader->record_left = 1u << 30;
}

TG_INLINE bool tg_between_records(const struct tg_reader *reader)
{
    return !reader->record_left && !reader->header_read;
}

/* Whether the span starts beyond the first byte that the reader needs. */
TG_INLINE bool tg_is_ahead(const struct tg_reader *reader, u32 sequence)
{
    return tg_past(sequence, reader->next) > 0;
}

/* False if the message is too short for it. A field has at most eight bytes. */
TG_INLINE bool tg_expect(struct tg_reader *reader, u32 skip, u32 size, u8 step)
{
    if (skip + size > reader->message_left)
        return false;
    reader->message_left -= skip + size;
    reader->skip = skip;
    reader->field_size = size;
    reader->step = step;
    return true;
}

/* Step 0 of every parser is a message's header. */
TG_INLINE void tg_expect_next_message(struct tg_reader *reader)
{
    reader->skip = reader->message_left;
    reader->message_left = 0;
    reader->field_size = TG_MESSAGE_HEADER;
    reader->step = 0;
}

TG_INLINE void tg_pass_over_record(struct tg_reader *reader)
{
    reader->next += reader->record_left;
    reader->record_left = 0;
}

TG_INLINE u8 tg_record_type(const struct tg_reader *reader)
{
    return reader->header >> 32;
}

TG_INLINE u64 tg_take(tg_context *context, struct tg_reader *reader, const struct tg_span *span,
                      u64 so_far, u32 count)
{
    u64 bytes = tg_load(context, span->offset + (reader->next - span->sequence), count);
    reader->next += count;
    return so_far << (8 * count & 63) | bytes;
}

TG_INLINE enum tg_item tg_read_record_header(tg_context *context, struct tg_reader *reader,
                                             const struct tg_span *span, u32 available)
{
    u32 read = reader->header_read;
    u32 size = read < TG_RECORD_HEADER ? TG_RECORD_HEADER : TG_ALERT_RECORD;
    u32 count = tg_min(size - read, available);

    reader->header = tg_take(context, reader, span, read ? reader->header : 0, count);
    reader->header_read = read + count;
    if (read + count < size)
        return TG_PART;
    if (size == TG_RECORD_HEADER && tg_record_type(reader) == TG_ALERT && (u16)reader->header == 2)
        return TG_PART;
    reader->header_read = 0;
    if (size == TG_ALERT_RECORD)
        return TG_WHOLE_ALERT;
    reader->record_left = (u16)reader->header;
    return TG_RECORD;
}

/* Passes over what it can, and returns how many of the span's bytes then lie before the reader. */
TG_INLINE s32 tg_catch_up(struct tg_reader *reader, const struct tg_span *span)
{
    u32 skipped = tg_min(reader->skip, reader->record_left);

    reader->skip -= skipped;
    reader->record_left -= skipped;
    reader->next += skipped;
    return tg_past(span->sequence + span->length, reader->next);
}

/* The span must not be ahead of the reader. */
TG_INLINE enum tg_item tg_read(tg_context *context, struct tg_reader *reader,
                               const struct tg_span *span)
{
    s32 available = tg_catch_up(reader, span);
    if (available <= 0)
        return TG_STARVED;
    if (!reader->record_left)
        return tg_read_record_header(context, reader, span, available);

    u32 read = reader->field_read;
    u32 count = tg_min(tg_min(reader->field_size - read, available), reader->record_left);
    reader->field = tg_take(context, reader, span, read ? reader->field : 0, count);
    reader->record_left -= count;
    if (read + count < reader->field_size) {
        reader->field_read = read + count;
        return TG_PART;
    }
    reader->field_read = 0;
    return TG_FIELD;
}

/* Shortcuts for what nothing has cut. A parser strings them together in the usual order, which
 * compiles to straight code, and leaves to tg_read() whatever they decline. */

#define TG_A_FEW_TIMES(times) _Pragma("nounroll") for (int time_ = 0; time_ < (times); time_++)

TG_INLINE bool tg_peek_span(tg_context *context, const struct tg_span *span, u32 sequence, u32 size,
                            u64 *bytes)
{
    u32 at = sequence - span->sequence;
    return TG_LIKELY((u64)at + size <= span->length) &&
           TG_LIKELY(tg_try_load(context, span->offset + at, size, bytes));
}

/* True if the reader is then inside a handshake record. */
TG_INLINE bool tg_enter_record(tg_context *context, struct tg_reader *reader,
                               const struct tg_span *span)
{
    u64 header;

    if (reader->record_left)
        return true;
    if (reader->header_read ||
        !tg_peek_span(context, span, reader->next, TG_RECORD_HEADER, &header) ||
        header >> 32 != TG_HANDSHAKE)
        return false;
    reader->next += TG_RECORD_HEADER;
    reader->record_left = (u16)header;
    return true;
}

TG_INLINE bool tg_take_whole(tg_context *context, struct tg_reader *reader,
                             const struct tg_span *span, u8 step, u64 *field)
{
    u32 stride = reader->skip + reader->field_size;

    if (reader->step != step || TG_UNLIKELY(reader->field_read || stride > reader->record_left) ||
        !tg_peek_span(context, span, reader->next + reader->skip, reader->field_size, field))
        return false;
    reader->next += stride;
    reader->record_left -= stride;
    reader->skip = 0;
    return true;
}

TG_INLINE bool tg_is_record_type(u8 type)
{
    return type >= TG_CHANGE_CIPHER_SPEC && type <= TG_HEARTBEAT;
}
