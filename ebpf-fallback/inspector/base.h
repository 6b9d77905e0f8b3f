/* What the inspector's headers assume. A platform (xdp/ or host/) adds `tg_context`, the bytes at
 * hand, with tg_load() to read them, and the TG_FUNCTION and TG_REPEAT macros. */
#pragma once
#include <stdbool.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;

#define TG_INLINE static inline __attribute__((always_inline, unused))
#define TG_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TG_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

TG_INLINE u32 tg_min(u32 a, u32 b)
{
    return a < b ? a : b;
}

/* How far sequence number `a` is past `b`, across a wrap too. */
TG_INLINE s32 tg_past(u32 a, u32 b)
{
    return (s32)(a - b);
}
