#include "capture/redact.h"

#include "inspector/inspector.h"

#define LONGEST_HARMLESS_LIST 512
#define SHORTEST_TEXT 4
/* The primes of the RFCs all start with so many bytes of 0xff. */
#define WELL_KNOWN_PRIME_START 8

static struct tg_redaction *notes_of(struct tg_pending *pending)
{
    return (struct tg_redaction *)pending->keeper_notes;
}

/* How many bytes of the payload lie before that sequence number. */
static u32 offset_of(const struct tg_packet *packet, u32 sequence)
{
    s32 offset = tg_past(sequence, packet->sequence);
    return offset < 0 ? 0 : tg_min(offset, packet->payload.length);
}

static void copy(const struct tg_packet *packet, u32 from, u32 to, u8 *out)
{
    u32 start = offset_of(packet, from), end = offset_of(packet, to);

    for (u32 at = start; at < tg_min(end, packet->payload.captured); at++)
        out[at] = packet->payload.at[at];
}

/* A damaged length can stretch a list of code points over the server name. */
static void copy_list(const struct tg_packet *packet, const struct tg_redaction *notes, u8 *out)
{
    u32 end = tg_min(offset_of(packet, notes->harmless_to), packet->payload.captured), letters = 0;

    for (u32 at = offset_of(packet, notes->harmless_from); at < end; at++) {
        u8 byte = packet->payload.at[at];
        letters = byte >= '-' && byte <= 'z' ? letters + 1 : 0;
        if (letters == SHORTEST_TEXT)
            return;
    }
    copy(packet, notes->harmless_from, notes->harmless_to, out);
}

/* A prime of a server's own would identify it. Its first byte is enough to give its size. */
static bool is_own_prime(struct tg_redaction *notes, const struct tg_reader *reader, u8 byte)
{
    if (!reader->record_left || reader->step < TG_AT_PRIME_LEAD)
        return false;
    if (notes->prime_bytes < WELL_KNOWN_PRIME_START) {
        notes->prime_bytes++;
        notes->prime_is_own |= byte != 0xff;
    }
    return reader->step == TG_AT_PRIME && notes->prime_is_own;
}

/* A copy of the inspector is fed single bytes, and so shows which of them it reads. */
u32 tg_redact_server(const struct tg_packet *packet, struct tg_pending *pending,
                     const struct tg_policy *policy, u8 *out)
{
    struct tg_handshake trial = pending->handshake;
    struct tg_reader *reader = &trial.server;
    tg_context context = tg_payload_context(packet);
    enum tg_reading reading = TG_NEEDS_MORE;

    for (u32 at;
         reading == TG_NEEDS_MORE && (at = reader->next - packet->sequence) < context.size;) {
        if (!is_own_prime(notes_of(pending), reader, context.data[at]))
            out[at] = context.data[at];
        reading = tg_read_server(&context, &trial, policy, &(struct tg_span){at, 1, reader->next});
    }
    if (reading == TG_NEEDS_MORE)
        return packet->payload.length;
    if (reading == TG_NOT_TLS)
        return reader->header >> 48 == TG_ALERT ? offset_of(packet, reader->next) : 0;
    return offset_of(packet, reader->next + reader->record_left);
}

/* Those that hold only code points from public registries. */
static bool is_harmless_extension(u16 type)
{
    enum {
        GROUPS = 10,
        POINT_FORMATS = 11,
        SIGNATURES = 13,
        COMPRESSION = 27,
        RECORD_LIMIT = 28,
        PSK_MODES = 45,
        CERTIFICATE_SIGNATURES = 50
    };
    return type == GROUPS || type == POINT_FORMATS || type == SIGNATURES || type == COMPRESSION ||
           type == RECORD_LIMIT || type == TG_EXTENSION_SUPPORTED_VERSIONS || type == PSK_MODES ||
           type == CERTIFICATE_SIGNATURES;
}

