#include "capture/source.h"

#include <pcap/pcap.h>
#include <poll.h>
#include <stdlib.h>

#include "capture/input.h"
#include "capture/pcapng.h"

#define LIVE_BUFFER (64 << 20)
#define LIVE_WAIT_MILLISECONDS 100
#define NOT_A_CAPTURE "not a capture (expected pcap or pcapng, plain or gzip)"

struct tg_source {
    pcap_t *pcap;
    bool live;
    u32 nanoseconds_per_tick, link_type;
    const char *failure;
    char pcap_failure[PCAP_ERRBUF_SIZE];
    struct tg_pcapng pcapng;
    struct tg_input input;
};

static void note_format(struct tg_source *source)
{
    bool precise = pcap_get_tstamp_precision(source->pcap) == PCAP_TSTAMP_PRECISION_NANO;
    source->nanoseconds_per_tick = precise ? 1 : 1000;
    source->link_type = pcap_datalink(source->pcap);
}

/* This and the next return NULL only without memory. Ask tg_source_failure() for the rest. */
TG_EXPORT struct tg_source *tg_source_of_file(int descriptor, int stop)
{
    struct tg_source *source = calloc(1, sizeof(*source));
    FILE *stream = source ? tg_input_open(&source->input, descriptor, stop) : NULL;

    if (!stream) {
        free(source);
        return NULL;
    }
    int first = ungetc(getc(stream), stream);
    if (first == TG_PCAPNG_FIRST_BYTE) {
        source->pcapng.stream = stream;
        return source;
    }
    source->pcap = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO,
                                                            source->pcap_failure);
    if (source->pcap) {
        note_format(source);
    } else {
        source->failure = source->input.failure ?: first == EOF ? "is empty" : NOT_A_CAPTURE;
        fclose(stream);
    }
    return source;
}

TG_EXPORT struct tg_source *tg_source_of_interface(const char *name)
{
    struct tg_source *source = calloc(1, sizeof(*source));

    if (!source)
        return NULL;
    source->live = true;
    pcap_t *pcap = source->pcap = pcap_create(name, source->pcap_failure);
    if (!pcap) {
        source->failure = source->pcap_failure;
        return source;
    }
    pcap_set_promisc(pcap, true);
    pcap_set_buffer_size(pcap, LIVE_BUFFER);
    pcap_set_timeout(pcap, LIVE_WAIT_MILLISECONDS / 2);
    int status = pcap_activate(pcap);
    if (status < 0 || pcap_setnonblock(pcap, true, source->pcap_failure) < 0)
        source->failure = status < PCAP_ERROR ? pcap_statustostr(status) : pcap_geterr(pcap);
    else
        note_format(source);
    return source;
}

TG_EXPORT void tg_source_free(struct tg_source *source)
{
    if (source->pcap)
        pcap_close(source->pcap);
    if (source->pcapng.stream)
        fclose(source->pcapng.stream);
    free(source->pcapng.block);
    free(source);
}

TG_EXPORT const char *tg_source_failure(const struct tg_source *source)
{
    return source->failure;
}

TG_EXPORT u64 tg_source_position(const struct tg_source *source)
{
    return source->input.position;
}

/* The packets that the kernel had no room for. */
TG_EXPORT u64 tg_source_dropped(const struct tg_source *source)
{
    struct pcap_stat statistics;
    return source->live && !pcap_stats(source->pcap, &statistics) ? statistics.ps_drop : 0;
}

bool tg_source_is_idle(const struct tg_source *source)
{
    return source->input.idle;
}

static enum tg_source_state end(struct tg_source *source, const char *failure)
{
    source->failure = source->input.failure ?: failure;
    return TG_SOURCE_ENDED;
}

enum tg_source_state tg_source_next(struct tg_source *source, struct tg_frame *frame)
{
    struct tg_pcapng *pcapng = &source->pcapng;
    struct pcap_pkthdr *header;
    const u8 *data;

    if (source->failure)
        return TG_SOURCE_ENDED;
    if (pcapng->stream)
        return tg_pcapng_next(pcapng, frame)
                   ? TG_SOURCE_FRAME
                   : end(source, pcapng->in_section ? pcapng->failure : NOT_A_CAPTURE);
    int status = pcap_next_ex(source->pcap, &header, &data);
    if (status < 0)
        return end(source, status == PCAP_ERROR ? pcap_geterr(source->pcap) : NULL);
    if (!status) {
        struct pollfd readable = {pcap_get_selectable_fd(source->pcap), POLLIN, 0};
        poll(&readable, 1, LIVE_WAIT_MILLISECONDS);
        return TG_SOURCE_QUIET;
    }
    u64 time = (u32)header->ts.tv_sec * TG_SECOND +
               (u64)(u32)header->ts.tv_usec * source->nanoseconds_per_tick;
    *frame = (struct tg_frame){(u8 *)data, header->caplen, header->len, source->link_type, time};
    return TG_SOURCE_FRAME;
}
