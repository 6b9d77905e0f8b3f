/* Walks the records and messages of the server's first flight. */
#pragma once
#include "inspector/key_exchange.h"
#include "inspector/server_hello.h"

/* Before a hello, what is not TLS is another protocol. After one, it is broken TLS. */
TG_INLINE enum tg_reading tg_stray(struct tg_handshake *handshake, enum tg_trouble trouble)
{
    return handshake->event.findings.progress == TG_NO_HELLO ? TG_NOT_TLS
                                                             : tg_give_up(handshake, trouble);
}

TG_INLINE bool tg_awaits_hello(const struct tg_findings *findings)
{
    return findings->progress == TG_NO_HELLO || findings->progress == TG_HELLO_RETRIED;
}

TG_INLINE enum tg_reading tg_read_message_header(struct tg_handshake *handshake, u32 header)
{
    struct tg_reader *reader = &handshake->server;
    struct tg_findings *findings = &handshake->event.findings;
    u8 type = header >> 24;

    reader->message_left = header & 0xffffff;
    if (tg_awaits_hello(findings)) {
        if (type == TG_SERVER_HELLO || type == TG_DRAFT_RETRY_REQUEST)
            return tg_begin_hello(handshake, type);
        /* Clients ignore a HelloRequest during a handshake. */
        if (type != TG_HELLO_REQUEST)
            return tg_stray(handshake, TG_MALFORMED);
    } else if (type == TG_SERVER_KEY_EXCHANGE) {
        return tg_begin_key_exchange(handshake);
    } else if (type == TG_CERTIFICATE_REQUEST || type == TG_SERVER_HELLO_DONE) {
        bool owed_a_group = handshake->key_exchange > TG_KX_NO_GROUP;
        return owed_a_group ? tg_give_up(handshake, TG_MALFORMED) : tg_end_flight(handshake);
    } else if (type == TG_CERTIFICATE) {
        reader->notes |= TG_SAW_CERTIFICATE;
    } else if (type == TG_CERTIFICATE_STATUS) {
        findings->traits |= TG_OCSP_STAPLED;
    }
    tg_expect_next_message(reader);
    return TG_READ_ON;
}

TG_INLINE enum tg_reading tg_read_change_cipher_spec(struct tg_handshake *handshake)
{
    struct tg_reader *reader = &handshake->server;
    struct tg_findings *findings = &handshake->event.findings;

    /* TLS 1.3 clients drop these. */
    if (findings->progress < TG_GROUP_AWAITED) {
        tg_pass_over_record(reader);
        return TG_READ_ON;
    }
    if (reader->notes & TG_SAW_CERTIFICATE || reader->skip || reader->field_read ||
        reader->step != TG_AT_MESSAGE)
        return tg_give_up(handshake, TG_MALFORMED);
    findings->traits |= TG_RESUMED;
    return tg_end_flight(handshake);
}

/* Two bytes of length, the message type, whether the session is resumed, a certificate type. */
TG_INLINE enum tg_reading tg_begin_ssl2_hello(struct tg_handshake *handshake)
{
    struct tg_reader *reader = &handshake->server;

    if ((reader->header & 0x8000ff0000) != (0x8000000000 | TG_SSL2_SERVER_HELLO << 16))
        return TG_NOT_TLS;
    if (reader->header & 0xff00)
        handshake->event.findings.traits |= TG_RESUMED;
    reader->record_left = reader->message_left = 2;
    reader->field_read = 0;
    return tg_server_expects(handshake, 0, 2, TG_AT_SSL2_VERSION);
}

TG_INLINE enum tg_reading tg_end_ssl2_hello(struct tg_handshake *handshake, u16 version)
{
    if (version != TG_SSL2)
        return TG_NOT_TLS;
    tg_note_hello_version(handshake, version);
    return tg_end_flight(handshake);
}

/* A TLS 1.3 client may ignore user_canceled, whatever its level. */
TG_INLINE bool tg_alert_aborts(const struct tg_handshake *handshake)
{
    u16 alert = handshake->server.header;
    return alert >> 8 == TG_FATAL &&
           ((u8)alert != TG_USER_CANCELED || handshake->event.findings.progress > TG_HELLO_RETRIED);
}

/* A record's version is not looked at, because TLS 1.3 tells clients to ignore it. */
TG_FUNCTION int tg_read_other_record(struct tg_handshake *handshake, u32 item)
{
    TG_NOT_NULL(handshake);
    struct tg_reader *reader = &handshake->server;
    bool before_hello = handshake->event.findings.progress == TG_NO_HELLO;

    if (item == TG_WHOLE_ALERT)
        return tg_alert_aborts(handshake) ? tg_stray(handshake, TG_ABORTED) : TG_READ_ON;
    if (item == TG_PART) {
        if (!reader->header_read || !before_hello)
            return TG_READ_ON;
        u8 first = reader->header >> (8 * (reader->header_read - 1) & 63);
        return tg_is_record_type(first) || first & 0x80 ? TG_READ_ON : TG_NOT_TLS;
    }
    u8 type = tg_record_type(reader);
    if (type == TG_CHANGE_CIPHER_SPEC)
        return tg_read_change_cipher_spec(handshake);
    if (!tg_is_record_type(type))
        return before_hello ? tg_begin_ssl2_hello(handshake) : tg_give_up(handshake, TG_MALFORMED);
    tg_pass_over_record(reader);
    return TG_READ_ON;
}

