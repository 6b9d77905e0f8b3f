/* Reads and writes the shim. */
#pragma once
#include "gate/packet.h"

TG_INLINE void tg_write_shim(struct tg_shim *shim, const struct tg_packet *packet, u16 ether_type)
{
    *shim = (struct tg_shim){
        .ethernet_addresses = {2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2},
        .ether_type = __builtin_bswap16(ether_type),
        .flags = packet->flags,
        .generation = packet->generation,
        .in_port = __builtin_bswap16(packet->in_port),
        .out_port = __builtin_bswap16(packet->out_port),
        .order = packet->order,
        .mark = __builtin_bswap32(packet->mark),
    };
}

/* False if the context does not start with a punt's shim. */
TG_INLINE bool tg_read_shim(tg_context *context, struct tg_packet *packet)
{
    const struct tg_shim *shim = (const void *)tg_peek(context, 0, sizeof(*shim));

    if (!shim || shim->ether_type != __builtin_bswap16(TG_PUNT_ETHER_TYPE))
        return false;
    packet->punted = true;
    packet->flags = shim->flags;
    packet->generation = shim->generation % TG_GENERATIONS;
    packet->in_port = __builtin_bswap16(shim->in_port);
    packet->out_port = __builtin_bswap16(shim->out_port);
    packet->mark = __builtin_bswap32(shim->mark);
    return true;
}

TG_INLINE void tg_write_return(struct tg_return *header, const struct tg_packet *packet)
{
    tg_write_shim(&header->shim, packet, TG_RETURN_ETHER_TYPE);
    __builtin_memcpy(header->client, &packet->connection.client, sizeof(header->client));
    __builtin_memcpy(header->server, &packet->connection.server, sizeof(header->server));
    header->client_port = __builtin_bswap16(packet->connection.client_port);
    header->server_port = __builtin_bswap16(packet->connection.server_port);
}
