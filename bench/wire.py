"""Puts prepared frames on a veth, faster than one system call for each could."""

import ctypes
import socket
import struct
from collections.abc import Sequence

from topologies.lab.network import Node
from topologies.lab.waiting import PATIENCE

_HEADERS = 66
_MESSAGE = struct.Struct("16xPN32x")
_VECTORS = struct.Struct("PNPN")
_libc = ctypes.CDLL(None, use_errno=True)


def _address(data: bytes) -> int:
    return ctypes.cast(data, ctypes.c_void_p).value or 0


class Burst:
    """Frames laid out for sendmmsg. Equal payloads are kept once."""

    def __init__(self, frames: Sequence[bytes], payloads: dict[bytes, bytes] | None = None) -> None:
        self.count = len(frames)
        self._payloads = {} if payloads is None else payloads
        self._headers = b"".join(frame[:_HEADERS] for frame in frames)
        first = _address(self._headers)
        vectors = []
        for number, frame in enumerate(frames):
            payload = self._payloads.setdefault(frame[_HEADERS:], frame[_HEADERS:])
            header = first + number * _HEADERS
            vectors.append(_VECTORS.pack(header, _HEADERS, _address(payload), len(payload)))
        self._vectors = b"".join(vectors)
        places = range(_address(self._vectors), 2**64, _VECTORS.size)[: self.count]
        self._messages = bytearray().join(_MESSAGE.pack(place, 2) for place in places)
        self._first = ctypes.addressof((ctypes.c_char * 0).from_buffer(self._messages))

    def send(self, raw: socket.socket) -> None:
        sent = 0
        while sent < self.count:
            rest = ctypes.c_void_p(self._first + sent * _MESSAGE.size)
            sent += max(0, _libc.sendmmsg(raw.fileno(), rest, self.count - sent, 0))


def raw_socket(node: Node, ether_type: int = 0) -> socket.socket:
    """Sends on the node's interface, and receives the frames of one type."""
    raw = node.socket(socket.AF_PACKET, socket.SOCK_RAW)
    with node.entered():
        raw.bind(("eth0", ether_type))
    if ether_type:
        raw.settimeout(PATIENCE)
    return node.cleanups.enter_context(raw)
