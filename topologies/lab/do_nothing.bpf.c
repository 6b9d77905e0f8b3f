/* The least that XDP can do in the gate's place: send every frame out of the interface PEER. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("xdp")
int do_nothing(void)
{
    return bpf_redirect(PEER, 0);
}
