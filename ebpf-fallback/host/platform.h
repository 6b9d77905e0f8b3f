/* What the inspector needs from the host. */
#pragma once
#include <stddef.h>
#include <string.h>

#include "inspector/base.h"

/* Called from Python, through tlsgate.native. */
#define TG_EXPORT __attribute__((visibility("default")))

#define TG_FUNCTION static inline __attribute__((unused))
#define TG_NOT_NULL(pointers) (void)0
#define TG_REPEAT(rounds, step, state)                                          \
    for (u32 round_ = 0; round_ < (rounds) && !step(round_, state); round_++) { \
    }

typedef struct {
    u8 *data;
    u32 size;
    struct tg_gate *gate; /* for a live packet only */
} tg_context;

/* One to eight bytes as a big-endian number. They must lie within the context. */
TG_INLINE u64 tg_load(const tg_context *context, u32 offset, u32 count)
{
    u64 value = 0;
    if (TG_LIKELY(offset + 8 <= context->size))
        memcpy(&value, context->data + offset, 8);
    else
        memcpy(&value, context->data + offset, count);
    return __builtin_bswap64(value) >> (64 - 8 * count);
}

TG_INLINE bool tg_try_load(const tg_context *context, u32 offset, u32 count, u64 *value)
{
    *value = tg_load(context, offset, count);
    return true;
}
