/* Sends DTLS datagrams. Each is raw input, or a well-framed fragment, which reaches deeper. */
#include "fuzz/datagram_rig.h"

enum { RAW = 16 };

static u32 put_record(struct tg_cursor *input, struct tg_cursor body, u8 *out)
{
    u8 type = tg_cursor_number(input, 1) % 24, number = tg_cursor_number(input, 1) % 8;
    u8 before = tg_cursor_number(input, 1), after = tg_cursor_number(input, 1);
    u8 *end = tg_put_number(out, (u64)TG_HANDSHAKE << 56 | (u64)TG_DTLS12 << 40, 8);

    end = tg_put_number(end, 12 + body.left, 5);
    end = tg_put_number(end, type << 24 | (before + body.left + after), 4);
    end = tg_put_number(end, (u64)number << 48 | (u64)before << 24 | body.left, 8);
    return (u8 *)mempcpy(end, body.at, body.left) - out;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct tg_cursor input = {.at = data, .left = size};
    struct rig rig;
    u8 record[512];

    rig_start(&rig, tg_cursor_number(&input, 1));
    while (input.left) {
        u8 how = tg_cursor_number(&input, 1);
        struct tg_cursor body = tg_cursor_take(&input, tg_cursor_number(&input, 1));
        if (!(how & RAW))
            rig_send(&rig, how, record, put_record(&input, body, record));
        else if (body.left && *body.at < 0x80)
            rig_send(&rig, how, body.at, body.left);
    }
    rig_end(&rig);
    return 0;
}
