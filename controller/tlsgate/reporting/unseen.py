"""What the gate could not see, so that nobody takes a quiet report for a clean network."""

from collections import Counter

from tlsgate.reporting.document import Cell, Section, Share, Table
from tlsgate.reporting.kinds import NOT_SEEN
from tlsgate.reporting.remedies import OBSTACLES
from tlsgate.reporting.summary import Summary

_LIMITS = (
    "No log shows certificates or staples in TLS 1.3, encrypted renegotiation, the true name "
    "behind an Encrypted Client Hello, or connections that began before the gate or went around "
    "it. 'tlsgate status' counts the events that a running gate lost and the packets that it "
    "could not inspect."
)


def unseen(summary: Summary) -> Section:
    total = summary.selected.total()
    counts: Counter[str] = Counter()
    blocked: Counter[str] = Counter()
    for kind, count in summary.selected.items():
        for reason in kind.obstacles:
            counts[reason] += count
            blocked[reason] += count * (kind.action == "blocked")
    unjudged = Table(
        "Handshakes not judged in full",
        ["Reason", "Meaning", "Handshakes", "Share", "Blocked"],
        [
            [reason, OBSTACLES.get(reason, [None])[0], count, Share(count, total), blocked[reason]]
            for reason, count in counts.most_common()
        ],
        empty="None: nothing stood in the way of a verdict.",
    )
    ((nameless,),) = summary.rows("SELECT sum(handshakes) FROM server_kinds WHERE NOT named")
    missing = {
        "Server name: none was sent, or the ClientHello was not seen": nameless or 0,
        "Version and suite: no ServerHello was read": sum(
            count for kind, count in summary.selected.items() if kind.version_id is None
        ),
        "Group: the verdict came first, or the key exchange was not read": sum(
            count for kind, count in summary.selected.items() if kind.value("group") == NOT_SEEN
        ),
    }
    rows: list[list[Cell]] = [[what, n, Share(n, total)] for what, n in missing.items()]
    lacking = Table("Values missing from the log", ["Value", "Handshakes", "Share"], rows, _LIMITS)
    return Section("unseen", "What the gate could not see", [unjudged, lacking])
