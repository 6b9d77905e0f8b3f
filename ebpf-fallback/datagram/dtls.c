/* Follows DTLS handshakes. Only the hellos and the ServerKeyExchange bear on a verdict, so no byte
 * of those passes before the inspector has read that far. Other messages may come in any order. */
#include "datagram/following.h"
#include "inspector/datagram_signature.h"
#include "inspector/server_flight.h"

enum { HELLO_VERIFY_REQUEST = 3, MARK_OFFSET = 6 };

struct record {
    u8 type;
    u16 epoch;
    u64 number;
    struct tg_cursor body;
};

/* False also at an encrypted record with a connection id, whose length only the peers know. */
static bool next_record(struct tg_cursor *datagram, struct record *record)
{
    if (datagram->left < TG_DTLS_HEADER || !tg_is_record_type(*datagram->at))
        return false;
    record->type = tg_cursor_number(datagram, 3) >> 16;
    record->epoch = tg_cursor_number(datagram, 2);
    record->number = tg_cursor_number(datagram, 6);
    record->body = tg_cursor_take(datagram, tg_cursor_number(datagram, 2));
    return true;
}

/* With `cut`, the start of a fragment will do. */
static bool next_fragment(struct tg_cursor *record, struct tg_fragment *fragment, bool cut)
{
    fragment->message_type = tg_cursor_number(record, 1);
    fragment->message_length = tg_cursor_number(record, 3);
    fragment->message_number = tg_cursor_number(record, 2);
    fragment->offset = tg_cursor_number(record, 3);
    u32 length = tg_cursor_number(record, 3);
    if (record->overrun || fragment->offset + length > fragment->message_length)
        return false;
    struct tg_cursor data = tg_cursor_take(record, length);
    fragment->data = data.at;
    fragment->length = data.left;
    return cut || !record->overrun;
}

/* Eight bytes of a hello's random, which tell a new handshake from a repeated one; or 0. */
static u64 mark_of(const struct tg_fragment *hello)
{
    u64 mark = 0;
    if (hello->offset <= MARK_OFFSET && hello->offset + hello->length >= MARK_OFFSET + sizeof(mark))
        memcpy(&mark, hello->data + MARK_OFFSET - hello->offset, sizeof(mark));
    return mark;
}

static void put_tls_header(u8 header[TG_MESSAGE_HEADER], const struct tg_fragment *fragment)
{
    tg_put_number(header, (u32)fragment->message_type << 24 | fragment->message_length, 4);
}

/* The hello that returns a cookie takes over from the first, unless that gave the name. */
static void read_client_hello(struct tg_udp_visit *visit, struct tg_fragment hello)
{
    struct tg_udp_flow *flow = visit->flow;
    u32 count = hello.message_number + 1;
    u8 header[TG_MESSAGE_HEADER];

    if (count > flow->dtls.client_hellos && !flow->handshake.event.name_length) {
        flow->dtls.client_hellos = count;
        flow->handshake.name_read = 0;
        tg_backlog_clear(&flow->client_backlog);
        tg_reader_start(&flow->handshake.client, 0);
        tg_reader_without_records(&flow->handshake.client);
        put_tls_header(header, &hello);
        tg_udp_read_client(visit, &(struct tg_fragment){.data = header, .length = sizeof(header)});
    }
    hello.offset += TG_MESSAGE_HEADER;
    if (count == flow->dtls.client_hellos)
        tg_udp_read_client(visit, &hello);
}

static enum tg_datagram_fate inspect_client_hello(struct tg_udp_visit *visit,
                                                  const struct tg_fragment *hello)
{
    struct tg_udp_flow *flow = tg_udp_flow_of(visit, TG_SENT_BY_CLIENT, NULL);
    u64 mark = hello->message_number ? 0 : mark_of(hello);

    if (flow && mark && mark != flow->dtls.client_mark &&
        (flow->dtls.client_mark || flow->answered)) {
        tg_udp_end(visit->datagrams, visit->policy, flow, TG_ABORTED);
        flow = NULL;
    }
    if (flow)
        tg_udp_resume(visit, flow);
    else if (!tg_udp_begin(visit, TG_SENT_BY_CLIENT, NULL))
        return TG_DATAGRAM_NO_ROOM;
    if (mark)
        visit->flow->dtls.client_mark = mark;
    visit->flow->expendable = visit->flow->unasked = false;
    read_client_hello(visit, *hello);
    return TG_DATAGRAM_FORWARD;
}

static bool is_hello(const struct tg_fragment *fragment)
{
    return fragment->message_type == TG_SERVER_HELLO ||
           fragment->message_type == TG_DRAFT_RETRY_REQUEST;
}

static bool is_decisive(const struct tg_fragment *fragment)
{
    return is_hello(fragment) || fragment->message_type == TG_SERVER_KEY_EXCHANGE;
}

