#include "datagram/following.h"

#include "inspector/inspector.h"

/* Each flow under a key costs a trial decryption. */
#define MOST_FLOWS_OF_A_KEY 16

static struct tg_connection connection_of(const struct tg_udp_visit *visit,
                                          enum tg_udp_sender sender)
{
    const struct tg_connection *given = &visit->datagram->connection;
    struct tg_connection connection = *given;

    connection.transport = visit->transport;
    if (visit->from_outside != (sender == TG_SENT_BY_SERVER)) {
        connection.client = given->server;
        connection.server = given->client;
        connection.client_port = given->server_port;
        connection.server_port = given->client_port;
    }
    return connection;
}

/* A capture may show the two directions with different tags. */
static struct tg_udp_key key_of(const struct tg_udp_visit *visit, enum tg_udp_sender sender,
                                const struct tg_quic_id *client_id)
{
    struct tg_connection connection = connection_of(visit, sender);

    return (struct tg_udp_key){
        .client = connection.client,
        .server = connection.server,
        .client_port = connection.client_port,
        .server_port = connection.server_port,
        .vlan = visit->datagram->sides_known ? connection.vlan : TG_NO_VLAN,
        .transport = connection.transport,
        .client_id = client_id ? *client_id : (struct tg_quic_id){0},
    };
}

struct tg_udp_flow *tg_udp_flow_of(const struct tg_udp_visit *visit, enum tg_udp_sender sender,
                                   const struct tg_quic_id *client_id)
{
    if (visit->from_inside && sender == TG_SENT_BY_SERVER)
        return NULL;
    struct tg_udp_key key = key_of(visit, sender, client_id);
    return tg_udp_find(&visit->datagrams->flows, &key);
}

static struct tg_udp_flow *flow_to_give_way(struct tg_udp_flows *flows,
                                            const struct tg_udp_key *key)
{
    struct tg_udp_flow *flow = tg_udp_find(flows, key);

    for (u32 count = 1; flow && count < MOST_FLOWS_OF_A_KEY; count++)
        flow = tg_udp_older(flow);
    return flow || flows->room ? flow : TAILQ_FIRST(&flows->queues[TG_UDP_SPARE]);
}

bool tg_udp_begin(struct tg_udp_visit *visit, enum tg_udp_sender sender,
                  const struct tg_quic_id *client_id)
{
    struct tg_udp_flows *flows = &visit->datagrams->flows;
    struct tg_udp_key key = key_of(visit, sender, client_id);
    struct tg_udp_flow *flow = flow_to_give_way(flows, &key);

    if (flow)
        tg_udp_end(visit->datagrams, visit->policy, flow, TG_TIMEOUT);
    flow = visit->flow = tg_udp_add(flows, &key, visit->from_outside);
    if (!flow)
        return false;
    flow->handshake.event.connection = connection_of(visit, sender);
    tg_handshake_start(&flow->handshake, 0, 0);
    tg_reader_without_records(&flow->handshake.client);
    tg_udp_resume(visit, flow);
    return true;
}

void tg_udp_resume(struct tg_udp_visit *visit, struct tg_udp_flow *flow)
{
    visit->flow = flow;
    flow->enforcing = visit->datagram->enforcing;
    tg_udp_touch(&visit->datagrams->flows, flow, visit->datagram->time);
}

static bool take_from_client(void *reader, const struct tg_fragment *fragment)
{
    struct tg_handshake *handshake = reader;
    tg_context context = {.data = (u8 *)fragment->data, .size = fragment->length};
    struct tg_span span = {.length = fragment->length, .sequence = fragment->offset};

    if (tg_is_ahead(&handshake->client, span.sequence))
        return false;
    tg_read_client(&context, handshake, &span);
    return true;
}

void tg_udp_read_client(struct tg_udp_visit *visit, const struct tg_fragment *fragment)
{
    struct tg_udp_flow *flow = visit->flow;

    if (flow->state == TG_UDP_PENDING && !visit->from_outside)
        tg_backlog_offer(&flow->client_backlog, fragment, take_from_client, &flow->handshake);
}

