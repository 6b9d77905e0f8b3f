"""Reads, sends and reshapes the frames that the lab's hosts exchange."""

import socket
import struct
from dataclasses import dataclass
from typing import Self

from topologies.lab.network import Node

IPV4, IPV6 = b"\x08\x00", b"\x86\xdd"
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10
_MACS, _ETHERNET = 12, 14
_CUSTOMER_TAG, _SERVICE_TAG = b"\x81\x00", b"\x88\xa8"
_ETH_P_ALL, _SO_RCVBUFFORCE = 3, 33
_SOL_PACKET, _PACKET_AUXDATA, _PACKET_IGNORE_OUTGOING = 263, 8, 23
_AUXDATA, _VLAN_VALID = struct.Struct("I12xHH"), 0x10


class Port:
    """An interface's frames, exactly as they were on the wire."""

    def __init__(self, node: Node, interface: str) -> None:
        self.socket = node.cleanups.enter_context(node.socket(socket.AF_PACKET, socket.SOCK_RAW))
        self.socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 64 << 20)
        self.socket.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
        self.socket.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        self.socket.bind((interface, _ETH_P_ALL))

    def receive(self) -> bytes:
        frame, [(_, _, auxdata)], _, _ = self.socket.recvmsg(16384, 64)
        status, tag, tag_type = _AUXDATA.unpack(auxdata)
        # The kernel always takes the outer tag off.
        if status & _VLAN_VALID:
            return frame[:_MACS] + struct.pack("!HH", tag_type, tag) + frame[_MACS:]
        return frame


def tagged(frame: bytes, vlans: tuple[int, ...]) -> bytes:
    """Adds one tag, or two with the outer one first."""
    types = (_SERVICE_TAG, _CUSTOMER_TAG)[2 - len(vlans) :]
    tags = b"".join(kind + vlan.to_bytes(2) for kind, vlan in zip(types, vlans, strict=True))
    return frame[:_MACS] + tags + frame[_MACS:]


def untagged(frame: bytes) -> bytes:
    while frame[_MACS:_ETHERNET] in (_CUSTOMER_TAG, _SERVICE_TAG):
        frame = frame[:_MACS] + frame[_MACS + 4 :]
    return frame


def checksum(data: bytes) -> bytes:
    # The ones' complement sum of 16-bit words is the whole number's remainder.
    return (-int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)


@dataclass(frozen=True)
class Segment:
    """A TCP segment in an untagged frame."""

    frame: bytes
    ip: bytes
    tcp: bytes
    payload: bytes

    @classmethod
    def of(cls, frame: bytes) -> Self | None:
        kind, packet = frame[_MACS:_ETHERNET], frame[_ETHERNET:]
        if kind == IPV4 and packet[9] == socket.IPPROTO_TCP:
            start, end = (packet[0] & 15) * 4, int.from_bytes(packet[2:4])
        elif kind == IPV6 and packet[6] == socket.IPPROTO_TCP:
            start, end = 40, 40 + int.from_bytes(packet[4:6])
        else:
            return None
        data = start + (packet[start + 12] >> 4) * 4
        return cls(frame, packet[:start], packet[start:data], packet[data:end])

    @property
    def is_ipv6(self) -> bool:
        return self.ip[0] >> 4 == 6

    @property
    def addresses(self) -> tuple[bytes, bytes]:
        """The source and the destination."""
        return (self.ip[8:24], self.ip[24:40]) if self.is_ipv6 else (self.ip[12:16], self.ip[16:20])

    @property
    def sequence(self) -> int:
        return int.from_bytes(self.tcp[4:8])

    @property
    def flags(self) -> int:
        return self.tcp[13]

    def carrying(self, payload: bytes, offset: int = 0) -> Self:
        """The same segment with another payload, `offset` bytes further into the stream."""
        ip, tcp = bytearray(self.ip), bytearray(self.tcp)
        size = len(tcp) + len(payload)
        if self.is_ipv6:
            ip[4:6] = size.to_bytes(2)
        else:
            ip[2:4], ip[10:12] = (len(ip) + size).to_bytes(2), bytes(2)
            ip[10:12] = checksum(bytes(ip))
        tcp[4:8], tcp[16:18] = ((self.sequence + offset) % 2**32).to_bytes(4), bytes(2)
        if offset + len(payload) < len(self.payload):
            tcp[13] &= ~FIN
        pseudo_header = b"".join(self.addresses) + struct.pack("!HH", socket.IPPROTO_TCP, size)
        tcp[16:18] = checksum(pseudo_header + tcp + payload)
        return type(self)(
            self.frame[:_ETHERNET] + ip + tcp + payload, bytes(ip), bytes(tcp), payload
        )
