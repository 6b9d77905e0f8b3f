/* The frames that an Initial packet may hold (RFC 9000, section 12.4). */
#pragma once
#include "datagram/backlog.h"
#include "datagram/cursor.h"

#define TG_LONGEST_CRYPTO_STREAM (1 << 24)

enum tg_quic_frame {
    TG_FRAMES_BROKEN = -2,
    TG_FRAMES_ENDED,
    TG_FRAME_PADDING,
    TG_FRAME_PING,
    TG_FRAME_ACK,
    TG_FRAME_ACK_WITH_ECN,
    TG_FRAME_CRYPTO = 0x06,
    TG_FRAME_CLOSE = 0x1c,
};

static inline void tg_quic_skip_ack(struct tg_cursor *frames, bool with_ecn)
{
    tg_cursor_varint(frames); /* the largest packet number */
    tg_cursor_varint(frames); /* the delay */
    u64 numbers = 2 * tg_cursor_varint(frames) + (with_ecn ? 4 : 1);
    while (numbers-- && !frames->overrun)
        tg_cursor_varint(frames);
}

/* Fills `crypto` for a CRYPTO frame. Anything below TG_FRAME_PADDING ends the packet. */
static inline enum tg_quic_frame tg_quic_next_frame(struct tg_cursor *frames,
                                                    struct tg_fragment *crypto)
{
    static const u8 padding[8];
    while (frames->left >= sizeof(padding) && !memcmp(frames->at, padding, sizeof(padding)))
        tg_cursor_take(frames, sizeof(padding));
    if (!frames->left)
        return TG_FRAMES_ENDED;

    u64 type = tg_cursor_varint(frames);
    if (type == TG_FRAME_CRYPTO) {
        u64 offset = tg_cursor_varint(frames);
        struct tg_cursor data = tg_cursor_take(frames, tg_cursor_varint(frames));
        if (offset > TG_LONGEST_CRYPTO_STREAM)
            return TG_FRAMES_BROKEN;
        *crypto = (struct tg_fragment){.data = data.at, .offset = offset, .length = data.left};
    } else if (type == TG_FRAME_ACK || type == TG_FRAME_ACK_WITH_ECN) {
        tg_quic_skip_ack(frames, type == TG_FRAME_ACK_WITH_ECN);
    } else if (type == TG_FRAME_CLOSE) {
        tg_cursor_varint(frames); /* the error */
        tg_cursor_varint(frames); /* the type of the frame that caused it */
        tg_cursor_take(frames, tg_cursor_varint(frames));
    } else if (type > TG_FRAME_PING) {
        return TG_FRAMES_BROKEN;
    }
    return frames->overrun ? TG_FRAMES_BROKEN : (enum tg_quic_frame)type;
}
