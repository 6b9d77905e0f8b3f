"""Lays a compiled policy out as the inspector reads it (ebpf-fallback/inspector/policy.h)."""

import json
import struct
import weakref
from ctypes import c_bool, c_char_p, c_size_t, c_uint32, c_void_p
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from tlsgate.errors import TlsgateError
from tlsgate.native.library import function
from tlsgate.policy.compiled import CompiledPolicy, Match, Network, Rulings
from tlsgate.registry import CIPHER_SUITES

NO_VLAN = 0xFFFF
_IN_SCOPE = 128
_NEVER = 2**64 - 1
_RULE = struct.Struct("=9QI3HB5x")

_new = function("tg_policy_new", c_void_p)
_free = function("tg_policy_free", None, c_void_p)
_set_rulings = function("tg_policy_set_rulings", None, c_void_p, *[c_char_p] * 3, c_uint32, c_bool)
_set_limits = function("tg_policy_set_limits", None, c_void_p, *[c_uint32] * 3, c_bool, c_bool)
_set_rules = function(
    "tg_policy_set_rules", c_bool, c_void_p, c_char_p, c_size_t, c_uint32, c_char_p, c_size_t
)


def mapped(address: IPv4Address | IPv6Address) -> int:
    """The 128-bit number under which the engines know an address."""
    return int(address) | (0xFFFF << 32 if address.version == 4 else 0)


def address_range(network: Network | None) -> tuple[int, int]:
    if network is None:
        return 0, 2**128 - 1
    first = mapped(network.network_address)
    return first, first + (1 << network.max_prefixlen - network.prefixlen) - 1


class _Rule(NamedTuple):
    client: tuple[int, int]
    server: tuple[int, int]
    match: Match
    grants: int
    expires: int
    reason: int

    @property
    def under_client(self) -> bool:
        return self.client[1] - self.client[0] < self.server[1] - self.server[0]

    @property
    def filed_under(self) -> tuple[int, int]:
        return self.client if self.under_client else self.server

    def pack(self, enclosing: int) -> bytes:
        halves = [half for bound in self.client + self.server for half in divmod(bound, 2**64)]
        vlan = NO_VLAN if self.match.vlan is None else self.match.vlan
        port = self.match.port or 0
        return _RULE.pack(*halves, self.expires, self.reason, enclosing, port, vlan, self.grants)


def _rule(match: Match, grants: int, expires: int = _NEVER, reason: int = 0) -> _Rule:
    client, server = address_range(match.client), address_range(match.server)
    return _Rule(client, server, match, grants, expires, reason)


def _pack(rules: list[_Rule]) -> bytes:
    rules.sort(key=lambda rule: (rule.under_client, rule.filed_under[0], -rule.filed_under[1]))
    packed = []
    open_rules: list[tuple[int, bool, int]] = []
    for number, rule in enumerate(rules, 1):
        first, last = rule.filed_under
        while open_rules and (open_rules[-1][1] != rule.under_client or open_rules[-1][2] < first):
            open_rules.pop()
        packed.append(rule.pack(open_rules[-1][0] if open_rules else 0))
        open_rules.append((number, rule.under_client, last))
    return b"".join(packed)


def _table(rulings: Rulings) -> bytearray:
    table = bytearray([rulings.default]) * 65536
    for code_point, ruling in rulings.listed.items():
        table[code_point] = ruling
    return table


def _judges_groups(policy: CompiledPolicy) -> bool:
    groups = policy.groups
    return any((groups.default, *groups.listed.values(), policy.report_dh_below))


class PolicyImage:
    """A `struct tg_policy` at `pointer`, which lives as long as this object."""

    def __init__(self, policy: CompiledPolicy) -> None:
        self.policy = policy
        self.pointer: int = _new()
        weakref.finalize(self, _free, self.pointer)
        self._fill_rulings()
        self._fill_rules()
        _set_limits(
            self.pointer,
            policy.report_dh_below,
            policy.block_dh_below,
            policy.handshakes_per_second,
            policy.block_undetermined,
            policy.scopes is not None,
        )

    def _fill_rulings(self) -> None:
        policy = self.policy
        suites = _table(policy.cipher_suites)
        for code_point, suite in CIPHER_SUITES.items():
            suites[code_point] |= suite.key_exchange << 4
        tables = map(bytes, [_table(policy.versions), suites, _table(policy.groups)])
        _set_rulings(self.pointer, *tables, policy.explicit_curves, _judges_groups(policy))

    def _fill_rules(self) -> None:
        policy = self.policy
        text, offsets = bytearray(), {}
        for words in dict.fromkeys([policy.name, *(waiver.reason for waiver in policy.waivers)]):
            offsets[words] = len(text)
            text += json.dumps(words, ensure_ascii=False).encode() + b"\0"
        rules = [_rule(scope, _IN_SCOPE) for scope in policy.scopes or ()]
        for waiver in policy.waivers:
            expires = min(int(waiver.expires.timestamp()) * 10**9, _NEVER)
            rules.append(_rule(waiver.match, waiver.waives, expires, offsets[waiver.reason]))
        packed = _pack(rules)
        under_server = sum(not rule.under_client for rule in rules)
        if not _set_rules(self.pointer, packed, len(packed), under_server, bytes(text), len(text)):
            raise TlsgateError(f"policy {policy.name} has more exceptions than a gate can hold")
