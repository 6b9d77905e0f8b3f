/* The header in front of a frame that a switch punts or gets back. p4src/headers.p4 has its twin.
 */
#pragma once
#include "inspector/event.h"

#define TG_PUNT_ETHER_TYPE 0x88b5
#define TG_RETURN_ETHER_TYPE 0x88b6

enum tg_shim_flag {
    TG_FROM_INSIDE = 1,
    TG_COPY = 2,     /* the frame itself has gone on, or is not to */
    TG_MARKED = 4,   /* the switch watches this flow, and `mark` is what its slot holds */
    TG_OPENING = 8,  /* the hello came in a SYN, so `mark` is not where the answer starts */
    TG_DECIDED = 16, /* the switch's tables block it */
};

/* What the inspector asks of the switch. */
enum tg_order {
    TG_NO_ORDER,
    TG_ORDER_LOOK_UP,
    TG_ORDER_CLAIM,
    TG_ORDER_PASS,
    TG_ORDER_BLOCK,
    TG_ORDER_CLOSE
};

/* In network byte order. */
struct tg_shim {
    u8 ethernet_addresses[12];
    u16 ether_type;
    u8 flags, generation;
    u16 in_port, out_port;
    u8 order, unused;
    u32 mark;
} __attribute__((packed));

/* The flow is spelled out, since the switch cannot parse every frame that it gets back. */
struct tg_return {
    struct tg_shim shim;
    u8 client[16], server[16];
    u16 client_port, server_port;
} __attribute__((packed));

#define TG_RETURN_GROWTH (sizeof(struct tg_return) - sizeof(struct tg_shim))
