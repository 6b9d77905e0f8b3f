// Judges a ServerHello by the policy's tables. The switch lets through only what it is sure of:
// a value that is in no table leaves it to the inspector.
#pragma once

struct rulings_t {
    bit<16> past_record;  // how far the hello runs beyond its first record
    bit<16> past_segment;
    bit<1> tls13_shape;
    bit<1> version_known;
    bit<1> tls13_suite;
    bit<1> group_known;
    bit<1> version_blocked;
    bit<1> suite_blocked;
    bit<1> group_blocked;
    bit<3> if_waived;  // the outcome, should an exception hold
}

control Verdict(in hello_t hello, in connection_t connection, in generation_t generation,
                in bit<16> payload_length, inout findings_t findings, inout rulings_t rulings) {
    bit<16> hello_end;
    bit<16> record_end;
    bit<16> beside_share;
    bit<16> before_extensions;

    action rule_version(bit<1> blocked) {
        rulings.version_known = 1;
        rulings.version_blocked = blocked;
    }
    action rule_suite(bit<1> blocked, bit<1> tls13) {
        rulings.tls13_suite = tls13;
        rulings.suite_blocked = blocked;
    }
    action rule_group(bit<1> blocked) {
        rulings.group_known = 1;
        rulings.group_blocked = blocked;
    }

#define RULING_TABLE(title, field, rule, entries)   \
    table title {                                   \
        key = {                                     \
            generation : exact @name("generation"); \
            field : exact @name("value");           \
        }                                           \
        actions = { rule; @defaultonly NoAction; }  \
        const default_action = NoAction;            \
        size = entries;                             \
    }

    @name(".versions") RULING_TABLE(versions, findings.version, rule_version, VERSION_ENTRIES)
    @name(".cipher_suites") RULING_TABLE(cipher_suites, hello.suite, rule_suite, SUITE_ENTRIES)
    @name(".groups") RULING_TABLE(groups, hello.group, rule_group, GROUP_ENTRIES)

    // The lengths must account for every byte: one version, one key share, at most one PSK.
    action accept_shape(bit<1> resumed) {
        rulings.tls13_shape = 1;
        findings.RESUMED = resumed;
    }
    @hidden table shapes {
        key = {
            hello.legacy_version : ternary;
            hello.session_id_length : ternary;
            before_extensions : ternary;
            beside_share : ternary;
            hello.has_version_before : ternary;
            hello.has_version_after : ternary;
            hello.has_key_before : ternary;
            hello.has_key_after : ternary;
        }
        actions = { accept_shape; NoAction; }
        const default_action = NoAction;
#define SHAPES(id, before, after)                                         \
        (0x0303, id, 40 + id, 10, before, after, 0, 0) : accept_shape(0); \
        (0x0303, id, 40 + id, 16, before, after, 1, 0) : accept_shape(1); \
        (0x0303, id, 40 + id, 16, before, after, 0, 1) : accept_shape(1);
        const entries = {
            SHAPES(0, 1, 0) SHAPES(0, 0, 1) SHAPES(32, 1, 0) SHAPES(32, 0, 1)
        }
    }

    action measure() {
        hello_end = hello.message_length |+| 9;
        record_end = hello.record_length |+| 5;
        beside_share = hello.extensions_length - hello.share_length;
        before_extensions = hello.message_length - hello.extensions_length;
    }

    apply {
        if (hello.has_version_before == 1 || hello.has_version_after == 1) {
            findings.version = hello.version_before | hello.version_after;
        } else {
            findings.version = hello.legacy_version;
        }
        findings.suite = hello.suite;
        findings.group = hello.group;
        measure();

        findings.GENERATION = generation;
        if (connection.tagged == 1) {
            findings.TAGGED = 1;
        }

        versions.apply();
        cipher_suites.apply();
        groups.apply();
        shapes.apply();

        rulings.past_record = hello_end |-| record_end;
        rulings.past_segment = hello_end |-| payload_length;
    }
}
