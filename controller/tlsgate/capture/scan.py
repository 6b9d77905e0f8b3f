"""Runs captures through the inspector (ebpf-fallback/capture/scan.h)."""

import ctypes
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_bool, c_long, c_uint64, c_void_p

from tlsgate.capture.progress import Progress
from tlsgate.capture.sources import Source, open_capture, total_size
from tlsgate.native.library import function
from tlsgate.native.policy_image import PolicyImage
from tlsgate.policy.compiled import CompiledPolicy

Sink = Callable[[bytes], object]

# The counters of what could hide a handshake, and what a reader is told of each.
UNSEEN = {
    "unknown_link": "packets of an unknown link type, or encrypted Wi-Fi",
    "unreadable": "packets with damaged headers",
    "cut_short": "packets cut too short by the snap length",
    "lone_fragments": "IP packets that lack a fragment",
    "unanswered": "ClientHellos with no answer in the capture",
    "refused": "ClientHellos answered by an alert or by another protocol",
    "stray_hellos": "ServerHellos that answer no ClientHello, taken for data",
    "unread_datagrams": "QUIC or DTLS datagrams that could not be read",
    "no_room": "segments or handshakes for which there was no room",
}

_new = function("tg_scan_new", c_void_p, c_void_p, c_uint64, c_bool, c_bool)
_free = function("tg_scan_free", None, c_void_p)
_read = function("tg_scan_read", c_bool, c_void_p, c_void_p)
_finish = function("tg_scan_finish", None, c_void_p)
_take = function("tg_scan_take", c_long, c_void_p, c_bool, POINTER(c_void_p))


class Counters(ctypes.Structure):
    _NAMES = ("packets", "handshakes", "violations", "undetermined", *UNSEEN, "earliest", "latest")
    _fields_ = [(name, c_uint64) for name in _NAMES]

    def unseen(self) -> list[tuple[int, str]]:
        return [(getattr(self, name), what) for name, what in UNSEEN.items() if getattr(self, name)]


class Scan:
    """`events` gets JSON Lines. `tally` gets one line for many, with their number as its gate."""

    def __init__(
        self, policy: CompiledPolicy, events: Sink | None = None, tally: Sink | None = None
    ) -> None:
        image = PolicyImage(policy)
        self.pointer: int = _new(image.pointer, time.time_ns(), bool(events), bool(tally))
        if not self.pointer:
            raise MemoryError
        weakref.finalize(self, _release, self.pointer, image).atexit = False
        self.counters = Counters.from_address(self.pointer)
        self.complaints: list[str] = []
        self._sinks = (events, tally)

    def step(self, source: Source) -> bool:
        """Reads for a moment. False at the source's end."""
        more: bool = _read(self.pointer, source.pointer)
        self._hand_on()
        return more

    def finish(self) -> None:
        _finish(self.pointer)
        self._hand_on()

    def read_captures(self, paths: Sequence[str]) -> None:
        """Reads all that can be read, with a complaint for each file that falls short."""
        with Progress(total_size(paths)) as progress:
            for path in paths:
                before = self.counters.packets
                with open_capture(path) as source:
                    while self.step(source):
                        progress.show(source.position, self.counters.handshakes)
                    progress.done += source.position
                    if source.failure:
                        self.complaints.append(_complaint(source, self.counters.packets - before))

    def complain(self) -> None:
        sys.stdout.flush()
        for complaint in self.complaints:
            print(f"tlsgate: {complaint}", file=sys.stderr)

    def _hand_on(self) -> None:
        text = c_void_p()
        for is_tally, sink in enumerate(self._sinks):
            length = _take(self.pointer, is_tally, text)
            if length < 0:
                raise MemoryError
            if sink and length:
                sink(ctypes.string_at(text, length))


def _release(pointer: int, image_in_use: PolicyImage) -> None:
    _free(pointer)


def _complaint(source: Source, packets: int) -> str:
    failure = str(source.failure)
    if "truncated" in failure or "cut off" in failure:
        return f"{source.name}: cut off after packet {packets:,}, at byte {source.position:,}"
    where = f"cannot read beyond packet {packets:,}: " if packets else ""
    return f"{source.name}: {where}{failure}"
