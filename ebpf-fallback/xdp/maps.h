/* The gate's tables, clock and outputs in the kernel. */
#pragma once
#include "xdp/platform.h"

#include "gate/tables.h"

#define TG_USUAL_NAME 32

#define TG_ARRAY(name, value_type, count)       \
    struct {                                    \
        __uint(type, BPF_MAP_TYPE_ARRAY);       \
        __uint(map_flags, BPF_F_MMAPABLE);      \
        __uint(max_entries, count);             \
        __uint(key_size, sizeof(u32));          \
        __uint(value_size, sizeof(value_type)); \
    } name SEC(".maps")

#define TG_RING(name, size)                 \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, size);          \
    } name SEC(".maps")

/* A restart adopts maps of the same names and sizes. Rename one whose layout changes otherwise. */
TG_ARRAY(tg_settings_map, struct tg_settings, 1);
TG_ARRAY(tg_policies_map, struct tg_policy, TG_GENERATIONS);
TG_ARRAY(tg_marks_map, u64, 1); /* the loader sizes this and the next three */
TG_ARRAY(tg_places_map, u32[TG_WAYS], 1);
TG_ARRAY(tg_taken_map, u64, 1);
TG_ARRAY(tg_flows_map, struct tg_flow, 1);
TG_ARRAY(tg_rates_map, u64, TG_RATE_SLOTS);
TG_ARRAY(tg_events_map, struct tg_event_queue, 1);
TG_RING(tg_datagrams, 1 << 22);

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, TG_COUNTERS);
    __type(key, u32);
    __type(value, u64);
} tg_counters SEC(".maps");

/* The compiler would not pass an argument that goes unused, and the verifier wants to see it. */
TG_INLINE void tg_keep(tg_context *context)
{
    asm volatile("" : : "r"(context));
}

TG_INLINE void *tg_element(void *map, u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}

#define TG_ACCESSOR(type, name, map)                     \
    TG_INLINE type *name(tg_context *context, u32 index) \
    {                                                    \
        tg_keep(context);                                \
        return tg_element(&map, index);                  \
    }

TG_ACCESSOR(const struct tg_policy, tg_policy, tg_policies_map)
TG_ACCESSOR(u64, tg_marks, tg_marks_map)
TG_ACCESSOR(u32, tg_places, tg_places_map)
TG_ACCESSOR(u64, tg_taken, tg_taken_map)
TG_ACCESSOR(struct tg_flow, tg_flow, tg_flows_map)
TG_ACCESSOR(u64, tg_rate, tg_rates_map)
TG_ACCESSOR(u64, tg_counter, tg_counters)

TG_INLINE struct tg_settings *tg_settings(tg_context *context)
{
    tg_keep(context);
    return tg_element(&tg_settings_map, 0);
}

TG_INLINE void tg_count(tg_context *context, enum tg_counter counter)
{
    u64 *count = tg_counter(context, counter);
    if (count)
        ++*count;
}

TG_INLINE u64 tg_now(void)
{
    volatile struct tg_settings *settings = tg_element(&tg_settings_map, 0);
    u64 jiffy = bpf_jiffies64();

    TG_NOT_NULL(settings);
    if (TG_UNLIKELY(settings->jiffy != jiffy)) {
        settings->now = bpf_ktime_get_coarse_ns();
        TG_PUBLISH();
        settings->jiffy = jiffy;
    }
    return settings->now;
}

TG_INLINE bool tg_emit(tg_context *context, const struct tg_event *event)
{
    struct tg_event_queue *queue = tg_element(&tg_events_map, 0);

    (void)context;
    /* Every CPU may pass this check at the same moment. */
    if (!queue || queue->tickets_given - queue->tickets_served > TG_QUEUE_SLOTS - TG_MOST_CPUS)
        return false;
    u64 ticket = __sync_fetch_and_add(&queue->tickets_given, 1);
    struct tg_queued_event *slot = &queue->slots[ticket % TG_QUEUE_SLOTS];

    __builtin_memcpy(&slot->event, event, TG_EVENT_HEADER + TG_USUAL_NAME);
    if (event->name_length > TG_USUAL_NAME)
        __builtin_memcpy(slot->event.name + TG_USUAL_NAME, event->name + TG_USUAL_NAME,
                         TG_MAX_NAME + 1 - TG_USUAL_NAME);
    TG_PUBLISH();
    slot->ticket = ticket + 1;
    return true;
}
