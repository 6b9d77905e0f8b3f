// Puts a frame back together. A diverted one has a shim in front.
#pragma once

control EmitFrame(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr.punt);
        packet.emit(hdr.ethernet);
        packet.emit(hdr.answer);
        packet.emit(hdr.flow);
        packet.emit(hdr.outer_vlan);
        packet.emit(hdr.inner_vlan);
        packet.emit(hdr.ipv4);
        packet.emit(hdr.ipv6);
        packet.emit(hdr.ports);
        packet.emit(hdr.udp);
        packet.emit(hdr.tcp);
        packet.emit(hdr.options_16);
        packet.emit(hdr.options_32);
        packet.emit(hdr.options_4);
        packet.emit(hdr.options_8);
        packet.emit(hdr.options_12);
    }
}
