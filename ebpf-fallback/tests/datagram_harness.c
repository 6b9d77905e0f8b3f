/* Opens datagram/ to tests in Python, which choose each datagram's order, time and mode. */
#include <stdlib.h>

#include "datagram/datagrams.h"
#include "host/event_json.h"

struct harness {
    struct tg_datagrams *datagrams;
    const struct tg_policy *policy;
    void (*take_line)(const char *line);
};

static void write_event(void *owner, struct tg_event *event)
{
    struct harness *harness = owner;
    char line[TG_LONGEST_EVENT + 1];

    *tg_event_json(line, event, harness->policy, "null") = 0;
    harness->take_line(line);
}

struct harness *harness_new(const struct tg_policy *policy, u32 flows, u64 timeout,
                            void (*take_line)(const char *))
{
    struct harness *harness = malloc(sizeof(*harness));
    *harness =
        (struct harness){tg_datagrams_new(flows, timeout, write_event, harness), policy, take_line};
    return harness;
}

void harness_free(struct harness *harness)
{
    tg_datagrams_free(harness->datagrams);
    free(harness);
}

/* Between 10.0.0.1 inside and 192.0.2.1 outside. */
int harness_inspect(struct harness *harness, u16 inside_port, u16 outside_port, bool from_inside,
                    bool enforcing, bool one_way, int cut, u8 *payload, u32 length, u64 time,
                    struct tg_datagram_refusal *refusal)
{
    struct tg_datagram datagram = {
        .connection = {.client.bytes = {[10] = 255, 255, 10, 0, 0, 1},
                       .server.bytes = {[10] = 255, 255, 192, 0, 2, 1},
                       .client_port = inside_port,
                       .server_port = outside_port,
                       .vlan = TG_NO_VLAN},
        .sides_known = true,
        .from_client = from_inside,
        .enforcing = enforcing,
        .one_way = one_way,
        .cut = cut,
        .payload = payload,
        .length = length,
        .time = time,
    };
    return tg_datagrams_inspect(harness->datagrams, harness->policy, &datagram, refusal);
}

void harness_expire(struct harness *harness, u64 now)
{
    tg_datagrams_expire(harness->datagrams, harness->policy, now, TG_TIMEOUT);
}
