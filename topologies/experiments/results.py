"""What every experiment leaves in build/experiments/: a CSV, a Markdown table and a plot."""

import csv
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tlsgate.errors import TlsgateError
from topologies.lab.prerequisites import ROOT, Deployment

Row = dict[str, Any]


def runnable(*deployments: Deployment) -> list[Deployment]:
    """Those that this machine can run. It says why it leaves one out."""
    if lack := Deployment.XDP.lacks():
        raise TlsgateError(lack)
    for deployment in deployments:
        if lack := deployment.lacks():
            progress(f"Leaving out {deployment}, so XDP runs alone: {lack}.")
    return [deployment for deployment in deployments if not deployment.lacks()]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output(name: str) -> Path:
    folder = ROOT / "build/experiments"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def select(rows: Sequence[Row], **values: object) -> list[Row]:
    return [row for row in rows if values.items() <= row.items()]


def column(rows: Sequence[Row], key: str, **values: object) -> list[Any]:
    return [row[key] for row in select(rows, **values)]


def percentile(values: Sequence[float], rank: float) -> float:
    return sorted(values)[int(len(values) * rank / 100)] if values else float("nan")


def write_csv(name: str, rows: Sequence[Row]) -> None:
    with output(f"{name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def figure(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)


def print_table(rows: Sequence[Row]) -> None:
    lines = [f"| {' | '.join(map(figure, row.values()))} |" for row in rows]
    print(f"\n| {' | '.join(rows[0])} |", "|---" * len(rows[0]) + "|", *lines, "", sep="\n")


@contextmanager
def plot(name: str, rows: int = 1, columns: int = 1, **sharing: Any) -> Iterator[Any]:
    """Yields a grid of axes. The legend, below them, is that of the first."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator
    from PIL import Image

    page = Figure((max(7, 3.1 * columns), 1 + 2.3 * rows), dpi=90, layout="constrained")
    grid = page.subplots(rows, columns, squeeze=False, **sharing)
    yield grid
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
        if axes.get_yscale() == "log":
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                axis.set_major_formatter("{x:,g}")
                axis.set_minor_formatter("")
    legend = grid[0, 0].get_legend_handles_labels()
    page.legend(*legend, loc="outside lower center", ncols=5 if columns > 2 else 3, frameon=False)
    page.savefig(path := output(f"{name}.png"))
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)


def conclude(claims: Mapping[str, bool]) -> None:
    """Prints each claim, and ends with status 1 unless all of them hold."""
    for claim, holds in claims.items():
        print("holds:" if holds else "FAILS:", claim)
    print(f"\nThe CSV and the plot are in {output('')}")
    if not all(claims.values()):
        sys.exit(1)
