/* A compiled policy as it lies in memory, the same in a BPF map and on the host's heap. */
#pragma once
#include "inspector/event.h"

#define TG_CODE_POINTS 65536
#define TG_MAX_RULES 16384
#define TG_POLICY_TEXT (1 << 22)

/* The bits of tlsgate.policy.compiled.Ruling. */
enum tg_ruling {
    TG_REPORT = 1,
    TG_BLOCK = 2,
    TG_REPORT_WITHOUT_ETM = 4,
    TG_BLOCK_WITHOUT_ETM = 8,
};

/* tlsgate.registry.KeyExchange: how a suite lays out its ServerKeyExchange. */
enum tg_key_exchange {
    TG_KX_UNKNOWN,
    TG_KX_NO_GROUP,
    TG_KX_ECDHE,
    TG_KX_DHE,
    TG_KX_ECDHE_PSK,
    TG_KX_DHE_PSK,
    TG_KX_TLS13,
};

/* Beside the tg_check bits that it waives, a rule may say that blocking applies. */
#define TG_IN_SCOPE 128

/* Addresses as two numbers, the high half first. */
struct tg_range {
    u64 first[2], last[2];
};

/* Rules are sorted by the prefix that they are filed under. Each links to the nearest rule before
 * it whose prefix holds its own, so a search and a walk find every rule that can match. */
struct tg_rule {
    struct tg_range client, server;
    u64 expires;
    u32 reason;     /* its offset in the policy's text */
    u16 enclosing;  /* one more than that rule's index, or 0 */
    u16 port, vlan; /* 0 and TG_NO_VLAN match any */
    u8 grants;
};

struct tg_policy {
    u32 report_dh_below, block_dh_below;
    u32 handshakes_per_second, text_size;
    u16 server_rules; /* the first so many are filed under the server, the rest under the client */
    u16 rule_count;
    u8 explicit_curves, blocks_undetermined, judges_groups, scoped;
    u8 versions[TG_CODE_POINTS];
    u8 suites[TG_CODE_POINTS]; /* the ruling, and above it the key exchange */
    u8 groups[TG_CODE_POINTS];
    struct tg_rule rules[TG_MAX_RULES];
    char text[TG_POLICY_TEXT]; /* the name, then the reasons, each a JSON string ended by NUL */
};

TG_INLINE enum tg_key_exchange tg_key_exchange_of(const struct tg_policy *policy, u16 suite)
{
    return policy->suites[suite] >> 4;
}
