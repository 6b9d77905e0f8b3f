// The pipeline's ingress, from a frame's side to its route. The top file carries the route out.
#pragma once

#include "slots.p4"
#include "rate_limit.p4"
#include "verdict.p4"
#include "routing.p4"

#define ENDS                                                                    \
    {meta.connection.client, meta.connection.server, meta.connection.client_port, \
     meta.connection.server_port}

// `now` counts seconds, roughly, from more than SLOT_TIMEOUT, so that 0 is always long past.
control Gate(inout headers_t hdr, inout metadata_t meta, in slot_t slot, in bit<32> now) {
    Slots() slots;
    RateLimit() limiter;
    Verdict() verdict;
    Routing() routing;
    HASHES

    mode_t mode = {0, 0, 0, 0, 0, 0};
    situation_t it = {0, 0, NO_ORDER, 0, READ, 0, 0, PASSED};
    rulings_t rulings = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    bit<32> mark;
    bit<8> new_state;
    bit<32> fingerprint;
    bit<16> header_length;
    bit<16> payload_length;

    // Changing this one entry swaps the policy. With `scoped`, the scopes say where to enforce.
    @name(".set_mode")
    action set_mode(generation_t generation, bit<1> enforcing, bit<1> scoped, bit<1> one_way,
                    bit<32> rate_limit, bit<9> punt_port) {
        mode = {generation, enforcing, scoped, one_way, rate_limit, punt_port};
    }
    @name(".policy_selector") table policy_selector {
        actions = { set_mode; }
        default_action = set_mode(0, 0, 0, 0, 0, 0);
        size = 1;
    }

    @name(".enforce") action enforce() { it.may_drop = 1; }
    @name(".scopes") table scopes {
        key = {
            mode.generation : exact @name("generation");
            meta.connection.client : ternary @name("client");
            meta.connection.tagged : ternary @name("tagged");
            meta.connection.vlan : ternary @name("vlan");
        }
        actions = { enforce; @defaultonly NoAction; }
        const default_action = NoAction;
        size = SCOPE_ENTRIES;
    }

    action plan(bit<8> operation, bit<32> its_mark, bit<8> state) {
        it.operation = operation;
        mark = its_mark;
        new_state = state;
    }
    action by_answer(bit<8> operation, bit<8> state) { plan(operation, hdr.answer.mark, state); }
    action by_sequence(bit<8> operation, bit<8> state) { plan(operation, hdr.tcp.sequence, state); }
    action by_acknowledged() { plan(CLAIM, hdr.tcp.acknowledged, PENDING); }

    // What the frame does to its slot.
    @hidden table operations {
        key = {
            meta.side : ternary;
            meta.kind : ternary;
            it.tcp_flags : ternary;
            meta.outcome : ternary;
            mode.one_way : ternary;
            it.order : ternary;
            it.answer_flags : ternary;
        }
        actions = { by_answer; by_sequence; by_acknowledged; }
        const default_action = by_sequence(READ, PASSED);
        const entries = {
            (INSIDE, CLIENT_HELLO, WITH(TCP_SYN), _, _, _, _) : by_sequence(CLAIM, PENDING_IN_SYN);
            (INSIDE, CLIENT_HELLO, _, _, _, _, _) : by_acknowledged();
            (INSIDE, _, WITH(TCP_FIN), _, _, _, _) : by_sequence(VACATE, PASSED);
            (INSIDE, _, WITH(TCP_RST), _, _, _, _) : by_sequence(VACATE, PASSED);
            (OUTSIDE, SERVER_HELLO, WITHOUT(TCP_SYN), _, 1, _, _) : by_sequence(CLAIM, PENDING);
            (OUTSIDE, _, _, LET_THROUGH, _, _, _) : by_sequence(SETTLE | VACATE, PASSED);
            (INSPECTOR, _, _, _, _, ORDER_CLAIM, WITH(OPENING)) : by_answer(CLAIM, PENDING_IN_SYN);
            (INSPECTOR, _, _, _, _, ORDER_CLAIM, _) : by_answer(CLAIM, PENDING);
            (INSPECTOR, _, _, _, _, ORDER_PASS, _) : by_answer(SETTLE | VACATE, PASSED);
            (INSPECTOR, _, _, _, _, ORDER_BLOCK, _) : by_answer(SETTLE, BLOCKED);
            (INSPECTOR, _, _, _, _, ORDER_CLOSE, _) : by_answer(VACATE, PASSED);
        }
    }

    action conclude(bit<3> outcome) {
        meta.findings.OUTCOME = outcome;
        meta.route = RESUBMIT;
    }

    // What the first pass makes of a ServerHello that starts where the answer does.
    @hidden table outcomes {
        key = {
            it.may_drop : ternary;
            rulings.tls13_shape : ternary;
            rulings.version_known : ternary;
            rulings.tls13_suite : ternary;
            rulings.group_known : ternary;
            rulings.version_blocked : ternary;
            rulings.suite_blocked : ternary;
            rulings.group_blocked : ternary;
            rulings.waived : ternary;
            meta.hello.suite : ternary;
            rulings.past_record : ternary;
            rulings.past_segment : ternary;
            it.state : ternary;
            it.tcp_flags : ternary;
        }
        actions = { conclude; }
        const default_action = conclude(UNDECIDED);
#define AT_THE_START 0, 0, PENDING, WITHOUT(TCP_SYN | TCP_URG)
#define TLS13(may_drop, version, suite, group, waived) \
    (may_drop, 1, 1, 1, 1, version, suite, group, waived, _, AT_THE_START)
#define EARLIER(version, suite) (1, _, _, 0, _, version, suite, _, 0, _, AT_THE_START)
#define SUITE_UNREAD (_, _, _, _, _, _, _, _, _, 0, _, _, _, _)
        const entries = {
            TLS13(0, _, _, _, _) : conclude(LET_THROUGH);
            TLS13(1, 0, 0, 0, _) : conclude(LET_THROUGH);
            TLS13(1, _, _, _, 1) : conclude(LET_THROUGH);
            TLS13(1, _, _, _, 0) : conclude(WITHHOLD);
            SUITE_UNREAD : conclude(UNDECIDED);
            EARLIER(1, _) : conclude(WITHHOLD);
            EARLIER(_, 1) : conclude(WITHHOLD);
        }
    }

    action set_header_length(bit<16> length) { header_length = length; }
    // An action of its own, or the compiler would fold it into later sums that Tofino cannot do.
    action measure_payload() { payload_length = meta.ip_length |-| header_length; }

    // IPv4's length counts its own header, and IPv6's does not.
    @hidden table header_lengths {
        key = {
            hdr.ipv4.isValid() : exact;
            hdr.tcp.words : exact;
        }
        actions = { set_header_length; }
        const default_action = set_header_length(0);
#define WORDS(count)                            \
    (true, count) : set_header_length(20 + 4 * count); \
    (false, count) : set_header_length(4 * count);
        const entries = {
            WORDS(5) WORDS(6) WORDS(7) WORDS(8) WORDS(9) WORDS(10)
            WORDS(11) WORDS(12) WORDS(13) WORDS(14) WORDS(15)
        }
    }

    apply {
        policy_selector.apply();
        if (hdr.tcp.isValid()) {
            it.tcp_flags = hdr.tcp.flags;
        }
        if (hdr.answer.isValid()) {
            it.order = hdr.answer.order;
            it.answer_flags = hdr.answer.flags;
        }
        header_lengths.apply();
        measure_payload();

        HASH(fingerprint_hash, crc32, fingerprint, ENDS);
        if (meta.side == INSPECTOR) {
            it.may_drop = ~hdr.answer.flags[1:1];
        } else if (mode.scoped == 1) {
            scopes.apply();
        } else {
            it.may_drop = mode.enforcing;
        }
        operations.apply();
        if (meta.kind == SERVER_HELLO) {
            verdict.apply(meta.hello, meta.connection, mode.generation, payload_length,
                          meta.findings, rulings);
        }
        bit<32> identity = mark ^ fingerprint;

        if (it.operation == CLAIM && meta.side != OUTSIDE && mode.rate_limit != 0) {
            bit<16> bucket;
            HASH(client_hash, crc16, bucket, {meta.connection.client});
            limiter.apply(bucket, now, mode.rate_limit, it.exceeded);
        }
        if ((hdr.tcp.isValid() || meta.side == INSPECTOR) && (it.exceeded == 0 || it.may_drop == 0)) {
            slots.apply(slot, fingerprint, now, it.operation, mark, identity, new_state,
                        it.owns, it.state, meta.punt.mark);
        }

        if (meta.side == NOWHERE || (meta.side == INSPECTOR && !hdr.flow.isValid())) {
            meta.route = DROP;
        } else if (meta.kind != SERVER_HELLO) {
            routing.apply(it, meta.side, meta.kind, meta.outcome, meta.connection.server_port,
                          payload_length, meta.route, meta.punt.flags);
        } else if (it.operation == CLAIM && it.owns == 0) {
            conclude(FOUND_NO_ROOM);
        } else if (meta.side == OUTSIDE && meta.punt.mark == hdr.tcp.sequence) {
            outcomes.apply();
        } else {
            conclude(UNDECIDED);
        }

        meta.punt.generation = (bit<8>)mode.generation;
        if (meta.route & DIVERT != 0) {
            meta.egress_port = mode.punt_port;
        } else {
            meta.egress_port = (bit<9>)meta.punt.out_port;
        }
        if (meta.side == INSPECTOR) {
            hdr.ethernet.setInvalid();
            hdr.answer.setInvalid();
            hdr.flow.setInvalid();
        }
    }
}
