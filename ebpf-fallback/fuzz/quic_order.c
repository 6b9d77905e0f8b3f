/* Cuts a server's CRYPTO stream into frames, in any order and with any repetition. Whatever reaches
 * the client must be something that a gate would also have let through in one piece. */
#include "datagram/quic_frames.h"
#include "fuzz/quic_rig.h"

#define LONGEST_STREAM 255

static void start_connection(struct rig *rig)
{
    u8 packet[RIG_SEALING];
    struct tg_cursor no_frames = {.at = packet};

    rig_start(rig, RIG_ENFORCING);
    rig_send(rig, RIG_OUTBOUND, packet, rig_seal(TG_QUIC_V1, 0, true, no_frames, packet));
}

static bool passes(struct rig *rig, const u8 *stream, u32 offset, u32 length)
{
    u8 frame[5 + LONGEST_STREAM] = {TG_FRAME_CRYPTO, 0x40, offset, 0x40, length};
    u8 packet[RIG_SEALING + sizeof(frame)];
    struct tg_cursor frames = {.at = frame, .left = 5 + length};

    memcpy(frame + 5, stream + offset, length);
    return rig_send(rig, 0, packet, rig_seal(TG_QUIC_V1, 0, false, frames, packet)) <
           TG_DATAGRAM_DROP;
}

/* A hello with true lengths around the input's suite and extensions, or else the input itself. */
static struct tg_cursor make_stream(struct tg_cursor *input, u8 out[LONGEST_STREAM])
{
    u16 suite = tg_cursor_number(input, 2);
    struct tg_cursor rest = tg_cursor_take(input, tg_cursor_number(input, 1) % 200);
    if (!suite)
        return rest;
    u8 *end = tg_put_number(out, TG_SERVER_HELLO << 24 | (TG_RANDOM + 8 + rest.left), 4);
    end = tg_put_number(end, TG_TLS12, 2) + TG_RANDOM;
    end = tg_put_number(end, (u64)suite << 24 | rest.left, 6);
    return (struct tg_cursor){.at = out, .left = (u8 *)mempcpy(end, rest.at, rest.left) - out};
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct tg_cursor input = {.at = data, .left = size};
    u8 hello[LONGEST_STREAM] = {0};
    struct tg_cursor stream = make_stream(&input, hello);
    bool received[LONGEST_STREAM + 1] = {false};
    struct rig rig;

    start_connection(&rig);
    while (input.left) {
        u32 offset = tg_cursor_number(&input, 1) % (stream.left + 1);
        u32 length = tg_min(tg_cursor_number(&input, 1), stream.left - offset);
        if (passes(&rig, stream.at, offset, length))
            memset(received + offset, true, length);
    }
    rig_end(&rig);

    start_connection(&rig);
    assert(passes(&rig, stream.at, 0, strlen((const char *)received)));
    rig_end(&rig);
    return 0;
}