bool tg_udp_read_server(struct tg_udp_visit *visit, const u8 *data, u32 length, u32 position)
{
    struct tg_handshake *handshake = &visit->flow->handshake;
    tg_context context = {.data = (u8 *)data, .size = length};
    struct tg_span span = {.length = length, .sequence = position};

    if (visit->flow->state != TG_UDP_PENDING)
        return true;
    if (tg_is_ahead(&handshake->server, position))
        return false;
    tg_reader_without_records(&handshake->server);
    tg_udp_weigh(visit, tg_read_server(&context, handshake, visit->policy, &span));
    return true;
}

static void conclude(struct tg_datagrams *datagrams, const struct tg_policy *policy,
                     struct tg_udp_flow *flow)
{
    struct tg_event *event = &flow->handshake.event;

    tg_judge(policy, event);
    event->blocked = flow->enforcing && event->judgement.blocks;
    /* A client may miss the alert that ended a handshake, and would then go on with it. */
    flow->state = event->blocked                          ? TG_UDP_BLOCKED
                  : event->findings.trouble == TG_ABORTED ? TG_UDP_CLOSED
                                                          : TG_UDP_PASSED;
    if (!flow->unasked)
        datagrams->sink(datagrams->owner, event);
}

void tg_udp_weigh(struct tg_udp_visit *visit, enum tg_reading reading)
{
    struct tg_udp_flow *flow = visit->flow;
    struct tg_event *event = &flow->handshake.event;

    if (reading == TG_NOT_TLS) {
        flow->state = TG_UDP_CLOSED;
        return;
    }
    if (reading != TG_FINISHED) {
        if (!visit->datagram->enforcing || !tg_hello_is_whole(&event->findings))
            return;
        tg_judge(visit->policy, event);
        if (!event->judgement.blocks)
            return;
    }
    conclude(visit->datagrams, visit->policy, flow);
}

static void give_up(struct tg_datagrams *datagrams, const struct tg_policy *policy,
                    struct tg_udp_flow *flow, enum tg_trouble trouble)
{
    if (flow->state != TG_UDP_PENDING || !flow->answered)
        return;
    tg_give_up(&flow->handshake, trouble);
    conclude(datagrams, policy, flow);
}

void tg_udp_give_up(struct tg_udp_visit *visit, enum tg_trouble trouble)
{
    give_up(visit->datagrams, visit->policy, visit->flow, trouble);
}

void tg_udp_end(struct tg_datagrams *datagrams, const struct tg_policy *policy,
                struct tg_udp_flow *flow, enum tg_trouble why)
{
    give_up(datagrams, policy, flow, flow->loss ?: flow->server_backlog.first ? TG_GAP : why);
    tg_udp_remove(&datagrams->flows, flow);
}

enum tg_datagram_fate tg_udp_cut_short(struct tg_udp_visit *visit)
{
    visit->flow->loss = visit->datagram->cut;
    /* A gate that only watches may still see the bytes that matter in another datagram. */
    if (visit->datagram->enforcing)
        tg_udp_give_up(visit, visit->datagram->cut);
    return tg_udp_unreadable(visit);
}

enum tg_datagram_fate tg_udp_early(const struct tg_udp_visit *visit, bool kept)
{
    if (visit->datagram->enforcing)
        return TG_DATAGRAM_DROP;
    return kept ? TG_DATAGRAM_FORWARD : TG_DATAGRAM_UNINSPECTED;
}

enum tg_datagram_fate tg_udp_unreadable(const struct tg_udp_visit *visit)
{
    if (!visit->datagram->enforcing)
        return TG_DATAGRAM_UNINSPECTED;
    struct tg_event unknown = {
        .time = visit->datagram->time,
        .connection = connection_of(visit, TG_SENT_BY_SERVER),
        .findings.trouble = TG_GAP,
    };
    tg_judge(visit->policy, &unknown);
    return unknown.judgement.blocks ? TG_DATAGRAM_DROP : TG_DATAGRAM_UNINSPECTED;
}
