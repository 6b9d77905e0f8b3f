#include "datagram/quic_packet.h"

#define DRAFT(number) (0xff000000 + (number))
#define MVFST(number) (0xfaceb000 + (number))

static const struct tg_quic_dialect v1 = {
    "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a", false};
static const struct tg_quic_dialect v2 = {
    "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9", true};
static const struct tg_quic_dialect v2_draft = {
    "\xa7\x07\xc2\x03\xa5\x9b\x47\x18\x4a\x1d\x62\xca\x57\x04\x06\xea\x7a\xe3\xe5\xd3", true};
static const struct tg_quic_dialect draft_29 = {
    "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99", false};
static const struct tg_quic_dialect draft_23 = {
    "\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02", false};
static const struct tg_quic_dialect draft_22 = {
    "\x7f\xbc\xdb\x0e\x7c\x66\xbb\xe9\x19\x3a\x96\xcd\x21\x51\x9e\xbd\x7a\x02\x64\x4a", false};

const struct tg_quic_dialect *tg_quic_dialect_of(u32 version)
{
    switch (version) {
    case TG_QUIC_V1:
    case DRAFT(33)... DRAFT(34):
    case MVFST(0x03):
        return &v1;
    case TG_QUIC_V2:
        return &v2;
    case 0x709a50c4:
        return &v2_draft;
    case DRAFT(29)... DRAFT(32):
        return &draft_29;
    case DRAFT(23)... DRAFT(28):
    case MVFST(0x02):
    case MVFST(0x0e):
    case MVFST(0x10)... MVFST(0x11):
    case MVFST(0x13):
        return &draft_23;
    case DRAFT(22):
    case MVFST(0x01):
        return &draft_22;
    default:
        return NULL;
    }
}

static struct tg_quic_id read_id(struct tg_cursor *datagram)
{
    struct tg_cursor bytes = tg_cursor_take(datagram, tg_cursor_number(datagram, 1));
    struct tg_quic_id id = {.length = tg_min(bytes.left, TG_QUIC_LONGEST_ID)};

    memcpy(id.bytes, bytes.at, id.length);
    return id;
}

/* The fixed bit is not looked at, because peers may agree to clear it (RFC 9287). */
bool tg_quic_next_packet(struct tg_cursor *datagram, struct tg_quic_packet *packet)
{
    packet->start = datagram->at;
    u8 first = tg_cursor_number(datagram, 1);
    if (first < 0x80)
        return false;
    packet->version = tg_cursor_number(datagram, 4);
    packet->destination = read_id(datagram);
    packet->source = read_id(datagram);
    if (datagram->overrun)
        return false;

    const struct tg_quic_dialect *dialect = tg_quic_dialect_of(packet->version);
    if (dialect)
        packet->type = ((first >> 4) - dialect->like_v2) & 3;
    else
        packet->type = packet->version ? TG_QUIC_UNKNOWN_VERSION : TG_QUIC_NEGOTIATION;
    if (packet->type == TG_QUIC_INITIAL)
        tg_cursor_take(datagram, tg_cursor_varint(datagram));
    u64 length = packet->type < TG_QUIC_RETRY ? tg_cursor_varint(datagram) : datagram->left;
    packet->number_offset = datagram->at - packet->start;
    packet->length = packet->number_offset + tg_cursor_take(datagram, length).left;
    packet->whole = !datagram->overrun;
    return true;
}

static u8 *put_id(u8 *out, const struct tg_quic_id *id)
{
    return mempcpy(tg_put_number(out, id->length, 1), id->bytes, id->length);
}

u8 *tg_quic_put_header(u8 *out, u8 first, u32 version, const struct tg_quic_id *destination,
                       const struct tg_quic_id *source)
{
    *out++ = first;
    return put_id(put_id(tg_put_number(out, version, 4), destination), source);
}
