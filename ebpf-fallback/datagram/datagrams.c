#include "datagram/datagrams.h"

#include <stdlib.h>

struct tg_datagrams {
    u32 most_flows;
};

struct tg_datagrams *tg_datagrams_new(u32 most_flows, u64 timeout, tg_event_sink *sink, void *owner)
{
    (void)most_flows, (void)timeout, (void)sink, (void)owner;
    return calloc(1, sizeof(struct tg_datagrams));
}

void tg_datagrams_free(struct tg_datagrams *datagrams)
{
    free(datagrams);
}

enum tg_datagram_fate tg_datagrams_inspect(struct tg_datagrams *datagrams,
                                           const struct tg_policy *policy,
                                           const struct tg_datagram *datagram,
                                           struct tg_datagram_refusal *refusal)
{
    (void)datagrams, (void)policy, (void)refusal;
    return datagram->enforcing ? TG_DATAGRAM_DROP : TG_DATAGRAM_UNINSPECTED;
}

void tg_datagrams_expire(struct tg_datagrams *datagrams, const struct tg_policy *policy, u64 now,
                         enum tg_trouble why)
{
    (void)datagrams, (void)policy, (void)now, (void)why;
}
