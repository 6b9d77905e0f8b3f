/* Loads and attaches the XDP program. An interface holds its program, and the program its maps,
 * so all of it outlives the controller, which finds it again through the interface. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/gate.h"

#define PROGRAM_PREFIX "tlsgate_"
#define MOST_MAPS 16
#define AT_ONCE 4096

struct tg_xdp {
    struct bpf_object *object;
    struct tg_event_queue *events;
    struct ring_buffer *datagrams;
    u32 datagrams_taken;
    bool adopted;
};

/* The interface's program: its descriptor, -ENOENT for none, or -EBUSY for another's. */
static int find_program(u32 interface, struct bpf_prog_info *info)
{
    u32 id = 0, size = sizeof(*info);
    int error = bpf_xdp_query_id(interface, 0, &id);

    if (error || !id)
        return error ? error : -ENOENT;
    int program = bpf_prog_get_fd_by_id(id);
    if (program < 0)
        return program;
    if (!bpf_obj_get_info_by_fd(program, info, &size) &&
        !strncmp(info->name, PROGRAM_PREFIX, strlen(PROGRAM_PREFIX)))
        return program;
    close(program);
    return -EBUSY;
}

/* 1 for tlsgate's, 0 for none, or a negative errno, -EBUSY for another's. */
TG_EXPORT int tg_xdp_query(u32 interface)
{
    int program = find_program(interface, &(struct bpf_prog_info){0});
    if (program < 0)
        return program == -ENOENT ? 0 : program;
    close(program);
    return 1;
}

static struct bpf_map *twin_of(struct bpf_object *object, int descriptor)
{
    struct bpf_map_info info = {0};
    u32 size = sizeof(info);

    if (bpf_obj_get_info_by_fd(descriptor, &info, &size))
        return NULL;
    struct bpf_map *map = bpf_object__find_map_by_name(object, info.name);
    return map && bpf_map__value_size(map) == info.value_size &&
                   bpf_map__max_entries(map) == info.max_entries
               ? map
               : NULL;
}

/* Takes over all the maps of the program on the interface, or none. */
static bool adopt_maps(struct bpf_object *object, u32 interface)
{
    u32 ids[MOST_MAPS];
    int descriptors[MOST_MAPS];
    struct bpf_map *twins[MOST_MAPS];
    struct bpf_prog_info info = {.nr_map_ids = MOST_MAPS, .map_ids = (uintptr_t)ids};
    int program = find_program(interface, &info);
    bool fits = true;

    if (program < 0)
        return false;
    u32 count = tg_min(info.nr_map_ids, MOST_MAPS);
    for (u32 i = 0; i < count; i++) {
        descriptors[i] = bpf_map_get_fd_by_id(ids[i]);
        fits &= (twins[i] = twin_of(object, descriptors[i])) != NULL;
    }
    for (u32 i = 0; i < count; i++) {
        fits = fits && !bpf_map__reuse_fd(twins[i], descriptors[i]);
        close(descriptors[i]);
    }
    close(program);
    return fits;
}

static struct bpf_map *map_named(const struct tg_gate *gate, const char *name)
{
    return bpf_object__find_map_by_name(gate->xdp->object, name);
}

