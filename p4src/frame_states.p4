// Parser states from Ethernet to the first bytes of the payload. A top file includes them in its
// parser, and provides the state `server_hello_or_not`.
//
// The connection is filled in as if the frame came from the outside. Nothing past the TCP or UDP
// header is consumed here, so a frame that ends early is forwarded as it came.

state ethernet {
    packet.extract(hdr.ethernet);
    transition select(hdr.ethernet.ether_type) {
        0x0800: ipv4;
        0x86dd: ipv6;
        0x8100: outer_vlan;
        0x88a8: outer_vlan;
        0x9100: outer_vlan;
        RETURN_ETHER_TYPE: answer;
        0x8847: opaque;
        0x8864: opaque;
        default: accept;
    }
}

state answer {
    packet.extract(hdr.answer);
    packet.extract(hdr.flow);
    meta.connection.client = hdr.flow.client;
    meta.connection.server = hdr.flow.server;
    meta.connection.client_port = hdr.flow.client_port;
    meta.connection.server_port = hdr.flow.server_port;
    transition accept;
}

state outer_vlan {
    meta.connection.tagged = 1;
    transition select(packet.lookahead<bit<32>>()[15:0]) {
        0x8100: first_of_two_vlans;
        0x88a8: first_of_two_vlans;
        0x9100: first_of_two_vlans;
        default: inner_vlan;
    }
}

state first_of_two_vlans {
    packet.extract(hdr.outer_vlan);
    transition inner_vlan;
}

state inner_vlan {
    packet.extract(hdr.inner_vlan);
    meta.connection.vlan = hdr.inner_vlan.id;
    transition select(hdr.inner_vlan.ether_type) {
        0x0800: ipv4;
        0x86dd: ipv6;
        0x8100: opaque;
        0x88a8: opaque;
        0x9100: opaque;
        0x8847: opaque;
        0x8864: opaque;
        default: accept;
    }
}

#define EXTRACT_IPV4                                        \
    packet.extract(hdr.ipv4);                               \
    MAP_IPV4(meta.connection.client, hdr.ipv4.destination); \
    MAP_IPV4(meta.connection.server, hdr.ipv4.source);      \
    meta.ip_length = hdr.ipv4.total_length;

state ipv4 {
    transition select(packet.lookahead<bit<32>>()[15:0]) {
        0: ipv4_without_length;
        default: ipv4_with_length;
    }
}

state ipv4_without_length {
    EXTRACT_IPV4
    transition unparsed;
}

state ipv4_with_length {
    EXTRACT_IPV4
    transition select(hdr.ipv4.version_and_length, hdr.ipv4.fragment, hdr.ipv4.protocol) {
        (0x45, 0 &&& 0x3fff, 6): tcp;
        (0x45, 0 &&& 0x3fff, 17): udp;
        (_, 0 &&& 0x1fff, 6): unparsed;
        (_, 0 &&& 0x1fff, 17): unparsed;
        (_, _, 6): opaque;
        (_, _, 17): opaque;
        (_, _, 4): opaque;
        (_, _, 41): opaque;
        (_, _, 47): opaque;
        (_, _, 51): opaque;
        default: accept;
    }
}

state ipv6 {
    packet.extract(hdr.ipv6);
    meta.connection.client = hdr.ipv6.destination;
    meta.connection.server = hdr.ipv6.source;
    meta.ip_length = hdr.ipv6.payload_length;
    transition select(hdr.ipv6.next_header, hdr.ipv6.payload_length) {
        (6, 0): unparsed;
        (6, _): tcp;
        (17, _): udp;
        (0, _): ipv6_extension;
        (43, _): ipv6_extension;
        (51, _): ipv6_extension;
        (60, _): ipv6_extension;
        (44, _): ipv6_fragment;
        (4, _): opaque;
        (41, _): opaque;
        (47, _): opaque;
        default: accept;
    }
}

// Neighbour discovery leans on ICMPv6 behind a hop-by-hop header, so that is never punted.
state ipv6_extension {
    transition select(packet.lookahead<bit<8>>()) {
        50: accept;
        58: accept;
        89: accept;
        default: unparsed;
    }
}

state ipv6_fragment {
    transition select(packet.lookahead<bit<32>>()[15:0]) {
        0 &&& 0xfff8: ipv6_extension;
        default: opaque;
    }
}

