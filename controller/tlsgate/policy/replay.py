"""Judges recorded events by a candidate policy: each distinct case once, with the engines' code."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from ipaddress import ip_address
from typing import Any

from tlsgate.errors import TlsgateError
from tlsgate.native.judging import Judge, Judgement
from tlsgate.policy.compiled import CompiledPolicy, Network, Ruling
from tlsgate.policy.parameters import CIPHER_SUITES, GROUPS, VERSIONS
from tlsgate.registry import KeyExchange
from tlsgate.reporting.events import Connection
from tlsgate.terminal import safe

_FINDINGS = (
    *("version_id", "cipher_suite_id", "group_id", "dh_bits", "reasons"),
    *("resumed", "encrypt_then_mac", "explicit_curve"),
)
_CASE = (*_FINDINGS, "like_client", "like_server", "like_port", "like_vlan")
_EVENT_KEYS = (*_FINDINGS, "client_ip", "server_ip", "server_port", "vlan")
_NAMED = {"version": VERSIONS, "cipher_suite": CIPHER_SUITES, "group": GROUPS}
_RULES_BEHIND = {
    "version": ["versions"],
    "cipher_suite": ["cipher_suites"],
    "encrypt_then_mac": ["cipher_suites"],
    "group": ["groups", "explicit_curves"],
    "dh_bits": ["report_dh_below", "block_dh_below"],
}
_WITHOUT_GROUP = (KeyExchange.NONE, KeyExchange.UNKNOWN, KeyExchange.TLS13)


def replay(database: Connection, policy: CompiledPolicy) -> None:
    """Adds the view `replayed`: `events` with their `outcome`, `causes` and `group_unseen`."""
    matches = [*(waiver.match for waiver in policy.waivers), *(policy.scopes or ())]
    _stand_ins(database, "client", {match.client for match in matches if match.client})
    _stand_ins(database, "server", {match.server for match in matches if match.server})
    ports = sorted({match.port for match in matches if match.port})
    vlans = sorted({match.vlan for match in matches if match.vlan})
    case = ", ".join(_CASE)
    database.execute(f"""
        CREATE VIEW alike AS SELECT *,
            if(server_port IN (SELECT unnest({ports}::INT[])), server_port, NULL) AS like_port,
            if(vlan IN (SELECT unnest({vlans}::INT[])), vlan, NULL) AS like_vlan
        FROM events JOIN clients USING (client_ip) JOIN servers USING (server_ip);
        CREATE TABLE cases AS
        SELECT row_number() OVER () AS id, * FROM (SELECT DISTINCT {case} FROM alike)
    """)
    judge, judge_of = Judge(policy), cache(lambda reason: Judge(_part(policy, reason)))
    outcomes = []
    for number, *values in database.execute("FROM cases").fetchall():
        event = dict(zip(_EVENT_KEYS, values, strict=True))
        judgement = judge.judge(event)
        reasons = judgement.reasons if judgement.blocked else []
        if len(reasons) > 1:
            reasons = [each for each in reasons if judge_of(each).judge(event).blocked] or reasons
        causes = [_cause(reason, event) for reason in reasons]
        outcomes.append((number, _outcome(judgement), causes, _group_unseen(event)))
    columns = {"id": "BIGINT", "outcome": "TEXT", "causes": "TEXT[]", "group_unseen": "BOOL"}
    _create(database, "outcomes", columns, outcomes)
    same_case = " AND ".join(f"alike.{key} IS NOT DISTINCT FROM cases.{key}" for key in _CASE)
    database.execute(f"""
        CREATE VIEW replayed AS SELECT alike.*, outcome, causes, group_unseen
        FROM alike JOIN cases ON {same_case} JOIN outcomes USING (id)
    """)


def _stand_ins(database: Connection, side: str, prefixes: set[Network]) -> None:
    """Addresses with the same longest prefix in a policy fare alike, so one stands for them all."""
    starts = {(p.version, p.max_prefixlen - p.prefixlen, int(p.network_address)) for p in prefixes}
    host_bits = sorted({bits for _, bits, _ in starts})
    first: dict[object, str] = {}
    rows = []
    for (text,) in database.execute(f"SELECT DISTINCT {side}_ip FROM events").fetchall():
        try:
            address = ip_address(text)
        except ValueError:
            raise TlsgateError(f"an event's {side}_ip is no address: {safe(text)}") from None
        around = ((address.version, bits, int(address) >> bits << bits) for bits in host_bits)
        longest = next((start for start in around if start in starts), address.version)
        rows.append((text, first.setdefault(longest, text)))
    _create(database, f"{side}s", {f"{side}_ip": "TEXT", f"like_{side}": "TEXT"}, rows)


def _create(
    database: Connection, name: str, columns: dict[str, str], rows: Iterable[tuple[object, ...]]
) -> None:
    # DuckDB binds one JSON text far faster than it binds Python lists.
    document = json.dumps([dict(zip(columns, row, strict=True)) for row in rows])
    shape = json.dumps([columns])
    query = f"CREATE TABLE {name} AS SELECT unnest(from_json(?, '{shape}'), max_depth := 2)"
    database.execute(query, [document])


def _part(policy: CompiledPolicy, reason: str) -> CompiledPolicy:
    """The policy cut down to the rules behind one reason, to tell whether that one blocks."""
    lenient = CompiledPolicy(policy.name, explicit_curves=Ruling.ALLOW, block_undetermined=False)
    kept = ("waivers", *_RULES_BEHIND.get(reason, ["block_undetermined"]))
    return replace(lenient, **{field: getattr(policy, field) for field in kept})


def _outcome(judgement: Judgement) -> str:
    if judgement.blocked:
        return "blocked"
    if judgement.verdict == "compliant":
        return "compliant"
    return "reported" if judgement.exception is None else "waived"


def _cause(reason: str, event: Mapping[str, Any]) -> str:
    if parameter := _NAMED.get(reason):
        code_point = event[f"{reason}_id"]
        return "explicit curve" if code_point is None else parameter.name(code_point)
    if reason == "dh_bits":
        return f"{event['dh_bits']}-bit DH"
    return "no encrypt-then-MAC" if reason == "encrypt_then_mac" else f"undetermined ({reason})"


def _group_unseen(event: Mapping[str, Any]) -> bool:
    """Whether the recording gate gave its verdict before the key exchange came."""
    suite = CIPHER_SUITES.table.get(event["cipher_suite_id"])
    seen = any(event[key] for key in ("group_id", "dh_bits", "explicit_curve", "resumed"))
    return suite is not None and suite.key_exchange not in _WITHOUT_GROUP and not seen
