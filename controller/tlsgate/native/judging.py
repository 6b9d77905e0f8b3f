"""Judges recorded events again, with the C code that the engines use."""

import ctypes
import json
import struct
import time
from collections.abc import Mapping
from ctypes import c_char_p, c_size_t, c_uint64, c_void_p
from ipaddress import ip_address
from typing import Any, NamedTuple

from tlsgate.native.library import function
from tlsgate.native.policy_image import NO_VLAN, PolicyImage, mapped
from tlsgate.policy.compiled import CompiledPolicy
from tlsgate.registry import CIPHER_SUITES, KeyExchange

# The layouts and enumerations of ebpf-fallback/inspector/event.h.
_CONNECTION = struct.Struct("=16s16s3H2B")
_FINDINGS = struct.Struct("=4H8xI3Bx")
_VALUES = ("version_id", "cipher_suite_id", "group_id", "dh_bits")
_TRAITS = ("resumed", "retried", "encrypt_then_mac", "ocsp_stapled", "explicit_curve")
_HELLO_UNFINISHED, _GROUP_AWAITED, _ALL_KNOWN = 1, 3, 4
_LONGEST_EVENT = 6144
TROUBLES = (
    "malformed",
    "fragmented",
    "timeout",
    "gap",
    "truncated",
    "aborted",
    "unknown_key_exchange",
    "unsupported_version",
)

_try = function("tg_policy_try", c_size_t, c_void_p, c_char_p, c_char_p, c_uint64, c_char_p)


class Judgement(NamedTuple):
    verdict: str
    reasons: list[str]
    blocked: bool
    exception: str | None


def _connection(event: Mapping[str, Any]) -> bytes:
    client, server = (ip_address(event.get(key) or "::") for key in ("client_ip", "server_ip"))
    vlan = event.get("vlan")
    return _CONNECTION.pack(
        mapped(client).to_bytes(16),
        mapped(server).to_bytes(16),
        event.get("client_port") or 0,
        event.get("server_port") or 0,
        NO_VLAN if vlan is None else vlan,
        0,
        server.version == 6,
    )


def _progress(event: Mapping[str, Any], trouble: str | None) -> int:
    suite = CIPHER_SUITES.get(event.get("cipher_suite_id") or -1)
    layout = suite.key_exchange if suite else KeyExchange.UNKNOWN
    group_keys = ("group_id", "dh_bits", "resumed", "explicit_curve")
    if trouble and (event.get("version_id") is None or layout == KeyExchange.TLS13):
        return _HELLO_UNFINISHED
    if trouble and not any(event.get(key) for key in group_keys):
        return _GROUP_AWAITED
    return _HELLO_UNFINISHED if trouble else _ALL_KNOWN


def _findings(event: Mapping[str, Any]) -> bytes:
    version, suite, group, dh_bits = (event.get(key) or 0 for key in _VALUES)
    has = sum(1 << bit for bit, key in enumerate(_VALUES) if event.get(key) is not None)
    traits = sum(1 << bit for bit, key in enumerate(_TRAITS) if event.get(key))
    trouble = next((reason for reason in event.get("reasons") or () if reason in TROUBLES), None)
    number = TROUBLES.index(trouble) + 1 if trouble else 0
    progress = _progress(event, trouble)
    return _FINDINGS.pack(version, suite, group, has, dh_bits, traits, progress, number)


class Judge:
    def __init__(self, policy: CompiledPolicy) -> None:
        self._image = PolicyImage(policy)
        self._line = ctypes.create_string_buffer(_LONGEST_EVENT)

    def judge(self, event: Mapping[str, Any]) -> Judgement:
        """What an enforcing gate would make of the event now. A missing key counts as null."""
        pointer, now = self._image.pointer, time.time_ns()
        length = _try(pointer, _connection(event), _findings(event), now, self._line)
        again = json.loads(ctypes.string_at(self._line, length))
        blocked = again["action"] == "blocked"
        return Judgement(again["verdict"], again["reasons"], blocked, again["exception"])
