/* Reads within bounds. A read past the end yields nothing and leaves the cursor `overrun`. */
#pragma once
#include "host/platform.h"

struct tg_cursor {
    const u8 *at;
    u32 left;
    bool overrun;
};

/* The next `count` bytes, or as many as there are, as a cursor of their own. */
static inline struct tg_cursor tg_cursor_take(struct tg_cursor *cursor, u64 count)
{
    bool overrun = count > cursor->left;
    struct tg_cursor part = {.at = cursor->at, .left = overrun ? cursor->left : count};

    cursor->at += part.left;
    cursor->left -= part.left;
    cursor->overrun |= overrun;
    return part;
}

static inline u64 tg_cursor_number(struct tg_cursor *cursor, u32 size)
{
    struct tg_cursor bytes = tg_cursor_take(cursor, size);
    u64 value = 0;

    for (u32 i = 0; i < bytes.left; i++)
        value = value << 8 | bytes.at[i];
    return value;
}

/* RFC 9000, section 16. */
static inline u64 tg_cursor_varint(struct tg_cursor *cursor)
{
    u32 size = cursor->left ? 1u << (*cursor->at >> 6) : 1;
    return tg_cursor_number(cursor, size) & ~0ull >> (66 - 8 * size);
}

/* Writes a big-endian number, and returns its end. */
static inline u8 *tg_put_number(u8 *out, u64 value, u32 size)
{
    while (size--)
        *out++ = value >> 8 * size;
    return out;
}
