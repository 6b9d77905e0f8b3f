// One of Tofino 2's registers holds fewer than 65,536 pairs, so there each is two banks.
#pragma once

#if __TARGET_TOFINO__ == 2
#define BANK_BITS 1
#define BANKED(Control, name) \
    Control() name##_low;     \
    Control() name##_high;
#define IN_BANK(name, index, bits, ...)                    \
    if (index[bits - 1:bits - 1] == 0) {                   \
        name##_low.apply(index[bits - 2:0], __VA_ARGS__);  \
    } else {                                               \
        name##_high.apply(index[bits - 2:0], __VA_ARGS__); \
    }
#else
#define BANK_BITS 0
#define BANKED(Control, name) Control() name;
#define IN_BANK(name, index, bits, ...) name.apply(index, __VA_ARGS__);
#endif

typedef bit<SLOT_BITS> slot_t;
typedef bit<(SLOT_BITS - BANK_BITS)> banked_slot_t;
typedef bit<RATE_BITS> bucket_t;
typedef bit<(RATE_BITS - BANK_BITS)> banked_bucket_t;
