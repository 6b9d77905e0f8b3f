/* Sends QUIC datagrams of several connections: sealed frames, with raw input behind them. */
#include "fuzz/quic_rig.h"

enum { UNSEALED = 16 };
enum { BY_CLIENT = 16, IN_V2 = 32, PADDED = 64, LENGTH_OF_PADDED = 1200 };

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct tg_cursor input = {.at = data, .left = size};
    struct rig rig;

    rig_start(&rig, tg_cursor_number(&input, 1));
    while (input.left) {
        u8 how = tg_cursor_number(&input, 1), kind = tg_cursor_number(&input, 1);
        u8 datagram[LENGTH_OF_PADDED] = {0};
        u32 length = 0;
        if (!(how & UNSEALED))
            length = rig_seal(kind & IN_V2 ? TG_QUIC_V2 : TG_QUIC_V1, kind, kind & BY_CLIENT,
                              tg_cursor_take(&input, tg_cursor_number(&input, 1)), datagram);
        struct tg_cursor raw = tg_cursor_take(&input, tg_cursor_number(&input, 1));
        memcpy(datagram + length, raw.at, raw.left);
        rig_send(&rig, how, datagram, kind & PADDED ? LENGTH_OF_PADDED : length + raw.left);
    }
    rig_end(&rig);
    return 0;
}
