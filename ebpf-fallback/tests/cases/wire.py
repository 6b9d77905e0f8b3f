"""Builds the frames of a TCP connection, and the shim that a switch puts before them."""

import struct
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address
from typing import NamedTuple

from scapy.utils import checksum

FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
HOP_BY_HOP, TCP, ROUTING, FRAGMENT, DESTINATION = 0, 6, 43, 44, 60
TIMESTAMPS = bytes.fromhex("0101080a 00000001 00000002")
ROUTER_ALERT = bytes.fromhex("94040000")
IPV6 = {"client": "2001:db8:1::1", "server": "2001:db8:2::1"}
_CLIENT_MAC, _SERVER_MAC = bytes.fromhex("02000000000c"), bytes.fromhex("02000000000d")


@cache
def _packed(address):
    return ip_address(address).packed


@dataclass(frozen=True)
class Connection:
    client: str = "10.1.0.1"
    server: str = "192.0.2.1"
    client_port: int = 40000
    server_port: int = 443
    # The numbers of each side's first data byte.
    client_start: int = 0x11110000
    server_start: int = 0x55550000
    vlans: tuple = ()
    ip_options: bytes = b""
    extensions: tuple = ()
    tcp_options: bytes = b""
    trailer: bytes = b""
    states_length: bool = True

    def frame(self, from_client, payload=b"", at=0, acks=0, flags=PSH | ACK, fragment=None):
        """`at` and `acks` count data bytes. `fragment` is a slice of the TCP segment."""
        way = 1 if from_client else -1
        addresses = b"".join((_packed(self.client), _packed(self.server))[::way])
        own, peer = (self.client_start, self.server_start)[::way]
        header = struct.pack(
            "!HHIIBBH",
            *(self.client_port, self.server_port)[::way],
            (own + at - bool(flags & SYN)) % 2**32,
            0 if flags == SYN else (peer + acks) % 2**32,
            20 + len(self.tcp_options) << 2,
            flags,
            65535,
        )
        rest = bool(flags & URG).to_bytes(2) + self.tcp_options + payload
        pseudo_header = addresses + struct.pack("!HH", TCP, 18 + len(rest))
        segment = header + checksum(pseudo_header + header + rest).to_bytes(2) + rest
        more = fragment and fragment.stop is not None
        network = self._ipv4 if len(addresses) == 8 else self._ipv6
        packet = network(addresses, segment[fragment or slice(None)], fragment, more)
        kinds = (0x88A8, 0x8100, 0x8100)[len(self.vlans) == 1 :]
        tags = b"".join(struct.pack("!HH", *tag) for tag in zip(kinds, self.vlans, strict=False))
        return b"".join((_SERVER_MAC, _CLIENT_MAC)[::way]) + tags + packet + self.trailer

    def ends(self):
        """As a returned frame names its flow."""
        addresses = (_packed(self.client), _packed(self.server))
        mapped = b"".join((bytes(10) + b"\xff\xff" + address)[-16:] for address in addresses)
        return mapped + struct.pack("!HH", self.client_port, self.server_port)

    def _ipv4(self, addresses, body, fragment, more):
        size = 20 + len(self.ip_options)
        length = size + len(body) if self.states_length else 0
        place = more << 13 | fragment.start // 8 if fragment else 0x4000
        head = struct.pack("!BxHHHBB", 0x40 | size // 4, length, 7, place, 64, TCP)
        tail = addresses + self.ip_options
        return b"\x08\x00" + head + checksum(head + tail).to_bytes(2) + tail + body

    def _ipv6(self, addresses, body, fragment, more):
        protocol = TCP
        if fragment:
            body, protocol = struct.pack("!BxHI", TCP, fragment.start | more, 7) + body, FRAGMENT
        for extension in reversed(self.extensions):
            body, protocol = bytes([protocol]) + bytes(7) + body, extension
        return (
            b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
        )


# As in ebpf-fallback/gate/shim.h.
PUNT, RETURN = 0x88B5, 0x88B6
FROM_INSIDE, COPY, MARKED, OPENING, DECIDED = 1, 2, 4, 8, 16
KNOWN_FLAGS = 31
NO_ORDER, LOOK_UP, CLAIM, PASS, BLOCK, CLOSE = range(6)
_SHIM, _FLOW_SIZE = struct.Struct("!12xHBBHHBxI"), 36


class Shim(NamedTuple):
    ether_type: int
    flags: int
    generation: int
    in_port: int
    out_port: int
    order: int = NO_ORDER
    mark: int = 0

    def pack(self):
        return _SHIM.pack(*self)

    @classmethod
    def split(cls, data):
        """The shim, the flow that a returned frame names, and the frame."""
        shim = cls(*_SHIM.unpack_from(data))
        end = _SHIM.size + _FLOW_SIZE * (shim.ether_type == RETURN)
        return shim, data[_SHIM.size : end], data[end:]
