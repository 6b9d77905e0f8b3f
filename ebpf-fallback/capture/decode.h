/* Finds the innermost TCP segment or handshake datagram of a frame. */
#pragma once
#include "capture/fragments.h"

/* False if there is none. Frames that could hide one are counted. */
bool tg_decode(const struct tg_frame *frame, struct tg_fragments *fragments,
               struct tg_capture_counters *counters, struct tg_packet *packet);
