/* Gives a packet another payload, and makes its lengths and checksums true again. */
#pragma once
#include "gate/packet.h"

struct tg_summing {
    tg_context *context;
    u32 at, end, sum;
};

static long tg_sum_word(u32 round, struct tg_summing *summing)
{
    u32 at = summing->at + 2 * round;
    if (at >= summing->end)
        return 1;
    summing->sum += at + 1 < summing->end ? tg_load(summing->context, at, 2)
                                          : tg_load(summing->context, at, 1) << 8;
    return 0;
}

TG_FUNCTION u32 tg_sum(tg_context *context, u32 at, u32 length)
{
    struct tg_summing summing = {context, at, at + length, 0};
    TG_REPEAT(TG_LONGEST_FRAME / 2, tg_sum_word, &summing);
    return summing.sum;
}

TG_FUNCTION int tg_store16(tg_context *context, u32 at, u32 value)
{
    u16 bytes = __builtin_bswap16(value);
    tg_store(context, at, &bytes, sizeof(bytes));
    return 0;
}

TG_INLINE void tg_store_checksum(tg_context *context, u32 field, u32 at, u32 length, u32 sum)
{
    tg_store16(context, field, 0);
    sum += tg_sum(context, at, length);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (u16) ~(sum + (sum >> 16));
    tg_store16(context, field, sum);
}

/* Makes the payload `length` bytes long, taking them from `bytes`. False if the frame cannot be. */
TG_INLINE bool tg_replace_payload(tg_context *context, const struct tg_packet *packet,
                                  const void *bytes, u32 length)
{
    if (!tg_resize(context, packet->payload.offset + length))
        return false;
    if (length)
        tg_store(context, packet->payload.offset, bytes, length);
    return true;
}

/* After the payload has become `length` bytes long. */
TG_FUNCTION int tg_seal(tg_context *context, const struct tg_packet *packet, u32 protocol,
                        u32 length)
{
    TG_NOT_NULL(packet);
    u32 ip = packet->network, transport = packet->transport, end = packet->payload.offset + length;
    u32 addresses;

    if (packet->fragment)
        tg_store16(context, packet->fragment, 0);
    if (packet->connection.ipv6) {
        tg_store16(context, ip + 4, end - ip - TG_IPV6_HEADER);
        addresses = tg_sum(context, ip + 8, 32);
    } else {
        tg_store16(context, ip + 2, end - ip);
        tg_store_checksum(context, ip + 10, ip, transport - ip, 0);
        addresses = tg_sum(context, ip + 12, 8);
    }
    if (protocol == TG_IP_UDP)
        tg_store16(context, transport + 4, end - transport);
    tg_store_checksum(context, transport + (protocol == TG_IP_UDP ? 6 : 16), transport,
                      end - transport, addresses + protocol + end - transport);
    return 0;
}

/* Turns a segment into one without data, or with the alert. Its options stay. */
TG_FUNCTION int tg_rewrite_segment(tg_context *context, const struct tg_packet *packet,
                                   u32 sequence, u32 flags, u32 with_alert)
{
    TG_NOT_NULL(packet);
    const u8 alert[] = {TG_ALERT, 3, 3, 0, 2, TG_FATAL, TG_HANDSHAKE_FAILURE};
    u32 tcp = packet->transport;

    if (!(with_alert ? tg_replace_payload(context, packet, alert, sizeof(alert))
                     : tg_replace_payload(context, packet, alert, 0)))
        return false;
    tg_store16(context, tcp + 4, sequence >> 16);
    tg_store16(context, tcp + 6, sequence);
    tg_store16(context, tcp + 12, (packet->payload.offset - tcp) << 10 | flags);
    tg_store16(context, tcp + 18, 0);
    tg_seal(context, packet, TG_IP_TCP, with_alert ? sizeof(alert) : 0);
    return true;
}
