/* What the inspector's headers assume. A platform (xdp/ or host/) adds `tg_context`, the bytes at
 * hand, with tg_load() and tg_try_load() to read them, and the TG_FUNCTION and TG_REPEAT macros. */
#pragma once
#include <stdbool.h>

#ifdef __bpf__
/* Told of no alignment, the BPF compiler would load a byte at a time. */
#define TG_LOOSE __attribute__((may_alias))
#else
#define TG_LOOSE __attribute__((may_alias, aligned(1)))
#endif

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;

/* For packet bytes, which have no alignment and no type. */
typedef u16 tg_loose_u16 TG_LOOSE;
typedef u32 tg_loose_u32 TG_LOOSE;
typedef u64 tg_loose_u64 TG_LOOSE;

#define TG_INLINE static inline __attribute__((always_inline, unused))
#define TG_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TG_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

TG_INLINE u32 tg_min(u32 a, u32 b)
{
    return a < b ? a : b;
}

TG_INLINE u64 tg_mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* How far sequence number `a` is past `b`, across a wrap too. */
TG_INLINE s32 tg_past(u32 a, u32 b)
{
    return (s32)(a - b);
}
