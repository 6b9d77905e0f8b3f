/* Keeps the pieces of a handshake that came before their turn, in bounded memory. */
#pragma once
#include "host/platform.h"

#define TG_LONGEST_BACKLOG (16 << 10)
#define TG_ALL_BACKLOGS (16 << 20)

/* A CRYPTO frame, or a fragment of a DTLS message. */
struct tg_fragment {
    const u8 *data;
    u32 offset, length;
    u32 message_length;
    u16 message_number;
    u8 message_type;
};

struct tg_backlog {
    struct tg_kept_fragment *first;
    u32 size;
    u32 *size_of_all;
};

/* False if the fragment has to wait. */
typedef bool tg_fragment_taker(void *reader, const struct tg_fragment *fragment);

/* Gives `take` the fragment and then those that waited for it, or else keeps a copy.
 * False if it was neither taken nor kept. */
bool tg_backlog_offer(struct tg_backlog *backlog, const struct tg_fragment *fragment,
                      tg_fragment_taker *take, void *reader);
void tg_backlog_clear(struct tg_backlog *backlog);
