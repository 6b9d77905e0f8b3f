/* Takes frames through the decoder to the inspector, and events to their lines. */
#pragma once
#include "capture/decode.h"
#include "capture/source.h"
#include "capture/streams.h"
#include "capture/tally.h"

struct tg_scan {
    struct tg_capture_counters counters; /* Python reads these and the two times */
    u64 earliest, latest;
    u64 today; /* exceptions lapse by this time, and not by the capture's */
    u64 source_start, last_time;
    bool writes_lines, tallies, at_new_source, out_of_memory;
    void (*keep_event)(void *keeper, const struct tg_event *event);
    struct tg_lines lines;
    struct tg_fragments fragments;
    struct tg_datagrams *datagrams;
    struct tg_streams streams;
    struct tg_tally tally;
};

struct tg_scan *tg_scan_new(const struct tg_policy *policy, u64 today, bool writes_lines,
                            bool tallies);
void tg_scan_free(struct tg_scan *scan);
void tg_scan_frame(struct tg_scan *scan, const struct tg_frame *frame);

/* Reads until there is something to hand on, or for a moment. False at the source's end. */
bool tg_scan_read(struct tg_scan *scan, struct tg_source *source);

/* Ends the handshakes that are still open. */
void tg_scan_finish(struct tg_scan *scan);
