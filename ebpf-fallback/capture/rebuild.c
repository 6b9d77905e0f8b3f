#include "capture/rebuild.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <pcap/dlt.h>

#include "datagram/cursor.h"

#define HOP_LIMIT 64
#define DONT_FRAGMENT 0x4000

static u64 sum_of(const u8 *bytes, u32 count)
{
    u64 sum = 0;
    for (u32 at = 0; at < count; at++)
        sum += at % 2 ? bytes[at] : bytes[at] << 8;
    return sum;
}

/* A packet from above segmentation offload may be too long for its length field. */
static u16 stated(u32 length)
{
    return length > 0xffff ? 0 : length;
}

static u8 *put_ip(u8 *out, const struct tg_connection *ends, u8 protocol, u32 length)
{
    u8 *start = out = tg_put_number(out, ends->ipv6 ? ETH_P_IPV6 : ETH_P_IP, 2);

    if (ends->ipv6) {
        out = tg_put_number(out, 6ull << 60 | (u32)stated(length) << 16 | protocol << 8 | HOP_LIMIT,
                            8);
        return mempcpy(mempcpy(out, &ends->client, 16), &ends->server, 16);
    }
    out = tg_put_number(out, 0x45ull << 56 | (u64)stated(20 + length) << 32 | DONT_FRAGMENT, 8);
    out = tg_put_number(out, HOP_LIMIT << 24 | protocol << 16, 4);
    out = mempcpy(mempcpy(out, ends->client.bytes + 12, 4), ends->server.bytes + 12, 4);
    tg_put_number(start + 10, (0xffff - sum_of(start, 20) % 0xffff) % 0xffff, 2);
    return out;
}

struct tg_frame tg_rebuild(const struct tg_packet *packet, u8 *out)
{
    const struct tg_connection *ends = &packet->connection;
    const struct tg_bytes *payload = &packet->payload;
    bool is_tcp = ends->transport == TG_TCP;
    u32 length = (is_tcp ? 20 : 8) + payload->length, addresses = ends->ipv6 ? 32 : 8;
    u8 protocol = is_tcp ? IPPROTO_TCP : IPPROTO_UDP;
    u8 *at = (u8 *)memset(out, 0, 2 * ETH_ALEN) + 2 * ETH_ALEN;

    if (ends->vlan != TG_NO_VLAN)
        at = tg_put_number(at, (u32)ETH_P_8021Q << 16 | ends->vlan, 4);
    u8 *transport = put_ip(at, ends, protocol, length);
    at = tg_put_number(transport, (u32)ends->client_port << 16 | ends->server_port, 4);
    if (is_tcp) {
        at = tg_put_number(at, packet->sequence - !!(packet->flags & TG_SYN), 4);
        at = tg_put_number(at, packet->acknowledged, 4);
        at = tg_put_number(at, 0x5000ffffull << 32 | (u64)packet->flags << 48, 8);
    } else {
        at = tg_put_number(at, (u32)stated(length) << 16, 4);
    }
    u32 headers = at - out;
    at = mempcpy(at, payload->at, payload->captured);
    u64 sum = protocol + length + sum_of(transport - addresses, at - transport + addresses);
    u32 checksum = 0xffff - sum % 0xffff;
    tg_put_number(transport + (is_tcp ? 16 : 6), is_tcp ? checksum % 0xffff : checksum, 2);
    return (struct tg_frame){out, at - out, headers + payload->length, DLT_EN10MB,
                             packet->frame.time};
}
