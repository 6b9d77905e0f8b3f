/* What a capture holds: frames, and within them TCP segments and handshake datagrams. */
#pragma once
#include "host/platform.h"
#include "inspector/event.h"

#define TG_SECOND 1000000000ull

/* In the order of tlsgate.capture.native.Counters. */
struct tg_capture_counters {
    u64 packets, handshakes, violations, undetermined;
    u64 unexcused; /* not compliant, and not wholly covered by exceptions */
    u64 unknown_link, unreadable, cut_short, lone_fragments;
    u64 unanswered, refused, stray_hellos, unread_datagrams, no_room;
};

struct tg_frame {
    u8 *data;
    u32 captured, length, link_type;
    u64 time;
};

/* The first `captured` of `length` bytes. */
struct tg_bytes {
    u8 *at;
    u32 captured, length;
};

enum { TG_FIN = 1, TG_SYN = 2, TG_RST = 4, TG_PSH = 8, TG_ACK = 16 };

struct tg_packet {
    struct tg_frame frame;           /* without data if the packet came in IP fragments */
    struct tg_connection connection; /* the sender stands as the client */
    struct tg_bytes payload;
    u32 sequence; /* of the payload, so one past a SYN's own */
    u32 acknowledged;
    u8 flags;
};

TG_INLINE struct tg_connection tg_turned_round(struct tg_connection connection)
{
    struct tg_connection turned = connection;

    turned.client = connection.server;
    turned.server = connection.client;
    turned.client_port = connection.server_port;
    turned.server_port = connection.client_port;
    return turned;
}
