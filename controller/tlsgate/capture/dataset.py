"""A scan that keeps the handshake packets in hourly files (ebpf-fallback/capture/dataset.h)."""

import codecs
import ctypes
import hashlib
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char, c_char_p, c_int, c_uint64, c_void_p
from pathlib import Path

from tlsgate.capture.scan import Scan
from tlsgate.capture.sources import Source, open_interface
from tlsgate.errors import TlsgateError
from tlsgate.native.library import function
from tlsgate.policy.compiled import CompiledPolicy
from tlsgate.reporting.document import counted
from tlsgate.terminal import safe

_SHORTEST_KEY = 16
_END_OF_TIME = 2**64 - 1
# The kernel hands over packets in blocks, a little after it has seen them.
_KERNEL_DELAY_SECONDS = 0.2

_new = function("tg_dataset_new", c_void_p, c_void_p, c_char_p, c_char_p)
_flush = function("tg_dataset_flush", None, c_void_p, c_uint64)
_free = function("tg_dataset_free", None, c_void_p)


class _Hourly(ctypes.Structure):
    _fields_ = (
        ("packets", c_uint64),
        ("files", c_uint64),
        ("error", c_int),
        ("path", c_char * 4096),
    )


def key_from(path: Path, dataset: Path) -> bytes:
    """Makes the file if there is none. What an editor adds around a key is no part of it."""
    if path.resolve().is_relative_to(dataset.resolve()):
        raise TlsgateError(safe(f"{path}: keep the key outside the dataset, which is to be shared"))
    if not path.exists():
        path.touch(0o600, exist_ok=False)
        path.write_text(f"{secrets.token_hex(32)}\n")
        print(safe(f"tlsgate: made a new key in {path}; keep it secret"), file=sys.stderr)
    secret = path.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
    if len(secret) < _SHORTEST_KEY:
        cause = f"a key needs at least {_SHORTEST_KEY} bytes; name a new file to have one made"
        raise TlsgateError(safe(f"{path}: {cause}"))
    return hashlib.sha256(secret).digest()


class Extraction(Scan):
    """With a key of 32 bytes the dataset is anonymized."""

    def __init__(self, policy: CompiledPolicy, folder: Path, key: bytes | None) -> None:
        super().__init__(policy)
        self.packets = self.files = 0
        self._folder, self._key, self._live = folder, key, False

    @contextmanager
    def running(self) -> Iterator[None]:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK | os.X_OK):
            raise TlsgateError(safe(f"{self._folder}: Permission denied"))
        prefix = self._folder / ("anonymized-" if self._key else "handshakes-")
        self._dataset = _new(self.pointer, bytes(prefix), self._key)
        if not self._dataset:
            raise MemoryError
        try:
            with super().running():
                yield
            self._flush(_END_OF_TIME)
        finally:
            _free(self._dataset)

    def step(self, source: Source) -> bool:
        more = super().step(source)
        self._flush(time.time_ns() - 10**9 if self._live else 0)
        return more

    def read_interface(self, name: str, seconds: float) -> None:
        """Until the time is up or a signal comes, either of which is an ordinary end."""
        self._live = True
        with open_interface(name) as source, self.running():
            print(f"tlsgate: capturing on {source.name}", file=sys.stderr)
            end = time.monotonic() + seconds
            while self.step(source) and time.monotonic() < end:
                pass
            end = time.monotonic() + _KERNEL_DELAY_SECONDS
            while time.monotonic() < end and not source.failure:
                self.step(source)
            if source.failure:
                self.complaints.append(f"{source.name}: {source.failure}")
            if source.dropped:
                lost = counted(source.dropped, "packet")
                print(f"tlsgate: the kernel dropped {lost} of {source.name}", file=sys.stderr)
        self.stopped_by = 0

    def _flush(self, now: int) -> None:
        _flush(self._dataset, now)
        hourly = _Hourly.from_address(self._dataset)
        self.packets, self.files = hourly.packets, hourly.files
        if hourly.error:
            raise TlsgateError(safe(f"{os.fsdecode(hourly.path)}: {os.strerror(hourly.error)}"))
