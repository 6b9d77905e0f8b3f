"""Put a report together."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from tlsgate.policy.loading import load
from tlsgate.reporting import parameters, servers
from tlsgate.reporting.document import Figure, Report, Section, Share, counted, listed
from tlsgate.reporting.events import Paths, distinct_logs, plain_errors
from tlsgate.reporting.guidelines import GUIDELINES, guidelines
from tlsgate.reporting.selection import Selection
from tlsgate.reporting.summary import Summary, summarise
from tlsgate.reporting.traffic import traffic
from tlsgate.reporting.unseen import unseen


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    # None is this machine's zone.
    zone: tzinfo | None = None
    top: int | None = 10
    # Policies to set beside the guidelines.
    policies: Sequence[str] = ()
    # Empty is all of them.
    sections: Sequence[str] = ()
    # What to call the input, when the logs are only a step on the way from it.
    sources: Sequence[str] = ()
    # What the reader should know of that input.
    notices: Sequence[str] = ()


@plain_errors()
def build_report(paths: Paths, options: Options) -> Report:
    official, own = [load(name) for name in GUIDELINES], [load(name) for name in options.policies]
    logs = distinct_logs(paths)
    summary = summarise(logs, options.selection, options.zone, options.top)
    builders: dict[str, Callable[[Summary], Section]] = {
        "traffic": traffic,
        "guidelines": lambda summary: guidelines(summary, official, own),
        "servers": servers.servers,
        "connections": servers.connections,
        "values": parameters.values,
        "adoption": parameters.adoption,
        "ranges": parameters.version_ranges,
        "unseen": unseen,
    }
    names = list(dict.fromkeys(options.sections or builders))
    if not options.sections and (options.selection.clients or options.selection.servers):
        names.sort(key=lambda name: name != "connections")
    scope = _scope(summary, options.sources or [log.name for log in logs], options.selection)
    notices = [*options.notices, *_notices(summary)]
    if not summary.selected:
        return Report(scope, notices, [], [])
    sections = [builders[name](summary) for name in names]
    return Report(scope, notices, _figures(summary), sections)


def _period(summary: Summary, rows: str) -> str:
    ((first, last),) = summary.rows(f"SELECT min(first), max(last) FROM {rows}")
    return f"{summary.clock(first)} to {summary.clock(last)}"


def _scope(summary: Summary, sources: Sequence[str], chosen: Selection) -> list[tuple[str, str]]:
    def moment(word: str, time: datetime | None) -> str:
        return f"{word} {time.astimezone(summary.zone):%F %T %Z}" if time else ""

    def some(names: Sequence[str]) -> str:
        return listed(names[:4], len(names))

    terms = [
        moment("since", chosen.since),
        moment("before", chosen.until),
        " or ".join(f"client {each}" for each in chosen.clients),
        " or ".join(f"server {each}" for each in chosen.servers),
    ]
    facts = {
        "Period": _period(summary, "minutes") if summary.selected else "",
        "Only": ", ".join(filter(None, terms)),
        "Policy": some(sorted({kind.policy for kind in summary.selected if kind.policy})),
        "Gates": some(sorted({kind.gate for kind in summary.selected if kind.gate})),
        "Source": some(sources),
    }
    return [(label, text) for label, text in facts.items() if text]


def _notices(summary: Summary) -> list[str]:
    notices = []
    if not summary.everything:
        notices.append("No handshake was recorded, so there is nothing to judge.")
    elif not summary.selected:
        notices.append(
            f"No handshake matches. The source holds {summary.everything.total():,}, from "
            f"{_period(summary, 'scan WHERE kind IS NOT NULL')}."
        )
    if summary.skipped:
        notices.append(f"Left out as cut off or damaged: {counted(summary.skipped, 'line')}.")
    return notices


def _figures(summary: Summary) -> list[Figure]:
    total = summary.selected.total()
    verdicts: Counter[str] = Counter()
    blocked = excepted = 0
    for kind, count in summary.selected.items():
        verdicts[kind.verdict] += count
        blocked += count * (kind.action == "blocked")
        excepted += count * (kind.exception is not None)
    ((clients,),) = summary.rows("SELECT count(client) FROM scan WHERE part = 'clients'")
    ((known,),) = summary.rows("SELECT count(DISTINCT server) FROM server_kinds")
    violations, undetermined = verdicts["violation"], verdicts["undetermined"]
    figures = [
        Figure("Handshakes", total, f"{counted(clients, 'client')}, {counted(known, 'server')}"),
        Figure("Violations", violations, f"{Share(violations, total)}, {excepted:,} excepted"),
        Figure("Blocked", blocked, f"{Share(blocked, total)} of all"),
        Figure("Undetermined", undetermined, f"{Share(undetermined, total)} of all"),
    ]
    for label, practice in (("TLS 1.3", "tls13"), ("Post-quantum", "post_quantum")):
        share = parameters.adopted(summary, practice)
        figures.append(Figure(label, share, f"{share.part:,} of {share.whole:,}"))
    return figures
