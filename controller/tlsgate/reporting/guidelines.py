"""The same handshakes under each guideline, judged again by the code that the engines use."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from tlsgate.native.judging import Judge
from tlsgate.policy.model import Policy
from tlsgate.reporting.document import Cell, Section, Share, Table
from tlsgate.reporting.kinds import LABELS, NOT_SEEN, PARAMETER_OF, REGISTRIES, TLCP, Kind
from tlsgate.reporting.summary import Summary

GUIDELINES = ("nist", "nist-tls13", "bsi", "anssi", "acn")


@dataclass
class Tally:
    name: str
    verdicts: Counter[str] = field(default_factory=Counter)
    parameters: Counter[str] = field(default_factory=Counter)
    values: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, kind: Kind, count: int) -> None:
        self.verdicts[kind.verdict] += count
        for parameter, value in {
            PARAMETER_OF[check]: kind.failed_value(check) for check in reversed(kind.failed_checks)
        }.items():
            self.parameters[parameter] += count
            self.values[parameter, value] += count


def guidelines(summary: Summary, official: Sequence[Policy], own: Sequence[Policy]) -> Section:
    logged = Tally("as logged")
    choices: Counter[Kind] = Counter()
    for kind, count in summary.selected.items():
        logged.add(kind, count)
        choices[replace(kind, action=None, policy=None, exception=None, gate=None)] += count
    tallies = [*(_rejudged(choices, policy) for policy in (*official, *own)), logged]
    blocks = [
        _comparison(tallies, choices.total()),
        _violating(tallies, summary.top),
        _unmentioned(choices, official, summary.top),
    ]
    return Section("guidelines", "Guidelines", blocks)


def _rejudged(choices: Counter[Kind], policy: Policy) -> Tally:
    judge, tally = Judge(policy.compile()), Tally(policy.name)
    for kind, count in choices.items():
        # A gate that had its verdict may have read no further, but this policy may need the group.
        unread = ["truncated"] if kind.value("group") == NOT_SEEN else []
        verdict, reasons, *_ = judge.judge(vars(kind) | {"reasons": [*kind.reasons, *unread]})
        tally.add(replace(kind, verdict=verdict, reasons=tuple(reasons)), count)
    return tally


def _comparison(tallies: Sequence[Tally], total: int) -> Table:
    rows: list[list[Cell]] = [
        [
            tally.name,
            tally.verdicts["violation"],
            Share(tally.verdicts["violation"], total),
            *(Share(tally.parameters[parameter], total) for parameter in LABELS),
            tally.verdicts["undetermined"],
        ]
        for tally in tallies
    ]
    return Table(
        "Handshakes that break each guideline",
        ["Guideline", "Violations", "Share", "By version", "By suite", "By group", "Undetermined"],
        rows,
        f"Each guideline as it stands on {datetime.now():%F}. A handshake counts under every "
        "parameter that it fails. nist-tls13 is NIST's guideline without TLS 1.2. The last row "
        "holds the gate's own verdicts.",
    )


def _violating(tallies: Sequence[Tally], top: int | None) -> Table:
    most: Counter[tuple[str, str]] = Counter()
    for tally in tallies:
        most |= tally.values
    chosen = {key for tally in tallies for key, _ in tally.values.most_common(top)}
    rows: list[list[Cell]] = [
        [key[1], LABELS[key[0]].lower(), *(tally.values.get(key) for tally in tallies)]
        for key, _ in most.most_common()
        if key in chosen
    ]
    headers = ["Value", "Parameter", *(tally.name for tally in tallies)]
    note = "The commonest of each guideline, with the handshakes that it refuses for that value."
    return Table("Top violating values", headers, rows, note, len(most) - len(rows))


def _unmentioned(choices: Counter[Kind], official: Iterable[Policy], top: int | None) -> Table:
    counts: Counter[tuple[str, str, str]] = Counter()
    for parameter, label in LABELS.items():
        selections = [policy.rules.selections[f"{parameter}s"] for policy in official]
        for kind, count in choices.items():
            code = kind.tls_version if parameter == "version" else kind.code_point(parameter)
            if code is not None and not any(code in each.listed for each in selections):
                counts[kind.value(parameter), label.lower(), _category(kind, parameter)] += count
    rows: list[list[Cell]] = [
        [*key, count, Share(count, choices.total())] for key, count in counts.most_common(top)
    ]
    return Table(
        "Values that no guideline mentions",
        ["Value", "Parameter", "Category", "Handshakes", "Share"],
        rows,
        "Every guideline refuses these, but only by its silence. Some are newer than the "
        "guidelines, and some too old or too rare to be named.",
        len(counts) - len(rows),
    )


def _category(kind: Kind, parameter: str) -> str:
    code = kind.code_point(parameter) or 0
    entry = REGISTRIES[parameter].get(code)
    if entry is None:
        return "unknown or private code point"
    if weaknesses := kind.weaknesses(parameter):
        return f"insecure: {', '.join(weaknesses)}"
    if entry.post_quantum:
        return "post-quantum"
    if "drafts" in entry.classes:
        return "draft or vendor version"
    if (parameter, code) == ("version", TLCP) or "SM2" in entry.name or "SM4" in entry.name:
        return "Chinese national standard"
    if "GOST" in entry.name or entry.name.startswith("GC"):
        return "Russian national standard"
    if parameter == "cipher_suite" and not entry.forward_secret:
        return "no forward secrecy"
    return "CBC mode" if "cbc" in entry.classes else "other"
