"""Condense event logs, in one pass, into the few tables from which a report is written."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

from tlsgate.reporting import events
from tlsgate.reporting.kinds import FIELDS, Kind
from tlsgate.reporting.selection import SERVER_NAME, Selection

# Events outside the selection are kept: they show what a server can do, and what a policy accepts.
# To keep the flows few and narrow, a 64-bit hash stands for a kind, and only trouble has a client.
_CONDENSE = """
SELECT log, state, minute, verdict, selected, kind, coalesce(client, troubled) AS client,
    {name} IS NOT NULL AS named, coalesce({name}, server_ip) AS server, server_ip, server_port,
    CASE WHEN grouping(policy) = 0 THEN to_json(struct_pack({fields})) END AS description,
    CASE WHEN grouping(log) = 0 THEN 'minutes' WHEN grouping(policy) = 0 THEN 'kinds'
        WHEN grouping(troubled) = 0 THEN 'flows' ELSE 'clients' END AS part,
    count(*) AS handshakes, min(time) AS first, max(time) AS last
FROM (
    SELECT *, date_trunc('minute', time) AS minute,
        CASE WHEN state = 'event' THEN hash({fields}) END AS kind,
        CASE WHEN selected THEN client_ip END AS client,
        CASE WHEN verdict <> 'compliant' OR action = 'blocked' THEN client END AS troubled
    FROM (SELECT *, state = 'event' AND {condition} AS selected FROM lines)
) AS tagged
GROUP BY GROUPING SETS (
    (log, state, minute, verdict, selected),
    (kind, selected, {fields}),
    (kind, selected, troubled, server_name, server_ip, server_port),
    (tagged.client)
)
"""
_VIEWS = """
CREATE VIEW minutes AS
    SELECT minute, verdict, handshakes, first, last FROM scan WHERE part = 'minutes' AND selected;
CREATE VIEW all_flows AS
    SELECT kinds.*, selected, client, server, named, server_ip, server_port, handshakes, first, last
    FROM scan JOIN kinds USING (kind) WHERE part = 'flows';
CREATE VIEW flows AS FROM all_flows WHERE selected;
CREATE TABLE server_kinds AS
    SELECT kinds.*, server, named, handshakes FROM (
        SELECT kind, server, named, sum(handshakes)::BIGINT AS handshakes
        FROM flows GROUP BY ALL
    ) JOIN kinds USING (kind);
"""
_TRAITS = {
    "verdict": "VARCHAR",
    "action": "VARCHAR",
    "policy": "VARCHAR",
    "insecure": "BOOLEAN",
    "version_rank": "DOUBLE",
    "tls13": "BOOLEAN",
    "forward_secret": "BOOLEAN",
    "post_quantum": "BOOLEAN",
    "stapled": "BOOLEAN",
}


@dataclass(frozen=True)
class Summary:
    """The selected events by kind, and by `minutes`, `flows` and `server_kinds` in the database."""

    database: events.Connection
    kinds: dict[int, Kind]
    selected: Counter[Kind]
    everything: Counter[Kind]
    skipped: int
    zone: tzinfo | None
    # The length of a list. None is no limit.
    top: int | None

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.database.execute(query, parameters).fetchall()

    def top_rows(self, query: str, order: str) -> tuple[list[tuple[Any, ...]], int]:
        """The first rows of a query, and how many more it has."""
        self.database.execute(f"CREATE OR REPLACE TABLE ranked AS {query}")
        rows = self.rows(f"FROM ranked ORDER BY {order} LIMIT ?", self.top)
        return rows, self.rows("SELECT count(*) FROM ranked")[0][0] - len(rows)

    def local(self, moment: datetime) -> datetime:
        return moment.replace(tzinfo=UTC).astimezone(self.zone)

    def clock(self, moment: datetime) -> str:
        return f"{self.local(moment):%F %T %Z}"


def summarise(
    logs: Sequence[Path], selection: Selection, zone: tzinfo | None, top: int | None
) -> Summary:
    condition, values = selection.condition()
    query = _CONDENSE.format(fields=", ".join(FIELDS), name=SERVER_NAME, condition=condition)
    database = events.scan(logs, query, values)
    lines = "SELECT log, state, sum(handshakes) FROM scan WHERE part = 'minutes' GROUP BY ALL"
    skipped = events.account(logs, database.execute(lines).fetchall())
    summary = Summary(database, {}, Counter(), Counter(), skipped, zone, top)
    for key, description, selected, count in summary.rows(
        "SELECT kind, description, selected, handshakes FROM scan"
        " WHERE part = 'kinds' AND kind IS NOT NULL ORDER BY handshakes DESC, description"
    ):
        logged = json.loads(description)
        reasons = tuple(filter(None, logged["reasons"] or ()))
        kind = summary.kinds[key] = Kind(**logged | {"reasons": reasons})
        summary.everything[kind] += count
        if selected:
            summary.selected[kind] += count
    traits = [
        {"kind": key, "version": kind.value("version")}
        | {trait: getattr(kind, trait) for trait in _TRAITS}
        for key, kind in summary.kinds.items()
    ]
    database.execute(
        "CREATE TABLE kinds AS SELECT unnest(from_json(?, ?), recursive := true)",
        [json.dumps(traits), json.dumps([{"kind": "UBIGINT", "version": "VARCHAR"} | _TRAITS])],
    )
    database.execute(_VIEWS)
    return summary
