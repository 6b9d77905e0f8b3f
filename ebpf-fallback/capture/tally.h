/* Counts events that differ only in client and time, so that a summary need not read each. */
#pragma once
#include "host/event_json.h"

#define TG_TALLY_SLOTS (1 << 14)

/* `lines` gets the first event of each sort, and in place of its gate, how many there were.
 * A sort may come more than once. */
struct tg_tally {
    struct tg_lines lines;
    u64 counts[TG_TALLY_SLOTS];
    struct tg_event examples[TG_TALLY_SLOTS];
};

/* Both are false without memory. */
bool tg_tally_add(struct tg_tally *tally, const struct tg_event *event,
                  const struct tg_policy *policy);
bool tg_tally_flush(struct tg_tally *tally, const struct tg_policy *policy);
