// Works out how much data a segment holds, so that Ethernet padding is not taken for any.
#pragma once

control Lengths(in headers_t hdr, in bit<16> ip_length, out bit<16> payload_length) {
    bit<16> header_length;

    action set_header_length(bit<16> length) { header_length = length; }
    // An action of its own, or the compiler would fold it into later sums that Tofino cannot do.
    action measure_payload() { payload_length = ip_length |-| header_length; }

    // IPv4's length counts its own header, and IPv6's does not.
    @hidden table header_lengths {
        key = {
            hdr.ipv4.isValid() : exact;
            hdr.tcp.words : exact;
        }
        actions = { set_header_length; }
        const default_action = set_header_length(0);
#define WORDS(count)                                   \
    (true, count) : set_header_length(20 + 4 * count); \
    (false, count) : set_header_length(4 * count);
        const entries = {
            WORDS(5) WORDS(6) WORDS(7) WORDS(8) WORDS(9) WORDS(10)
            WORDS(11) WORDS(12) WORDS(13) WORDS(14) WORDS(15)
        }
    }

    apply {
        header_lengths.apply();
        measure_payload();
    }
}
