/* Frames from a capture file or from an interface. */
#pragma once
#include "capture/packet.h"

enum tg_source_state { TG_SOURCE_FRAME, TG_SOURCE_QUIET, TG_SOURCE_ENDED };

/* Reading ends once `stop` is readable, even in the midst of a wait. It may be -1. */
struct tg_source *tg_source_of_file(int descriptor, int stop);
void tg_source_free(struct tg_source *source);

/* The frame lasts until the next call. Only an interface is ever quiet. */
enum tg_source_state tg_source_next(struct tg_source *source, struct tg_frame *frame);

/* Whether it may be a while until the next frame. */
bool tg_source_is_idle(const struct tg_source *source);
