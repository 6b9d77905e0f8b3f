// The headers and the metadata, in the order in which a frame meets them.
#pragma once

#define PUNT_ETHER_TYPE 0x88b5
#define RETURN_ETHER_TYPE 0x88b6
#define PUNT_ADDRESSES 96w0x020000000001020000000002

// The bits of a shim's flags, as in ebpf-fallback/gate/shim.h.
#define FROM_INSIDE 1
#define COPY 2
#define MARKED 4
#define OPENING 8
#define DECIDED 16

// A slot's state is also the flags of its punts.
#define REFUSED 32
#define DOUBTED 64  // a second hello has moved the mark, so only the inspector knows the answer
#define LIVE 128    // the client may yet complete this handshake
#define PASSED 0
#define PENDING (MARKED | LIVE)
#define PENDING_IN_SYN (PENDING | OPENING)
#define BLOCKED (MARKED | REFUSED | LIVE)

// What the inspector asks of the switch.
#define NO_ORDER 0
#define ORDER_LOOK_UP 1
#define ORDER_CLAIM 2
#define ORDER_PASS 3
#define ORDER_BLOCK 4
#define ORDER_CLOSE 5

#define TCP_FIN 1
#define TCP_SYN 2
#define TCP_RST 4
#define TCP_URG 32

// For the rows of constant tables.
#define WATCHED MARKED &&& MARKED
#define WITH(flag) flag &&& flag
#define WITHOUT(flags) 0 &&& (flags)

// What the parser makes of a frame.
#define ORDINARY 0
#define CLIENT_HELLO 1
#define SERVER_HELLO 2
#define OPAQUE 3       // a tunnel or a later fragment: it could hide a handshake
#define UNPARSED 4     // IP options, extension headers or a first fragment: the inspector's job
#define DATAGRAM 5     // of a QUIC handshake, or a DTLS ClientHello
#define DTLS_FLIGHT 6  // any other DTLS record of epoch 0
#define LONG_HEADER 7  // QUIC of an unknown version, if the port says so

// What the first pass makes of a ServerHello.
#define FIRST_PASS 0
#define UNDECIDED 1
#define LET_THROUGH 2
#define WITHHOLD 3
#define FOUND_NO_ROOM 4

// Where a frame came from.
#define NOWHERE 0
#define INSIDE 1
#define OUTSIDE 2
#define INSPECTOR 3

typedef bit<128> address_t;
typedef bit<2> generation_t;

header ethernet_h {
    bit<96> addresses;
    bit<16> ether_type;
}

header shim_h {
    bit<8> flags;
    bit<8> generation;
    bit<16> in_port;
    bit<16> out_port;
    bit<8> order;
    bit<8> unused;
    bit<32> mark;
}

header flow_h {
    address_t client;
    address_t server;
    bit<16> client_port;
    bit<16> server_port;
}

header vlan_h {
    bit<4> priority;
    bit<12> id;
    bit<16> ether_type;
}

header ipv4_h {
    bit<8> version_and_length;
    bit<8> service;
    bit<16> total_length;
    bit<16> identification;
    bit<16> fragment;
    bit<8> time_to_live;
    bit<8> protocol;
    bit<16> checksum;
    bit<32> source;
    bit<32> destination;
}

header ipv6_h {
    bit<32> version_and_label;
    bit<16> payload_length;
    bit<8> next_header;
    bit<8> hop_limit;
    address_t source;
    address_t destination;
}

header ports_h {
    bit<16> source;
    bit<16> destination;
}

header udp_h {
    bit<32> length_and_checksum;
}

header tcp_h {
    bit<32> sequence;
    bit<32> acknowledged;
    bit<4> words;
    bit<4> reserved;
    bit<8> flags;
    bit<48> window_checksum_urgent;
}

#define TCP_OPTIONS(bytes) header options_##bytes##_h { bit<(8 * bytes)> options; }
TCP_OPTIONS(4)
TCP_OPTIONS(8)
TCP_OPTIONS(12)
TCP_OPTIONS(16)

