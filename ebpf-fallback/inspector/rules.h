/* Finds the exceptions and scopes that hold for a connection. */
#pragma once
#include "inspector/policy.h"

#define TG_SEARCH_STEPS 15

struct tg_grant {
    u8 granted;
    u16 rule; /* one more than the index of the narrowest rule that granted something */
};

struct tg_rule_walk {
    const struct tg_policy *policy;
    const struct tg_connection *connection;
    u64 client[2], server[2], now;
    struct tg_grant *grant;
    u32 next, wanted;
};

TG_INLINE bool tg_at_most(const u64 a[2], const u64 b[2])
{
    return a[0] < b[0] || (a[0] == b[0] && a[1] <= b[1]);
}

TG_INLINE bool tg_within(const struct tg_range *range, const u64 address[2])
{
    return tg_at_most(range->first, address) && tg_at_most(address, range->last);
}

static long tg_try_rule(u32 round, struct tg_rule_walk *walk)
{
    (void)round;
    if (!walk->next)
        return 1;
    const struct tg_rule *rule = &walk->policy->rules[(walk->next - 1) % TG_MAX_RULES];
    u8 news = rule->grants & walk->wanted & ~walk->grant->granted;

    if (news && walk->now < rule->expires && tg_within(&rule->server, walk->server) &&
        tg_within(&rule->client, walk->client) &&
        (!rule->port || rule->port == walk->connection->server_port) &&
        (rule->vlan == TG_NO_VLAN || rule->vlan == walk->connection->vlan)) {
        walk->grant->granted |= news;
        if (!walk->grant->rule)
            walk->grant->rule = walk->next;
    }
    walk->next = rule->enclosing;
    return walk->grant->granted == walk->wanted;
}

/* 1 if the rule's prefix starts at or before the address. */
TG_FUNCTION u32 tg_starts_by(const struct tg_policy *policy, u32 index, u64 high, u64 low)
{
    TG_NOT_NULL(policy);
    const struct tg_rule *rule = &policy->rules[index % TG_MAX_RULES];
    const u64 address[2] = {high, low};
    return tg_at_most(index < policy->server_rules ? rule->server.first : rule->client.first,
                      address);
}

/* One more than the index of the last rule from `first` to `end` that starts by the address. */
TG_FUNCTION u32 tg_last_rule_by(const struct tg_policy *policy, u32 first, u32 end, u64 high,
                                u64 low)
{
    u32 found = first;
    for (int power = TG_SEARCH_STEPS - 1; power >= 0; power--) {
        u32 further = found + (1u << power);
        if (further <= end)
            found += tg_starts_by(policy, further - 1, high, low) << power;
    }
    return found > first ? found : 0;
}

TG_FUNCTION int tg_find_grant(const struct tg_policy *policy,
                              const struct tg_connection *connection, u64 now, u32 wanted,
                              struct tg_grant *grant)
{
    TG_NOT_NULL(policy && connection && grant);
    struct tg_rule_walk walk = {
        .policy = policy, .connection = connection, .now = now, .grant = grant, .wanted = wanted};

    for (int half = 0; half < 2; half++) {
        walk.client[half] = __builtin_bswap64(connection->client.halves[half]);
        walk.server[half] = __builtin_bswap64(connection->server.halves[half]);
    }
    walk.next = tg_last_rule_by(policy, 0, policy->server_rules, walk.server[0], walk.server[1]);
    TG_REPEAT(TG_MAX_RULES, tg_try_rule, &walk);
    walk.next = tg_last_rule_by(policy, policy->server_rules, policy->rule_count, walk.client[0],
                                walk.client[1]);
    TG_REPEAT(TG_MAX_RULES, tg_try_rule, &walk);
    return 0;
}

TG_INLINE bool tg_in_scope(const struct tg_policy *policy, const struct tg_connection *connection)
{
    struct tg_grant grant = {0};
    if (!policy->scoped)
        return true;
    tg_find_grant(policy, connection, 0, TG_IN_SCOPE, &grant);
    return grant.granted;
}
