// The externs that the shared controls use, on BMv2.
#pragma once

// Metadata that a resubmitted or cloned packet keeps.
#define KEPT_FIELDS 1
#define KEPT @field_list(KEPT_FIELDS)

#define MAP_IPV4(address, ipv4) address = (address_t)ipv4 | 0xffff00000000

// These stand outside their controls, so that bmv2.p4 can look at a slot's state.
#define HALVES(name, count)                \
    register<bit<32>>(count) name##_first; \
    register<bit<32>>(count) name##_second;
HALVES(owners, SLOTS)
HALVES(states, SLOTS)
HALVES(rates, RATE_SLOTS)

#define PAIR_REGISTER(name, index_t, count)
#define PAIR_UPDATE(name, index_t, update, ...)            \
    action update(in index_t index, out bit<8> result) {   \
        pair_t value;                                      \
        name##_first.read(value.first, (bit<32>)index);    \
        name##_second.read(value.second, (bit<32>)index);  \
        result = 0;                                        \
        __VA_ARGS__                                        \
        name##_first.write((bit<32>)index, value.first);   \
        name##_second.write((bit<32>)index, value.second); \
    }
#define EXECUTE(update, index, result) update(index, result)

#define WORD_REGISTER(name, index_t, count, new_word)           \
    register<bit<32>>(count) name;                              \
    action write_##name(in index_t index, out bit<32> result) { \
        name.write((bit<32>)index, new_word);                   \
        result = new_word;                                      \
    }                                                           \
    action read_##name(in index_t index, out bit<32> result) {  \
        name.read(result, (bit<32>)index);                      \
    }

#define PACKET_COUNTER(name, count) counter(count, CounterType.packets) name;
#define COUNT(name, index) name.count((bit<32>)index)

#define HASHES
#define HASH(name, algorithm, result, ...) \
    hash(result, HashAlgorithm.algorithm, 1w0, __VA_ARGS__, 33w0x100000000)

#define STAGE(number)
#define PREFIX_TABLE

#define IF_SERVER_HELLO if (meta.kind == SERVER_HELLO)