state tcp {
    packet.extract(hdr.ports);
    packet.extract(hdr.tcp);
    meta.connection.client_port = hdr.ports.destination;
    meta.connection.server_port = hdr.ports.source;
    transition select(hdr.tcp.words) {
        5: tcp_payload;
        6: options_4;
        7: options_8;
        8: options_12;
        4: accept;
        0 &&& 0xc: accept;
        default: options_16;
    }
}

state options_16 {
    packet.extract(hdr.options_16);
    transition select(hdr.tcp.words) {
        9: tcp_payload;
        10: options_4;
        11: options_8;
        12: options_12;
        default: options_32;
    }
}

state options_32 {
    packet.extract(hdr.options_32);
    transition select(hdr.tcp.words) {
        14: options_4;
        15: options_8;
        default: tcp_payload;
    }
}

#define LAST_OPTIONS(name)        \
    state name {                  \
        packet.extract(hdr.name); \
        transition tcp_payload;   \
    }

LAST_OPTIONS(options_4)
LAST_OPTIONS(options_8)
LAST_OPTIONS(options_12)

// The hello signatures here take all that the inspector's take, and little more.
state tcp_payload {
    transition select(packet.lookahead<bit<8>>()) {
        22: handshake_record;
        0x80 &&& 0xf0: ssl2_record;
        default: accept;
    }
}

// The record version, 0x03xx or TLCP, then the message type and the top byte of its length.
state handshake_record {
    transition select(packet.lookahead<bit<24>>()[15:0], packet.lookahead<bit<56>>()[15:0]) {
        (0x0100 &&& 0xfdf8, 0x0100): client_hello;
        (0x0100 &&& 0xfdf8, 0x0200): server_hello_or_not;
        default: accept;
    }
}

state client_hello {
    transition select(packet.lookahead<bit<88>>()[15:0]) {
        0x0100 &&& 0xfdf8: found_client_hello;
        default: accept;
    }
}

state ssl2_record {
    transition select(packet.lookahead<bit<40>>()[23:0]) {
        0x010002: ssl2_client_hello;
        0x010300 &&& 0xfffffc: ssl2_client_hello;
        default: accept;
    }
}

// The lengths of the session id and of the challenge.
state ssl2_client_hello {
    transition select(packet.lookahead<bit<88>>()[31:0]) {
        0 &&& 0xffefffc0: found_client_hello;
        default: accept;
    }
}

state found_client_hello {
    meta.kind = CLIENT_HELLO;
    transition accept;
}

state udp {
    packet.extract(hdr.ports);
    packet.extract(hdr.udp);
    meta.connection.client_port = hdr.ports.destination;
    meta.connection.server_port = hdr.ports.source;
    transition select(hdr.ports.destination) {
        2152: udp_tunnel;
        4789: udp_tunnel;
        6081: udp_tunnel;
        default: udp_payload;
    }
}

state udp_tunnel {
    meta.tunnel = 1;
    transition udp_payload;
}

// The same choice as ebpf-fallback/inspector/datagram_signature.h.
state udp_payload {
    transition select(packet.lookahead<bit<24>>()) {
        0x800000 &&& 0x800000: quic_version;
        0x14fefc &&& 0xfcfffc: dtls_record;
        0x140100 &&& 0xfcffff: dtls_record;
        default: accept;
    }
}

state quic_version {
    transition select(packet.lookahead<bit<40>>()[31:0]) {
        1: datagram;
        0x6b3343cf: datagram;
        0x709a50c4: datagram;
        0xff000010 &&& 0xfffffff0: datagram;
        0xff000020 &&& 0xfffffffc: datagram;
        0xfaceb000 &&& 0xffffff00: datagram;
        default: unknown_quic_version;
    }
}

state unknown_quic_version {
    transition select(packet.lookahead<bit<8>>(), packet.lookahead<bit<48>>()[7:0]) {
        (0xc0 &&& 0xc0, 0 &&& 0xe0): long_header;
        default: accept;
    }
}

// The record's type, its epoch, and the type of its first message.
state dtls_record {
    transition select(packet.lookahead<bit<8>>(), packet.lookahead<bit<40>>()[15:0],
                      packet.lookahead<bit<112>>()[7:0]) {
        (22, 0, 1): datagram;
        (_, 0, _): dtls_flight;
        default: accept;
    }
}

#define FOUND(name, what)  \
    state name {           \
        meta.kind = what;  \
        transition accept; \
    }

FOUND(opaque, OPAQUE)
FOUND(unparsed, UNPARSED)
FOUND(datagram, DATAGRAM)
FOUND(dtls_flight, DTLS_FLIGHT)
FOUND(long_header, LONG_HEADER)
