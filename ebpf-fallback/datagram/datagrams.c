#include <stdlib.h>

#include "datagram/following.h"
#include "inspector/datagram_signature.h"

struct tg_datagrams *tg_datagrams_new(u32 most_flows, u64 timeout, tg_event_sink *sink, void *owner)
{
    struct tg_datagrams *datagrams = malloc(sizeof(*datagrams));
    if (!datagrams)
        return NULL;
    *datagrams = (struct tg_datagrams){.timeout = timeout, .sink = sink, .owner = owner};
    if (tg_udp_flows_start(&datagrams->flows, most_flows))
        return datagrams;
    tg_datagrams_free(datagrams);
    return NULL;
}

void tg_datagrams_free(struct tg_datagrams *datagrams)
{
    if (!datagrams)
        return;
    tg_udp_flows_end(&datagrams->flows);
    tg_quic_crypto_free(datagrams->crypto);
    free(datagrams);
}

static enum tg_transport transport_of(const struct tg_datagram *datagram)
{
    const struct tg_connection *connection = &datagram->connection;
    tg_context context = {.data = datagram->payload, .size = datagram->length};
    bool either_port = !datagram->sides_known && connection->client_port == TG_QUIC_PORT;

    return tg_handshake_datagram_at(&context, 0, datagram->length,
                                    either_port ? TG_QUIC_PORT : connection->server_port, false);
}

enum tg_datagram_fate tg_datagrams_inspect(struct tg_datagrams *datagrams,
                                           const struct tg_policy *policy,
                                           const struct tg_datagram *datagram,
                                           struct tg_datagram_refusal *refusal)
{
    enum tg_transport transport = transport_of(datagram);
    if (transport == TG_TCP)
        return TG_DATAGRAM_FORWARD;
    /* Starting libcrypto takes milliseconds, which a capture without QUIC is spared. */
    if (transport == TG_QUIC && !datagrams->crypto && !(datagrams->crypto = tg_quic_crypto_new()))
        return TG_DATAGRAM_NO_ROOM;

    struct tg_udp_visit visit = {
        .datagrams = datagrams,
        .policy = policy,
        .datagram = datagram,
        .refusal = refusal,
        .transport = transport,
        .from_inside = datagram->sides_known && datagram->from_client,
        .from_outside = datagram->sides_known && !datagram->from_client,
    };
    enum tg_datagram_fate fate =
        transport == TG_QUIC ? tg_quic_inspect(&visit) : tg_dtls_inspect(&visit);
    if (visit.flow)
        tg_udp_touch(&datagrams->flows, visit.flow, datagram->time);
    return fate;
}

void tg_datagrams_expire(struct tg_datagrams *datagrams, const struct tg_policy *policy, u64 now,
                         enum tg_trouble why)
{
    for (u32 queue = 0; queue < TG_UDP_QUEUES && now >= datagrams->timeout; queue++) {
        struct tg_udp_flow *flow;
        while ((flow = TAILQ_FIRST(&datagrams->flows.queues[queue])) &&
               flow->handshake.event.time <= now - datagrams->timeout)
            tg_udp_end(datagrams, policy, flow, why);
    }
}
