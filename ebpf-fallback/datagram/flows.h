/* The table of QUIC and DTLS handshakes. */
#pragma once
#include <sys/queue.h>

#include "datagram/backlog.h"
#include "datagram/quic_protection.h"
#include "inspector/handshake.h"

/* QUIC connections that share their ports differ in the client's connection id, unless that is
 * empty or they are attempts at the same connection. So a key may have several flows. */
struct tg_udp_key {
    union tg_address client, server;
    u16 client_port, server_port, vlan;
    u8 transport;
    struct tg_quic_id client_id;
    u8 zero[4];
};

enum tg_udp_state {
    TG_UDP_PENDING,
    TG_UDP_PASSED,
    TG_UDP_BLOCKED,
    TG_UDP_CLOSED, /* ended without a verdict that would let more of it through */
};

struct tg_quic_state {
    struct tg_quic_secrets secrets;
    u32 client_version, server_version;
    struct tg_quic_id server_id;
    bool turned_down; /* by a Retry or a Version Negotiation */
};

/* A hello or a ServerKeyExchange that the inspector has begun. */
struct tg_dtls_message {
    u64 mark;  /* a part of a hello's random, or 0 */
    u32 start; /* of its body, as the reader counts */
    u32 length;
    u16 number;
    u8 type;
};

struct tg_dtls_state {
    u64 client_mark;
    u32 client_hellos; /* one more than the number of the one being read */
    struct tg_dtls_flight {
        struct tg_dtls_message messages[3]; /* two hellos and a key exchange at most */
        u16 next_message;
        u8 count;
        bool changed_cipher;
    } flight;
    u64 next_record;
};

struct tg_udp_flow {
    struct tg_udp_key key;
    LIST_ENTRY(tg_udp_flow) in_bucket;
    TAILQ_ENTRY(tg_udp_flow) by_age;
    u8 queue;
    u8 state;
    u8 loss;         /* the tg_trouble that kept some of the server's bytes from the inspector */
    bool answered;   /* the server has begun its hello */
    bool expendable; /* it may make room for another even while it is unjudged */
    bool unasked;    /* no client is known to have begun it, so it is judged but not reported */
    bool enforcing;
    struct tg_backlog client_backlog, server_backlog;
    union {
        struct tg_quic_state quic;
        struct tg_dtls_state dtls;
    };
    struct tg_handshake handshake; /* its event has the time of the last datagram */
};

enum { TG_UDP_HELD, TG_UDP_SPARE, TG_UDP_QUEUES };

struct tg_udp_flows {
    LIST_HEAD(tg_udp_bucket, tg_udp_flow) * buckets;
    TAILQ_HEAD(, tg_udp_flow) queues[TG_UDP_QUEUES]; /* the longest silent first */
    u64 seeds[sizeof(struct tg_udp_key) / sizeof(u64)];
    u32 bucket_mask, room;
    u32 backlog_sizes[2]; /* of the flows begun inside, and of those begun outside */
};

bool tg_udp_flows_start(struct tg_udp_flows *flows, u32 most_flows);
void tg_udp_flows_end(struct tg_udp_flows *flows);

/* The newest flow with that key, and the next older one. */
struct tg_udp_flow *tg_udp_find(const struct tg_udp_flows *flows, const struct tg_udp_key *key);
struct tg_udp_flow *tg_udp_older(const struct tg_udp_flow *flow);

/* NULL if there is no room. A flow that is begun from outside takes nothing from the others. */
struct tg_udp_flow *tg_udp_add(struct tg_udp_flows *flows, const struct tg_udp_key *key,
                               bool from_outside);
void tg_udp_remove(struct tg_udp_flows *flows, struct tg_udp_flow *flow);

/* Files the flow by its state, as the last one heard from. */
void tg_udp_touch(struct tg_udp_flows *flows, struct tg_udp_flow *flow, u64 now);
