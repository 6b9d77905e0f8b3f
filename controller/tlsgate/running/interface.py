"""A network interface that carries one of the XDP programs."""

import array
import errno
import fcntl
import os
import socket
import struct
from contextlib import suppress
from ctypes import c_int, c_uint32

from tlsgate.errors import TlsgateError
from tlsgate.native.library import function

_SIOCGIFFLAGS, _SIOCSIFFLAGS, _SIOCETHTOOL = 0x8913, 0x8914, 0x8946
_IFF_PROMISC = 0x100
_ETHTOOL_GLINK, _ETHTOOL_GFLAGS, _ETHTOOL_SFLAGS = 0x0A, 0x25, 0x26
_ETH_FLAG_RXVLAN, _ETH_FLAG_LRO = 1 << 8, 1 << 15
_ALTERING_OFFLOADS = _ETH_FLAG_RXVLAN | _ETH_FLAG_LRO

_query = function("tg_xdp_query", c_int, c_uint32)
_attach = function("tg_xdp_attach", c_int, c_uint32, c_int)


class Interface:
    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self.index = socket.if_nametoindex(name)
        except (OSError, ValueError):
            raise TlsgateError(f"there is no interface named {name}") from None

    def _ioctl(self, request: int, value: int = 0) -> int:
        with socket.socket(type=socket.SOCK_DGRAM) as handle:
            answer = fcntl.ioctl(handle, request, struct.pack("16sP16x", self.name.encode(), value))
        return int(struct.unpack_from("16xI", answer)[0])

    def _ethtool(self, command: int, value: int = 0) -> int:
        words = array.array("I", [command, value])
        self._ioctl(_SIOCETHTOOL, words.buffer_info()[0])
        return words[1]

    @property
    def has_carrier(self) -> bool:
        try:
            return bool(self._ethtool(_ETHTOOL_GLINK))
        except OSError:
            return False

    def has_gate(self) -> bool:
        """Whether it has one of our programs. Another's is an error."""
        found = _query(self.index)
        if found == -errno.EBUSY:
            raise TlsgateError(f"{self.name} has another XDP program; see tlsgate doctor")
        if found < 0:
            raise TlsgateError(f"cannot look at XDP on {self.name}: {os.strerror(-found)}")
        return bool(found)

    def reserve(self) -> socket.socket:
        """Keep other controllers off it for as long as the socket is open."""
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(f"\0tlsgate-interface-{self.index}")
        except OSError:
            lock.close()
            raise TlsgateError(f"a running tlsgate is using {self.name}") from None
        return lock

    def _set_promiscuous(self, wanted: bool) -> None:
        flags = self._ioctl(_SIOCGIFFLAGS) & ~_IFF_PROMISC
        self._ioctl(_SIOCSIFFLAGS, flags | _IFF_PROMISC * wanted)

    def attach(self, program: int) -> None:
        # A driver that cannot do without them leaves them on, which `doctor` reports.
        with suppress(OSError):
            self._ethtool(_ETHTOOL_SFLAGS, self._ethtool(_ETHTOOL_GFLAGS) & ~_ALTERING_OFFLOADS)
        if failure := _attach(self.index, program):
            raise TlsgateError(
                f"{self.name} does not take a native XDP program ({os.strerror(-failure)}); "
                "see tlsgate doctor"
            )
        self._set_promiscuous(True)

    def detach(self) -> bool:
        """False if it had no program of ours."""
        if _query(self.index) == -errno.EBUSY or not self.has_gate():
            return False
        if failure := _attach(self.index, -1):
            raise TlsgateError(f"cannot take XDP off {self.name}: {os.strerror(-failure)}")
        self._set_promiscuous(False)
        return True

    def raw_socket(self, ether_type: int = 0) -> socket.socket:
        """A socket that sends frames, and receives those of one type."""
        try:
            raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
        except PermissionError:
            raise TlsgateError(f"no privilege to send on {self.name}: run this as root") from None
        raw.bind((self.name, ether_type))
        return raw
