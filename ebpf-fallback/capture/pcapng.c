#include "capture/pcapng.h"

#include <stdlib.h>

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define LONGEST_BLOCK (16 << 20)
#define SMALLEST_BLOCK 12

enum { INTERFACE = 1, OLD_PACKET = 2, SIMPLE_PACKET = 3, PACKET = 6, SECTION = 0x0a0d0d0a };
enum { TIME_RESOLUTION = 9, TIME_OFFSET = 14 };

static u64 number(const struct tg_pcapng *file, const u8 *at, u32 size)
{
    u64 value = 0;
    memcpy(&value, at, size);
    return file->swapped ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static bool fail(struct tg_pcapng *file, const char *why)
{
    file->failure = why;
    return false;
}

/* Leaves the block's body, of `size` bytes, in file->block. */
static bool read_block(struct tg_pcapng *file, u32 *type, u32 *size)
{
    u8 head[SMALLEST_BLOCK];
    size_t count = fread(head, 1, sizeof(head), file->stream);

    if (count < sizeof(head))
        return count ? fail(file, "truncated block") : false;
    *type = number(file, head, 4);
    if (*type == SECTION) {
        file->swapped ^= number(file, head + 8, 4) != BYTE_ORDER_MAGIC;
        file->in_section = number(file, head + 8, 4) == BYTE_ORDER_MAGIC;
        file->interface_count = 0;
    }
    u32 length = number(file, head + 4, 4);
    if (!file->in_section || length < SMALLEST_BLOCK || length > LONGEST_BLOCK)
        return fail(file, "a block has a bad header");
    if (length > file->block_capacity) {
        free(file->block);
        file->block = malloc(length);
        file->block_capacity = file->block ? length : 0;
        if (!file->block)
            return fail(file, "out of memory");
    }
    *size = length - SMALLEST_BLOCK;
    memcpy(file->block, head + 8, 4);
    if (fread(file->block + 4, 1, *size, file->stream) < *size)
        return fail(file, "truncated block");
    return number(file, file->block + *size, 4) == length || fail(file, "a block has two lengths");
}

static u64 ticks_per_second(u8 resolution)
{
    u64 ticks = 1;
    for (int power = resolution & 0x7f; power && ticks < 1ull << 60; power--)
        ticks *= resolution & 0x80 ? 2 : 10;
    return ticks;
}

static bool add_interface(struct tg_pcapng *file, u32 size)
{
    const u8 *body = file->block;

    if (size < 8 || file->interface_count == TG_PCAPNG_INTERFACES)
        return fail(file, "an interface is badly described");
    struct tg_pcapng_interface *interface = &file->interfaces[file->interface_count++];
    *interface =
        (struct tg_pcapng_interface){number(file, body, 2), number(file, body + 4, 4), 1000000, 0};
    for (u32 at = 8; at + 8 <= size; at += 4 + (number(file, body + at + 2, 2) + 3) / 4 * 4) {
        u32 option = number(file, body + at, 2);
        if (option == TIME_RESOLUTION)
            interface->ticks_per_second = ticks_per_second(body[at + 4]);
        if (option == TIME_OFFSET && at + 12 <= size)
            interface->offset_seconds = number(file, body + at + 4, 8);
    }
    return true;
}

static bool read_packet(struct tg_pcapng *file, u32 type, u32 size, struct tg_frame *frame)
{
    u8 *body = file->block;
    u32 header = type == SIMPLE_PACKET ? 4 : 20;

    if (size < header)
        return fail(file, "a packet's block is too short");
    u32 index = type == SIMPLE_PACKET ? 0 : number(file, body, type == PACKET ? 4 : 2);
    if (index >= file->interface_count)
        return fail(file, "a packet is from an unknown interface");
    const struct tg_pcapng_interface *interface = &file->interfaces[index];
    u32 length = number(file, body + header - 4, 4);
    u32 captured = tg_min(length, interface->snap_length ?: length);
    if (type != SIMPLE_PACKET) {
        unsigned __int128 ticks = number(file, body + 4, 4) << 32 | number(file, body + 8, 4);
        file->time =
            ticks * TG_SECOND / interface->ticks_per_second + interface->offset_seconds * TG_SECOND;
        captured = number(file, body + 12, 4);
    }
    *frame = (struct tg_frame){body + header, captured, length, interface->link_type, file->time};
    return captured <= size - header || fail(file, "a packet is longer than its block");
}

bool tg_pcapng_next(struct tg_pcapng *file, struct tg_frame *frame)
{
    u32 type, size;

    while (read_block(file, &type, &size)) {
        if (type == PACKET || type == OLD_PACKET || type == SIMPLE_PACKET)
            return read_packet(file, type, size, frame);
        if (type == INTERFACE && !add_interface(file, size))
            break;
    }
    return false;
}
