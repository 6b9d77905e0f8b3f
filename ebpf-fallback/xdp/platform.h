/* What the inspector and the gate need from the kernel: access to the frame. */
#pragma once
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "inspector/base.h"

/* A global function, which the verifier checks once and by itself. It takes any pointer to be
 * possibly null, though none is. */
#define TG_FUNCTION __attribute__((noinline))
#define TG_NOT_NULL(pointers) \
    if (!(pointers))          \
    return 0
#define TG_REPEAT(rounds, step, state) bpf_loop(rounds, step, state, 0)
#define TG_THIS_ENGINE TG_XDP

/* Orders the stores before it and after it. Only x86 does that by itself. */
#ifdef TG_FOR_x86_64
#define TG_PUBLISH() asm volatile("" ::: "memory")
#else
#define TG_PUBLISH() __sync_lock_test_and_set(&(volatile u64){0}, 1)
#endif

/* The verifier follows a packet pointer only so far. */
#define TG_FURTHEST_OFFSET 0x3fff

typedef struct xdp_md tg_context;

/* Reaches only the frame's first buffer, which holds all headers. `size` is a constant. */
TG_INLINE const u8 *tg_peek(tg_context *context, u64 offset, u32 size)
{
    const u8 *data, *end;

    /* The compiler must keep the check on the very register that is added. */
    if (!__builtin_constant_p(offset))
        asm volatile("" : "+r"(offset));
    if (offset > TG_FURTHEST_OFFSET)
        return 0;
    asm volatile("%0 = *(u32 *)(%1 + 0)" : "=r"(data) : "r"(context));
    asm volatile("%0 = *(u32 *)(%1 + 4)" : "=r"(end) : "r"(context));
    data += offset;
    return data + size <= end ? data : 0;
}

TG_INLINE u64 tg_last_bytes(u64 eight, u32 count)
{
    return __builtin_bswap64(eight) & ~0ull >> ((64 - 8 * count) & 63);
}

/* Loads the eight bytes that end where the wanted ones do: there are always headers before.
 * False if they are not in the first buffer. */
TG_INLINE bool tg_try_load(tg_context *context, u32 offset, u32 count, u64 *value)
{
    const tg_loose_u64 *eight = (const void *)tg_peek(context, offset + count - 8, 8);
    if (eight)
        *value = tg_last_bytes(*eight, count);
    return eight;
}

TG_FUNCTION u64 tg_load_from_fragments(tg_context *context, u32 offset, u32 count)
{
    u64 eight = 0;
    bpf_xdp_load_bytes(context, offset + count - 8, &eight, sizeof(eight));
    return tg_last_bytes(eight, count);
}

TG_INLINE u64 tg_load(tg_context *context, u32 offset, u32 count)
{
    u64 value;
    return TG_LIKELY(tg_try_load(context, offset, count, &value))
               ? value
               : tg_load_from_fragments(context, offset, count);
}

TG_INLINE u32 tg_size(tg_context *context)
{
    return bpf_xdp_get_buff_len(context);
}

TG_INLINE bool tg_reaches(tg_context *context, u32 end)
{
    return TG_LIKELY(tg_peek(context, end - 1, 1)) || end <= tg_size(context);
}

TG_INLINE void tg_store(tg_context *context, u32 offset, const void *bytes, u32 size)
{
    bpf_xdp_store_bytes(context, offset, (void *)bytes, size);
}

TG_INLINE bool tg_resize(tg_context *context, u32 size)
{
    return !bpf_xdp_adjust_tail(context, size - tg_size(context));
}
