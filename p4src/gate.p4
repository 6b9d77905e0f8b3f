// The pipeline's ingress, from a frame's side to its route. The top file carries the route out.
//
// No condition here spans more than one of Tofino's stages, since nothing after it could be placed
// before its end.
#pragma once

#include "banks.p4"
#include "lengths.p4"
#include "slots.p4"
#include "operations.p4"
#include "rate_limit.p4"
#include "verdict.p4"
#include "outcomes.p4"
#include "exceptions.p4"
#include "routing.p4"

#define ENDS                                                                      \
    {meta.connection.client, meta.connection.server, meta.connection.client_port, \
     meta.connection.server_port}

// `now` counts seconds, roughly, from more than SLOT_TIMEOUT, so that 0 is always long past.
control Gate(inout headers_t hdr, inout metadata_t meta, in slot_t slot, in bit<32> now) {
    Lengths() lengths;
    Operations() operations;
    BANKED(RateLimit, limiter)
    BANKED(Owner, owner)
    BANKED(FlowState, flow_state)
    AnswerStart() answer_start;
    Verdict() verdict;
    Outcomes() outcomes;
    Exceptions() exceptions;
    Routing() routing;
    HASHES

    mode_t mode;
    situation_t it = {0, READ, 0, 0, PASSED};
    rulings_t rulings = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    bit<16> payload_length;
    bit<32> fingerprint;
    bit<32> mark;
    bit<8> new_state;
    bucket_t bucket;

    // Changing this one entry swaps the policy. With `scoped`, the scopes say where to enforce.
    @name(".set_mode")
    action set_mode(generation_t generation, bit<1> enforcing, bit<1> scoped, bit<1> one_way,
                    bit<32> rate_limit, bit<9> punt_port) {
        mode = {generation, enforcing, scoped, one_way, rate_limit};
        meta.punt_port = punt_port;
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

    action take_fingerprint() { HASH(fingerprint_hash, crc32, fingerprint, ENDS); }
    action choose_bucket() { HASH(client_hash, crc16, bucket, {meta.connection.client}); }

    apply {
        policy_selector.apply();
        lengths.apply(hdr, meta.ip_length, payload_length);
        operations.apply(hdr, meta, mode.one_way, it, mark, new_state);
        take_fingerprint();
        choose_bucket();
        if (meta.side == INSPECTOR) {
            it.may_drop = ~hdr.answer.flags[1:1];
        } else if (mode.scoped == 1) {
            scopes.apply();
        } else {
            it.may_drop = mode.enforcing;
        }
        IF_SERVER_HELLO {
            verdict.apply(meta.hello, meta.connection, mode.generation, payload_length,
                          meta.findings, rulings);
        }

        bit<32> identity = mark ^ fingerprint;
        IN_BANK(limiter, bucket, RATE_BITS, meta.side, it.operation, now, mode.rate_limit,
                it.exceeded)
        if ((hdr.tcp.isValid() || meta.side == INSPECTOR) &&
            (it.exceeded == 0 || it.may_drop == 0)) {
            IN_BANK(owner, slot, SLOT_BITS, fingerprint, now, it.operation, it.owns)
        }
        if (it.owns == 1) {
            IN_BANK(flow_state, slot, SLOT_BITS, it.operation, identity, new_state, it.state)
        }
        if (it.owns == 1) {
            answer_start.apply(slot, it.operation, mark, meta.punt.mark);
        }

        if (meta.side == NOWHERE || (meta.side == INSPECTOR && !hdr.flow.isValid())) {
            meta.route = DROP;
        } else if (meta.kind == SERVER_HELLO) {
            outcomes.apply(hdr, meta, it, rulings);
        } else {
            routing.apply(hdr, meta, it, payload_length);
        }
        IF_SERVER_HELLO {
            exceptions.apply(meta.connection, mode.generation, rulings, meta.findings);
        }

        meta.punt.generation = (bit<8>)mode.generation;
        if (meta.side == INSPECTOR) {
            hdr.ethernet.setInvalid();
            hdr.answer.setInvalid();
            hdr.flow.setInvalid();
        }
    }
}