static struct tg_dtls_message *message_of(struct tg_dtls_flight *flight,
                                          const struct tg_fragment *fragment)
{
    for (u32 i = 0; i < flight->count; i++) {
        struct tg_dtls_message *message = &flight->messages[i];
        if (message->type == fragment->message_type &&
            message->number == fragment->message_number &&
            message->length == fragment->message_length)
            return message;
    }
    return NULL;
}

static bool is_past_hello(const struct tg_handshake *handshake)
{
    return handshake->event.findings.progress >= TG_GROUP_AWAITED &&
           handshake->server.step == TG_AT_MESSAGE;
}

static void begin_message(struct tg_udp_visit *visit, const struct tg_fragment *fragment)
{
    struct tg_dtls_flight *flight = &visit->flow->dtls.flight;
    u32 position = visit->flow->handshake.server.next;
    u8 header[TG_MESSAGE_HEADER];

    if (is_decisive(fragment) &&
        flight->count < sizeof(flight->messages) / sizeof(*flight->messages))
        flight->messages[flight->count++] = (struct tg_dtls_message){
            .start = position + sizeof(header),
            .length = fragment->message_length,
            .number = fragment->message_number,
            .type = fragment->message_type,
        };
    flight->next_message = fragment->message_number + 1;
    put_tls_header(header, fragment);
    tg_udp_read_server(visit, header, sizeof(header), position);
}

static bool take_from_server(void *reader, const struct tg_fragment *fragment)
{
    struct tg_udp_visit *visit = reader;
    struct tg_udp_flow *flow = visit->flow;
    struct tg_dtls_flight *flight = &flow->dtls.flight;

    if (flow->state != TG_UDP_PENDING)
        return true;
    if (!message_of(flight, fragment)) {
        if (!is_hello(fragment) && !is_past_hello(&flow->handshake))
            return false;
        if (!is_decisive(fragment) && fragment->message_number != flight->next_message)
            return fragment->message_number < flight->next_message;
        begin_message(visit, fragment);
    }
    const struct tg_dtls_message *message = message_of(flight, fragment);
    return !message || tg_udp_read_server(visit, fragment->data, fragment->length,
                                          message->start + fragment->offset);
}

/* A hello that is neither one that was read nor the one that is due begins another handshake. */
static void restart_at_other_hello(struct tg_udp_visit *visit, const struct tg_fragment *hello)
{
    struct tg_udp_flow *flow = visit->flow;
    const struct tg_dtls_message *known = message_of(&flow->dtls.flight, hello);
    u64 mark = mark_of(hello);

    if (known ? !mark || !known->mark || mark == known->mark
              : flow->state == TG_UDP_PENDING && tg_awaits_hello(&flow->handshake.event.findings))
        return;
    tg_udp_give_up(visit, TG_ABORTED);
    tg_backlog_clear(&flow->server_backlog);
    tg_reader_start(&flow->handshake.server, 0);
    flow->handshake.event.findings = (struct tg_findings){0};
    flow->dtls.flight = (struct tg_dtls_flight){0};
    flow->state = TG_UDP_PENDING;
    flow->loss = TG_NO_TROUBLE;
}

static enum tg_datagram_fate inspect_server_fragment(struct tg_udp_visit *visit,
                                                     struct tg_fragment *fragment)
{
    struct tg_udp_flow *flow = visit->flow;

    if (is_hello(fragment)) {
        restart_at_other_hello(visit, fragment);
        flow->answered = true;
    } else if (!is_decisive(fragment)) {
        fragment->offset = fragment->length = 0;
    }
    bool kept = tg_backlog_offer(&flow->server_backlog, fragment, take_from_server, visit);
    struct tg_dtls_message *message = message_of(&flow->dtls.flight, fragment);

    if (message && !message->mark && is_hello(fragment))
        message->mark = mark_of(fragment);
    if (flow->state == TG_UDP_BLOCKED && visit->datagram->enforcing)
        return TG_DATAGRAM_REFUSE;
    if (!is_decisive(fragment) ||
        (flow->state == TG_UDP_PASSED && (message || flow->handshake.event.findings.trouble)))
        return TG_DATAGRAM_FORWARD;
    if (message &&
        !tg_is_ahead(&flow->handshake.server, message->start + fragment->offset + fragment->length))
        return TG_DATAGRAM_FORWARD;
    return tg_udp_early(visit, kept && flow->state == TG_UDP_PENDING);
}

/* DTLS needs no keys, so a server can be judged even if its client was not seen. But anyone outside
 * can send a hello unasked, and must not be able to write to the log that way. */
static enum tg_datagram_fate inspect_fragment(struct tg_udp_visit *visit,
                                              struct tg_fragment *fragment)
{
    u8 type = fragment->message_type;

