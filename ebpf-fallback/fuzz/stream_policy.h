/* A policy under which real TLS handshakes reach every part of the inspector. */
#pragma once
#include "inspector/policy.h"

static inline const struct tg_policy *stream_policy(void)
{
    static struct tg_policy policy;

    for (u32 code = 0; !policy.judges_groups && code < TG_CODE_POINTS; code++) {
        u8 family = code >> 8;
        u8 key_exchange = family == 0x13   ? TG_KX_TLS13
                          : family == 0xc0 ? TG_KX_ECDHE
                          : family == 0x00 ? (code & 2 ? TG_KX_DHE : TG_KX_NO_GROUP)
                                           : family % (TG_KX_TLS13 + 1);
        policy.groups[code] = code & 1 ? TG_REPORT | TG_BLOCK : 0;
        policy.suites[code] = key_exchange << 4;
    }
    policy.judges_groups = policy.blocks_undetermined = true;
    policy.report_dh_below = 2048;
    policy.text[0] = policy.text[1] = '"';
    return &policy;
}
