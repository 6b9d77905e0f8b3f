#include "capture/flows.h"

#include <stdlib.h>
#include <sys/random.h>

#define HELD_BYTES (48 << 20)
#define HELD_PER_FLOW 8192

void tg_flows_start(struct tg_flows *flows)
{
    for (u32 queue = 0; queue < TG_FLOW_QUEUES; queue++)
        TAILQ_INIT(&flows->by_age[queue]);
    /* Whoever sent the traffic must not be able to aim it at one bucket. */
    if (getrandom(&flows->seed, sizeof(flows->seed), GRND_NONBLOCK) < 0)
        flows->seed = (size_t)flows;
}

static u64 hash_end(u64 seed, const union tg_address *address, u16 port)
{
    return tg_mix(tg_mix(tg_mix(seed, address->halves[0]), address->halves[1]), port);
}

static bool is_same_address(const union tg_address *a, const union tg_address *b)
{
    return a->halves[1] == b->halves[1] && a->halves[0] == b->halves[0];
}

/* VLANs and tunnels do not count: a mirror shows one connection in several of them. */
static bool is_sent_by(const struct tg_flow *flow, u32 side, const struct tg_connection *sent)
{
    const struct tg_connection *ends = &flow->ends;

    return sent->client_port == (side ? ends->server_port : ends->client_port) &&
           sent->server_port == (side ? ends->client_port : ends->server_port) &&
           is_same_address(&sent->client, side ? &ends->server : &ends->client) &&
           is_same_address(&sent->server, side ? &ends->client : &ends->server);
}

static void double_buckets(struct tg_flows *flows)
{
    struct tg_flow *flow;

    memset(flows->buckets, 0, (flows->bucket_mask + 1) * sizeof(*flows->buckets));
    flows->bucket_mask = 2 * flows->bucket_mask + 1;
    for (u32 queue = 0; queue < TG_FLOW_QUEUES; queue++) {
        TAILQ_FOREACH(flow, &flows->by_age[queue], by_age)
        {
            struct tg_flow **bucket = &flows->buckets[flow->hash & flows->bucket_mask];
            flow->same_bucket = *bucket;
            *bucket = flow;
        }
    }
}

struct tg_flow *tg_flow_of(struct tg_flows *flows, const struct tg_packet *packet, u32 *side)
{
    const struct tg_connection *sent = &packet->connection;
    u32 second = packet->frame.time / TG_SECOND;
    u32 hash = hash_end(flows->seed, &sent->client, sent->client_port) +
               hash_end(flows->seed, &sent->server, sent->server_port);
    struct tg_flow **bucket = &flows->buckets[hash & flows->bucket_mask], *flow;

    for (flow = *bucket; flow; flow = flow->same_bucket) {
        if (flow->hash != hash)
            continue;
        *side = !is_sent_by(flow, 0, sent);
        if (*side && !is_sent_by(flow, 1, sent))
            continue;
        if (flow->last_second != second) {
            flow->last_second = second;
            tg_flow_requeue(flows, flow, flow->queue);
        }
        return flow;
    }
    if (!(flow = malloc(sizeof(*flow))))
        return NULL;
    *flow = (struct tg_flow){*sent, *bucket, .last_second = second, .hash = hash};
    TAILQ_INSERT_TAIL(&flows->by_age[TG_FLOWS_OPEN], flow, by_age);
    *bucket = flow;
    *side = 0;
    if (++flows->count > flows->bucket_mask / 4 && flows->bucket_mask < TG_MOST_FLOWS - 1)
        double_buckets(flows);
    return flow;
}

void tg_flow_requeue(struct tg_flows *flows, struct tg_flow *flow, enum tg_flow_queue queue)
{
    TAILQ_REMOVE(&flows->by_age[flow->queue], flow, by_age);
    TAILQ_INSERT_TAIL(&flows->by_age[queue], flow, by_age);
    flow->queue = queue;
}

void tg_flow_remove(struct tg_flows *flows, struct tg_flow *flow)
{
    struct tg_flow **link = &flows->buckets[flow->hash & flows->bucket_mask];

    while (*link != flow)
        link = &(*link)->same_bucket;
    *link = flow->same_bucket;
    TAILQ_REMOVE(&flows->by_age[flow->queue], flow, by_age);
    flows->count--;
    tg_flow_release_all(flows, flow);
    free(flow);
}

bool tg_flow_hold(struct tg_flows *flows, struct tg_flow *flow, u32 side,
                  const struct tg_packet *packet)
{
    const u8 *start = packet->frame.data ?: packet->payload.at;
    u32 count = packet->frame.data ? packet->frame.captured : packet->payload.captured;
    u32 size = sizeof(struct tg_held) + count;
    struct tg_held **link = &flow->held[side], *held;

    if (flow->held_count == HELD_PER_FLOW ||
        flows->held_size + size > (flow->pending ? HELD_BYTES : HELD_BYTES / 2) ||
        !(held = malloc(size)))
        return false;
    while (*link && tg_past((*link)->packet.sequence, packet->sequence) <= 0)
        link = &(*link)->next;
    *held = (struct tg_held){*link, *packet, size};
    memcpy(held->bytes, start, count);
    held->packet.payload.at = held->bytes + (packet->payload.at - start);
    held->packet.frame.data = packet->frame.data ? held->bytes : NULL;
    *link = held;
    flow->held_count++;
    flows->held_size += size;
    return true;
}

void tg_flow_release(struct tg_flows *flows, struct tg_flow *flow, u32 side)
{
    struct tg_held *held = flow->held[side];

    flow->held[side] = held->next;
    flow->held_count--;
    flows->held_size -= held->size;
    free(held);
}

void tg_flow_release_all(struct tg_flows *flows, struct tg_flow *flow)
{
    while (flow->held_count)
        tg_flow_release(flows, flow, !flow->held[0]);
}
