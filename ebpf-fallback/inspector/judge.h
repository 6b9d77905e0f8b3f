/* Turns findings into a judgement. All of them are weighed at once, so by one policy. */
#pragma once
#include "inspector/rules.h"

/* The low byte of a set of failures holds the checks to report, the high byte those that block. */
TG_INLINE u32 tg_failures(u32 ruling, enum tg_check check)
{
    return ((ruling & TG_REPORT) | (ruling & TG_BLOCK) << 7) * check;
}

TG_INLINE u32 tg_weigh_choice(const struct tg_policy *policy, const struct tg_choice *choice)
{
    u32 failures = 0;
    if (choice->has & TG_HAS_VERSION)
        failures |= tg_failures(policy->versions[choice->version], TG_CHECK_VERSION);
    if (choice->has & TG_HAS_SUITE)
        failures |= tg_failures(policy->suites[choice->suite], TG_CHECK_SUITE);
    if (choice->has & TG_HAS_GROUP)
        failures |= tg_failures(policy->groups[choice->group], TG_CHECK_GROUP);
    return failures;
}

TG_INLINE u32 tg_weigh_legacy(const struct tg_policy *policy, const struct tg_findings *findings)
{
    u32 failures = 0, has = findings->chosen.has;

    if ((has & (TG_HAS_DH_BITS | TG_HAS_GROUP)) == TG_HAS_DH_BITS)
        failures |= tg_failures((findings->dh_bits < policy->report_dh_below ? TG_REPORT : 0) |
                                    (findings->dh_bits < policy->block_dh_below ? TG_BLOCK : 0),
                                TG_CHECK_DH_BITS);
    if (findings->traits & TG_EXPLICIT_CURVE)
        failures |= tg_failures(policy->explicit_curves, TG_CHECK_GROUP);
    if (has & TG_HAS_SUITE && tg_hello_is_whole(findings) &&
        !(findings->traits & TG_ENCRYPT_THEN_MAC))
        failures |=
            tg_failures(policy->suites[findings->chosen.suite] >> 2, TG_CHECK_ENCRYPT_THEN_MAC);
    return failures;
}

TG_INLINE bool tg_lacks_what_it_needs(const struct tg_policy *policy,
                                      const struct tg_findings *findings)
{
    if (!findings->trouble || findings->progress == TG_ALL_KNOWN)
        return false;
    return findings->progress != TG_GROUP_AWAITED || policy->judges_groups;
}

/* Fills event->judgement from the event's findings, connection and time. */
TG_INLINE int tg_judge(const struct tg_policy *policy, struct tg_event *event)
{
    const struct tg_findings *findings = &event->findings;
    u32 failures = tg_weigh_choice(policy, &findings->chosen) | tg_weigh_legacy(policy, findings);
    struct tg_grant grant = {0};

    if (findings->retry.has)
        failures |= tg_weigh_choice(policy, &findings->retry);
    u8 verdict = failures ? TG_VIOLATION : TG_COMPLIANT;
    if (tg_lacks_what_it_needs(policy, findings)) {
        /* A server that has given up needs no stopping, and its own alert says more than ours. */
        bool blocks = policy->blocks_undetermined && findings->trouble != TG_ABORTED;
        verdict = failures ? TG_VIOLATION : TG_UNDETERMINED;
        failures |= tg_failures(blocks ? TG_REPORT | TG_BLOCK : TG_REPORT, TG_CHECK_UNDETERMINED);
    }
    if (failures && policy->rule_count)
        tg_find_grant(policy, &event->connection, event->time, failures & 0xff, &grant);
    event->judgement = (struct tg_judgement){
        .verdict = verdict,
        .failed = failures,
        .blocks = (failures >> 8 & ~grant.granted) != 0,
        .waiver = grant.rule,
    };
    return 0;
}
