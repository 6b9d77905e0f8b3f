#include "capture/dataset.h"

#include <errno.h>
#include <pcap/dlt.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/hourly.h"
#include "capture/pseudonyms.h"
#include "capture/rebuild.h"
#include "capture/redact.h"
#include "capture/stand_ins.h"

#define LONGEST_PAYLOAD (TG_LONGEST_FRAME - TG_LONGEST_REBUILT_HEADERS)

struct tg_dataset {
    struct tg_hourly hourly;
    const struct tg_policy *policy;
    EVP_CIPHER_CTX *pseudonyms; /* NULL unless anonymizing */
    struct tg_quic_crypto *quic;
    u8 payload[LONGEST_PAYLOAD], frame[TG_LONGEST_FRAME];
};

static void write_rebuilt(struct tg_dataset *dataset, const struct tg_packet *packet)
{
    struct tg_frame frame = tg_rebuild(packet, dataset->frame);
    tg_hourly_write(&dataset->hourly, &frame);
}

/* The payload is the first `length` bytes of the dataset's own. */
static void write_anonymized(struct tg_dataset *dataset, struct tg_packet packet, u32 length)
{
    struct tg_connection *ends = &packet.connection;

    packet.payload =
        (struct tg_bytes){dataset->payload, tg_min(packet.payload.captured, length), length};
    ends->vlan = TG_NO_VLAN;
    if (!tg_pseudonymize(dataset->pseudonyms, &ends->client, ends->ipv6) ||
        !tg_pseudonymize(dataset->pseudonyms, &ends->server, ends->ipv6))
        dataset->hourly.error = EIO;
    else if (length)
        write_rebuilt(dataset, &packet);
}

static void keep(void *keeper, const struct tg_packet *original, struct tg_pending *pending,
                 bool from_client)
{
    struct tg_dataset *dataset = keeper;
    struct tg_packet packet = *original;
    u32 length = packet.payload.length;

    packet.payload.captured = tg_min(packet.payload.captured, LONGEST_PAYLOAD);
    memset(dataset->payload, 0, packet.payload.captured);
    if (pending)
        length = from_client
                     ? tg_redact_client(&packet, pending, dataset->payload)
                     : tg_redact_server(&packet, pending, dataset->policy, dataset->payload);
    if (!length || (dataset->pseudonyms && packet.connection.transport != TG_TCP))
        return;
    if (dataset->pseudonyms)
        write_anonymized(dataset, packet, length);
    else if (packet.frame.data && packet.frame.link_type == DLT_EN10MB)
        tg_hourly_write(&dataset->hourly, &packet.frame);
    else
        write_rebuilt(dataset, &packet);
}

static void write_stand_ins(void *keeper, const struct tg_event *event)
{
    struct tg_dataset *dataset = keeper;
    const struct tg_findings *findings = &event->findings;
    struct tg_packet packet = {
        .frame.time = event->time, event->connection, .payload.captured = -1};
    u64 serial = event->time / 1000 + dataset->hourly.packets;
    u8 *out = dataset->payload;
    u32 length = 0;

    if (event->connection.transport == TG_QUIC) {
        length = tg_quic_stand_in(dataset->quic, findings, TG_QUIC_CLIENT, serial, out);
        write_anonymized(dataset, packet, length);
        length = tg_quic_stand_in(dataset->quic, findings, TG_QUIC_SERVER, serial, out);
    } else if (event->connection.transport == TG_DTLS) {
        length = tg_dtls_stand_in(dataset->policy, findings, serial, out);
    }
    packet.connection = tg_turned_round(packet.connection);
    if (length)
        write_anonymized(dataset, packet, length);
}

TG_EXPORT void tg_dataset_flush(struct tg_dataset *dataset, u64 now)
{
    tg_hourly_flush(&dataset->hourly, now);
}

TG_EXPORT void tg_dataset_free(struct tg_dataset *dataset)
{
    tg_hourly_flush(&dataset->hourly, -1);
    EVP_CIPHER_CTX_free(dataset->pseudonyms);
    tg_quic_crypto_free(dataset->quic);
    free(dataset);
}

TG_EXPORT struct tg_dataset *tg_dataset_new(struct tg_scan *scan, const char *prefix, const u8 *key)
{
    struct tg_dataset *dataset = calloc(1, sizeof(*dataset));

    if (!dataset)
        return NULL;
    if (key && !((dataset->pseudonyms = tg_pseudonyms_new(key)) &&
                 (dataset->quic = tg_quic_crypto_new()))) {
        tg_dataset_free(dataset);
        return NULL;
    }
    snprintf(dataset->hourly.prefix, sizeof(dataset->hourly.prefix), "%s", prefix);
    dataset->policy = scan->streams.policy;
    scan->streams.keeper = dataset;
    scan->streams.keep = keep;
    scan->streams.keeper_notes_size = sizeof(struct tg_redaction);
    scan->keep_event = key ? write_stand_ins : NULL;
    return dataset;
}