TG_INLINE enum tg_reading tg_read_server_item(tg_context *context, struct tg_handshake *handshake,
                                              const struct tg_policy *policy,
                                              const struct tg_span *span)
{
    struct tg_reader *reader = &handshake->server;
    enum tg_item item = tg_read(context, reader, span);

    if (item == TG_STARVED)
        return TG_NEEDS_MORE;
    if (item == TG_RECORD && tg_record_type(reader) == TG_HANDSHAKE)
        return TG_READ_ON;
    if (item != TG_FIELD)
        return tg_read_other_record(handshake, item);
    if (reader->step == TG_AT_MESSAGE)
        return tg_read_message_header(handshake, reader->field);
    if (reader->step < TG_AT_SSL2_VERSION)
        return tg_read_hello_field(handshake, policy, reader->step, reader->field);
    if (reader->step == TG_AT_SSL2_VERSION)
        return tg_end_ssl2_hello(handshake, reader->field);
    return tg_read_key_exchange_field(handshake, reader->step, reader->field);
}

struct tg_server_walk {
    tg_context *context;
    struct tg_handshake *handshake;
    const struct tg_policy *policy;
    const struct tg_span *span;
    u64 reading;
};

static long tg_walk_server(u32 round, struct tg_server_walk *walk)
{
    (void)round;
    enum tg_reading reading =
        tg_read_server_item(walk->context, walk->handshake, walk->policy, walk->span);
    if (reading == TG_READ_ON)
        return 0;
    walk->reading = reading;
    return 1;
}

TG_FUNCTION int tg_read_server_on(tg_context *context, struct tg_handshake *handshake,
                                  const struct tg_policy *policy, const struct tg_span *span)
{
    TG_NOT_NULL(handshake && policy && span);
    struct tg_server_walk walk = {context, handshake, policy, span, TG_NEEDS_MORE};

    TG_REPEAT(TG_MAX_STEPS, tg_walk_server, &walk);
    return walk.reading;
}

#define TG_WHOLE(step) tg_take_whole(context, &handshake->server, span, step, &field)
#define TG_HELLO_FIELD(step) \
    (TG_WHOLE(step) &&       \
     (reading = tg_read_hello_field(handshake, policy, step, field)) == TG_READ_ON)

TG_INLINE enum tg_reading tg_read_uncut_hello(tg_context *context, struct tg_handshake *handshake,
                                              const struct tg_policy *policy,
                                              const struct tg_span *span)
{
    enum tg_reading reading = TG_READ_ON;
    u64 field;

    if (!(TG_HELLO_FIELD(TG_AT_VERSION) && TG_HELLO_FIELD(TG_AT_SESSION_ID) &&
          TG_HELLO_FIELD(TG_AT_SUITE) && TG_HELLO_FIELD(TG_AT_EXTENSIONS)))
        return reading;
    TG_A_FEW_TIMES(8)
    {
        if (!TG_HELLO_FIELD(TG_AT_EXTENSION))
            break;
        if (!TG_HELLO_FIELD(TG_AT_SELECTED_VERSION) && reading == TG_READ_ON)
            (void)TG_HELLO_FIELD(TG_AT_KEY_SHARE);
        if (reading != TG_READ_ON)
            break;
    }
    return reading;
}

TG_INLINE bool tg_take_message_header(tg_context *context, struct tg_reader *reader,
                                      const struct tg_span *span, u64 *header)
{
    return tg_catch_up(reader, span) > 0 && tg_enter_record(context, reader, span) &&
           tg_take_whole(context, reader, span, TG_AT_MESSAGE, header);
}

/* Reads what is new in the span, which must not be ahead of handshake->server.
 * Returns a tg_reading other than TG_READ_ON. */
TG_INLINE int tg_read_server(tg_context *context, struct tg_handshake *handshake,
                             const struct tg_policy *policy, const struct tg_span *span)
{
    struct tg_reader *reader = &handshake->server;
    enum tg_reading reading = TG_READ_ON;
    u64 field;

    if (handshake->event.findings.progress == TG_NO_HELLO &&
        tg_take_message_header(context, reader, span, &field) &&
        (reading = tg_read_message_header(handshake, field)) == TG_READ_ON)
        reading = tg_read_uncut_hello(context, handshake, policy, span);
    TG_A_FEW_TIMES(3)
    {
        if (reading != TG_READ_ON || !tg_take_message_header(context, reader, span, &field))
            break;
        reading = tg_read_message_header(handshake, field);
    }
    if (reading == TG_READ_ON && TG_WHOLE(TG_AT_CURVE))
        reading = tg_read_key_exchange_field(handshake, TG_AT_CURVE, field);
    if (reading != TG_READ_ON)
        return reading;
    return tg_catch_up(reader, span) > 0 ? tg_read_server_on(context, handshake, policy, span)
                                         : TG_NEEDS_MORE;
}
