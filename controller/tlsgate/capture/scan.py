"""Runs captures through the inspector (ebpf-fallback/capture/scan.h)."""

import ctypes
import os
import signal
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_long, c_uint64, c_void_p

from tlsgate.capture.progress import Progress
from tlsgate.capture.sources import Source, open_capture, total_size
from tlsgate.native.library import function
from tlsgate.native.policy_image import PolicyImage
from tlsgate.policy.compiled import CompiledPolicy
from tlsgate.reporting.document import counted

Sink = Callable[[bytes], object]

# The counters of what could hide a handshake, and what a reader is told of each.
_UNSEEN = {
    "unknown_link": ("packet", "of an unknown link type, or on encrypted Wi-Fi"),
    "unreadable": ("packet", "with damaged headers"),
    "cut_short": ("packet", "cut too short by the snap length"),
    "lone_fragments": ("IP packet", "with a fragment missing"),
    "unanswered": ("ClientHello", "with no answer in the capture"),
    "refused": ("ClientHello", "answered by an alert or by another protocol"),
    "stray_hellos": ("ServerHello", "in the midst of other data"),
    "unread_datagrams": ("QUIC or DTLS datagram", "that could not be read"),
    "no_room": ("packet", "for which there was no room"),
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_new = function("tg_scan_new", c_void_p, c_void_p, c_uint64, c_bool, c_bool)
_free = function("tg_scan_free", None, c_void_p)
_read = function("tg_scan_read", c_bool, c_void_p, c_void_p)
_finish = function("tg_scan_finish", None, c_void_p)
_take = function("tg_scan_take", c_long, c_void_p, c_bool, POINTER(c_void_p))


class Counters(ctypes.Structure):
    _TOTALS = ("packets", "handshakes", "violations", "undetermined", "unexcused")
    _fields_ = [(name, c_uint64) for name in (*_TOTALS, *_UNSEEN, "earliest", "latest")]

    def unseen(self) -> list[str]:
        return [
            f"{counted(count, noun)} {why}"
            for name, (noun, why) in _UNSEEN.items()
            if (count := getattr(self, name))
        ]


class Scan:
    """`events` get JSON Lines. `tallies` get one line for many, with their number as its gate."""

    def __init__(
        self, policy: CompiledPolicy, events: Sequence[Sink] = (), tallies: Sequence[Sink] = ()
    ) -> None:
        image = PolicyImage(policy)
        self.pointer: int = _new(image.pointer, time.time_ns(), bool(events), bool(tallies))
        if not self.pointer:
            raise MemoryError
        weakref.finalize(self, _release, self.pointer, image).atexit = False
        self.counters = Counters.from_address(self.pointer)
        self.complaints: list[str] = []
        self.stopped_by = 0
        self._sinks = (events, tallies)

    def step(self, source: Source) -> bool:
        """Reads for a moment. False at the source's end, or after a signal."""
        more = _read(self.pointer, source.pointer)
        self._hand_on()
        return more and not self.stopped_by

    @contextmanager
    def running(self) -> Iterator[None]:
        """A signal only ends the reading, so that what was read is not lost."""

        def stop(number: int, frame: object) -> None:
            if self.stopped_by:
                raise KeyboardInterrupt
            self.stopped_by = number

        heeded = [each for each in _STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, stop) for number in heeded}
        # The handler runs only when the library returns, which may be waiting for a silent pipe.
        self._signalled, on_signal = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        earlier_wakeup = signal.set_wakeup_fd(on_signal)
        try:
            yield
            _finish(self.pointer)
            self._hand_on()
        finally:
            signal.set_wakeup_fd(earlier_wakeup)
            os.close(self._signalled)
            os.close(on_signal)
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def read_captures(self, paths: Sequence[str]) -> None:
        """Reads all that can be read, with a complaint for each file that falls short."""
        with Progress(total_size(paths)) as progress, self.running():
            for path in paths:
                if not self.stopped_by:
                    self._read_capture(path, progress)

    def tell_unseen(self) -> None:
        for line in self.counters.unseen():
            print(f"tlsgate: not judged: {line}", file=sys.stderr)

    def conclude(self) -> int:
        """Prints the complaints, and returns an exit status."""
        sys.stdout.flush()
        for complaint in self.complaints:
            print(f"tlsgate: {complaint}", file=sys.stderr)
        return 128 + self.stopped_by if self.stopped_by else 2 if self.complaints else 0

    def _read_capture(self, path: str, progress: Progress) -> None:
        before, unknown_before = self.counters.packets, self.counters.unknown_link
        with open_capture(path, self._signalled) as source:
            while self.step(source):
                progress.show(source.position, self.counters.handshakes)
            progress.done += source.position
            packets = self.counters.packets - before
            if self.stopped_by:
                self.complaints.append(f"{source.name}: stopped after packet {packets:,}")
            elif source.failure:
                self.complaints.append(_complaint(source, packets))
            elif packets and packets == self.counters.unknown_link - unknown_before:
                self.complaints.append(
                    f"{source.name}: no packet is of a link type that can be read"
                )

    def _hand_on(self) -> None:
        text = c_void_p()
        for is_tally, sinks in enumerate(self._sinks):
            length = _take(self.pointer, is_tally, text)
            if length < 0:
                raise MemoryError
            for sink in sinks if length else ():
                sink(ctypes.string_at(text, length))


def _release(pointer: int, image_in_use: PolicyImage) -> None:
    _free(pointer)


def _complaint(source: Source, packets: int) -> str:
    failure = str(source.failure)
    if "truncated" in failure or "cut off" in failure:
        return f"{source.name}: cut off after packet {packets:,}, at byte {source.position:,}"
    where = f"cannot read beyond packet {packets:,}: " if packets else ""
    return f"{source.name}: {where}{failure}"