/* How many of the bytes that the reader is about to pass over may be copied. */
static u32 harmless_skip(const struct tg_redaction *notes)
{
    const struct tg_reader *reader = &notes->client.client;

    if (reader->step == TG_CLIENT_AT_SESSION_ID)
        return reader->skip > TG_RANDOM ? reader->skip - TG_RANDOM : 0;
    bool is_list = reader->step == TG_CLIENT_AT_COMPRESSION || notes->in_harmless_extension;
    return is_list && reader->skip <= LONGEST_HARMLESS_LIST ? reader->skip : 0;
}

/* The inspector goes into the server name and stops there. This passes over it, and goes on. */
static bool take_client_field(struct tg_redaction *notes, u64 field)
{
    struct tg_reader *reader = &notes->client.client;

    notes->in_harmless_extension = reader->step == TG_CLIENT_AT_COMPRESSION && field <= 2;
    if (reader->step == TG_CLIENT_AT_MESSAGE)
        return tg_read_client_field(&notes->client, notes->client.client.step, field);
    if (reader->step != TG_CLIENT_AT_EXTENSION) {
        if (tg_read_client_field(&notes->client, notes->client.client.step, field))
            return true;
        notes->in_harmless_extension &= reader->message_left == field;
    } else {
        bool more = tg_expect(reader, (u16)field, TG_EXTENSION_HEADER, TG_CLIENT_AT_EXTENSION);
        notes->in_harmless_extension =
            is_harmless_extension(field >> 16) && (more || reader->message_left == (u16)field);
        if (more)
            return true;
    }
    tg_expect_next_message(reader);
    return true;
}

/* Returns where the client's hellos end, or at least the segment. */
static u32 walk_client(const struct tg_packet *packet, struct tg_redaction *notes, u8 *out)
{
    struct tg_reader *reader = &notes->client.client;
    tg_context context = tg_payload_context(packet);
    struct tg_span span = {0, context.size, packet->sequence};

    for (;;) {
        u32 start = reader->next + tg_min(reader->skip, reader->record_left);
        if (start != reader->next) {
            notes->harmless_from = reader->next;
            notes->harmless_to = reader->next + tg_min(harmless_skip(notes), reader->record_left);
            copy_list(packet, notes, out);
        }
        enum tg_item item = tg_read(&context, reader, &span);
        if (item == TG_STARVED)
            return packet->sequence + packet->payload.length;
        if (item == TG_RECORD && tg_record_type(reader) == TG_CHANGE_CIPHER_SPEC) {
            copy(packet, start, reader->next + (reader->record_left == 1), out);
            tg_pass_over_record(reader);
        } else if (item == TG_WHOLE_ALERT ||
                   (item == TG_RECORD && tg_record_type(reader) != TG_HANDSHAKE) ||
                   (item == TG_FIELD && !take_client_field(notes, reader->field))) {
            notes->client_done = true;
            return start;
        } else {
            copy(packet, start, reader->next, out);
        }
    }
}

static u32 redact_ssl2_hello(const struct tg_packet *packet, u32 start, u8 *out)
{
    tg_context context = tg_payload_context(packet);
    u32 offset = start - packet->sequence;

    if (offset >= context.size ||
        tg_hello_at(&context, offset, context.size - offset, TG_CLIENT_HELLO) != TG_SSL2_HELLO)
        return 0;
    copy(packet, start, start + TG_SIGNATURE_SIZE, out);
    return packet->payload.length;
}

u32 tg_redact_client(const struct tg_packet *packet, struct tg_pending *pending, u8 *out)
{
    struct tg_redaction *notes = notes_of(pending);
    const struct tg_reader *reader = &notes->client.client;
    u32 end = packet->sequence + packet->payload.length;

    if (!notes->started) {
        notes->started = true;
        notes->client = pending->handshake;
        notes->client_seen = packet->sequence;
        notes->client_done = reader->step == TG_CLIENT_UNREAD;
        if (notes->client_done)
            return redact_ssl2_hello(packet, reader->next, out);
    }
    if (notes->client_done || tg_past(end, notes->client_seen) <= 0)
        return 0;
    if (tg_is_ahead(reader, packet->sequence))
        return offset_of(packet, reader->next + reader->record_left);
    notes->client_seen = end;
    copy_list(packet, notes, out);
    return offset_of(packet, walk_client(packet, notes, out));
}
