/* A file or a pipe, plain or gzip, as a stream that libpcap can read. */
#pragma once
#include <stdio.h>
#include <zlib.h>

#include "inspector/base.h"

#define TG_INPUT_BUFFER (1 << 18)

struct tg_input {
    int descriptor;
    int stop; /* a descriptor that ends any wait by being readable, or -1 */
    bool gzip, inside_member;
    bool idle;           /* the next read would have to wait */
    u64 position;        /* in the file as it is stored */
    const char *failure; /* why reading failed, or NULL */
    z_stream stored;
    u8 stored_bytes[TG_INPUT_BUFFER];
    char plain_bytes[TG_INPUT_BUFFER];
};

/* `input` is zeroed. Closing the stream leaves the descriptor open. */
FILE *tg_input_open(struct tg_input *input, int descriptor, int stop);
