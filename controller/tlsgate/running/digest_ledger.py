"""Counts the digests that a switch sent and that no controller got."""

import mmap
import os
import struct
from pathlib import Path

_COUNTS = struct.Struct("=?QQ")


class DigestLedger:
    """It lives in a mapped file, so that it is exact even after the controller was killed."""

    def __init__(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        os.posix_fallocate(descriptor, 0, _COUNTS.size)
        self._memory = mmap.mmap(descriptor, _COUNTS.size)
        os.close(descriptor)
        self._known, self._accounted, self._lost_before = _COUNTS.unpack(self._memory)
        self._sent = self._sent_lately = 0

    @property
    def lost(self) -> int:
        return int(self._lost_before + max(0, self._sent - self._accounted))

    def _save(self) -> None:
        _COUNTS.pack_into(self._memory, 0, True, self._accounted, self._lost_before)

    def connected(self, sent: int, same_run: bool) -> None:
        """`same_run` is false if the switch's counters have started again."""
        if not (same_run and self._known and sent >= self._accounted):
            self._lost_before, self._accounted, self._known = self.lost, sent, True
        self._sent = self._sent_lately = sent
        self._save()

    def received(self, count: int) -> None:
        self._accounted += count
        self._save()

    def sampled(self, sent: int) -> None:
        """Digests are given until the next sample to arrive."""
        self._sent, self._sent_lately = self._sent_lately, sent
