/* Sends frames through the decoder and the TCP streams. The input is a link type, and then frames,
 * each behind its length and a byte that says how it was captured. */
#include "datagram/cursor.h"
#include "fuzz/capture_rig.h"

enum { SNAPPED = 1, MUCH_LATER = 2 };

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct tg_cursor input = {.at = data, .left = size};
    struct tg_frame frame = {.link_type = tg_cursor_number(&input, 2)};

    while (input.left) {
        u8 how = tg_cursor_number(&input, 1);
        struct tg_cursor bytes = tg_cursor_take(&input, tg_cursor_number(&input, 2));
        frame.data = (u8 *)bytes.at;
        frame.captured = bytes.left;
        frame.length = bytes.left + (how & SNAPPED ? how : 0);
        frame.time += how & MUCH_LATER ? 70 * TG_SECOND : 1000;
        capture_rig_send(frame);
    }
    capture_rig_end();
    return 0;
}
