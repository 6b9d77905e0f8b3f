"""Everything that the controller writes to a switch.

A policy's entries need only be sound. What is left out, for want of room, the switch hands to the
inspector, which has the whole policy.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import finsy

from tlsgate import registry
from tlsgate.native.policy_image import address_range
from tlsgate.policy.compiled import Check, CompiledPolicy, Match, Network, Ruling, Rulings
from tlsgate.running.config import SwitchConfig
from tlsgate.switch.pipeline import COPY_SESSION, DIGEST

POLICY_TABLES = (
    "versions",
    "cipher_suites",
    "groups",
    "server_classes",
    "client_classes",
    "waivers",
    "scopes",
)
_BLOCKED_BITS = {
    "version_blocked": Check.VERSION,
    "suite_blocked": Check.CIPHER_SUITE,
    "group_blocked": Check.GROUP,
}
_SEEN_BY_SWITCH = Check.VERSION | Check.CIPHER_SUITE | Check.GROUP

Prefix = tuple[int, int]


class _Row(NamedTuple):
    match: dict[str, Any]
    action: str
    arguments: Mapping[str, int] = {}


def _prefix(network: Network | None) -> Prefix | None:
    first, last = address_range(network)
    length = 128 - (last - first).bit_length()
    return (first, length) if length else None


def _blocks(rulings: Rulings, value: int) -> int:
    return int(bool(rulings[value] & Ruling.BLOCK))


def _ruling_rows(rulings: Rulings, known: Iterable[int], action: str) -> Iterator[_Row]:
    for value in dict.fromkeys([*known, *rulings.listed]):
        yield _Row({"value": value}, action, {"blocked": _blocks(rulings, value)})


def _suite_rows(rulings: Rulings) -> Iterator[_Row]:
    for value, suite in registry.CIPHER_SUITES.items():
        tls13 = suite.key_exchange == registry.KeyExchange.TLS13
        blocking = Ruling.BLOCK | Ruling.BLOCK_WITHOUT_ETM if tls13 else Ruling.BLOCK
        blocked = bool(rulings[value] & blocking)
        # 0 is also what the parser leaves when it stops before the suite.
        if tls13 or (blocked and value):
            yield _Row({"value": value}, "rule_suite", {"blocked": +blocked, "tls13": +tls13})


def _classify(
    rules: Iterable[tuple[Any, ...]],
) -> tuple[dict[Prefix, int], list[tuple[Hashable, ...]]]:
    """Swap each rule's first field, a prefix, for a class, which goes to the rule's end.

    Prefixes for which the same rules hold, their own and those of the prefixes around them, share
    a class. None, for any address, stays None.
    """
    own: dict[Prefix, set[tuple[Hashable, ...]]] = {}
    classified: set[tuple[Hashable, ...]] = set()
    for prefix, *rest in rules:
        if prefix is None:
            classified.add((*rest, None))
        else:
            own.setdefault(prefix, set()).add(tuple(rest))
    numbers: dict[frozenset[tuple[Hashable, ...]], int] = {}
    classes = {}
    around: list[tuple[int, frozenset[tuple[Hashable, ...]]]] = [(2**128, frozenset())]
    for first, length in sorted(own):
        while around[-1][0] <= first:
            around.pop()
        holding = around[-1][1] | own[first, length]
        around.append((first + (1 << 128 - length), holding))
        classes[first, length] = numbers.setdefault(holding, len(numbers) + 1)
    classified |= {(*rest, number) for holding, number in numbers.items() for rest in holding}
    return classes, list(classified)


def _vlan_match(vlan: Any) -> dict[str, Any]:
    return {} if vlan is None else {"tagged": 1, "vlan": vlan}


def _waiver_row(port: Any, vlan: Any, waives: Any, server_class: Any, client_class: Any) -> _Row:
    match = {"port": port, "server_class": server_class, "client_class": client_class}
    match = {key: value for key, value in match.items() if value is not None}
    unwaived = {bit: 0 for bit, check in _BLOCKED_BITS.items() if not waives & check}
    return _Row(match | unwaived | _vlan_match(vlan), "waive")


def _exception_rows(policy: CompiledPolicy, room: int) -> dict[str, Iterable[_Row]]:
    rules = [
        (_prefix(match.server), _prefix(match.client), match.port, match.vlan, waives)
        for waiver in policy.waivers
        if (match := waiver.match, waives := waiver.waives & _SEEN_BY_SWITCH)[1]
    ]
    servers, by_server_class = _classify(rules[:room])
    clients, by_classes = _classify(by_server_class)
    return {
        "server_classes": (
            _Row({"address": p}, "set_server_class", {"number": n}) for p, n in servers.items()
        ),
        "client_classes": (
            _Row({"address": p}, "set_client_class", {"number": n}) for p, n in clients.items()
        ),
        "waivers": (_waiver_row(*rule) for rule in by_classes),
    }


def _scope_row(scope: Match) -> _Row:
    first, last = address_range(scope.client)
    mask = 2**128 - 1 - (last - first)
    return _Row(({"client": (first, mask)} if mask else {}) | _vlan_match(scope.vlan), "enforce")


def _entry(table: str, row: _Row, **details: Any) -> finsy.P4TableEntry:
    action = finsy.P4TableAction(row.action, **row.arguments)
    return finsy.P4TableEntry(table, match=finsy.P4TableMatch(row.match), action=action, **details)


def policy_entries(
    policy: CompiledPolicy, generation: int, schema: finsy.P4Schema
) -> list[finsy.P4TableEntry]:
    room = {table: schema.tables[table].size // 2 for table in POLICY_TABLES}
    tables: dict[str, Iterable[_Row]] = {
        "versions": _ruling_rows(policy.versions, registry.VERSIONS, "rule_version"),
        "cipher_suites": _suite_rows(policy.cipher_suites),
        "groups": _ruling_rows(policy.groups, registry.GROUPS, "rule_group"),
        "scopes": map(_scope_row, dict.fromkeys(policy.scopes or ())),
        **_exception_rows(policy, room["server_classes"]),
    }
    return [
        _entry(
            table,
            row._replace(match={"generation": generation, **row.match}),
            priority=int(table in ("waivers", "scopes")),
        )
        for table, rows in tables.items()
        for row in islice(rows, room[table])
    ]


def selector_entry(
    policy: CompiledPolicy, generation: int, enforcing: bool, one_way: bool, punt_port: int
) -> finsy.P4TableEntry:
    mode = {
        "generation": generation,
        "enforcing": int(enforcing),
        "scoped": int(enforcing and policy.scopes is not None),
        "one_way": int(one_way),
        "rate_limit": policy.handshakes_per_second,
        "punt_port": punt_port,
    }
    row = _Row({}, "set_mode", mode)
    return _entry("policy_selector", row, is_default_action=True, metadata=policy.name.encode())


def port_entries(config: SwitchConfig, forwarding: bool = True) -> list[finsy.P4TableEntry]:
    rows = [_Row({"port": port}, "inspector") for port in config.inspector_ports]
    for inside, outside in config.pairs if forwarding else []:
        rows.append(_Row({"port": inside}, "inside", {"port": inside, "peer": outside}))
        rows.append(_Row({"port": outside}, "outside", {"port": outside, "peer": inside}))
    return [_entry("ports", row) for row in rows]


def copy_session(punt_port: int) -> finsy.P4CloneSessionEntry:
    return finsy.P4CloneSessionEntry(COPY_SESSION, replicas=[punt_port])


def digest_entry() -> finsy.P4DigestEntry:
    return finsy.P4DigestEntry(
        DIGEST, max_list_size=256, max_timeout_ns=5_000_000, ack_timeout_ns=1_000_000_000
    )
