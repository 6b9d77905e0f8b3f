"""Who broke the gate's own policy: the worst servers, and the latest troubled connections."""

from collections.abc import Sequence

from tlsgate.reporting.document import Case, Cases, Section, Share, Table, counted, listed
from tlsgate.reporting.kinds import NOT_SEEN, REGISTRIES, Kind
from tlsgate.reporting.remedies import Remedies, causes
from tlsgate.reporting.summary import Summary

_ENDPOINT = "if(contains(server_ip, ':'), '[' || server_ip || ']', server_ip) || ':' || server_port"
_NO_VIOLATION = "No handshake broke the policy that it was logged under."


def servers(summary: Summary) -> Section:
    offenders = """
        SELECT server, sum(handshakes) FILTER (verdict = 'violation') AS violations,
            coalesce(sum(handshakes) FILTER (verdict = 'violation' AND action = 'blocked'), 0)
                AS blocked,
            sum(handshakes) AS total, bool_or(insecure AND verdict = 'violation') AS insecure
        FROM server_kinds GROUP BY server HAVING violations > 0
    """
    worst, more = summary.top_rows(
        offenders, "insecure DESC, blocked DESC, violations DESC, server"
    )
    most, _ = summary.top_rows(offenders, "violations DESC, server")
    names = [row[0] for row in worst + most]
    clients, endpoints, kinds = (
        _commonest(summary, names, by) for by in ("client", _ENDPOINT, "kind")
    )
    remedies, passes = Remedies(summary.everything), _passes(summary, names)
    cases = []
    for server, violations, blocked, total, insecure in worst:
        seen = [summary.kinds[int(key)] for key in kinds[server][0]]
        facts = [
            ("Violations", f"{violations:,} of {counted(total, 'handshake')}, {blocked:,} blocked"),
            ("Why", causes(seen)),
            ("Remedy", remedies.advise(seen, passes.get((server, seen[0].policy), ""))),
            ("Clients", listed(clients[server][0][: summary.top], clients[server][1])),
            ("Addresses", listed(endpoints[server][0][:3], endpoints[server][1])),
            *_exceptions(seen),
        ]
        cases.append(Case(server, ["insecure"] * insecure + ["blocked"] * (blocked > 0), facts))
    note = (
        "By the verdicts in the log. Servers with broken cryptography come first, then those "
        "blocked most. A server that cannot be changed needs an exception in the policy."
    )
    blocks: list[Cases | Table] = [Cases("", cases, note, more, _NO_VIOLATION)]
    if most != worst:
        headers = ["Server", "Violations", "Of its handshakes", "Blocked", "Clients"]
        rows = [
            [name, n, Share(n, total), blocked, clients[name][1]]
            for name, n, blocked, total, _ in most
        ]
        blocks.append(Table("Servers with the most violations", headers, rows, more=more))
    return Section("servers", "Worst servers", blocks)


def connections(summary: Summary) -> Section:
    # There can be millions, so they are ranked by a hash, and only the first are described.
    identity = "hash(client, server, kind)"
    latest, more = summary.top_rows(
        f"""
        SELECT {identity} AS id, bool_or(action = 'blocked') AS blocked, max(last) AS last
        FROM flows WHERE client IS NOT NULL GROUP BY id
        """,
        "blocked DESC, last DESC, id",
    )
    rows = summary.rows(
        f"""
        SELECT client, server, kind, action = 'blocked' AS blocked, sum(handshakes),
            min(first), max(last) AS last, arg_max(server_ip, last), arg_max(server_port, last)
        FROM flows WHERE {identity} IN (SELECT unnest(?::UBIGINT[])) GROUP BY ALL
        ORDER BY blocked DESC, last DESC, client, server, kind
        """,
        [row[0] for row in latest],
    )
    remedies, passes = Remedies(summary.everything), _passes(summary, [row[1] for row in rows])
    cases = []
    for client, server, key, blocked, count, first, last, address, port in rows:
        kind = summary.kinds[key]
        when = summary.clock(last)
        if count > 1:
            when += f", the last of {count:,} since {summary.clock(first)}"
        facts = [
            ("When", when),
            ("Why", causes([kind])),
            ("Remedy", remedies.advise([kind], passes.get((server, kind.policy), ""))),
            ("Server", f"{address} port {port} ({kind.transport}) chose {_choice(kind)}"),
            ("Gate", kind.gate or ""),
            *_exceptions([kind]),
        ]
        tags = ["blocked" if blocked else "let through", kind.verdict]
        cases.append(Case(f"{client} to {server}", tags, [fact for fact in facts if fact[1]]))
    note = "Blocked connections come first, then the latest."
    if not any(row[3] for row in rows):
        note = "The gate blocked none of these handshakes. The latest that it flagged come first."
    empty = "Every one of these handshakes was compliant, and none was blocked."
    return Section("connections", "Blocked and flagged", [Cases("", cases, note, more, empty)])


def _commonest(summary: Summary, names: Sequence[str], by: str) -> dict[str, tuple[list[str], int]]:
    """For each server, the values of an expression among its violations, and their number."""
    rows = summary.rows(
        f"""
        SELECT server, list(item ORDER BY handshakes DESC, item), count(*) FROM (
            SELECT server, coalesce(({by})::VARCHAR, '?') AS item, sum(handshakes) AS handshakes
            FROM flows WHERE verdict = 'violation' AND server IN (SELECT unnest(?::VARCHAR[]))
            GROUP BY ALL
        ) GROUP BY server
        """,
        names,
    )
    return {server: (items, count) for server, items, count in rows}


def _passes(summary: Summary, names: Sequence[str]) -> dict[tuple[str, str | None], str]:
    """A hint for each server that has also passed under the same policy, with any client."""
    rows = summary.rows(
        """
        SELECT server, policy, arg_max(kind, (last, kind)), max(last) FROM all_flows
        WHERE verdict = 'compliant' AND server IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL
        """,
        names,
    )
    return {
        (server, policy): f" It also passed, last on {summary.local(last):%F}, with "
        f"{_choice(summary.kinds[key])}: if it has not changed, update the client."
        for server, policy, key, last in rows
    }


def _choice(kind: Kind) -> str:
    values = [kind.value(parameter) for parameter in REGISTRIES]
    known = [value for value in values if value != NOT_SEEN and not value.startswith("none")]
    return ", ".join(known) or "nothing that the gate saw"


def _exceptions(kinds: Sequence[Kind]) -> list[tuple[str, str]]:
    reasons = sorted({kind.exception for kind in kinds if kind.exception})
    return [("Exception", listed(reasons[:3], len(reasons)))] if reasons else []
