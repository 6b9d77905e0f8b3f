"""What servers chose: versions, suites and groups, and how far good practice has spread."""

from collections import Counter

from tlsgate.reporting.document import Cell, Section, Share, Table
from tlsgate.reporting.kinds import LABELS
from tlsgate.reporting.summary import Summary

_PRACTICES = {
    "tls13": "TLS 1.3",
    "forward_secret": "Forward secrecy",
    "post_quantum": "Post-quantum key exchange",
    "stapled": "OCSP stapling in TLS 1.2",
}


def values(summary: Summary) -> Section:
    tables = []
    for parameter, label in LABELS.items():
        counts: Counter[str] = Counter()
        for kind, count in summary.selected.items():
            counts[kind.value(parameter)] += count
        rows: list[list[Cell]] = [
            [value, count, Share(count, counts.total())]
            for value, count in counts.most_common(summary.top)
        ]
        headers = [label, "Handshakes", "Share"]
        tables.append(Table(f"{label}s", headers, rows, more=len(counts) - len(rows)))
    versions, suites, groups = tables
    return Section("values", "What servers chose", [versions, groups, suites])


def adopted(summary: Summary, practice: str) -> Share:
    answers: Counter[bool | None] = Counter()
    for kind, count in summary.selected.items():
        answers[getattr(kind, practice)] += count
    return Share(answers[True], answers[True] + answers[False])


def adoption(summary: Summary) -> Section:
    rows: list[list[Cell]] = []
    for practice, label in _PRACTICES.items():
        ((using, known),) = summary.rows(
            f"SELECT count(DISTINCT server) FILTER ({practice}), count(DISTINCT server)"
            f" FROM server_kinds WHERE {practice} IS NOT NULL"
        )
        share = adopted(summary, practice)
        rows.append([label, share, share.whole, Share(using, known), known])
    note = (
        "Each share is of the handshakes that can tell: a resumption that agrees no new key says "
        "nothing of key exchange, and TLS 1.3 encrypts its staples. A server counts if it did so "
        "once. It staples only for clients that ask."
    )
    headers = ["Practice", "Handshakes", "Out of", "Servers", "Out of"]
    return Section("adoption", "Adoption", [Table("", headers, rows, note)])


def version_ranges(summary: Summary) -> Section:
    summary.database.execute("""
        CREATE OR REPLACE TABLE ranges AS
        SELECT server, arg_min(version, (version_rank, version)) AS lowest,
            arg_max(version, (version_rank, version)) AS highest,
            min(version_rank) AS low, max(version_rank) AS high, sum(handshakes) AS handshakes
        FROM server_kinds WHERE version_rank IS NOT NULL GROUP BY server
    """)
    pairs = summary.rows(
        "SELECT lowest, highest, count(*) FROM ranges GROUP BY ALL"
        " ORDER BY min(low) DESC, min(high) DESC, lowest, highest"
    )
    total = sum(count for *_, count in pairs)
    servers, more = summary.top_rows("FROM ranges", "low, high DESC, handshakes DESC, server")
    overview = Table(
        "Lowest and highest version seen",
        ["Lowest", "Highest", "Servers", "Share"],
        [[*pair, Share(pair[2], total)] for pair in pairs],
        "A server answers with the best that it shares with a client, so it may support more.",
    )
    oldest = Table(
        "Servers, oldest version first",
        ["Server", "Lowest", "Highest", "Handshakes"],
        [[*row[:3], row[5]] for row in servers],
        "Where the two differ, look for an old client, or an old host behind a shared name.",
        more,
    )
    return Section("ranges", "Versions by server", [overview, oldest])
