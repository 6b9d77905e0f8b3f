/* Follows QUIC and DTLS handshakes in user space, for a live gate and for `audit` alike. */
#pragma once
#include "host/platform.h"
#include "inspector/policy.h"

#define TG_LONGEST_DATAGRAM_REFUSAL 1200

struct tg_datagram {
    /* In a capture nobody knows the sides, and the sender stands as the client. */
    struct tg_connection connection;
    bool sides_known, from_client;
    bool enforcing;
    bool one_way;        /* the clients' datagrams do not cross the gate */
    enum tg_trouble cut; /* TG_FRAGMENTED or TG_TRUNCATED if only the start is here */
    u8 *payload;
    u32 length;
    u64 time;
};

enum tg_datagram_fate {
    TG_DATAGRAM_FORWARD,
    TG_DATAGRAM_UNINSPECTED, /* forward it, and count that it could hide a handshake */
    TG_DATAGRAM_DROP,
    TG_DATAGRAM_NO_ROOM, /* drop it when enforcing, and count it */
    TG_DATAGRAM_REFUSE,  /* send the client `refusal` in its place */
};

struct tg_datagram_refusal {
    u8 payload[TG_LONGEST_DATAGRAM_REFUSAL];
    u32 length;
};

/* Gets each judged event once, with all but `engine` and `generation` filled in. */
typedef void tg_event_sink(void *owner, struct tg_event *event);

struct tg_datagrams *tg_datagrams_new(u32 most_flows, u64 timeout, tg_event_sink *sink,
                                      void *owner);
void tg_datagrams_free(struct tg_datagrams *datagrams);

enum tg_datagram_fate tg_datagrams_inspect(struct tg_datagrams *datagrams,
                                           const struct tg_policy *policy,
                                           const struct tg_datagram *datagram,
                                           struct tg_datagram_refusal *refusal);

/* Ends the handshakes whose time is up at `now`, giving `why` to those that are unfinished. */
void tg_datagrams_expire(struct tg_datagrams *datagrams, const struct tg_policy *policy, u64 now,
                         enum tg_trouble why);
