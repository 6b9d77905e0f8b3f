/* The XDP programs: two that forward between an inside and an outside, and a switch's fallback. */
#include "xdp/maps.h"

#include "gate/frame.h"

struct tg_parcel {
    struct tg_shim shim;
    u8 frame[TG_LONGEST_FRAME];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct tg_parcel);
} tg_parcels SEC(".maps");

/* False if there is no room for it. */
TG_FUNCTION int tg_send_to_controller(tg_context *context, const struct tg_packet *packet,
                                      u32 as_copy)
{
    struct tg_parcel *parcel = tg_element(&tg_parcels, 0);
    TG_NOT_NULL(packet && parcel);
    u64 rest = tg_size(context) - packet->frame - 1;

    asm volatile("" : "+r"(rest));
    if (rest >= TG_LONGEST_FRAME ||
        bpf_xdp_load_bytes(context, packet->frame, parcel->frame, rest + 1))
        return false;
    tg_write_shim(&parcel->shim, packet, TG_PUNT_ETHER_TYPE);
    parcel->shim.flags |= as_copy ? TG_COPY : 0;
    return !bpf_ringbuf_output(&tg_datagrams, parcel, sizeof(parcel->shim) + rest + 1, 0);
}

TG_INLINE int tg_hand_over(tg_context *context, struct tg_packet *packet, bool enforcing)
{
    if (!tg_send_to_controller(context, packet, !enforcing))
        tg_count(context, TG_DATAGRAMS_LOST);
    return enforcing ? TG_DROP : TG_FORWARD;
}

TG_INLINE void tg_reset_at_timeout(tg_context *context, struct tg_packet *packet)
{
    if (!tg_send_to_controller(context, packet, true))
        tg_count(context, TG_UNINSPECTED);
}

TG_INLINE int tg_forward(struct xdp_md *context, enum tg_side from)
{
    struct tg_settings *settings = tg_settings(context);
    if (!settings)
        return XDP_ABORTED;
    struct tg_packet packet = {
        .flags = from == TG_INSIDE ? TG_FROM_INSIDE : 0,
        .generation = settings->generation,
        .in_port = from,
        .out_port = !from,
    };

    if (tg_gate_frame(context, settings, &packet, from == TG_INSIDE, 0) == TG_DROP)
        return XDP_DROP;
    return bpf_redirect(settings->interfaces[!from], 0);
}

SEC("xdp.frags")
int tlsgate_inside(struct xdp_md *context)
{
    return tg_forward(context, TG_INSIDE);
}

SEC("xdp.frags")
int tlsgate_outside(struct xdp_md *context)
{
    return tg_forward(context, TG_OUTSIDE);
}

SEC("xdp.frags")
int tlsgate_punts(struct xdp_md *context)
{
    struct tg_settings *settings = tg_settings(context);
    struct tg_packet packet = {0};

    if (!settings || !tg_read_shim(context, &packet))
        return XDP_PASS;
    tg_count(context, TG_PUNTS);
    if (!tg_gate_punt(context, settings, &packet) ||
        bpf_xdp_adjust_head(context, -(int)TG_RETURN_GROWTH))
        return XDP_DROP;
    struct tg_return *header = (void *)tg_peek(context, 0, sizeof(*header));
    if (!header)
        return XDP_DROP;
    tg_write_return(header, &packet);
    return XDP_TX;
}

char LICENSE[] SEC("license") = "Apache-2.0";
