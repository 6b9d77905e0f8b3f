/* The TCP connections of a capture, and the segments that came before their turn. */
#pragma once
#include <sys/queue.h>

#include "capture/packet.h"

#define TG_MOST_FLOWS (1 << 18)

/* What one end has sent. Its turn is the data that it has sent since it last received some. */
struct tg_side {
    u32 initial, next; /* the first sequence number, and the first that has not come in order */
    u32 turn_start, turn_answers;
    u32 hello_start, hello_end; /* its part of the last handshake, to tell repeats by */
    u8 data_segments;
    bool has_initial : 1, has_next : 1, has_turn : 1, has_hello : 1;
    bool sent_fin : 1, fin_arrived : 1;
    bool turn_is_plain : 1;  /* it is text, or was seen to start without a ClientHello */
    bool turn_is_answer : 1; /* to enough bytes for a ClientHello */
};

struct tg_held {
    struct tg_held *next;
    struct tg_packet packet;
    u32 size;
    u8 bytes[];
};

struct tg_flow {
    struct tg_connection ends; /* side 0 stands as the client */
    struct tg_flow *same_bucket;
    u32 last_second, hash;
    struct tg_pending *pending;
    struct tg_held *held[2]; /* in sequence order */
    struct tg_side sides[2];
    TAILQ_ENTRY(tg_flow) by_age;
    u16 held_count;
    bool closed; /* by a FIN or a reset from either end */
    u8 queue;
};

/* Once both ends have had all of the other's data, nothing will be sent again. */
enum tg_flow_queue { TG_FLOWS_OPEN, TG_FLOWS_DELIVERED, TG_FLOW_QUEUES };

struct tg_flows {
    TAILQ_HEAD(, tg_flow) by_age[TG_FLOW_QUEUES];
    u32 count;
    u32 bucket_mask; /* only as many buckets are used as are needed, so that they stay in cache */
    u64 seed, held_size;
    struct tg_flow *buckets[TG_MOST_FLOWS];
};

/* `flows` is zeroed. */
void tg_flows_start(struct tg_flows *flows);

/* Finds or adds the packet's flow, and says which side sent it. NULL without memory. */
struct tg_flow *tg_flow_of(struct tg_flows *flows, const struct tg_packet *packet, u32 *side);
void tg_flow_requeue(struct tg_flows *flows, struct tg_flow *flow, enum tg_flow_queue queue);
void tg_flow_remove(struct tg_flows *flows, struct tg_flow *flow);

/* False if there is no room. A segment that may not belong to a handshake gets less of it. */
bool tg_flow_hold(struct tg_flows *flows, struct tg_flow *flow, u32 side,
                  const struct tg_packet *packet);

/* Forgets the side's first held segment, or all of both sides. */
void tg_flow_release(struct tg_flows *flows, struct tg_flow *flow, u32 side);
void tg_flow_release_all(struct tg_flows *flows, struct tg_flow *flow);
