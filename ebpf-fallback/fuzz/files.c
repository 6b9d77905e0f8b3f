/* Reads the input as a capture file: pcap or pcapng, plain or gzip. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/capture_rig.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    int file = memfd_create("capture", 0);
    struct tg_frame frame;

    assert(pwrite(file, data, size, 0) == (ssize_t)size);
    struct tg_source *source = tg_source_of_file(file, -1);
    while (tg_source_next(source, &frame) == TG_SOURCE_FRAME)
        capture_rig_send(frame);
    capture_rig_end();
    tg_source_free(source);
    close(file);
    return 0;
}
