// tlsgate for BMv2's simple_switch_grpc.
#include <core.p4>
#include <v1model.p4>

#include "sizes.p4"
#include "bmv2_externs.p4"
#include "headers.p4"
#include "ports.p4"
#include "gate.p4"
#include "deparser.p4"

#define EGRESS_CLONE 2

parser GateParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                  inout standard_metadata_t standard) {
    state start {
        transition ethernet;
    }

    state server_hello_or_not {
        transition select(meta.findings.notes) {
            FIRST_PASS: server_hello;
            default: accept;
        }
    }

#include "frame_states.p4"
#include "server_hello_states.p4"
}

control GateIngress(inout headers_t hdr, inout metadata_t meta,
                    inout standard_metadata_t standard) {
    Ports() ports;
    Gate() gate;
    slot_t slot;
    bit<32> state;

    action look_at_slot() {
        HASH(slot_hash, crc16, slot, ENDS);
        states_second.read(state, (bit<32>)slot);
        standard.egress_spec = (bit<9>)meta.punt.out_port;
    }

    apply {
        // A resubmitted packet has lost its port.
        if (meta.findings.notes != FIRST_PASS) {
            meta.outcome = meta.findings.OUTCOME;
            standard.ingress_port = (bit<9>)meta.punt.in_port;
        }
        ports.apply(hdr, meta, standard.ingress_port);
        look_at_slot();

        // Each step costs BMv2 time, so a frame that the gate would only forward goes around it.
        // One that ends a flow may have a slot to free.
        if (state != PASSED || meta.kind != ORDINARY || meta.outcome != FIRST_PASS ||
            meta.tunnel == 1 || meta.side == INSPECTOR || meta.side == NOWHERE ||
            (hdr.tcp.isValid() && hdr.tcp.flags & (TCP_FIN | TCP_RST) != 0)) {
            gate.apply(hdr, meta, slot, 14w1 ++ standard.ingress_global_timestamp[37:20]);

            if (meta.route & DIVERT != 0) {
                standard.egress_spec = meta.punt_port;
            }
            if (meta.route == DROP) {
                mark_to_drop(standard);
            } else if (meta.route == RESUBMIT) {
                resubmit_preserving_field_list(KEPT_FIELDS);
            } else if (meta.route & AND_DIGEST != 0) {
                digest<decision_t>(1, DECISION(meta.findings, meta.punt.mark[15:0]));
            }
        }
    }
}

// A copy is made here because one made in the ingress would be parsed anew, as a first pass.
control GateEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        if (standard.instance_type == EGRESS_CLONE || meta.route & (DIVERT | AND_COPY) != 0) {
            if (meta.route & AND_COPY != 0) {
                clone_preserving_field_list(CloneType.E2E, COPY_SESSION, KEPT_FIELDS);
            } else {
                hdr.punt_ethernet = {PUNT_ADDRESSES, PUNT_ETHER_TYPE};
                hdr.punt = SHIM;
            }
        }
    }
}

control GateDeparser(packet_out packet, in headers_t hdr) {
    EmitFrame() emit_frame;

    apply {
        packet.emit(hdr.punt_ethernet);
        emit_frame.apply(packet, hdr);
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

V1Switch(GateParser(), NoChecksum(), GateIngress(), GateEgress(), NoChecksum(),
         GateDeparser()) main;