static size_t size_of(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_in(const struct tg_gate *gate, const char *name)
{
    const struct bpf_map *map = map_named(gate, name);
    void *memory =
        mmap(NULL, size_of(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void map_out(const struct tg_gate *gate, const char *name, void *memory)
{
    if (memory)
        munmap(memory, size_of(map_named(gate, name)));
}

static int take_datagram(void *owner, void *record, size_t size)
{
    struct tg_gate *gate = owner;
    tg_gate_inspect(gate, record, size, true);
    return ++gate->xdp->datagrams_taken < AT_ONCE ? 0 : -EAGAIN;
}

void tg_xdp_close(struct tg_gate *gate)
{
    map_out(gate, "tg_settings_map", gate->settings);
    map_out(gate, "tg_policies_map", gate->policies);
    map_out(gate, "tg_marks_map", gate->marks);
    map_out(gate, "tg_places_map", gate->places);
    map_out(gate, "tg_taken_map", gate->taken);
    map_out(gate, "tg_flows_map", gate->flows);
    map_out(gate, "tg_rates_map", gate->rates);
    map_out(gate, "tg_events_map", gate->xdp->events);
    ring_buffer__free(gate->xdp->datagrams);
    bpf_object__close(gate->xdp->object);
    free(gate->xdp);
}

static bool load(struct tg_gate *gate, const char *path, bool fallback, u32 interface)
{
    struct tg_xdp *xdp = gate->xdp;
    struct bpf_program *program;

    if (!(xdp->object = bpf_object__open(path)))
        return false;
    bpf_object__for_each_program(program, xdp->object)
    {
        bool is_fallback = !strcmp(bpf_program__name(program), PROGRAM_PREFIX "punts");
        bpf_program__set_autoload(program, is_fallback == fallback);
    }
    bpf_map__set_max_entries(map_named(gate, "tg_flows_map"), gate->flow_count);
    bpf_map__set_max_entries(map_named(gate, "tg_taken_map"), gate->flow_count);
    bpf_map__set_max_entries(map_named(gate, "tg_places_map"), tg_bucket_count(gate->flow_count));
    bpf_map__set_max_entries(map_named(gate, "tg_marks_map"), tg_bucket_count(gate->flow_count));
    xdp->adopted = interface && adopt_maps(xdp->object, interface);

    return !bpf_object__load(xdp->object) && (gate->settings = map_in(gate, "tg_settings_map")) &&
           (gate->policies = map_in(gate, "tg_policies_map")) &&
           (gate->marks = map_in(gate, "tg_marks_map")) &&
           (gate->places = map_in(gate, "tg_places_map")) &&
           (gate->taken = map_in(gate, "tg_taken_map")) &&
           (gate->flows = map_in(gate, "tg_flows_map")) &&
           (gate->rates = map_in(gate, "tg_rates_map")) &&
           (xdp->events = map_in(gate, "tg_events_map")) &&
           (xdp->datagrams = ring_buffer__new(bpf_map__fd(map_named(gate, "tg_datagrams")),
                                              take_datagram, gate, NULL));
}

/* A gate in the kernel, with the tables of the one on `interface` if they fit. Attaches nothing.
 * Returns null and sets errno if it fails. */
TG_EXPORT struct tg_gate *tg_xdp_load(const char *name, u32 flows, const char *path, bool fallback,
                                      u32 interface)
{
    struct tg_gate *gate = tg_gate_allocate(name, flows);

    if (!getenv("TLSGATE_DEBUG"))
        libbpf_set_print(NULL);
    if (!gate || !(gate->xdp = calloc(1, sizeof(*gate->xdp)))) {
        free(gate);
        return NULL;
    }
    if (!load(gate, path, fallback, interface)) {
        int error = errno;
        tg_xdp_close(gate);
        free(gate);
        errno = error;
        return NULL;
    }
    if (!gate->xdp->adopted)
        tg_gate_start_tables(gate);
    return gate;
}

TG_EXPORT bool tg_xdp_was_adopted(const struct tg_gate *gate)
{
    return gate->xdp && gate->xdp->adopted;
}

TG_EXPORT int tg_xdp_program(const struct tg_gate *gate, const char *name)
{
    return bpf_program__fd(bpf_object__find_program_by_name(gate->xdp->object, name));
}

/* Replaces what is there in one step. A program of -1 detaches. Returns 0 or a negative errno. */
TG_EXPORT int tg_xdp_attach(u32 interface, int program)
{
    libbpf_set_print(NULL);
    return bpf_xdp_attach(interface, program, XDP_FLAGS_DRV_MODE, NULL);
}

/* Each takes a bounded batch, and says whether more may be waiting. */
TG_EXPORT bool tg_xdp_take_events(struct tg_gate *gate)
{
    struct tg_event_queue *queue = gate->xdp->events;

    for (u32 taken = 0; taken < AT_ONCE; taken++) {
        u64 ticket = queue->tickets_served + 1;
        const struct tg_queued_event *slot = &queue->slots[(ticket - 1) % TG_QUEUE_SLOTS];
        if (__atomic_load_n(&slot->ticket, __ATOMIC_ACQUIRE) != ticket)
            return false;
        tg_gate_log(gate, &slot->event);
        __atomic_store_n(&queue->tickets_served, ticket, __ATOMIC_RELEASE);
    }
    return true;
}

TG_EXPORT bool tg_xdp_take_datagrams(struct tg_gate *gate)
{
    gate->xdp->datagrams_taken = 0;
    return ring_buffer__consume(gate->xdp->datagrams) == -EAGAIN;
}

/* Readable when datagrams wait. */
TG_EXPORT int tg_xdp_datagram_descriptor(const struct tg_gate *gate)
{
    return ring_buffer__epoll_fd(gate->xdp->datagrams);
}

void tg_xdp_add_counters(const struct tg_gate *gate, u64 *counters)
{
    int cpus = libbpf_num_possible_cpus(), map = bpf_map__fd(map_named(gate, "tg_counters"));
    u64 counts[cpus];

    for (u32 counter = 0; counter < TG_COUNTERS; counter++) {
        if (bpf_map_lookup_elem(map, &counter, counts))
            continue;
        for (int cpu = 0; cpu < cpus; cpu++)
            counters[counter] += counts[cpu];
    }
}
