// The pending marks. A flow hashes to one slot, which it owns by its fingerprint. Each register is
// touched once for a packet, as Tofino demands.
#pragma once

typedef bit<SLOT_BITS> slot_t;

// What a packet does to its slot.
#define READ 0
#define CLAIM 1   // becomes its owner, unless another flow is waiting there
#define SETTLE 2  // sets the state, if the mark is still the same
#define VACATE 4  // lets another flow take it; until one does, it goes on working

// The owner's fingerprint, and when it claimed the slot or 0.
PAIR_REGISTER(owners, slot_t, SLOTS)
// The fingerprint XOR the mark, which tells one connection from the next, and the state.
PAIR_REGISTER(states, slot_t, SLOTS)

control Slots(in slot_t slot, in bit<32> fingerprint, in bit<32> now, in bit<8> operation,
              in bit<32> mark, in bit<32> identity, in bit<8> new_state, inout bit<8> owns,
              inout bit<8> state, inout bit<32> start) {
    // The mark: where the server's answer starts.
    WORD_REGISTER(starts, slot_t, SLOTS, mark)

    PAIR_UPDATE(owners, slot_t, claim_slot, {
        if (value.first == fingerprint || now - value.second > SLOT_TIMEOUT) {
            value.first = fingerprint;
            value.second = now;
            result = 1;
        }
    })
    PAIR_UPDATE(owners, slot_t, vacate_slot, {
        if (value.first == fingerprint) {
            value.second = 0;
            result = 1;
        }
    })
    PAIR_QUERY(owners, slot_t, check_owner, first, {
        if (value.first == fingerprint) {
            result = 1;
        }
    })

    // A repeated hello has the same identity, and so changes nothing.
    PAIR_UPDATE(states, slot_t, open_state, {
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
    PAIR_UPDATE(states, slot_t, settle_state, {
        if (value.first == identity) {
            value.second = (bit<32>)new_state;
        }
        result = (bit<8>)value.second;
    })
    PAIR_UPDATE(states, slot_t, close_state, {
        value.second = value.second & (LIVE - 1);
        result = (bit<8>)value.second;
    })
    PAIR_QUERY(states, slot_t, read_state, second, { result = (bit<8>)value.second; })

    apply {
        if (operation == CLAIM) {
            EXECUTE(claim_slot, slot, owns);
        } else if (operation & VACATE != 0) {
            EXECUTE(vacate_slot, slot, owns);
        } else {
            EXECUTE(check_owner, slot, owns);
        }
        if (owns == 1) {
            if (operation == CLAIM) {
                EXECUTE(open_state, slot, state);
                EXECUTE(write_starts, slot, start);
            } else {
                if (operation & SETTLE != 0) {
                    EXECUTE(settle_state, slot, state);
                } else if (operation == VACATE) {
                    EXECUTE(close_state, slot, state);
                } else {
                    EXECUTE(read_state, slot, state);
                }
                EXECUTE(read_starts, slot, start);
            }
        }
    }
}
