/* What is known of one handshake. Every engine fills this, and host/event_json.c writes it out. */
#pragma once
#include "inspector/base.h"

#define TG_MAX_NAME 255
#define TG_NO_VLAN 0xffff

/* In network byte order. IPv4 is mapped: ::ffff:a.b.c.d. */
union tg_address {
    u8 bytes[16];
    u32 words[4];
    u64 halves[2];
};

struct tg_connection {
    union tg_address client, server;
    u16 client_port, server_port;
    u16 vlan;
    u8 transport, ipv6;
};

enum tg_transport { TG_TCP, TG_QUIC, TG_DTLS };
enum tg_engine { TG_SWITCH, TG_XDP, TG_CONTROLLER, TG_CAPTURE };
enum tg_verdict { TG_COMPLIANT, TG_VIOLATION, TG_UNDETERMINED };

/* Why a handshake could not be read to its end. */
enum tg_trouble {
    TG_NO_TROUBLE,
    TG_MALFORMED,
    TG_FRAGMENTED,
    TG_TIMEOUT,
    TG_GAP,
    TG_TRUNCATED,
    TG_ABORTED,
    TG_UNKNOWN_KEY_EXCHANGE,
    TG_UNSUPPORTED_VERSION,
    TG_TROUBLES
};

enum tg_progress {
    TG_NO_HELLO,
    TG_HELLO_UNFINISHED,
    TG_HELLO_RETRIED,
    TG_GROUP_AWAITED,
    TG_ALL_KNOWN,
};

enum { TG_HAS_VERSION = 1, TG_HAS_SUITE = 2, TG_HAS_GROUP = 4, TG_HAS_DH_BITS = 8 };

struct tg_choice {
    u16 version, suite, group, has;
};

enum tg_trait {
    TG_RESUMED = 1,
    TG_RETRIED = 2,
    TG_ENCRYPT_THEN_MAC = 4,
    TG_OCSP_STAPLED = 8,
    TG_EXPLICIT_CURVE = 16,
};

struct tg_findings {
    struct tg_choice chosen;
    struct tg_choice retry; /* the HelloRetryRequest's, once a second hello has begun */
    u32 dh_bits;
    u8 traits, progress, trouble;
};

/* The bits of tlsgate.policy.compiled.Check. */
enum tg_check {
    TG_CHECK_VERSION = 1,
    TG_CHECK_SUITE = 2,
    TG_CHECK_GROUP = 4,
    TG_CHECK_DH_BITS = 8,
    TG_CHECK_ENCRYPT_THEN_MAC = 16,
    TG_CHECK_UNDETERMINED = 32,
};

struct tg_judgement {
    u8 verdict, failed;
    u8 blocks;  /* whether the policy asks for it, wherever it is enforced */
    u16 waiver; /* one more than the index of the rule that waived a check, or 0 */
};

struct tg_event {
    u64 time; /* nanoseconds since 1970 */
    struct tg_connection connection;
    struct tg_findings findings;
    struct tg_judgement judgement;
    u8 engine, blocked, generation;
    u8 name_length;                       /* 0 until the whole name is there */
    _Alignas(8) u8 name[TG_MAX_NAME + 9]; /* written eight bytes at a time */
};

#define TG_EVENT_HEADER __builtin_offsetof(struct tg_event, name)

/* Once the hello is whole, what follows can add to the failed checks but not take from them. */
TG_INLINE bool tg_hello_is_whole(const struct tg_findings *findings)
{
    return findings->progress > TG_HELLO_UNFINISHED;
}
