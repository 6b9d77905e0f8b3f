/* What the QUIC and DTLS targets share: a small gate, and what must hold for any datagram. */
#pragma once
#include <assert.h>
#include <stdlib.h>

#include "datagram/following.h"

enum { RIG_FLOWS = 4, RIG_TIMEOUT = 8 };
/* The bits of the first byte of an input, and of the byte before each datagram. */
enum { RIG_ENFORCING = 1, RIG_CAPTURE = 2, RIG_LENIENT = 4 };
enum { RIG_OUTBOUND = 1, RIG_OTHER_PORT = 2, RIG_CUT = 4, RIG_LATER = 8 };

struct rig {
    struct tg_datagrams *datagrams;
    const struct tg_policy *policy;
    bool enforcing, capture;
    u64 now;
};

/* Odd code points are forbidden, and a suite's next three bits name its key exchange. */
static inline const struct tg_policy *rig_policy(bool lenient)
{
    static struct tg_policy policy;

    for (u32 code = 0; !policy.judges_groups && code < TG_CODE_POINTS; code++) {
        policy.versions[code] = policy.groups[code] = code & 1 ? TG_REPORT | TG_BLOCK : 0;
        policy.suites[code] = policy.groups[code] | (code >> 1 & 7) % (TG_KX_TLS13 + 1) << 4;
    }
    policy.versions[TG_DTLS12] = 0;
    policy.judges_groups = true;
    policy.blocks_undetermined = !lenient;
    return &policy;
}

static inline void rig_check_event(void *owner, struct tg_event *event)
{
    const struct rig *rig = owner;

    assert(event->blocked == (rig->enforcing && event->judgement.blocks));
    assert(event->judgement.verdict != TG_COMPLIANT || tg_hello_is_whole(&event->findings));
}

static inline void rig_start(struct rig *rig, u8 mode)
{
    *rig = (struct rig){
        .datagrams = tg_datagrams_new(RIG_FLOWS, RIG_TIMEOUT, rig_check_event, rig),
        .policy = rig_policy(mode & RIG_LENIENT),
        .enforcing = (mode & (RIG_ENFORCING | RIG_CAPTURE)) == RIG_ENFORCING,
        .capture = mode & RIG_CAPTURE,
    };
}

static inline enum tg_datagram_fate rig_send(struct rig *rig, u8 how, const u8 *payload, u32 length)
{
    u16 inside = how & RIG_OTHER_PORT ? 50000 + (how >> 5) : 49999;
    bool reversed = rig->capture && !(how & RIG_OUTBOUND);
    struct tg_datagram_refusal refusal = {.length = 0};
    struct tg_datagram datagram = {
        .connection.client_port = reversed ? 443 : inside,
        .connection.server_port = reversed ? inside : 443,
        .sides_known = !rig->capture,
        .from_client = how & RIG_OUTBOUND,
        .enforcing = rig->enforcing,
        .cut = how & RIG_CUT ? TG_FRAGMENTED : TG_NO_TROUBLE,
        /* A block of its own lets the sanitizer see a read past the end. */
        .payload = memcpy(malloc(length), payload, length),
        .length = length,
        .time = rig->now += how & RIG_LATER ? RIG_TIMEOUT / 2 : 0,
    };

    tg_datagrams_expire(rig->datagrams, rig->policy, rig->now, TG_TIMEOUT);
    enum tg_datagram_fate fate =
        tg_datagrams_inspect(rig->datagrams, rig->policy, &datagram, &refusal);
    free(datagram.payload);

    const u32 *waiting = rig->datagrams->flows.backlog_sizes;
    assert(waiting[0] + waiting[1] <= 2 * RIG_FLOWS * TG_LONGEST_BACKLOG);
    assert(rig->enforcing || (fate != TG_DATAGRAM_DROP && fate != TG_DATAGRAM_REFUSE));
    assert(fate != TG_DATAGRAM_REFUSE || (refusal.length && !datagram.from_client));
    return fate;
}

static inline void rig_end(struct rig *rig)
{
    const struct tg_udp_flows *flows = &rig->datagrams->flows;

    tg_datagrams_expire(rig->datagrams, rig->policy, rig->now + RIG_TIMEOUT, TG_TIMEOUT);
    assert(flows->room == RIG_FLOWS && !flows->backlog_sizes[0] && !flows->backlog_sizes[1]);
    tg_datagrams_free(rig->datagrams);
}
