// Chooses what a frame does to its flow's slot.
#pragma once

control Operations(in headers_t hdr, in metadata_t meta, in bit<1> one_way, inout situation_t it,
                   out bit<32> mark, out bit<8> new_state) {
    action plan(bit<8> operation, bit<32> its_mark, bit<8> state) {
        it.operation = operation;
        mark = its_mark;
        new_state = state;
    }
    action by_answer(bit<8> operation, bit<8> state) { plan(operation, hdr.answer.mark, state); }
    action by_sequence(bit<8> operation, bit<8> state) { plan(operation, hdr.tcp.sequence, state); }
    action by_acknowledged() { plan(CLAIM, hdr.tcp.acknowledged, PENDING); }

    @hidden table operations {
        key = {
            meta.side : ternary;
            meta.kind : ternary;
            hdr.tcp.flags : ternary;
            meta.outcome : ternary;
            one_way : ternary;
            hdr.answer.order : ternary;
            hdr.answer.flags : ternary;
        }
        actions = { by_answer; by_sequence; by_acknowledged; }
        const default_action = by_sequence(READ, UNCHANGED);
        const entries = {
            (INSIDE, CLIENT_HELLO, WITH(TCP_SYN), _, _, _, _) : by_sequence(CLAIM, PENDING_IN_SYN);
            (INSIDE, CLIENT_HELLO, _, _, _, _, _) : by_acknowledged();
            (INSIDE, _, WITH(TCP_FIN), _, _, _, _) : by_sequence(VACATE, NOT_LIVE);
            (INSIDE, _, WITH(TCP_RST), _, _, _, _) : by_sequence(VACATE, NOT_LIVE);
            (OUTSIDE, SERVER_HELLO, WITHOUT(TCP_SYN), _, 1, _, _) : by_sequence(CLAIM, PENDING);
            (OUTSIDE, SERVER_HELLO, _, _, _, _, _) : by_sequence(CHECK, PASSED);
            (OUTSIDE, _, _, LET_THROUGH, _, _, _) : by_sequence(SETTLE | VACATE, PASSED);
            (INSPECTOR, _, _, _, _, ORDER_CLAIM, WITH(OPENING)) : by_answer(CLAIM, PENDING_IN_SYN);
            (INSPECTOR, _, _, _, _, ORDER_CLAIM, _) : by_answer(CLAIM, PENDING);
            (INSPECTOR, _, _, _, _, ORDER_PASS, _) : by_answer(SETTLE | VACATE, PASSED);
            (INSPECTOR, _, _, _, _, ORDER_BLOCK, _) : by_answer(SETTLE, BLOCKED);
            (INSPECTOR, _, _, _, _, ORDER_CLOSE, _) : by_answer(VACATE, NOT_LIVE);
        }
    }

    apply {
        operations.apply();
    }
}
