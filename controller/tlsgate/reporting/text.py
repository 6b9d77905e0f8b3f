"""A report as text for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from tlsgate.reporting.document import Cases, Chart, Report, Table, shown
from tlsgate.terminal import safe, table


def render_text(report: Report) -> str:
    parts = [_facts(report.scope), *map(_wrapped, report.notices)]
    figures = [(each.label, f"{shown(each.value)} ({each.detail})") for each in report.figures]
    parts.append(_facts(figures))
    for section in report.sections:
        parts.append(f"{section.title}\n{'=' * len(section.title)}")
        for block in section.blocks:
            parts.extend(_block(block.table if isinstance(block, Chart) else block))
    return "\n\n".join(filter(None, parts))


def _block(block: Table | Cases) -> Iterator[str]:
    if isinstance(block, Table):
        body = [table(block.headers, [list(map(shown, row)) for row in block.rows])]
        body = body if block.rows else []
    else:
        body = [
            f"{safe(case.title)}{''.join(f'  [{safe(tag)}]' for tag in case.tags)}\n"
            + _facts(case.facts, "  ")
            for case in block.cases
        ]
    if body and block.more:
        body[-1] += f"\n... and {block.more:,} more (--top all)"
    heading = f"{block.title}\n{'-' * len(block.title)}" if block.title else ""
    yield "\n".join(filter(None, [heading, _wrapped(block.note if body else block.empty)]))
    yield from body


def _facts(facts: Sequence[tuple[str, str]], indent: str = "") -> str:
    width = max((len(label) for label, _ in facts), default=0) + 2
    return "\n".join(_wrapped(text, f"{indent}{label:{width}}") for label, text in facts)


def _wrapped(text: str, label: str = "") -> str:
    return textwrap.fill(
        safe(text),
        min(shutil.get_terminal_size((100, 0)).columns, 100),
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
