"""Text and tables for a terminal."""

import re
from collections.abc import Iterable, Sequence

NUMBER = re.compile(r"-|[<>]?[\d,]+(\.\d+)?%?")


def safe(text: str) -> str:
    """Spell out whatever could move the cursor, start an escape sequence or reorder a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Align cells, made safe, under their headers. None is a dash. There is no final newline."""
    body = [["-" if cell is None else safe(str(cell)) for cell in row] for row in rows]
    columns = []
    for header, *cells in zip(map(safe, headers), *body, strict=True):
        width = max(map(len, [header, *cells]))
        numeric = set(cells) - {"-"} and all(map(NUMBER.fullmatch, cells))
        pad = str.rjust if numeric else str.ljust
        columns.append([pad(cell, width) for cell in (header, *cells)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
