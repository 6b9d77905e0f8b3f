"""`policy plan`: who would break under a candidate policy, and why."""

from datetime import datetime
from typing import Any

from tlsgate.policy.model import Policy
from tlsgate.policy.replay import replay
from tlsgate.reporting.events import Connection, Paths, open_events
from tlsgate.terminal import safe, table

Plan = dict[str, Any]

_SHOWN_IN_A_CELL = 3
_TOTALS = """
SELECT count(*) AS handshakes,
    count(*) FILTER (outcome = 'blocked') AS blocked,
    count(*) FILTER (outcome = 'waived') AS waived,
    count(*) FILTER (outcome = 'reported') AS reported,
    count(*) FILTER (outcome = 'compliant') AS compliant,
    count(*) FILTER (outcome = 'blocked' AND action = 'blocked') AS already_blocked,
    count(*) FILTER (outcome <> 'blocked' AND action = 'blocked') AS no_longer_blocked,
    count(*) FILTER (outcome <> 'blocked' AND group_unseen) AS group_unseen
FROM replayed
"""
_BROKEN = """
CREATE TABLE broken AS
SELECT client_ip, server_ip, server_port, server_name, cause,
    count(*) AS failures, count(*) FILTER (cause = causes[1]) AS handshakes, max(time) AS last
FROM (SELECT *, unnest(causes) AS cause FROM replayed WHERE outcome = 'blocked') GROUP BY ALL
"""
_CLIENTS = "count(DISTINCT client_ip) AS clients"
_SERVERS = "count(DISTINCT (server_ip, server_port)) AS servers"
_BLOCKED = """sum(handshakes) AS blocked, list_sort(list(DISTINCT cause)) AS causes,
    strftime(max(last), '%Y-%m-%dT%H:%M:%SZ') AS last_seen"""
_NAMES = "list_sort(list_distinct(list(server_name))) AS server_names"
# For each list: what a row is, and what is told of it.
_LISTS = {
    "causes": ("cause", f"sum(failures) AS blocked, {_SERVERS}, {_CLIENTS}"),
    "servers": ("server_ip, server_port", f"{_NAMES}, {_CLIENTS}, {_BLOCKED}"),
    "clients": ("client_ip", f"{_SERVERS}, {_BLOCKED}"),
}
_OVER_THE_LIMIT = """
SELECT client_ip, max(handshakes) AS peak FROM (
    SELECT client_ip, count(*) AS handshakes FROM events
    GROUP BY client_ip, date_trunc('second', time) HAVING handshakes > {limit}
) GROUP BY ALL ORDER BY peak DESC, client_ip
"""


def plan(policy: Policy, logs: Paths, now: datetime, top: int | None) -> Plan:
    database = open_events(logs)
    replay(database, policy.compile(now))
    result: Plan = {"policy": policy.name, **_rows(database, _TOTALS)[0]}
    database.execute(_BROKEN)
    result["affected"] = _rows(database, f"SELECT {_SERVERS}, {_CLIENTS} FROM broken")[0]
    for name, (key, told) in _LISTS.items():
        busiest = f"SELECT {key} FROM broken GROUP BY ALL ORDER BY sum(handshakes) DESC, {key}"
        limit = f"LIMIT {top}" if top and name != "causes" else ""
        chosen = f"broken WHERE EXISTS (FROM ({busiest} {limit}) AS chosen WHERE {_same(key)})"
        query = f"SELECT {key}, {told} FROM {chosen} GROUP BY ALL ORDER BY blocked DESC, {key}"
        result[name] = _rows(database, query)
    rate = policy.handshakes_per_second
    result["over_rate_limit"] = _rows(database, _OVER_THE_LIMIT.format(limit=rate)) if rate else []
    return result


def _same(key: str) -> str:
    return " AND ".join(f"chosen.{k} IS NOT DISTINCT FROM broken.{k}" for k in key.split(", "))


def _rows(database: Connection, query: str) -> list[dict[str, Any]]:
    cursor = database.execute(query)
    keys = [column[0] for column in cursor.description]
    return [dict(zip(keys, row, strict=True)) for row in cursor.fetchall()]


def in_words(result: Plan) -> str:
    total = result["handshakes"]
    if not total:
        return "The logs hold no event, so they say nothing of who would break."
    headline = f"Enforcing {safe(result['policy'])} would block "
    headline += f"{result['blocked']:,} of {total:,} handshakes."
    outcomes = [
        (label, f"{result[key]:,}", _share(result[key], total))
        for key, label in (
            ("blocked", "blocked"),
            ("waived", "waived by an exception"),
            ("reported", "only reported"),
            ("compliant", "compliant"),
        )
    ]
    sections = [headline, table(("OUTCOME", "HANDSHAKES", "SHARE"), outcomes)]
    if result["blocked"]:
        sections += _who_breaks(result)
    notes = {
        "already_blocked": "Blocked in the logs too",
        "no_longer_blocked": "Blocked in the logs, but not by this policy",
        "group_unseen": "Logged without their key exchange, which may yet be blocked",
    }
    sections.append("\n".join(f"{say}: {result[k]:,}" for k, say in notes.items() if result[k]))
    if floods := [(row["client_ip"], f"{row['peak']:,}") for row in result["over_rate_limit"]]:
        sections.append(table(("CLIENT OVER THE RATE LIMIT", "PEAK A SECOND"), floods))
    return "\n\n".join(filter(None, sections))


def _who_breaks(result: Plan) -> list[str]:
    for server in result["servers"]:
        address = f"[{server['server_ip']}]" if ":" in server["server_ip"] else server["server_ip"]
        server["server"] = f"{address}:{server['server_port']}"
    layouts = {
        "causes": {
            "CAUSE": "cause",
            "BLOCKED": "blocked",
            "SERVERS": "servers",
            "CLIENTS": "clients",
        },
        "servers": {
            "SERVER": "server",
            "NAME": "server_names",
            "BLOCKED": "blocked",
            "CLIENTS": "clients",
            "WHY": "causes",
        },
        "clients": {
            "CLIENT": "client_ip",
            "BLOCKED": "blocked",
            "SERVERS": "servers",
            "WHY": "causes",
        },
    }
    sections = []
    for name, layout in layouts.items():
        rows = [[_cell(row[key]) for key in layout.values()] for row in result[name]]
        hidden = result["affected"].get(name, 0) - len(rows)
        more = f"\nand {hidden:,} more; --top 0 lists all {name}" if hidden > 0 else ""
        sections.append(table(list(layout), rows) + more)
    return sections


def _cell(value: str | int | list[str]) -> str | None:
    if isinstance(value, list):
        hidden = len(value) - _SHOWN_IN_A_CELL
        return ", ".join(value[:_SHOWN_IN_A_CELL]) + (f" +{hidden}" if hidden > 0 else "") or None
    return f"{value:,}" if isinstance(value, int) else value


def _share(part: int, whole: int) -> str:
    return "<0.1%" if 0 < part < whole / 1000 else f"{part / whole:.1%}"
