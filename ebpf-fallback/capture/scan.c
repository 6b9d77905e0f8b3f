#include "capture/scan.h"

#include <malloc.h>
#include <stdlib.h>

#include "datagram/datagrams.h"
#include "inspector/judge.h"

#define FRAMES_AT_A_TIME 20000
#define TEXT_AT_A_TIME (1 << 16)
#define SPARE_HEAP (4 << 20)
#define MOST_DATAGRAM_FLOWS (1 << 15)

static void report(void *owner, struct tg_event *event)
{
    struct tg_scan *scan = owner;
    const struct tg_policy *policy = scan->streams.policy;
    struct tg_grant excused = {0};
    u64 seen = event->time;

    event->time = scan->today;
    tg_judge(policy, event);
    if (event->judgement.waiver)
        tg_find_grant(policy, &event->connection, scan->today, event->judgement.failed, &excused);
    event->time = seen;
    event->engine = TG_CAPTURE;
    event->blocked = false;
    if (scan->keep_event)
        scan->keep_event(scan->streams.keeper, event);
    scan->counters.handshakes++;
    scan->counters.violations += event->judgement.verdict == TG_VIOLATION;
    scan->counters.undetermined += event->judgement.verdict == TG_UNDETERMINED;
    scan->counters.unexcused += excused.granted != event->judgement.failed;
    if ((scan->writes_lines && !tg_lines_add(&scan->lines, event, policy, "null")) ||
        (scan->tallies && !tg_tally_add(&scan->tally, event, policy)))
        scan->out_of_memory = true;
}

/* The policy must outlive the scan. */
TG_EXPORT struct tg_scan *tg_scan_new(const struct tg_policy *policy, u64 today, bool writes_lines,
                                      bool tallies)
{
    struct tg_scan *scan = calloc(1, sizeof(*scan));

    if (!scan)
        return NULL;
    /* Or the heap would shrink and grow again with each wave of connections. */
    mallopt(M_TOP_PAD, SPARE_HEAP);
    scan->today = today;
    scan->earliest = -1;
    scan->at_new_source = true;
    scan->writes_lines = writes_lines;
    scan->tallies = tallies;
    scan->fragments.given_up = &scan->counters.lone_fragments;
    scan->streams.policy = policy;
    scan->streams.counters = &scan->counters;
    scan->streams.owner = scan;
    scan->streams.report = report;
    tg_flows_start(&scan->streams.flows);
    return scan;
}

static void end_connections(struct tg_scan *scan)
{
    tg_streams_finish(&scan->streams);
    tg_fragments_clear(&scan->fragments);
    if (scan->datagrams) {
        tg_datagrams_expire(scan->datagrams, scan->streams.policy, -1ull / 2, TG_TRUNCATED);
        tg_datagrams_free(scan->datagrams);
        scan->datagrams = NULL;
    }
}

TG_EXPORT void tg_scan_finish(struct tg_scan *scan)
{
    end_connections(scan);
    scan->out_of_memory |= scan->tallies && !tg_tally_flush(&scan->tally, scan->streams.policy);
}

TG_EXPORT void tg_scan_free(struct tg_scan *scan)
{
    scan->writes_lines = scan->tallies = false;
    scan->streams.keep = NULL;
    scan->keep_event = NULL;
    end_connections(scan);
    free(scan->lines.text);
    free(scan->tally.lines.text);
    free(scan);
}

static void add_datagram(struct tg_scan *scan, const struct tg_packet *packet)
{
    struct tg_datagram_refusal unused;
    struct tg_datagram datagram = {
        .connection = packet->connection,
        .cut = packet->payload.captured < packet->payload.length ? TG_TRUNCATED : TG_NO_TROUBLE,
        .payload = packet->payload.at,
        .length = packet->payload.captured,
        .time = packet->frame.time,
    };

    if (scan->streams.keep)
        scan->streams.keep(scan->streams.keeper, packet, NULL, false);
    if (!scan->datagrams)
        scan->datagrams =
            tg_datagrams_new(MOST_DATAGRAM_FLOWS, TG_IDLE_SECONDS * TG_SECOND, report, scan);
    enum tg_datagram_fate fate =
        scan->datagrams
            ? tg_datagrams_inspect(scan->datagrams, scan->streams.policy, &datagram, &unused)
            : TG_DATAGRAM_NO_ROOM;
    scan->counters.unread_datagrams += fate == TG_DATAGRAM_UNINSPECTED;
    scan->counters.no_room += fate == TG_DATAGRAM_NO_ROOM;
}

static void note_time(struct tg_scan *scan, u64 time)
{
    /* Connections go on from one rotated file into the next, but not into an unrelated one. */
    if (scan->at_new_source) {
        if (time <= scan->source_start || time + TG_SECOND < scan->last_time)
            end_connections(scan);
        scan->source_start = time;
        scan->at_new_source = false;
    }
    if (time / TG_SECOND != scan->last_time / TG_SECOND) {
        tg_streams_expire(&scan->streams, time);
        if (scan->datagrams)
            tg_datagrams_expire(scan->datagrams, scan->streams.policy, time, TG_TIMEOUT);
    }
    scan->last_time = time;
    scan->earliest = time < scan->earliest ? time : scan->earliest;
    scan->latest = time > scan->latest ? time : scan->latest;
}

void tg_scan_frame(struct tg_scan *scan, const struct tg_frame *frame)
{
    struct tg_packet packet;

    scan->counters.packets++;
    note_time(scan, frame->time);
    if (!tg_decode(frame, &scan->fragments, &scan->counters, &packet))
        return;
    if (packet.connection.transport == TG_TCP)
        tg_streams_add(&scan->streams, &packet);
    else
        add_datagram(scan, &packet);
}

TG_EXPORT bool tg_scan_read(struct tg_scan *scan, struct tg_source *source)
{
    struct tg_frame frame;

    for (u32 count = 0; count < FRAMES_AT_A_TIME; count++) {
        enum tg_source_state state = tg_source_next(source, &frame);
        if (state != TG_SOURCE_FRAME) {
            scan->at_new_source = state == TG_SOURCE_ENDED;
            return state == TG_SOURCE_QUIET;
        }
        bool is_later_second = frame.time / TG_SECOND != scan->last_time / TG_SECOND;
        tg_scan_frame(scan, &frame);
        if (scan->lines.length >= TEXT_AT_A_TIME ||
            (tg_source_is_idle(source) && (scan->lines.length || is_later_second)))
            break;
    }
    return true;
}

/* Hands over the events' lines or the tally's, which last until the scan goes on.
 * Returns their length, or -1 if some were lost for lack of memory. */
TG_EXPORT long tg_scan_take(struct tg_scan *scan, bool tally, char **text)
{
    struct tg_lines *lines = tally ? &scan->tally.lines : &scan->lines;
    long length = lines->length;

    *text = lines->text;
    lines->length = 0;
    return scan->out_of_memory ? -1 : length;
}
