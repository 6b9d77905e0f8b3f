/* What QUIC and DTLS share: a flow's way from its first datagram, through the inspector, to its
 * event. */
#pragma once
#include "datagram/datagrams.h"
#include "datagram/flows.h"

struct tg_datagrams {
    struct tg_udp_flows flows;
    struct tg_quic_crypto *crypto;
    u64 timeout;
    tg_event_sink *sink;
    void *owner;
};

/* The inspection of one datagram. */
struct tg_udp_visit {
    struct tg_datagrams *datagrams;
    const struct tg_policy *policy;
    const struct tg_datagram *datagram;
    struct tg_datagram_refusal *refusal;
    struct tg_udp_flow *flow; /* once it is known */
    enum tg_transport transport;
    bool from_inside, from_outside; /* neither, in a capture */
};

enum tg_udp_sender { TG_SENT_BY_CLIENT, TG_SENT_BY_SERVER };

static inline enum tg_datagram_fate tg_sterner(enum tg_datagram_fate a, enum tg_datagram_fate b)
{
    return a > b ? a : b;
}

enum tg_datagram_fate tg_quic_inspect(struct tg_udp_visit *visit);
enum tg_datagram_fate tg_dtls_inspect(struct tg_udp_visit *visit);

/* The newest flow in which the sender has that role. DTLS has no `client_id`. */
struct tg_udp_flow *tg_udp_flow_of(const struct tg_udp_visit *visit, enum tg_udp_sender sender,
                                   const struct tg_quic_id *client_id);

/* Sets visit->flow. False if there is no room. Other flows may go to make room. */
bool tg_udp_begin(struct tg_udp_visit *visit, enum tg_udp_sender sender,
                  const struct tg_quic_id *client_id);

/* Makes it the visit's flow, and restarts its time. */
void tg_udp_resume(struct tg_udp_visit *visit, struct tg_udp_flow *flow);

/* The fragment's offset counts from the start of the ClientHello's four-byte header. */
void tg_udp_read_client(struct tg_udp_visit *visit, const struct tg_fragment *fragment);

/* False if the bytes are ahead of the inspector. */
bool tg_udp_read_server(struct tg_udp_visit *visit, const u8 *data, u32 length, u32 position);

/* Draws the consequences of what the inspector has just read. */
void tg_udp_weigh(struct tg_udp_visit *visit, enum tg_reading reading);

/* Judges a pending handshake as it stands, if the server has answered. */
void tg_udp_give_up(struct tg_udp_visit *visit, enum tg_trouble trouble);

/* Reports the flow if it is unfinished, and forgets it. */
void tg_udp_end(struct tg_datagrams *datagrams, const struct tg_policy *policy,
                struct tg_udp_flow *flow, enum tg_trouble why);

/* For a server's datagram whose end is missing, when its flow is still pending. */
enum tg_datagram_fate tg_udp_cut_short(struct tg_udp_visit *visit);

/* For bytes that came before their turn. The server will send them again if they are dropped. */
enum tg_datagram_fate tg_udp_early(const struct tg_udp_visit *visit, bool kept);

/* For bytes that could hold a hello but can never be read. */
enum tg_datagram_fate tg_udp_unreadable(const struct tg_udp_visit *visit);
