// The externs that the shared controls use, on Tofino.
#pragma once

#define KEPT

#define MAP_IPV4(address, ipv4) address = 96w0xffff ++ ipv4

#define PAIR_REGISTER(name, index_t, count) Register<pair_t, index_t>(count) name;
#define PAIR_UPDATE(name, index_t, update, ...)              \
    RegisterAction<pair_t, index_t, bit<8>>(name) update = { \
        void apply(inout pair_t value, out bit<8> result) {  \
            result = 0;                                      \
            __VA_ARGS__                                      \
        }                                                    \
    };
#define EXECUTE(update, index, result) result = update.execute(index)

#define WORD_REGISTER(name, index_t, count, new_word)                \
    Register<bit<32>, index_t>(count) name;                          \
    RegisterAction<bit<32>, index_t, bit<32>>(name) write_##name = { \
        void apply(inout bit<32> value, out bit<32> result) {        \
            value = new_word;                                        \
            result = value;                                          \
        }                                                            \
    };                                                               \
    RegisterAction<bit<32>, index_t, bit<32>>(name) read_##name = {  \
        void apply(inout bit<32> value, out bit<32> result) {        \
            result = value;                                          \
        }                                                            \
    };

#define PACKET_COUNTER(name, count) Counter<bit<64>, bit<8>>(count, CounterType_t.PACKETS) name;
#define COUNT(name, index) name.count(index)

#define HASHES                                             \
    Hash<bit<32>>(HashAlgorithm_t.CRC32) fingerprint_hash; \
    Hash<bit<16>>(HashAlgorithm_t.CRC16) client_hash;
#define HASH(name, algorithm, result, ...) result = name.get(__VA_ARGS__)

// A register cannot be split, so it gets its stage before the prefix tables fill that.
#define STAGE(number) @stage(number)

// Prefixes go into SRAM, since the TCAM is far too small for them.
#define PREFIX_TABLE @alpm(1) @alpm_partitions(1024) @alpm_subtrees_per_partition(2)

// Judging every frame costs Tofino nothing, and only a first pass keeps the result.
#define IF_SERVER_HELLO
