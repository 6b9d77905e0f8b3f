// The pending marks. A flow hashes to one slot, which it owns by its fingerprint. Each register is
// touched once for a packet, as Tofino demands.
#pragma once

// What a packet does to its slot.
#define READ 0
#define CLAIM 1   // becomes its owner, unless another flow is waiting there
#define SETTLE 2  // sets the state, if the mark is still the same
#define VACATE 4  // lets another flow take it; until one does, it goes on working
#define CHECK 8   // reads the state only if the mark is the same

// With READ, or VACATE alone, the new state is a mask for the old one.
#define UNCHANGED 0xff
#define NOT_LIVE (LIVE - 1)

control Owner(in banked_slot_t slot, in bit<32> fingerprint, in bit<32> now,
              in bit<8> operation, inout bit<8> owns) {
    // The owner's fingerprint, and when it claimed the slot or 0.
    PAIR_REGISTER(owners, banked_slot_t, SLOTS >> BANK_BITS)

    PAIR_UPDATE(owners, banked_slot_t, claim_slot, {
        if (value.first == fingerprint || now - value.second > SLOT_TIMEOUT) {
            value.first = fingerprint;
            value.second = now;
            result = 1;
        }
    })
    PAIR_UPDATE(owners, banked_slot_t, vacate_slot, {
        if (value.first == fingerprint) {
            value.second = 0;
            result = 1;
        }
    })
    PAIR_UPDATE(owners, banked_slot_t, check_owner, {
        if (value.first == fingerprint) {
            result = 1;
        }
    })

    action do_claim_slot() { EXECUTE(claim_slot, slot, owns); }
    action do_vacate_slot() { EXECUTE(vacate_slot, slot, owns); }
    action do_check_owner() { EXECUTE(check_owner, slot, owns); }
    STAGE(3) @hidden table ownership {
        key = { operation : ternary; }
        actions = { do_claim_slot; do_vacate_slot; do_check_owner; @defaultonly NoAction; }
        const default_action = NoAction;
        const entries = {
            CLAIM : do_claim_slot();
            WITH(VACATE) : do_vacate_slot();
            _ : do_check_owner();
        }
    }

    apply {
        ownership.apply();
    }
}

control FlowState(in banked_slot_t slot, in bit<8> operation, in bit<32> identity,
                  in bit<8> new_state, inout bit<8> state) {
    // The fingerprint XOR the mark, which tells one connection from the next, and the state.
    PAIR_REGISTER(states, banked_slot_t, SLOTS >> BANK_BITS)

    // A repeated hello has the same identity, and so changes nothing.
    PAIR_UPDATE(states, banked_slot_t, open_state, {
        if (value.first != identity) {
            value.first = identity;
            if (value.second >= LIVE) {
                value.second = (bit<32>)new_state | DOUBTED;
            } else {
                value.second = (bit<32>)new_state;
            }
        }
        result = (bit<8>)value.second;
    })
    PAIR_UPDATE(states, banked_slot_t, settle_state, {
        if (value.first == identity) {
            value.second = (bit<32>)new_state;
        }
        result = (bit<8>)value.second;
    })
    PAIR_UPDATE(states, banked_slot_t, check_state, {
        if (value.first == identity) {
            result = (bit<8>)value.second;
        }
    })
    PAIR_UPDATE(states, banked_slot_t, mask_state, {
        value.second = value.second & (bit<32>)new_state;
        result = (bit<8>)value.second;
    })

    action do_open_state() { EXECUTE(open_state, slot, state); }
    action do_settle_state() { EXECUTE(settle_state, slot, state); }
    action do_check_state() { EXECUTE(check_state, slot, state); }
    action do_mask_state() { EXECUTE(mask_state, slot, state); }
    STAGE(4) @hidden table transitions {
        key = { operation : ternary; }
        actions = {
            do_open_state;
            do_settle_state;
            do_check_state;
            do_mask_state;
            @defaultonly NoAction;
        }
        const default_action = NoAction;
        const entries = {
            CLAIM : do_open_state();
            WITH(SETTLE) : do_settle_state();
            CHECK : do_check_state();
            _ : do_mask_state();
        }
    }

    apply {
        transitions.apply();
    }
}

// The mark itself, which a punt carries to the inspector.
control AnswerStart(in slot_t slot, in bit<8> operation, in bit<32> mark, inout bit<32> start) {
    WORD_REGISTER(starts, slot_t, SLOTS, mark)

    action do_write_starts() { EXECUTE(write_starts, slot, start); }
    action do_read_starts() { EXECUTE(read_starts, slot, start); }
    STAGE(5) @hidden table marks {
        key = { operation : ternary; }
        actions = { do_write_starts; do_read_starts; @defaultonly NoAction; }
        const default_action = NoAction;
        const entries = {
            CLAIM : do_write_starts();
            _ : do_read_starts();
        }
    }

    apply {
        marks.apply();
    }
}
