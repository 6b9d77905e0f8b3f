/* Writes Ethernet frames into one compressed pcap file for each hour, and never over a file. */
#pragma once
#include <limits.h>
#include <zlib.h>

#include "capture/packet.h"

#define TG_LONGEST_FRAME 262144

struct tg_hourly {
    u64 packets, files; /* Python reads these, `error` and `path` */
    int error;          /* an errno value; nothing is written after one */
    char path[PATH_MAX];
    char prefix[PATH_MAX];
    gzFile file;
    u64 hour_start;
    bool unflushed;
};

void tg_hourly_write(struct tg_hourly *hourly, const struct tg_frame *frame);

/* Makes all that was written readable, and closes the file if its hour is over at `now`. */
void tg_hourly_flush(struct tg_hourly *hourly, u64 now);
