"""The two questions to the kernel that neither ip nor ethtool asks."""

import socket
import struct
from contextlib import suppress
from enum import IntFlag
from pathlib import Path

_HEADER, _ATTRIBUTE = struct.Struct("=IHH8x"), struct.Struct("=HH")
_NETLINK_GENERIC, _REQUEST, _ERROR = 16, 1, 2
_CONTROL_FAMILY, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 3, 1, 2
_GET_DEVICE, _DEVICE_INDEX, _DEVICE_XDP_FEATURES = 1, 1, 3
_GET_NAMESPACE_ID, _NAMESPACE_ID, _NAMESPACE_DESCRIPTOR = 90, 1, 3


class XdpFeature(IntFlag):
    BASIC = 1
    REDIRECT = 2
    MULTI_BUFFER = 32


def _ask(protocol: int, kind: int, command: int, attribute: int, value: bytes) -> dict[int, bytes]:
    """Sends one attribute, and returns those of the answer: none, if that is an error."""
    body = struct.pack("B3x", command) + _ATTRIBUTE.pack(4 + len(value), attribute) + value
    body += bytes(-len(body) % 4)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(body), kind, _REQUEST) + body)
        answer = kernel.recv(1 << 16)
    end, kind, _ = _HEADER.unpack_from(answer)
    attributes, at = {}, _HEADER.size + 4
    while kind != _ERROR and at < end:
        length, name = _ATTRIBUTE.unpack_from(answer, at)
        attributes[name] = answer[at + 4 : at + length]
        at += length + -length % 4
    return attributes


def xdp_features(index: int) -> XdpFeature | None:
    """None before Linux 6.3, which does not tell."""
    with suppress(KeyError):
        found = _ask(_NETLINK_GENERIC, _CONTROL_FAMILY, _GET_FAMILY, _FAMILY_NAME, b"netdev\0")
        [family] = struct.unpack("=H", found[_FAMILY_ID])
        found = _ask(_NETLINK_GENERIC, family, _GET_DEVICE, _DEVICE_INDEX, struct.pack("=I", index))
        return XdpFeature(*struct.unpack("=Q", found[_DEVICE_XDP_FEATURES]))
    return None


def namespace_path(number: int) -> Path | None:
    """The network namespace that this one knows by that number."""
    for path in (*Path("/run/netns").glob("*"), *Path("/proc").glob("[0-9]*")):
        path = path / "ns/net" if path.parent.name == "proc" else path
        with suppress(OSError), path.open("rb") as namespace:
            handle = struct.pack("=I", namespace.fileno())
            found = _ask(socket.NETLINK_ROUTE, _GET_NAMESPACE_ID, 0, _NAMESPACE_DESCRIPTOR, handle)
            if found.get(_NAMESPACE_ID) == struct.pack("=i", number):
                return path
    return None
