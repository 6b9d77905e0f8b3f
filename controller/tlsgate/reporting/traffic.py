"""Handshakes over time and by hour of day, on the reader's clock."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from tlsgate.reporting.document import Cell, Chart, Column, Section, Table, counted
from tlsgate.reporting.summary import Summary

VERDICTS = ("compliant", "violation", "undetermined")
_MOST_COLUMNS, _MOST_ROWS, _MOST_TICKS = 170, 16, 7
_MONDAY = datetime(2001, 1, 1)
_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)

Counts = Sequence[tuple[datetime, str, int]]


class Step(NamedTuple):
    """A stretch of time. Months and years follow the calendar, so their length is only rough."""

    name: str
    length: timedelta
    label: str
    tick: str
    months: int = 0

    def number(self, moment: datetime) -> int:
        if self.months:
            return (moment.year * 12 + moment.month - 1) // self.months
        return (moment - _MONDAY) // self.length

    def start(self, number: int) -> datetime:
        if self.months:
            year, month = divmod(number * self.months, 12)
            return datetime(max(year, 1), month + 1, 1)
        return _MONDAY + number * self.length


_STEPS = [
    Step("minute", _MINUTE, "%F %H:%M", "%H:%M"),
    *(Step(f"{n} minutes", n * _MINUTE, "%F %H:%M", "%H:%M") for n in (5, 15, 30)),
    Step("hour", _HOUR, "%a %F %H:%M", "%H:%M"),
    *(Step(f"{n} hours", n * _HOUR, "%a %F %H:%M", "%a %H:%M") for n in (2, 6, 12)),
    Step("day", _DAY, "%a %F", "%-d %b"),
    Step("week", 7 * _DAY, "%F", "%-d %b"),
    Step("month", 30 * _DAY, "%Y-%m", "%b %Y", 1),
    Step("quarter", 91 * _DAY, "%Y-%m", "%b %Y", 3),
    *(Step(f"{n} years" if n > 1 else "year", n * 365 * _DAY, "%Y", "%Y", n * 12) for n in (1, 10)),
    Step("century", 36500 * _DAY, "%Y", "%Y", 1200),
]


def traffic(summary: Summary) -> Section:
    ((span,),) = summary.rows("SELECT max(minute) - min(minute) FROM minutes")
    # Every time zone is a whole number of quarter hours from UTC.
    grain = _MINUTE if span < _DAY else 15 * _MINUTE
    counts = [
        (summary.local(start).replace(tzinfo=None), verdict, count)
        for start, verdict, count in summary.rows(
            "SELECT time_bucket(?, minute), verdict, sum(handshakes) FROM minutes GROUP BY ALL",
            grain,
        )
    ]
    ((busiest, peak),) = summary.rows(
        "SELECT minute, sum(handshakes) AS n FROM minutes GROUP BY 1 ORDER BY n DESC, 1 LIMIT 1"
    )
    note = f"The busiest minute, {summary.local(busiest):%F %H:%M %Z}, had {peak:,}"
    note += f", or {peak / 60:,.1f} a second." if peak >= 60 else "."
    return Section("traffic", "Traffic", [_timeline(counts, note), _hours(counts)])


def _buckets(counts: Counts, most: int) -> tuple[Step, dict[datetime, list[int]]]:
    """Handshakes by verdict in the finest step that fits, with the empty steps too."""
    first, last = min(counts)[0], max(counts)[0]
    step = next((s for s in _STEPS if s.number(last) - s.number(first) < most), _STEPS[-1])
    totals: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for moment, verdict, count in counts:
        totals[step.number(moment)][verdict] += count
    return step, {
        step.start(number): [totals[number][verdict] for verdict in VERDICTS]
        for number in range(step.number(first), step.number(last) + 1)
    }


def _ticks(starts: Sequence[datetime], step: Step) -> dict[datetime, str]:
    """Labels for a few columns, each the first of a round stretch of time."""
    for coarse in _STEPS[_STEPS.index(step) :]:
        firsts = [b for a, b in pairwise(starts) if coarse.number(a) != coarse.number(b)]
        if len(firsts) < 2 * _MOST_TICKS:
            break
    if starts[0] == coarse.start(coarse.number(starts[0])):
        firsts.insert(0, starts[0])
    every = ceil(len(firsts) / _MOST_TICKS) or 1
    return {start: f"{start:{coarse.tick}}" for start in firsts[::every]}


def _timeline(counts: Counts, busiest: str) -> Chart:
    step, buckets = _buckets(counts, _MOST_COLUMNS)
    ticks = _ticks(list(buckets), step)
    shade = step.length <= _DAY and len({start.weekday() > 4 for start in buckets}) > 1
    columns = [
        Column(f"{start:{step.label}}", values, ticks.get(start, ""), shade and start.weekday() > 4)
        for start, values in buckets.items()
    ]
    coarse, buckets = _buckets(counts, _MOST_ROWS)
    table = Table(
        f"Handshakes per {coarse.name}",
        ["From", "Handshakes", "Compliant", "Violations", "Undetermined"],
        [[f"{start:{coarse.label}}", sum(values), *values] for start, values in buckets.items()],
        busiest,
    )
    note = busiest + (" Weekends are shaded." if shade else "")
    return Chart(f"Handshakes per {step.name}", note, VERDICTS, columns, True, table)


def _hours(counts: Counts) -> Chart:
    """The mean of each hour over the days that have events, within the time that the log covers."""
    first, last = min(counts)[0].replace(minute=0), max(counts)[0]
    totals: Counter[tuple[bool, int]] = Counter()
    for moment, _, count in counts:
        totals[moment.weekday() > 4, moment.hour] += count
    days = {moment.replace(hour=0, minute=0) for moment, _, _ in counts}
    covered = Counter(
        (day.weekday() > 4, hour)
        for day in days
        for hour in range(24)
        if first <= day.replace(hour=hour) <= last
    )
    columns = []
    rows: list[list[Cell]] = []
    for hour in range(24):
        label, keys = f"{hour:02}:00", [(False, hour), (True, hour)]
        means = [totals[key] / covered[key] if covered[key] else None for key in keys]
        columns.append(Column(label, [mean or 0 for mean in means], "" if hour % 4 else label))
        if means != [None, None]:
            rows.append([label, *(None if mean is None else f"{mean:,.1f}" for mean in means)])
    weekend = sum(day.weekday() > 4 for day in days)
    note = (
        f"The mean of {counted(len(days) - weekend, 'weekday')} and "
        f"{counted(weekend, 'weekend day')} with events."
    )
    table = Table("Handshakes by hour of day", ["Hour", "Weekday", "Weekend"], rows, note)
    return Chart(table.title, note, ("weekday", "weekend"), columns, False, table)
