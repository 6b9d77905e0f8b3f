// Counts each client's hellos in the current tick. Clients whose hashes collide share a budget.
#pragma once

control RateLimit(in bit<16> bucket, in bit<32> now, in bit<32> limit, inout bit<8> exceeded) {
    // The tick, and the hellos in it.
    PAIR_REGISTER(rates, bit<16>, RATE_SLOTS)

    PAIR_UPDATE(rates, bit<16>, count_hello, {
        if (value.first != now) {
            value.first = now;
            value.second = 1;
        } else {
            if (value.second >= limit) {
                result = 1;
            }
            value.second = value.second + 1;
        }
    })

    apply {
        EXECUTE(count_hello, bucket, exceeded);
    }
}
