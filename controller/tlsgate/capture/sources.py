"""Capture files, standard input and interfaces, as the C library reads them."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from pathlib import Path

from tlsgate.errors import TlsgateError
from tlsgate.native.library import function
from tlsgate.terminal import safe

STANDARD_INPUT = "-"

_of_file = function("tg_source_of_file", c_void_p, c_int, c_int)
_of_interface = function("tg_source_of_interface", c_void_p, c_char_p)
_free = function("tg_source_free", None, c_void_p)
_failure = function("tg_source_failure", c_char_p, c_void_p)
_position = function("tg_source_position", c_uint64, c_void_p)
_dropped = function("tg_source_dropped", c_uint64, c_void_p)


class Source:
    def __init__(self, name: str, pointer: int | None) -> None:
        if pointer is None:
            raise MemoryError
        self.name = safe(name)
        self.pointer = pointer

    def close(self) -> None:
        _free(self.pointer)

    @property
    def failure(self) -> str | None:
        text: bytes | None = _failure(self.pointer)
        return None if text is None else safe(os.fsdecode(text))

    @property
    def position(self) -> int:
        return int(_position(self.pointer))

    @property
    def dropped(self) -> int:
        return int(_dropped(self.pointer))


def total_size(paths: Sequence[str]) -> int | None:
    """The bytes to be read, if that is known. Refuses a bad name before any work is done."""
    sizes = []
    for path in paths:
        if path == STANDARD_INPUT and sys.stdin.isatty():
            raise TlsgateError("standard input is a terminal; name a capture, or pipe one in")
        status = os.fstat(0) if path == STANDARD_INPUT else Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            raise TlsgateError(f"{safe(path)}: is a directory; name the captures in it")
        if path != STANDARD_INPUT and not os.access(path, os.R_OK):
            raise TlsgateError(f"{safe(path)}: Permission denied")
        sizes.append(status.st_size if stat.S_ISREG(status.st_mode) else None)
    return None if None in sizes else sum(filter(None, sizes))


@contextmanager
def open_capture(path: str, stop: int) -> Iterator[Source]:
    """Reading ends once the descriptor `stop` is readable."""
    piped = path == STANDARD_INPUT
    name = "standard input" if piped else path
    with (
        open(0 if piped else path, "rb", buffering=0, closefd=not piped) as file,
        closing(Source(name, _of_file(file.fileno(), stop))) as source,
    ):
        yield source


@contextmanager
def open_interface(name: str) -> Iterator[Source]:
    with closing(Source(name, _of_interface(os.fsencode(name)))) as source:
        if source.failure:
            raise TlsgateError(f"cannot capture on {source.name}: {source.failure}")
        yield source
