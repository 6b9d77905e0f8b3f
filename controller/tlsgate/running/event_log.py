"""Appends events to the log, on a thread of its own, so that a slow disk delays no packet."""

import logging
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

LOGGER = logging.getLogger(__name__)
_MOST_WAITING_BYTES = 256 << 20
_CLOSING_SECONDS = 10


class EventLog:
    """With no path it writes to standard output."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._descriptor = self._open(path) if path else sys.stdout.fileno()
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._failing = False
        # Each of these is changed by one thread alone.
        self._bytes_queued = self._turned_away = 0
        self._bytes_done = self._unwritten = self.written = 0
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()

    @property
    def lost(self) -> int:
        return self._turned_away + self._unwritten

    def append(self, lines: bytes) -> None:
        if self._bytes_queued - self._bytes_done > _MOST_WAITING_BYTES:
            self._turned_away += lines.count(b"\n")
        elif lines:
            self._bytes_queued += len(lines)
            self._queue.put(lines)

    def close(self) -> None:
        self._queue.put(b"")
        self._writer.join(_CLOSING_SECONDS)
        if self._writer.is_alive():
            LOGGER.warning("losing the last events: %s takes no more", self._path or "output")
        elif self._path:
            os.close(self._descriptor)

    @staticmethod
    def _open(path: Path) -> int:
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o640)
        # A crash may have left half a line, which must not swallow the next one.
        with suppress(OSError):
            size = os.fstat(descriptor).st_size
            if size and os.pread(descriptor, 1, size - 1) != b"\n":
                os.write(descriptor, b"\n")
        return descriptor

    def _follow_rotation(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(path.stat(), os.fstat(self._descriptor)):
                return
        descriptor = self._open(path)
        os.close(self._descriptor)
        self._descriptor = descriptor

    def _write_all(self) -> None:
        while lines := self._queue.get():
            if self._path:
                # The old file is better than none.
                with suppress(OSError):
                    self._follow_rotation(self._path)
            self._write(lines)
            self._bytes_done += len(lines)

    def _write(self, lines: bytes) -> None:
        done = 0
        try:
            while done < len(lines):
                done += os.write(self._descriptor, memoryview(lines)[done:])
            if self._failing:
                LOGGER.info("writing events again; %d are lost", self.lost)
            self._failing = False
        except OSError as error:
            if not self._failing:
                LOGGER.warning("losing events: %s: %s", self._path or "output", error.strerror)
            self._failing = True
            self._unwritten += lines.count(b"\n", done)
            if half_line := done - lines.rfind(b"\n", 0, done) - 1:
                with suppress(OSError):
                    os.ftruncate(self._descriptor, os.fstat(self._descriptor).st_size - half_line)
        self.written += lines.count(b"\n", 0, done)
