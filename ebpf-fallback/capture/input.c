/* gzread() is no use here: on a pipe it waits for a full buffer, and so would the events. */
#include "capture/input.h"

#include <errno.h>
#include <poll.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

#define GZIP_FIRST_BYTE 0x1f
#define GZIP_WINDOW (16 + MAX_WBITS)

static ssize_t read_stored(struct tg_input *input, void *out, size_t size)
{
    struct pollfd ready[] = {{input->descriptor, POLLIN, 0}, {input->stop, POLLIN, 0}};

    errno = EINTR;
    ssize_t count =
        poll(ready, 2, -1) < 0 || ready[1].revents ? -1 : read(input->descriptor, out, size);

    if (count < 0)
        input->failure = strerror(errno);
    else
        input->position += count;
    input->idle = (size_t)count < size && !poll(ready, 1, 0);
    return count;
}

static ssize_t read_gzip(struct tg_input *input, char *out, size_t size)
{
    z_stream *stored = &input->stored;

    stored->next_out = (u8 *)out;
    stored->avail_out = size;
    while (!input->failure && stored->avail_out == size) {
        int status = inflate(stored, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR) {
            ssize_t count = read_stored(input, input->stored_bytes, TG_INPUT_BUFFER);
            if (!count && !input->inside_member)
                return 0;
            if (!count)
                input->failure = "the gzip data is cut off";
            stored->next_in = input->stored_bytes;
            stored->avail_in = count > 0 ? count : 0;
        } else if (status == Z_OK || status == Z_STREAM_END) {
            input->inside_member = status == Z_OK;
            if (status == Z_STREAM_END)
                inflateReset(stored);
        } else {
            input->failure = "the gzip data is damaged";
        }
    }
    return stored->avail_out < size ? (ssize_t)(size - stored->avail_out) : -1;
}

static ssize_t read_plain(void *cookie, char *out, size_t size)
{
    struct tg_input *input = cookie;

    if (input->gzip)
        return read_gzip(input, out, size);
    bool at_start = !input->position;
    ssize_t count = read_stored(input, out, size < TG_INPUT_BUFFER ? size : TG_INPUT_BUFFER);
    if (!at_start || count <= 0 || *out != GZIP_FIRST_BYTE)
        return count;
    input->stored.next_in = memcpy(input->stored_bytes, out, count);
    input->stored.avail_in = count;
    input->gzip = inflateInit2(&input->stored, GZIP_WINDOW) == Z_OK;
    return input->gzip ? read_gzip(input, out, size) : -1;
}

static int close_input(void *cookie)
{
    struct tg_input *input = cookie;
    return input->gzip ? inflateEnd(&input->stored) : 0;
}

FILE *tg_input_open(struct tg_input *input, int descriptor, int stop)
{
    cookie_io_functions_t functions = {.read = read_plain, .close = close_input};
    FILE *stream = fopencookie(input, "r", functions);

    input->descriptor = descriptor;
    input->stop = stop;
    if (stream) {
        setvbuf(stream, input->plain_bytes, _IOFBF, TG_INPUT_BUFFER);
        __fsetlocking(stream, FSETLOCKING_BYCALLER);
    }
    return stream;
}
