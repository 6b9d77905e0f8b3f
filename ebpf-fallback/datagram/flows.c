#include "datagram/flows.h"

#include <stdlib.h>
#include <sys/random.h>

#define MOST_BUCKETS (1u << 22)

bool tg_udp_flows_start(struct tg_udp_flows *flows, u32 most_flows)
{
    u32 buckets = 1;

    while (buckets < most_flows && buckets < MOST_BUCKETS)
        buckets *= 2;
    flows->buckets = calloc(buckets, sizeof(*flows->buckets));
    flows->bucket_mask = buckets - 1;
    flows->room = most_flows;
    for (u32 queue = 0; queue < TG_UDP_QUEUES; queue++)
        TAILQ_INIT(&flows->queues[queue]);
    return flows->buckets && getrandom(flows->seeds, sizeof(flows->seeds), 0) > 0;
}

void tg_udp_flows_end(struct tg_udp_flows *flows)
{
    for (u32 queue = 0; queue < TG_UDP_QUEUES; queue++) {
        while (!TAILQ_EMPTY(&flows->queues[queue]))
            tg_udp_remove(flows, TAILQ_FIRST(&flows->queues[queue]));
    }
    free(flows->buckets);
}

/* Seeded, so that a sender cannot choose keys that share a bucket. */
static struct tg_udp_bucket *bucket_of(const struct tg_udp_flows *flows,
                                       const struct tg_udp_key *key)
{
    u64 words[sizeof(*key) / sizeof(u64)], hash = 0;

    memcpy(words, key, sizeof(words));
    for (u32 i = 0; i < sizeof(words) / sizeof(u64); i += 2) {
        __uint128_t product =
            (__uint128_t)(words[i] ^ flows->seeds[i]) * (words[i + 1] ^ flows->seeds[i + 1]);
        hash += (u64)product ^ (u64)(product >> 64);
    }
    return &flows->buckets[hash & flows->bucket_mask];
}

static struct tg_udp_flow *first_with(const struct tg_udp_key *key, struct tg_udp_flow *flow)
{
    while (flow && memcmp(&flow->key, key, sizeof(*key)))
        flow = LIST_NEXT(flow, in_bucket);
    return flow;
}

struct tg_udp_flow *tg_udp_find(const struct tg_udp_flows *flows, const struct tg_udp_key *key)
{
    return first_with(key, LIST_FIRST(bucket_of(flows, key)));
}

struct tg_udp_flow *tg_udp_older(const struct tg_udp_flow *flow)
{
    return first_with(&flow->key, LIST_NEXT(flow, in_bucket));
}

struct tg_udp_flow *tg_udp_add(struct tg_udp_flows *flows, const struct tg_udp_key *key,
                               bool from_outside)
{
    struct tg_udp_flow *flow = flows->room ? malloc(sizeof(*flow)) : NULL;
    if (!flow)
        return NULL;
    struct tg_udp_bucket *bucket = bucket_of(flows, key);
    struct tg_backlog empty = {.size_of_all = &flows->backlog_sizes[from_outside]};

    *flow = (struct tg_udp_flow){
        .key = *key, .expendable = from_outside, .client_backlog = empty, .server_backlog = empty};
    LIST_INSERT_HEAD(bucket, flow, in_bucket);
    TAILQ_INSERT_TAIL(&flows->queues[flow->queue], flow, by_age);
    flows->room--;
    return flow;
}

static void clear_backlogs(struct tg_udp_flow *flow)
{
    tg_backlog_clear(&flow->client_backlog);
    tg_backlog_clear(&flow->server_backlog);
}

void tg_udp_remove(struct tg_udp_flows *flows, struct tg_udp_flow *flow)
{
    clear_backlogs(flow);
    LIST_REMOVE(flow, in_bucket);
    TAILQ_REMOVE(&flows->queues[flow->queue], flow, by_age);
    flows->room++;
    free(flow);
}

void tg_udp_touch(struct tg_udp_flows *flows, struct tg_udp_flow *flow, u64 now)
{
    if (flow->state != TG_UDP_PENDING)
        clear_backlogs(flow);
    TAILQ_REMOVE(&flows->queues[flow->queue], flow, by_age);
    flow->queue = flow->expendable || flow->state == TG_UDP_PASSED ? TG_UDP_SPARE : TG_UDP_HELD;
    TAILQ_INSERT_TAIL(&flows->queues[flow->queue], flow, by_age);
    flow->handshake.event.time = now;
}
