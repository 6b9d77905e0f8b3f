// tlsgate for Tofino 1 and 2.
#include <core.p4>
#if __TARGET_TOFINO__ == 2
#include <t2na.p4>
#else
#include <tna.p4>
#endif

#include "sizes.p4"
#include "tna_externs.p4"
#include "headers.p4"
#include "ports.p4"
#include "gate.p4"
#include "deparser.p4"

#define CHOSEN 1

header findings_h {
    bit<16> version;
    bit<16> suite;
    bit<16> group;
    bit<8> notes;
}

#define FINDINGS(from) {from.version, from.suite, from.group, from.notes}

struct ingress_t {
    metadata_t shared;
    MirrorId_t session;
    findings_t found;  // by the first pass, during the second
    bit<16> mark;
}

#define meta ingress.shared

// A digest fits only if none of its members lies in a larger container.
@pa_container_size("ingress", "ingress.shared.connection.client_port", 16)
@pa_container_size("ingress", "ingress.shared.connection.server_port", 16)
@pa_container_size("ingress", "ingress.shared.connection.vlan", 16)
@pa_container_size("ingress", "ingress.found.version", 16)
@pa_container_size("ingress", "ingress.found.suite", 16)
@pa_container_size("ingress", "ingress.found.group", 16)
@pa_container_size("ingress", "ingress.found.notes", 8)
@pa_container_size("ingress", "ingress.mark", 16)
// Two tables cannot write to one container in the same stage.
@pa_solitary("ingress", "ingress.shared.side")
@pa_solitary("ingress", "gate_it.may_drop")
@pa_solitary("ingress", "gate_it.operation")
// The shared code takes metadata to start at zero, as it does on BMv2.
@pa_auto_init_metadata
parser GateIngressParser(packet_in packet, out headers_t hdr, out ingress_t ingress,
                         out ingress_intrinsic_metadata_t intrinsic) {
    ParserCounter() second_pass;

    state start {
        packet.extract(intrinsic);
        transition select(intrinsic.resubmit_flag) {
            0: port_metadata;
            1: findings;
        }
    }

    state port_metadata {
        second_pass.set(8w0);
        packet.advance(PORT_METADATA_SIZE);
        transition ethernet;
    }

    state findings {
        second_pass.set(8w1);
        findings_h found = packet.lookahead<findings_h>();
        ingress.found = FINDINGS(found);
        meta.outcome = found.OUTCOME;
        packet.advance(PORT_METADATA_SIZE);
        transition ethernet;
    }

    state server_hello_or_not {
        transition select(second_pass.is_zero()) {
            true: server_hello;
            false: accept;
        }
    }

#include "frame_states.p4"
#include "server_hello_states.p4"
}

control GateIngress(inout headers_t hdr, inout ingress_t ingress,
                    in ingress_intrinsic_metadata_t intrinsic,
                    in ingress_intrinsic_metadata_from_parser_t parsed,
                    inout ingress_intrinsic_metadata_for_deparser_t deparser,
                    inout ingress_intrinsic_metadata_for_tm_t manager) {
    Ports() ports;
    Gate() gate;
    Hash<slot_t>(HashAlgorithm_t.CRC16) slot_hash;
    Hash<bit<32>>(HashAlgorithm_t.IDENTITY) shift;

    bit<32> now;
    slot_t slot;

    // A table can take only 32 bits from the hash units, so each hash has an action of its own.
    action read_clock() { now = shift.get({14w1, parsed.global_tstamp[47:30]}); }
    action choose_slot() { slot = slot_hash.get(ENDS); }

    action deliver(MirrorType_t copy, DigestType_t digest) {
        manager.ucast_egress_port = (bit<9>)meta.punt.out_port;
        manager.bypass_egress = 1;
        deparser.mirror_type = copy;
        deparser.digest_type = digest;
        ingress.session = COPY_SESSION;
    }
    action divert(DigestType_t digest) {
        manager.ucast_egress_port = meta.punt_port;
        deparser.digest_type = digest;
        hdr.punt = SHIM;
    }
    action resubmit() { deparser.resubmit_type = CHOSEN; }
    action drop() { deparser.drop_ctl = 1; }

    // Reading the parser's error also keeps Tofino from dropping frames that end early.
    @hidden table carry_out {
        key = {
            parsed.parser_err : ternary;
            meta.route : ternary;
        }
        actions = { deliver; divert; resubmit; drop; }
        const default_action = drop();
        const entries = {
            (WITH(PARSER_ERROR_FCS), _) : drop();
            (_, FORWARD) : deliver(0, 0);
            (_, FORWARD_AND_COPY) : deliver(CHOSEN, 0);
            (_, FORWARD_AND_DIGEST) : deliver(0, CHOSEN);
            (_, DIVERT) : divert(0);
            (_, DIVERT_AND_DIGEST) : divert(CHOSEN);
            (_, RESUBMIT) : resubmit();
        }
    }

    apply {
        ports.apply(hdr, meta, intrinsic.ingress_port);
        read_clock();
        choose_slot();
        gate.apply(hdr, meta, slot, now);
        ingress.mark = hdr.tcp.sequence[15:0];
        carry_out.apply();
    }
}

control GateIngressDeparser(packet_out packet, inout headers_t hdr, in ingress_t ingress,
                            in ingress_intrinsic_metadata_for_deparser_t deparser) {
    Resubmit() resubmit;
    Mirror() mirror;
    @name(".decision_t") Digest<decision_t>() decisions;
    EmitFrame() emit_frame;

    apply {
        if (deparser.resubmit_type == CHOSEN) {
            resubmit.emit<findings_h>(FINDINGS(meta.findings));
        }
        if (deparser.mirror_type == CHOSEN) {
            mirror.emit<shim_h>(ingress.session, SHIM);
        }
        if (deparser.digest_type == CHOSEN) {
            decisions.pack(DECISION(ingress.found, ingress.mark));
        }
        emit_frame.apply(packet, hdr);
    }
}

// All other frames bypass the egress, so it has only to put the punts' Ethernet header on.
struct punt_headers_t {
    ethernet_h ethernet;
}

struct nothing_t {}

parser GateEgressParser(packet_in packet, out punt_headers_t hdr, out nothing_t nothing,
                        out egress_intrinsic_metadata_t intrinsic) {
    state start {
        packet.extract(intrinsic);
        transition accept;
    }
}

control GateEgress(inout punt_headers_t hdr, inout nothing_t nothing,
                   in egress_intrinsic_metadata_t intrinsic,
                   in egress_intrinsic_metadata_from_parser_t parsed,
                   inout egress_intrinsic_metadata_for_deparser_t deparser,
                   inout egress_intrinsic_metadata_for_output_port_t port) {
    apply {
        hdr.ethernet = {PUNT_ADDRESSES, PUNT_ETHER_TYPE};
    }
}

control GateEgressDeparser(packet_out packet, inout punt_headers_t hdr, in nothing_t nothing,
                           in egress_intrinsic_metadata_for_deparser_t deparser) {
    apply {
        packet.emit(hdr.ethernet);
    }
}

Pipeline(GateIngressParser(), GateIngress(), GateIngressDeparser(),
         GateEgressParser(), GateEgress(), GateEgressDeparser()) pipe;
Switch(pipe) main;
