#include "datagram/backlog.h"

#include <stdlib.h>

/* Charged for each fragment on top of its bytes, which also keeps the list short. */
#define OVERHEAD 128

struct tg_kept_fragment {
    struct tg_kept_fragment *next;
    struct tg_fragment fragment;
    u8 bytes[];
};

static u64 place(const struct tg_fragment *fragment)
{
    return (u64)fragment->message_number << 32 | fragment->offset;
}

static bool keep(struct tg_backlog *backlog, const struct tg_fragment *fragment)
{
    struct tg_kept_fragment **link = &backlog->first;
    u32 cost = OVERHEAD + fragment->length;

    for (; *link && place(&(*link)->fragment) <= place(fragment); link = &(*link)->next) {
        const struct tg_fragment *earlier = &(*link)->fragment;
        if (earlier->message_type == fragment->message_type &&
            place(earlier) + earlier->length >= place(fragment) + fragment->length)
            return true;
    }
    if (backlog->size + cost > TG_LONGEST_BACKLOG || *backlog->size_of_all + cost > TG_ALL_BACKLOGS)
        return false;
    struct tg_kept_fragment *kept = malloc(sizeof(*kept) + fragment->length);
    if (!kept)
        return false;
    kept->fragment = *fragment;
    kept->fragment.data = memcpy(kept->bytes, fragment->data, fragment->length);
    kept->next = *link;
    *link = kept;
    backlog->size += cost;
    *backlog->size_of_all += cost;
    return true;
}

static void discard(struct tg_backlog *backlog, struct tg_kept_fragment **link)
{
    struct tg_kept_fragment *kept = *link;
    u32 cost = OVERHEAD + kept->fragment.length;

    backlog->size -= cost;
    *backlog->size_of_all -= cost;
    *link = kept->next;
    free(kept);
}

bool tg_backlog_offer(struct tg_backlog *backlog, const struct tg_fragment *fragment,
                      tg_fragment_taker *take, void *reader)
{
    if (!take(reader, fragment))
        return keep(backlog, fragment);
    for (struct tg_kept_fragment **link = &backlog->first; *link;) {
        if (take(reader, &(*link)->fragment))
            discard(backlog, link);
        else
            link = &(*link)->next;
    }
    return true;
}

void tg_backlog_clear(struct tg_backlog *backlog)
{
    while (backlog->first)
        discard(backlog, &backlog->first);
}
