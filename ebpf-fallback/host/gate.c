/* A live gate's life, policies and outputs, as tlsgate.native.gate sees them. */
#include "host/gate.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "datagram/datagrams.h"
#include "gate/flows.h"
#include "gate/punt.h"

struct tg_gate *tg_gate_allocate(const char *name, u32 flows)
{
    struct tg_gate *gate = calloc(1, sizeof(*gate));
    if (gate) {
        snprintf(gate->name, sizeof(gate->name), "%s", name);
        gate->flow_count = flows;
    }
    return gate;
}

void tg_gate_start_tables(struct tg_gate *gate)
{
    arc4random_buf(&gate->settings->seed, sizeof(gate->settings->seed));
    gate->settings->bucket_mask = tg_bucket_count(gate->flow_count) - 1;
    gate->settings->place_mask = gate->flow_count - 1;
    for (u32 way = gate->flow_count; way < TG_WAYS; way++)
        gate->marks[0] |= (u64)TG_RESERVED << 8 * way;
}

struct heap_tables {
    struct tg_settings settings;
    struct tg_policy policies[TG_GENERATIONS];
    u64 rates[TG_RATE_SLOTS];
    struct tg_flow flows[];
};

static size_t heap_size(u32 flows)
{
    return sizeof(struct heap_tables) + flows * (sizeof(struct tg_flow) + sizeof(u64)) +
           tg_bucket_count(flows) * (sizeof(u64) + TG_WAYS * sizeof(u32));
}

/* A gate without XDP. `flows` is a power of two, and `name` a JSON string. */
TG_EXPORT struct tg_gate *tg_gate_new(const char *name, u32 flows)
{
    struct tg_gate *gate = tg_gate_allocate(name, flows);
    struct heap_tables *tables =
        mmap(NULL, heap_size(flows), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (!gate || tables == MAP_FAILED) {
        free(gate);
        return NULL;
    }
    gate->settings = &tables->settings;
    gate->policies = tables->policies;
    gate->rates = tables->rates;
    gate->flows = tables->flows;
    gate->taken = (u64 *)&tables->flows[flows];
    gate->marks = &gate->taken[flows];
    gate->places = (u32 *)&gate->marks[tg_bucket_count(flows)];
    tg_gate_start_tables(gate);
    return gate;
}

/* An attached XDP program stays. */
TG_EXPORT void tg_gate_free(struct tg_gate *gate)
{
    if (gate->xdp)
        tg_xdp_close(gate);
    else
        munmap(gate->settings, heap_size(gate->flow_count));
    if (gate->datagrams)
        tg_datagrams_free(gate->datagrams);
    free(gate->stragglers);
    free(gate->lines.text);
    free(gate->frames.text);
    free(gate);
}

static void log_datagram_event(void *owner, struct tg_event *event)
{
    struct tg_gate *gate = owner;
    event->engine = TG_CONTROLLER;
    event->generation = gate->generation;
    tg_gate_log(gate, event);
}

TG_EXPORT bool tg_gate_configure(struct tg_gate *gate, bool enforcing, bool one_way, u64 timeout,
                                 u32 inside, u32 outside)
{
    struct tg_settings *settings = gate->settings;

    settings->clock_offset = tg_read_clock(CLOCK_REALTIME) - tg_now();
    settings->swept = tg_now();
    settings->timeout = timeout;
    settings->interfaces[TG_INSIDE] = inside;
    settings->interfaces[TG_OUTSIDE] = outside;
    settings->one_way = one_way;
    settings->enforcing = enforcing;
    if (!gate->datagrams)
        gate->datagrams = tg_datagrams_new(gate->flow_count, timeout, log_datagram_event, gate);
    return gate->datagrams;
}

TG_EXPORT void tg_gate_fill(struct tg_gate *gate, u32 generation, const struct tg_policy *policy)
{
    memcpy(&gate->policies[generation], policy,
           offsetof(struct tg_policy, text) + policy->text_size);
}

TG_EXPORT void tg_gate_select(struct tg_gate *gate, u32 generation)
{
    __atomic_store_n(&gate->settings->generation, generation, __ATOMIC_RELEASE);
}

TG_EXPORT u32 tg_gate_generation(const struct tg_gate *gate)
{
    return gate->settings->generation;
}

TG_EXPORT bool tg_gate_is_enforcing(const struct tg_gate *gate)
{
    return gate->settings->enforcing;
}

/* A JSON string, or nothing if the generation was never filled. */
TG_EXPORT const char *tg_gate_policy_name(const struct tg_gate *gate, u32 generation)
{
    return gate->policies[generation].text;
}

void tg_gate_log(struct tg_gate *gate, const struct tg_event *event)
{
    struct tg_tally *tally = &gate->tally;
    u8 failed = event->judgement.failed;

    tally->verdicts[event->judgement.verdict][event->blocked]++;
    for (u32 bit = 0; failed >> bit; bit++) {
        u32 reason = 1u << bit == TG_CHECK_UNDETERMINED ? bit + event->findings.trouble - 1 : bit;
        tally->reasons[reason] += failed >> bit & 1;
    }
    if (!tg_lines_add(&gate->lines, event, &gate->policies[event->generation], gate->name))
        tally->counters[TG_EVENTS_LOST]++;
}

void tg_gate_send(tg_context *context, const struct tg_packet *packet)
{
    struct tg_lines *frames = &context->gate->frames;
    u32 size = context->size - packet->frame;
    u16 length = sizeof(struct tg_return) + size;

    if (!tg_lines_reserve(frames, sizeof(length) + length))
        return;
    char *out = mempcpy(frames->text + frames->length, &length, sizeof(length));
    tg_write_return((struct tg_return *)out, packet);
    memcpy(out + sizeof(struct tg_return), context->data + packet->frame, size);
    frames->length += sizeof(length) + length;
}

/* What it returns is good until the next call on the gate. */
static const char *take(struct tg_lines *lines, size_t *length)
{
    *length = lines->length;
    lines->length = 0;
    return lines->text;
}

TG_EXPORT const char *tg_gate_take_lines(struct tg_gate *gate, size_t *length)
{
    return take(&gate->lines, length);
}

TG_EXPORT const char *tg_gate_take_frames(struct tg_gate *gate, size_t *length)
{
    return take(&gate->frames, length);
}

TG_EXPORT void tg_gate_tally(const struct tg_gate *gate, struct tg_tally *tally)
{
    *tally = gate->tally;
    if (gate->xdp)
        tg_xdp_add_counters(gate, tally->counters);
    for (u32 index = 0; index < gate->flow_count; index++) {
        u8 mark = tg_mark_in(gate->marks[index / TG_WAYS], index);
        tally->flows_watched += mark > TG_WATCHED;
    }
}