    if (type == TG_CLIENT_HELLO && !visit->from_outside)
        return inspect_client_hello(visit, fragment);
    if (type == TG_CLIENT_HELLO || type == TG_HELLO_REQUEST || type == HELLO_VERIFY_REQUEST)
        return TG_DATAGRAM_FORWARD;
    struct tg_udp_flow *flow = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, NULL);
    if (flow)
        tg_udp_resume(visit, flow);
    else if (visit->from_inside || !is_decisive(fragment))
        return TG_DATAGRAM_FORWARD;
    else if (!tg_udp_begin(visit, TG_SENT_BY_SERVER, NULL))
        return TG_DATAGRAM_NO_ROOM;
    else
        visit->flow->unasked = visit->from_outside && !visit->datagram->one_way;
    return inspect_server_fragment(visit, fragment);
}

static struct tg_udp_flow *pending_flow(struct tg_udp_visit *visit)
{
    struct tg_udp_flow *flow = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, NULL);

    if (!flow || flow->state != TG_UDP_PENDING)
        return NULL;
    tg_udp_resume(visit, flow);
    return flow;
}

/* For bytes that cannot be read, and that a lenient client might read all the same. */
static enum tg_datagram_fate inspect_remainder(struct tg_udp_visit *visit)
{
    struct tg_udp_flow *flow = tg_udp_flow_of(visit, TG_SENT_BY_SERVER, NULL);

    if (!flow || flow->state == TG_UDP_PASSED)
        return TG_DATAGRAM_FORWARD;
    tg_udp_resume(visit, flow);
    enum tg_datagram_fate fate =
        visit->datagram->cut ? tg_udp_cut_short(visit) : tg_udp_unreadable(visit);
    return flow->state == TG_UDP_BLOCKED && visit->datagram->enforcing ? TG_DATAGRAM_REFUSE : fate;
}

static enum tg_datagram_fate inspect_record(struct tg_udp_visit *visit, struct record *record)
{
    enum tg_datagram_fate fate = TG_DATAGRAM_FORWARD;
    struct tg_cursor *body = &record->body;
    struct tg_fragment fragment;

    if (record->type == TG_CHANGE_CIPHER_SPEC && pending_flow(visit))
        visit->flow->dtls.flight.changed_cipher = true;
    if (record->type == TG_ALERT && tg_cursor_number(body, 1) == TG_FATAL && pending_flow(visit))
        tg_udp_give_up(visit, TG_ABORTED);
    while (record->type == TG_HANDSHAKE && body->left) {
        if (!next_fragment(body, &fragment, visit->datagram->cut))
            return tg_sterner(fate, inspect_remainder(visit));
        fate = tg_sterner(fate, inspect_fragment(visit, &fragment));
    }
    return fate;
}

/* A ChangeCipherSpec has no message number. It ends a flight that has shown no sign of being a full
 * handshake, even if it overtook the hello. */
static void notice_resumption(struct tg_udp_visit *visit)
{
    struct tg_udp_flow *flow = visit->flow;

    if (flow->state == TG_UDP_PENDING && flow->dtls.flight.changed_cipher && !flow->loss &&
        is_past_hello(&flow->handshake) && !flow->server_backlog.first &&
        !(flow->handshake.server.notes & TG_SAW_CERTIFICATE))
        tg_udp_weigh(visit, tg_read_change_cipher_spec(&flow->handshake));
}

/* The alert takes the server's record version, and a number that the client has not had. */
static void write_alert(const struct tg_udp_visit *visit, u64 number)
{
    u8 *out = visit->refusal->payload;
    u8 *end = mempcpy(tg_put_number(out, TG_ALERT, 1), visit->datagram->payload + 1, 2);

    end = tg_put_number(tg_put_number(end, 0, 2), number, 6);
    visit->refusal->length =
        tg_put_number(end, 2 << 16 | TG_FATAL << 8 | TG_HANDSHAKE_FAILURE, 4) - out;
}

enum tg_datagram_fate tg_dtls_inspect(struct tg_udp_visit *visit)
{
    struct tg_cursor rest = {.at = visit->datagram->payload, .left = visit->datagram->length};
    enum tg_datagram_fate fate = TG_DATAGRAM_FORWARD;
    struct record record;
    u64 next_number = 0;

    while (next_record(&rest, &record) && (!rest.overrun || visit->datagram->cut)) {
        if (record.epoch)
            continue;
        if (record.number >= next_number)
            next_number = record.number + 1;
        fate = tg_sterner(fate, inspect_record(visit, &record));
    }
    if (visit->flow)
        notice_resumption(visit);
    if (rest.left || rest.overrun || visit->datagram->cut)
        fate = tg_sterner(fate, inspect_remainder(visit));
    if (visit->flow && visit->from_outside) {
        u64 *next_record = &visit->flow->dtls.next_record;
        *next_record = next_number > *next_record ? next_number : *next_record;
        if (fate == TG_DATAGRAM_REFUSE)
            write_alert(visit, *next_record);
    }
    return fate;
}
