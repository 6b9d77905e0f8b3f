#include "capture/tally.h"

#include <stdio.h>

#include "capture/packet.h"

#define SORT_WORDS 6

/* A server with a name is one server, whatever its address. */
static void describe(const struct tg_event *event, u64 sort[SORT_WORDS])
{
    const struct tg_connection *connection = &event->connection;
    const struct tg_findings *findings = &event->findings;

    memcpy(&sort[0], &findings->chosen, sizeof(findings->chosen));
    sort[1] = (u64)findings->dh_bits << 32 | findings->traits << 8 | findings->trouble;
    sort[2] = (u64)event->judgement.waiver << 8 | event->judgement.failed;
    sort[3] = connection->server_port << 16 | connection->transport << 8 | event->name_length;
    sort[4] = event->name_length ? 0 : connection->server.halves[0];
    sort[5] = event->name_length ? 0 : connection->server.halves[1];
}

static bool flush_slot(struct tg_tally *tally, u32 slot, const struct tg_policy *policy)
{
    char count[24];

    if (!tally->counts[slot])
        return true;
    sprintf(count, "%llu", tally->counts[slot]);
    tally->counts[slot] = 0;
    return tg_lines_add(&tally->lines, &tally->examples[slot], policy, count);
}

bool tg_tally_add(struct tg_tally *tally, const struct tg_event *event,
                  const struct tg_policy *policy)
{
    u64 sort[SORT_WORDS], held_sort[SORT_WORDS], hash = 0;

    describe(event, sort);
    for (u32 word = 0; word < SORT_WORDS; word++)
        hash = tg_mix(hash, sort[word]);
    for (u32 at = 0; at < event->name_length; at++)
        hash = tg_mix(hash, event->name[at]);
    u32 slot = hash % TG_TALLY_SLOTS;
    struct tg_event *example = &tally->examples[slot];
    describe(example, held_sort);
    bool alike = !memcmp(sort, held_sort, sizeof(sort)) &&
                 !memcmp(event->name, example->name, event->name_length);
    if (!alike && !flush_slot(tally, slot, policy))
        return false;
    if (!tally->counts[slot]++)
        *example = *event;
    return true;
}

bool tg_tally_flush(struct tg_tally *tally, const struct tg_policy *policy)
{
    for (u32 slot = 0; slot < TG_TALLY_SLOTS; slot++)
        if (!flush_slot(tally, slot, policy))
            return false;
    return true;
}
