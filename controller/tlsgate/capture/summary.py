"""What `tlsgate audit` prints: the verdicts, the servers behind them, and what was not seen."""

import json
from collections import Counter
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tlsgate.capture.scan import Counters
from tlsgate.reporting.document import counted
from tlsgate.terminal import safe, table

_MOST_ROWS_KEPT = 100_000
_TITLES = {"violation": "Violations", "undetermined": "Undetermined", "compliant": "Compliant"}


class Row(NamedTuple):
    server: str
    version: str | None
    cipher_suite: str | None
    group: str | None
    reasons: str


def _server(event: dict[str, Any]) -> str:
    address = event["server_ip"]
    host = event["server_name"] or (f"[{address}]" if ":" in address else address)
    transport = "" if event["transport"] == "tcp" else f" ({event['transport'].upper()})"
    return f"{host}:{event['server_port']}{transport}"


def _group(event: dict[str, Any]) -> str | None:
    if event["explicit_curve"]:
        return "explicit curve"
    return event["group"] or (f"{event['dh_bits']}-bit DH" if event["dh_bits"] else None)


def _moment(nanoseconds: int) -> str:
    return f"{datetime.fromtimestamp(nanoseconds // 10**9, UTC):%Y-%m-%d %H:%M:%S}"


class Summary:
    def __init__(self) -> None:
        self._rows: dict[str, Counter[Row]] = {verdict: Counter() for verdict in _TITLES}
        self._versions: Counter[str] = Counter()
        self._groups: Counter[str] = Counter()

    def add(self, tally: bytes) -> None:
        for event in map(json.loads, tally.splitlines()):
            count, rows = event["gate"], self._rows[event["verdict"]]
            reasons = ", ".join(event["reasons"])
            if event["exception"]:
                reasons += f" (exception: {event['exception']})"
            row = Row(
                _server(event), event["version"], event["cipher_suite"], _group(event), reasons
            )
            if len(rows) >= _MOST_ROWS_KEPT and row not in rows:
                row = Row("(other servers)", row.version, None, None, reasons)
            rows[row] += count
            self._versions[event["version"] or "not seen"] += count
            self._groups[_group(event) or "none"] += count

    def render(self, policy: str, counters: Counters, top: int | None) -> str:
        parts = [self._overview(safe(policy), counters)]
        parts += [self._section(verdict, top) for verdict, rows in self._rows.items() if rows]
        if unseen := counters.unseen():
            parts.append("\n  ".join(["Not judged", *unseen]))
        return "\n\n".join(parts)

    def _overview(self, policy: str, counters: Counters) -> str:
        total = counters.handshakes
        headline = f"{counted(total, 'handshake')} in {counted(counters.packets, 'packet')}"
        if counters.packets:
            headline += f", {_moment(counters.earliest)} to {_moment(counters.latest)} UTC"
        if not total:
            return headline
        compliant = total - counters.violations - counters.undetermined
        violations = counted(counters.violations, "violation")
        return (
            f"{headline}\n"
            f"Policy {policy}: {compliant:,} compliant, {violations}, "
            f"{counters.undetermined:,} undetermined\n"
            f"Versions: {_commonest(self._versions)}\n"
            f"Groups: {_commonest(self._groups)}"
        )

    def _section(self, verdict: str, top: int | None) -> str:
        rows = self._rows[verdict]
        ranked = sorted(rows, key=lambda row: (-rows[row], str(row)))
        shown = ranked[:top]
        columns = 5 if verdict == "compliant" else 6
        headers = ["Count", "Server", "Version", "Cipher suite", "Group", "Why"][:columns]
        body = [[f"{rows[row]:,}", *row][:columns] for row in shown]
        lines = [_TITLES[verdict], table(headers, body)]
        if rest := ranked[len(shown) :]:
            handshakes = counted(sum(rows[row] for row in rest), "more handshake")
            lines.append(f"... and {handshakes}; --top all lists them")
        return "\n".join(lines)


def _commonest(counts: Counter[str], most: int = 5) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    others = [("others", sum(count for _, count in ranked[most:]))] if ranked[most:] else []
    return ", ".join(f"{name} ({count:,})" for name, count in ranked[:most] + others)
