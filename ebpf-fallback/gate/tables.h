/* The memory of a live gate. With XDP it is BPF maps, which the controller maps into its own. */
#pragma once
#include "inspector/handshake.h"

#define TG_GENERATIONS 4
#define TG_WAYS 8
#define TG_HINTS 8192
#define TG_RATE_SLOTS 65536
#define TG_LONGEST_LINK_HEADER 24
#define TG_LONGEST_FRAME 10240

enum tg_side { TG_INSIDE, TG_OUTSIDE };

struct tg_settings {
    u64 seed;
    u64 clock_offset; /* from the monotonic clock to the calendar */
    u64 timeout;
    u64 swept; /* when the controller last looked for timeouts */
    u32 bucket_mask, place_mask;
    u32 interfaces[2]; /* by tg_side, when there is no switch */
    u8 generation, enforcing, one_way;
    u64 jiffy, now; /* the kernel reads its clock once a jiffy */
    _Alignas(64) u32 next_place;
    _Alignas(64) u32 hints[TG_HINTS];
};

/* tlsgate.native.gate names these, in this order. */
enum tg_counter {
    TG_PUNTS,
    TG_HELD_BACK,
    TG_REFUSALS,
    TG_NO_ROOM,
    TG_RATE_LIMITED,
    TG_UNINSPECTED,
    TG_UNREADABLE_DROPPED,
    TG_UNANSWERED,
    TG_LET_GO,
    TG_DATAGRAMS,
    TG_DATAGRAMS_LOST,
    TG_EVENTS_LOST,
    TG_COUNTERS
};

/* Events on their way from the kernel to the controller, which polls. The kernel's own ring buffer
 * would cost more than all the rest of a handshake. */
#define TG_QUEUE_SLOTS 131072
#define TG_MOST_CPUS 4096

struct tg_event_queue {
    _Alignas(64) u64 tickets_given;
    _Alignas(64) u64 tickets_served;
    struct tg_queued_event {
        _Alignas(64) u64 ticket; /* written last, and counted from 1 */
        struct tg_event event;
    } slots[TG_QUEUE_SLOTS];
};

enum tg_flow_state { TG_PENDING, TG_PASSED, TG_BLOCKED };

struct tg_flow {
    u32 state;
    u32 start;     /* where the server's answer starts */
    u32 forwarded; /* the first of the server's bytes that has not gone on */
    u32 hello_sequence, client_next;
    u32 switch_mark; /* what the switch's slot holds for this connection */
    u16 ports[2];    /* by tg_side */
    bool enforcing, start_known;
    bool left_to_switch; /* only its hello has come this way */
    bool closed; /* by the client or by the gate: still watched, but its room may be taken */
    bool missed; /* a segment went on unread */
    bool timed_out, alerted, server_reset, link_from_inside;
    u8 refusals, link_length;
    /* What follows is not cleared when the room is used again. */
    u8 fingerprint;
    bool watched;
    u32 way, place;
    u64 deadline;
    u64 link[TG_LONGEST_LINK_HEADER / 8]; /* Ethernet and VLAN headers, for resets at a timeout */
    struct tg_handshake handshake;
} __attribute__((aligned(64)));