// What a ServerHello's first pass tells its second. Tofino allows eight bytes.
struct findings_t {
    bit<16> version;
    bit<16> suite;
    bit<16> group;
    bit<8> notes;
}

// The notes are one byte, since a digest rounds each of its members up to whole bytes.
#define OUTCOME notes[2:0]
#define RESUMED notes[3:3]
#define GENERATION notes[5:4]
#define TAGGED notes[6:6]

struct headers_t {
    ethernet_h punt_ethernet;
    shim_h punt;
    ethernet_h ethernet;
    shim_h answer;
    flow_h flow;
    vlan_h outer_vlan;
    vlan_h inner_vlan;
    ipv4_h ipv4;
    ipv6_h ipv6;
    ports_h ports;
    udp_h udp;
    tcp_h tcp;
    options_16_h options_16;
    options_16_h options_32;
    options_4_h options_4;
    options_8_h options_8;
    options_12_h options_12;
}

// A ServerHello's extensions are each before or after the key share.
struct hello_t {
    bit<16> record_length;
    bit<16> message_length;
    bit<16> legacy_version;
    bit<8> session_id_length;
    bit<16> suite;
    bit<16> extensions_length;
    bit<16> share_length;
    bit<16> group;
    bit<16> version_before;
    bit<16> version_after;
    bit<1> has_version_before;
    bit<1> has_version_after;
    bit<1> has_key_before;  // a pre-shared key
    bit<1> has_key_after;
}

struct connection_t {
    address_t client;
    address_t server;
    bit<16> client_port;
    bit<16> server_port;
    bit<12> vlan;
    bit<1> tagged;
}

struct pair_t {
    bit<32> first;
    bit<32> second;
}

struct mode_t {
    generation_t generation;
    bit<1> enforcing;
    bit<1> scoped;
    bit<1> one_way;
    bit<32> rate_limit;
}

// What is known of a frame by the time that its way is chosen.
struct situation_t {
    bit<1> may_drop;
    bit<8> operation;
    bit<8> exceeded;
    bit<8> owns;
    bit<8> state;
}

// What the shared controls ask the target to do with a frame.
#define DROP 0
#define FORWARD 1
#define DIVERT 2
#define RESUBMIT 4
#define AND_COPY 8
#define AND_DIGEST 16
#define FORWARD_AND_COPY (FORWARD | AND_COPY)
#define FORWARD_AND_DIGEST (FORWARD | AND_DIGEST)
#define DIVERT_AND_DIGEST (DIVERT | AND_DIGEST)

struct punt_t {
    bit<8> flags;
    bit<8> generation;
    bit<16> in_port;
    bit<16> out_port;
    bit<32> mark;
}

#define SHIM                                                                       \
    {meta.punt.flags, meta.punt.generation, meta.punt.in_port, meta.punt.out_port, \
     NO_ORDER, 0, meta.punt.mark}

struct metadata_t {
    bit<2> side;
    bit<8> kind;
    bit<1> tunnel;  // by its UDP port
    bit<16> ip_length;
    connection_t connection;
    hello_t hello;
    bit<3> outcome;  // of the first pass, during the second
    KEPT findings_t findings;
    KEPT punt_t punt;
    bit<8> route;
    bit<9> punt_port;
}

#define DECISION(findings, mark)                                                          \
    {meta.connection.client, meta.connection.server, meta.connection.client_port,         \
     meta.connection.server_port, meta.connection.vlan, findings.version, findings.suite, \
     findings.group, mark, findings.notes}

// One for each decision. Tofino allows 47 bytes.
struct decision_t {
    address_t client;
    address_t server;
    bit<16> client_port;
    bit<16> server_port;
    bit<12> vlan;
    bit<16> version;
    bit<16> suite;
    bit<16> group;
    bit<16> mark;
    bit<8> notes;
}
