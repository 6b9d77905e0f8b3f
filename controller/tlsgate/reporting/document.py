"""What a report is made of. The terminal and the page show the same document."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Share:
    part: int
    whole: int

    @property
    def percent(self) -> float:
        return 100 * self.part / self.whole if self.whole else 0

    def __str__(self) -> str:
        """Rounding never turns a few into none, or most into all."""
        if not self.whole:
            return "-"
        if self.part in (0, self.whole):
            return f"{self.percent:.0f}%"
        if self.percent < 0.1:
            return "<0.1%"
        return ">99.9%" if self.percent > 99.9 else f"{self.percent:.1f}%"


Cell = str | int | Share | None


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    # Rows left out by --top.
    more: int = 0
    # Said in place of the table when there are no rows.
    empty: str = "None."


@dataclass(frozen=True)
class Case:
    """One server, or one client's trouble with one server."""

    title: str
    tags: Sequence[str]
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Cases:
    title: str
    cases: Sequence[Case]
    note: str
    more: int
    empty: str


@dataclass(frozen=True)
class Column:
    label: str
    # One for each series of the chart.
    values: Sequence[float]
    tick: str = ""
    shaded: bool = False


@dataclass(frozen=True)
class Chart:
    """Columns for the page, and a table that says the same in the terminal."""

    title: str
    note: str
    series: Sequence[str]
    columns: Sequence[Column]
    stacked: bool
    table: Table


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Table | Cases | Chart]


@dataclass(frozen=True)
class Figure:
    label: str
    value: Cell
    detail: str


@dataclass(frozen=True)
class Report:
    # Where the events come from, and which were chosen.
    scope: Sequence[tuple[str, str]]
    notices: Sequence[str]
    figures: Sequence[Figure]
    sections: Sequence[Section]


def shown(cell: Cell) -> str:
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(some: Sequence[str], total: int) -> str:
    return ", ".join(some) + (f" and {total - len(some):,} more" if total > len(some) else "")
