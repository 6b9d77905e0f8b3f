#include "capture/fragments.h"

#include <stdlib.h>

#define LONGEST_PACKET 65536
#define UNIT 8
#define TIMEOUT (30 * TG_SECOND)

struct tg_partial_packet {
    union tg_address source, destination;
    u64 time;
    u32 length, captured;
    u8 protocol;
    bool has_unit[LONGEST_PACKET / UNIT];
    u8 bytes[LONGEST_PACKET];
};

static void give_up(struct tg_fragments *fragments, u32 slot)
{
    *fragments->given_up += fragments->partial[slot] != NULL;
    free(fragments->partial[slot]);
    fragments->partial[slot] = NULL;
}

static u32 slot_for(struct tg_fragments *fragments, const struct tg_packet *packet, u32 identity)
{
    const struct tg_connection *ends = &packet->connection;

    for (u32 slot = 0; slot < TG_FRAGMENTED_PACKETS; slot++) {
        const struct tg_partial_packet *partial = fragments->partial[slot];
        if (fragments->identifications[slot] == identity && partial &&
            !memcmp(&partial->source, &ends->client, sizeof(ends->client)) &&
            !memcmp(&partial->destination, &ends->server, sizeof(ends->server)) &&
            packet->frame.time <= partial->time + TIMEOUT)
            return slot;
    }
    u32 slot = fragments->next_slot++ % TG_FRAGMENTED_PACKETS;
    give_up(fragments, slot);
    struct tg_partial_packet *partial = fragments->partial[slot] = malloc(sizeof(*partial));
    if (partial) {
        memset(partial, 0, offsetof(struct tg_partial_packet, bytes));
        partial->source = ends->client;
        partial->destination = ends->server;
        partial->time = packet->frame.time;
        partial->captured = LONGEST_PACKET;
        fragments->identifications[slot] = identity;
    }
    return slot;
}

bool tg_fragments_add(struct tg_fragments *fragments, const struct tg_packet *packet,
                      struct tg_ip_fragment *fragment, struct tg_bytes *bytes)
{
    u32 start = fragment->offset, end = start + bytes->length;

    if (bytes->length > LONGEST_PACKET - start) {
        ++*fragments->given_up;
        return false;
    }
    u32 slot = slot_for(fragments, packet, fragment->identification);
    struct tg_partial_packet *partial = fragments->partial[slot];
    if (!partial)
        return false;
    memcpy(partial->bytes + start, bytes->at, bytes->captured);
    if (bytes->captured < bytes->length)
        partial->captured = tg_min(partial->captured, start + bytes->captured);
    if (!start)
        partial->protocol = fragment->protocol;
    if (!fragment->more && !partial->length)
        partial->length = end;
    u32 units = (bytes->length + (end == partial->length ? UNIT - 1 : 0)) / UNIT;
    memset(partial->has_unit + start / UNIT, true, units);
    if (!partial->length || memchr(partial->has_unit, false, (partial->length + UNIT - 1) / UNIT))
        return false;

    free(fragments->whole);
    fragments->whole = partial;
    fragments->partial[slot] = NULL;
    fragment->protocol = partial->protocol;
    *bytes = (struct tg_bytes){partial->bytes, tg_min(partial->captured, partial->length),
                               partial->length};
    return true;
}

void tg_fragments_clear(struct tg_fragments *fragments)
{
    for (u32 slot = 0; slot < TG_FRAGMENTED_PACKETS; slot++)
        give_up(fragments, slot);
    free(fragments->whole);
    fragments->whole = NULL;
}
