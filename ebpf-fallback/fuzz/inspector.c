/* Reads the input as a client's stream and as a server's: once whole, and once in pieces that
 * overlap, across a sequence-number wrap. Both ways must find the same. */
#include "host/platform.h"

#include <assert.h>
#include <stdlib.h>

#include "fuzz/stream_policy.h"
#include "inspector/inspector.h"

/* The input's first four bytes choose the cuts. */
#define SEED_SIZE 4

/* A block of its own lets the sanitizer see a read outside the piece. */
static enum tg_reading read_piece(struct tg_handshake *handshake, bool as_client, const u8 *bytes,
                                  u32 length, u32 sequence)
{
    tg_context context = {.data = memcpy(malloc(length), bytes, length), .size = length};
    struct tg_span span = {0, length, sequence};
    enum tg_reading reading = as_client
                                  ? tg_read_client(&context, handshake, &span)
                                  : tg_read_server(&context, handshake, stream_policy(), &span);

    tg_hello_at(&context, 0, length, as_client ? TG_CLIENT_HELLO : TG_SERVER_HELLO);
    free(context.data);
    return reading;
}

static void compare_cuttings(const u8 *stream, u32 length, u32 seed, bool as_client)
{
    struct tg_handshake whole = {0}, cut = {0};
    u32 start = -(seed % (length + 1)), longest = 1 << (seed >> 29);
    enum tg_reading reading = TG_NEEDS_MORE;

    tg_handshake_start(&whole, 0, 0);
    tg_handshake_start(&cut, start, start);
    enum tg_reading expected = read_piece(&whole, as_client, stream, length, 0);
    for (u32 at = 0; at < length && reading == TG_NEEDS_MORE;) {
        u32 from = at - tg_min(at, rand_r(&seed) % 3);
        at = tg_min(length, at + 1 + rand_r(&seed) % longest);
        /* What the reader passes over need never be seen. */
        if (tg_past(start + at, (as_client ? &cut.client : &cut.server)->next) > 0)
            reading = read_piece(&cut, as_client, stream + from, at - from, start + from);
    }
    tg_judge(stream_policy(), &whole.event);
    tg_judge(stream_policy(), &cut.event);
    assert(reading == expected);
    assert(!memcmp(&whole.event, &cut.event, TG_EVENT_HEADER + whole.event.name_length));
    assert(reading != TG_NOT_TLS || cut.event.findings.progress == TG_NO_HELLO);
    assert(reading != TG_FINISHED || cut.event.findings.trouble ||
           cut.event.findings.progress == TG_ALL_KNOWN);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    u32 seed;

    if (size < SEED_SIZE)
        return 0;
    memcpy(&seed, data, SEED_SIZE);
    compare_cuttings(data + SEED_SIZE, size - SEED_SIZE, seed, true);
    compare_cuttings(data + SEED_SIZE, size - SEED_SIZE, seed, false);
    return 0;
}
