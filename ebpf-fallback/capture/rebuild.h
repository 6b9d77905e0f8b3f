/* Makes a plain Ethernet frame of a packet, from nothing but the fields of `struct tg_packet`. */
#pragma once
#include "capture/packet.h"

#define TG_LONGEST_REBUILT_HEADERS 78

/* `out` has room for the headers and the captured payload. */
struct tg_frame tg_rebuild(const struct tg_packet *packet, u8 *out);
