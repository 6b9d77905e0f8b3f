// Tells which side a frame came from, and so who is the client, and where it goes on to.
#pragma once

control Ports(in headers_t hdr, inout metadata_t meta, in bit<9> ingress_port) {
    action set_ports(bit<16> port, bit<16> peer) {
        meta.punt.in_port = port;
        meta.punt.out_port = peer;
    }
    @name(".inside") action inside(bit<16> port, bit<16> peer) {
        address_t address = meta.connection.client;
        bit<16> number = meta.connection.client_port;
        meta.connection.client = meta.connection.server;
        meta.connection.server = address;
        meta.connection.client_port = meta.connection.server_port;
        meta.connection.server_port = number;
        meta.side = INSIDE;
        set_ports(port, peer);
    }
    @name(".outside") action outside(bit<16> port, bit<16> peer) {
        meta.side = OUTSIDE;
        set_ports(port, peer);
    }
    // The fallback link or the CPU port. Only these are believed when they send a shim.
    @name(".inspector") action inspector() {
        meta.side = INSPECTOR;
        set_ports(hdr.answer.in_port, hdr.answer.out_port);
    }
    @name(".ports") table ports {
        key = { ingress_port : exact @name("port"); }
        actions = { inside; outside; inspector; @defaultonly NoAction; }
        const default_action = NoAction;
        size = PORTS;
    }

    apply {
        ports.apply();
    }
}
