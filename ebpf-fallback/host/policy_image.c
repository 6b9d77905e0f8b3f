/* Lets tlsgate.native fill a policy and try it, without knowing its layout. */
#include <stdlib.h>

#include "host/event_json.h"
#include "inspector/judge.h"

TG_EXPORT struct tg_policy *tg_policy_new(void)
{
    return calloc(1, sizeof(struct tg_policy));
}

TG_EXPORT void tg_policy_free(struct tg_policy *policy)
{
    free(policy);
}

TG_EXPORT void tg_policy_set_rulings(struct tg_policy *policy, const u8 *versions, const u8 *suites,
                                     const u8 *groups, u32 explicit_curves, bool judges_groups)
{
    memcpy(policy->versions, versions, TG_CODE_POINTS);
    memcpy(policy->suites, suites, TG_CODE_POINTS);
    memcpy(policy->groups, groups, TG_CODE_POINTS);
    policy->explicit_curves = explicit_curves;
    policy->judges_groups = judges_groups;
}

TG_EXPORT void tg_policy_set_limits(struct tg_policy *policy, u32 report_dh_below,
                                    u32 block_dh_below, u32 handshakes_per_second,
                                    bool blocks_undetermined, bool scoped)
{
    policy->report_dh_below = report_dh_below;
    policy->block_dh_below = block_dh_below;
    policy->handshakes_per_second = handshakes_per_second;
    policy->blocks_undetermined = blocks_undetermined;
    policy->scoped = scoped;
}

/* False if they do not fit. */
TG_EXPORT bool tg_policy_set_rules(struct tg_policy *policy, const void *rules, size_t rules_size,
                                   u32 server_rules, const char *text, size_t text_size)
{
    if (rules_size > sizeof(policy->rules) || text_size > sizeof(policy->text))
        return false;
    memcpy(policy->rules, rules, rules_size);
    memcpy(policy->text, text, text_size);
    policy->text_size = text_size;
    policy->rule_count = rules_size / sizeof(struct tg_rule);
    policy->server_rules = server_rules;
    return true;
}

_Static_assert(sizeof(struct tg_rule) == 88, "tlsgate.native.policy_image packs these");
_Static_assert(sizeof(struct tg_connection) == 40 && sizeof(struct tg_findings) == 24,
               "tlsgate.native.judging packs these");

/* Judges recorded findings as an enforcing gate would. Returns the length of the event's line. */
TG_EXPORT size_t tg_policy_try(const struct tg_policy *policy, const void *connection,
                               const void *findings, u64 time, char *line)
{
    struct tg_event event = {.time = time, .engine = TG_CAPTURE};

    memcpy(&event.connection, connection, sizeof(event.connection));
    memcpy(&event.findings, findings, sizeof(event.findings));
    tg_judge(policy, &event);
    event.blocked = event.judgement.blocks && tg_in_scope(policy, &event.connection);
    return tg_event_json(line, &event, policy, "null") - line;
}
