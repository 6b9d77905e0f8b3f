/* Reads pcapng. libpcap refuses such a file once its interfaces differ in link type or snap length,
 * as they do in what dumpcap and mergecap write. */
#pragma once
#include <stdio.h>

#include "capture/packet.h"

#define TG_PCAPNG_FIRST_BYTE 0x0a
#define TG_PCAPNG_INTERFACES 4096

struct tg_pcapng {
    FILE *stream;
    const char *failure;
    bool in_section, swapped;
    u8 *block;
    u32 block_capacity, interface_count;
    u64 time;
    struct tg_pcapng_interface {
        u32 link_type, snap_length;
        u64 ticks_per_second, offset_seconds;
    } interfaces[TG_PCAPNG_INTERFACES];
};

/* False at the end of the file, or with `failure` set. The caller frees `block` in the end. */
bool tg_pcapng_next(struct tg_pcapng *file, struct tg_frame *frame);
