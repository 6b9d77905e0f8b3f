// What the first pass makes of a ServerHello. The first row that matches is taken.
#pragma once

control Outcomes(in headers_t hdr, inout metadata_t meta, in situation_t it,
                 inout rulings_t rulings) {
    action conclude(bit<3> outcome, bit<3> if_waived) {
        meta.findings.OUTCOME = outcome;
        rulings.if_waived = if_waived;
        meta.route = RESUBMIT;
    }

#define ALWAYS(outcome) conclude(outcome, outcome)
#define BY_SLOT(operation, owns) (OUTSIDE, operation, owns, _, _, _, _, _, _, _, _, _, _, _, _, _)
#define AWAITED(may_drop, ...) \
    (OUTSIDE, _, _, PENDING, WITHOUT(TCP_SYN | TCP_URG), 0, 0, may_drop, __VA_ARGS__)
#define TLS13(may_drop, version, suite, group) \
    AWAITED(may_drop, _, 1, 1, 1, 1, version, suite, group)
#define SUITE_UNREAD AWAITED(_, 0, _, _, _, _, _, _, _)
#define EARLIER(version, suite) AWAITED(1, _, _, _, 0, _, version, suite, _)

    @hidden table outcomes {
        key = {
            meta.side : ternary;
            it.operation : ternary;
            it.owns : ternary;
            it.state : ternary;
            hdr.tcp.flags : ternary;
            rulings.past_record : ternary;
            rulings.past_segment : ternary;
            it.may_drop : ternary;
            meta.hello.suite : ternary;
            rulings.tls13_shape : ternary;
            rulings.version_known : ternary;
            rulings.tls13_suite : ternary;
            rulings.group_known : ternary;
            rulings.version_blocked : ternary;
            rulings.suite_blocked : ternary;
            rulings.group_blocked : ternary;
        }
        actions = { conclude; }
        const default_action = ALWAYS(UNDECIDED);
        const entries = {
            BY_SLOT(CLAIM, 0) : ALWAYS(FOUND_NO_ROOM);
            TLS13(0, _, _, _) : ALWAYS(LET_THROUGH);
            TLS13(1, 0, 0, 0) : ALWAYS(LET_THROUGH);
            TLS13(1, _, _, _) : conclude(WITHHOLD, LET_THROUGH);
            SUITE_UNREAD : ALWAYS(UNDECIDED);
            EARLIER(1, _) : conclude(WITHHOLD, UNDECIDED);
            EARLIER(_, 1) : conclude(WITHHOLD, UNDECIDED);
        }
    }

    apply {
        outcomes.apply();
    }
}
