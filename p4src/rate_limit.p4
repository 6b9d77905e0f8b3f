// Counts each client's hellos in the current tick. Clients whose hashes collide share a budget.
#pragma once

control RateLimit(in banked_bucket_t bucket, in bit<2> side, in bit<8> operation, in bit<32> now,
                  in bit<32> limit, inout bit<8> exceeded) {
    // The tick, and the hellos in it.
    PAIR_REGISTER(rates, banked_bucket_t, RATE_SLOTS >> BANK_BITS)

    PAIR_UPDATE(rates, banked_bucket_t, count_hello, {
        if (value.first == now && value.second >= limit) {
            result = 1;
        }
        if (value.first == now) {
            value.second = value.second + 1;
        } else {
            value.second = 1;
        }
        value.first = now;
    })

    action do_count_hello() { EXECUTE(count_hello, bucket, exceeded); }
    STAGE(2) @hidden table limited {
        key = {
            side : ternary;
            operation : ternary;
            limit : ternary;
        }
        actions = { do_count_hello; NoAction; }
        const default_action = NoAction;
        const entries = {
            (OUTSIDE, _, _) : NoAction();
            (_, _, 0) : NoAction();
            (_, CLAIM, _) : do_count_hello();
        }
    }

    apply {
        limited.apply();
    }
}
