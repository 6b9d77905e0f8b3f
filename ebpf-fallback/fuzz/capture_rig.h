/* What the capture targets share: one scan that also anonymizes, and what must hold for any frame.
 */
#pragma once
#include <assert.h>
#include <stdlib.h>

#include "capture/rebuild.h"
#include "capture/redact.h"
#include "capture/scan.h"
#include "fuzz/stream_policy.h"

/* What is kept of a segment is its own bytes or zeros, and decodes to the same place. */
static void check_kept(void *keeper, const struct tg_packet *packet, struct tg_pending *pending,
                       bool from_client)
{
    u32 captured = packet->payload.captured;
    u8 *redacted = calloc(captured, 1), *frame = malloc(TG_LONGEST_REBUILT_HEADERS + captured);
    struct tg_capture_counters counters = {0};
    struct tg_packet again;

    (void)keeper;
    if (pending) {
        u32 length = from_client ? tg_redact_client(packet, pending, redacted)
                                 : tg_redact_server(packet, pending, stream_policy(), redacted);
        assert(length <= packet->payload.length);
    }
    for (u32 at = 0; at < captured; at++)
        assert(!redacted[at] || redacted[at] == packet->payload.at[at]);
    struct tg_frame rebuilt = tg_rebuild(packet, frame);
    assert(tg_decode(&rebuilt, NULL, &counters, &again));
    assert(!memcmp(&again.connection, &packet->connection, sizeof(again.connection)));
    assert(again.payload.captured == captured && again.sequence == packet->sequence);
    free(redacted);
    free(frame);
}

static inline struct tg_scan *capture_rig_scan(void)
{
    static struct tg_scan *scan;

    if (!scan) {
        scan = tg_scan_new(stream_policy(), 0, true, false);
        scan->streams.keep = check_kept;
        scan->streams.keeper_notes_size = sizeof(struct tg_redaction);
    }
    return scan;
}

/* A block of its own lets the sanitizer see a read past the frame's end. */
static inline void capture_rig_send(struct tg_frame frame)
{
    frame.data = memcpy(malloc(frame.captured), frame.data, frame.captured);
    tg_scan_frame(capture_rig_scan(), &frame);
    free(frame.data);
}

static inline void capture_rig_end(void)
{
    struct tg_scan *scan = capture_rig_scan();

    tg_scan_finish(scan);
    assert(!scan->streams.flows.count && !scan->streams.flows.held_size);
    for (size_t at = 0; at < scan->lines.length; at++)
        assert(scan->lines.text[at] == '\n'
                   ? scan->lines.text[at - 1] == '}'
                   : scan->lines.text[at] >= ' ' && scan->lines.text[at] <= '~');
    scan->lines.length = scan->last_time = 0;
}
