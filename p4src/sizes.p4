// What the pipeline guarantees, on either target.
#pragma once

#ifndef SLOT_BITS
#define SLOT_BITS 16
#endif
#define SLOTS (1 << SLOT_BITS)

// In ticks of 2^30 ns on Tofino and 2^20 us on BMv2. The controller frees a slot sooner; this is
// for when it is dead.
#ifndef SLOT_TIMEOUT
#define SLOT_TIMEOUT 64
#endif

#define RATE_BITS 16
#define RATE_SLOTS (1 << RATE_BITS)
#define PORTS 128

// Each holds two generations of a policy.
#define VERSION_ENTRIES 512
#define SUITE_ENTRIES 2048
#define GROUP_ENTRIES 1024
#define PREFIX_ENTRIES 20480
#define WAIVER_ENTRIES 2048
#define SCOPE_ENTRIES 512

#define COPY_SESSION 1
