#include "capture/hourly.h"

#include <errno.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <time.h>
#include <unistd.h>

#define HOUR (3600 * TG_SECOND)
/* A segment that was held back goes into the open file, and does not start another. */
#define LATENESS (300 * TG_SECOND)
#define PCAP_MAGIC 0xa1b2c3d4

static void check(struct tg_hourly *hourly, bool succeeded)
{
    if (!succeeded && !hourly->error)
        hourly->error = errno ?: EIO;
}

static void put(struct tg_hourly *hourly, const void *bytes, u32 count)
{
    if (!hourly->error && count)
        check(hourly, gzwrite(hourly->file, bytes, count));
}

/* A second file for an hour sorts behind the first. */
static int create(struct tg_hourly *hourly)
{
    time_t start = hourly->hour_start / TG_SECOND;
    char hour[32], copy[16] = "";
    struct tm parts;

    strftime(hour, sizeof(hour), "%Y-%m-%dT%H", gmtime_r(&start, &parts));
    for (u32 number = 2;; sprintf(copy, "_%03u", number++)) {
        if (snprintf(hourly->path, PATH_MAX, "%s%s%s.pcap.gz", hourly->prefix, hour, copy) >=
            PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        int descriptor = open(hourly->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
}

static void close_file(struct tg_hourly *hourly)
{
    if (hourly->file)
        check(hourly, gzclose(hourly->file) == Z_OK);
    hourly->file = NULL;
}

static void open_file(struct tg_hourly *hourly, u64 time)
{
    struct pcap_file_header header = {PCAP_MAGIC, PCAP_VERSION_MAJOR, PCAP_VERSION_MINOR,
                                      .snaplen = TG_LONGEST_FRAME, .linktype = DLT_EN10MB};

    hourly->hour_start = time - time % HOUR;
    int descriptor = create(hourly);
    hourly->file = descriptor < 0 ? NULL : gzdopen(descriptor, "wb3");
    check(hourly, hourly->file);
    hourly->files += !hourly->error;
    put(hourly, &header, sizeof(header));
}

void tg_hourly_write(struct tg_hourly *hourly, const struct tg_frame *frame)
{
    u32 captured = tg_min(frame->captured, TG_LONGEST_FRAME);
    u32 header[] = {frame->time / TG_SECOND, frame->time % TG_SECOND / 1000, captured,
                    frame->length > captured ? frame->length : captured};

    if (frame->time - hourly->hour_start + LATENESS >= HOUR + LATENESS)
        close_file(hourly);
    if (!hourly->file && !hourly->error)
        open_file(hourly, frame->time);
    put(hourly, header, sizeof(header));
    put(hourly, frame->data, captured);
    hourly->packets += !hourly->error;
    hourly->unflushed = true;
}

void tg_hourly_flush(struct tg_hourly *hourly, u64 now)
{
    if (now >= hourly->hour_start + HOUR)
        close_file(hourly);
    if (hourly->file && hourly->unflushed)
        check(hourly, gzflush(hourly->file, Z_SYNC_FLUSH) == Z_OK);
    hourly->unflushed = false;
}
