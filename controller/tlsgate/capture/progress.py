"""A line on the terminal that shows how far a long read has got."""

import sys
import time
from typing import Self

_FIRST_AFTER_SECONDS = 0.5
_EVERY_SECONDS = 0.2
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, total: int | None) -> None:
        self.done = 0
        self._total = total
        self._due = time.monotonic() + _FIRST_AFTER_SECONDS
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def show(self, position: int, handshakes: int) -> None:
        if time.monotonic() < self._due or not sys.stderr.isatty():
            return
        read = self.done + position
        share = f" ({min(read / self._total, 1):.0%})" if self._total else ""
        line = f"{read / 1e6:,.0f} MB read{share}, {handshakes:,} handshakes"
        # The cursor goes back, so that an event on the same terminal overwrites the line.
        print(f"{_CLEAR_LINE}{line}\r", end="", file=sys.stderr, flush=True)
        self._due = time.monotonic() + _EVERY_SECONDS
        self._shown = True
