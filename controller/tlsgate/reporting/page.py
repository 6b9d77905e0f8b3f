"""A report as one page that loads nothing and runs nothing."""

import os
import tempfile
from math import floor, log10
from pathlib import Path

import jinja2
from markupsafe import Markup

from tlsgate import __version__
from tlsgate.errors import TlsgateError
from tlsgate.reporting.document import Cases, Chart, Report, Share, Table, shown
from tlsgate.reporting.events import Paths
from tlsgate.reporting.report import Options, build_report
from tlsgate.terminal import NUMBER, safe

_DOCTYPE = b"<!doctype html"


def write_html(
    event_paths: Paths, output_path: str | os.PathLike[str], options: Options | None = None
) -> None:
    """Write the page for its owner alone to read. A failure leaves an earlier page as it was."""
    output = Path(output_path)
    check_output(output)
    page = render_html(build_report(event_paths, options or Options())).encode()
    if output.exists() and not output.is_file():
        output.write_bytes(page)
        return
    target = output.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".tlsgate-", dir=target.parent) as scratch:
            draft = Path(scratch, "page")
            draft.touch(0o600)
            draft.write_bytes(page)
            draft.replace(target)
    except OSError as error:
        raise TlsgateError(safe(f"{output}: {error.strerror}")) from None


def check_output(output: Path) -> None:
    """Refuse before the long work. `--html *.jsonl` would otherwise destroy the first log."""
    if output.is_dir() or not output.parent.is_dir():
        raise TlsgateError(safe(f"{output}: --html needs a file name in a directory that exists"))
    if output.is_file():
        with output.open("rb") as file:
            if file.read(len(_DOCTYPE)).lower() not in (b"", _DOCTYPE):
                raise TlsgateError(safe(f"{output}: exists and is not a page; not overwriting it"))


def render_html(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tlsgate.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else safe(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"shown": shown, "axis": _axis, "alignments": _alignments}
    templates.tests |= {
        each.__name__.lower(): lambda value, each=each: isinstance(value, each)
        for each in (Cases, Chart, Share)
    }
    return templates.get_template("page.html").render(report=report, version=__version__)


def _axis(chart: Chart) -> list[int]:
    """Round whole numbers from zero to just above the tallest column."""
    combine = sum if chart.stacked else max
    tallest = max(1, *(combine(column.values) for column in chart.columns))
    unit = 10 ** max(0, floor(log10(tallest / 4)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 4 * unit * factor >= tallest)
    return list(range(0, int(-(-tallest // step)) * step + 1, step))


def _alignments(table: Table) -> list[str]:
    """The class of each column."""
    return [
        "share"
        if isinstance(column[0], Share)
        else "number"
        if all(NUMBER.fullmatch(shown(cell)) for cell in column)
        else "text"
        for column in zip(*table.rows, strict=True)
    ]
