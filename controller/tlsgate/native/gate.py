"""A live gate in C: its flow table and policies, in the kernel or on the heap."""

import ctypes
import errno
import json
import os
import struct
from collections.abc import Iterator
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple, Self

from tlsgate.errors import TlsgateError
from tlsgate.native.judging import TROUBLES
from tlsgate.native.library import function
from tlsgate.native.policy_image import NO_VLAN, PolicyImage
from tlsgate.policy.compiled import Check
from tlsgate.resources import BUILT

GENERATIONS = 4

# The layouts and enumerations of ebpf-fallback/gate/tables.h, shim.h and host/gate.h.
COUNTERS = (
    "punts",
    "held_back",
    "refusals",
    "no_room",
    "rate_limited",
    "uninspected",
    "unreadable_dropped",
    "unanswered",
    "let_go",
    "datagrams",
    "datagrams_lost",
    "events_lost",
)
OUTCOMES = [
    (verdict, action)
    for verdict in ("compliant", "violation", "undetermined")
    for action in ("allowed", "blocked")
]
REASONS = (*(str(check.name).lower() for check in Check if check != Check.UNDETERMINED), *TROUBLES)
RETURN_HEADER = struct.Struct("!12xHB3xH42x")
RETURN_ETHER_TYPE = 0x88B6
COPY = 2
_DIGEST = struct.Struct("=16s16s3H2B4H2B")
_MAPPED_PREFIX = bytes(10) + b"\xff\xff"

_new = function("tg_gate_new", c_void_p, c_char_p, c_uint32)
_load = function("tg_xdp_load", c_void_p, c_char_p, c_uint32, c_char_p, c_bool, c_uint32)
_free = function("tg_gate_free", None, c_void_p)
_configure = function(
    "tg_gate_configure", c_bool, c_void_p, c_bool, c_bool, c_uint64, c_uint32, c_uint32
)
_fill = function("tg_gate_fill", None, c_void_p, c_uint32, c_void_p)
_select = function("tg_gate_select", None, c_void_p, c_uint32)
_generation = function("tg_gate_generation", c_uint32, c_void_p)
_is_enforcing = function("tg_gate_is_enforcing", c_bool, c_void_p)
_policy_name = function("tg_gate_policy_name", c_char_p, c_void_p, c_uint32)
_packet_in = function("tg_gate_packet_in", None, c_void_p, c_char_p, c_uint32)
_digest = function("tg_gate_digest", None, c_void_p, c_char_p)
_sweep = function("tg_gate_sweep", None, c_void_p)
_restore_marks = function("tg_gate_restore_marks", None, c_void_p)
_take_lines = function("tg_gate_take_lines", c_void_p, c_void_p, POINTER(c_size_t))
_take_frames = function("tg_gate_take_frames", c_void_p, c_void_p, POINTER(c_size_t))
_tally = function("tg_gate_tally", None, c_void_p, c_void_p)
_was_adopted = function("tg_xdp_was_adopted", c_bool, c_void_p)
_program = function("tg_xdp_program", c_int, c_void_p, c_char_p)
_take_events = function("tg_xdp_take_events", c_bool, c_void_p)
_take_datagrams = function("tg_xdp_take_datagrams", c_bool, c_void_p)
_datagram_descriptor = function("tg_xdp_datagram_descriptor", c_int, c_void_p)


class Tally(NamedTuple):
    counters: dict[str, int]
    outcomes: dict[tuple[str, str], int]
    reasons: dict[str, int]
    flows_watched: int


class Decision(NamedTuple):
    """A switch's digest: the members of `decision_t` in p4src/headers.p4."""

    client: int
    server: int
    client_port: int
    server_port: int
    vlan: int
    version: int
    suite: int
    group: int
    mark: int
    notes: int

    @property
    def outcome(self) -> int:
        return self.notes & 7

    @property
    def resumed(self) -> int:
        return self.notes >> 3 & 1

    @property
    def generation(self) -> int:
        return self.notes >> 4 & 3

    @property
    def tagged(self) -> int:
        return self.notes >> 6 & 1


def _label(name: str) -> bytes:
    return json.dumps(name).encode()


class Gate:
    """It takes no locks: use it from one thread."""

    def __init__(self, pointer: int | None) -> None:
        if not pointer:
            raise TlsgateError("not enough memory for the flow table")
        self._pointer = pointer
        self._length = c_size_t()

    @classmethod
    def on_heap(cls, name: str, flows: int) -> Self:
        return cls(_new(_label(name), flows))

    def close(self) -> None:
        _free(self._pointer)

    def configure(
        self, enforcing: bool, one_way: bool, timeout: float, interfaces: tuple[int, int] = (0, 0)
    ) -> None:
        if not _configure(self._pointer, enforcing, one_way, int(timeout * 1e9), *interfaces):
            raise TlsgateError("not enough memory for the table of QUIC and DTLS handshakes")

    def fill(self, generation: int, image: PolicyImage) -> None:
        _fill(self._pointer, generation, image.pointer)

    def select(self, generation: int) -> None:
        _select(self._pointer, generation)

    @property
    def generation(self) -> int:
        return int(_generation(self._pointer))

    @property
    def enforcing(self) -> bool:
        return bool(_is_enforcing(self._pointer))

    @property
    def adopted(self) -> bool:
        """Whether its tables are those of a program that was already running."""
        return bool(_was_adopted(self._pointer))

    def policy_name(self, generation: int) -> str | None:
        name: str | None = json.loads(_policy_name(self._pointer, generation) or "null")
        return name

    def packet_in(self, punt: bytes) -> None:
        _packet_in(self._pointer, punt, len(punt))

    def log_pass(self, decision: Decision) -> None:
        client, server = decision.client.to_bytes(16), decision.server.to_bytes(16)
        packed = _DIGEST.pack(
            client,
            server,
            decision.client_port,
            decision.server_port,
            decision.vlan if decision.tagged else NO_VLAN,
            0,
            not server.startswith(_MAPPED_PREFIX),
            decision.version,
            decision.suite,
            decision.group,
            decision.mark,
            decision.generation,
            decision.resumed,
        )
        _digest(self._pointer, packed)

    def sweep(self) -> None:
        _sweep(self._pointer)

    def restore_marks(self) -> None:
        """Leave in `take_frames` the orders that make a new switch watch what the gate does."""
        _restore_marks(self._pointer)

    def collect_events(self) -> bool:
        """Move a batch of the kernel's events to `take_lines`. True if more may be waiting."""
        return False

    def _take(self, take: Any) -> bytes:
        start = take(self._pointer, self._length)
        return ctypes.string_at(start, self._length.value) if self._length.value else b""

    def take_lines(self) -> bytes:
        return self._take(_take_lines)

    def take_frames(self) -> Iterator[bytes]:
        """Frames to be sent, each behind a return header."""
        frames, at = self._take(_take_frames), 0
        while at < len(frames):
            end = at + 2 + struct.unpack_from("=H", frames, at)[0]
            yield frames[at + 2 : end]
            at = end

    def tally(self) -> Tally:
        row = (c_uint64 * (len(COUNTERS) + len(OUTCOMES) + len(REASONS) + 1))()
        _tally(self._pointer, row)
        numbers = iter(row)
        counters = {name: next(numbers) for name in COUNTERS}
        outcomes = {outcome: next(numbers) for outcome in OUTCOMES}
        reasons = {reason: next(numbers) for reason in REASONS}
        return Tally(counters, outcomes, reasons, *numbers)


class XdpGate(Gate):
    @classmethod
    def load(cls, name: str, flows: int, *, fallback: bool, adopt_from: int = 0) -> Self:
        """Load the programs, with the tables of the one on that interface if it has any."""
        path = bytes(BUILT / "gate.bpf.o")
        if pointer := _load(_label(name), flows, path, fallback, adopt_from):
            return cls(pointer)
        number = ctypes.get_errno()
        if number == errno.EPERM:
            raise TlsgateError("no privilege to load the XDP program: run this as root")
        raise TlsgateError(
            f"the kernel refused the XDP program ({os.strerror(number)}); "
            "set TLSGATE_DEBUG=1 for its reasons"
        )

    def program(self, role: str) -> int:
        """The descriptor of the program for `inside`, `outside` or `punts`."""
        return int(_program(self._pointer, f"tlsgate_{role}".encode()))

    def collect_events(self) -> bool:
        return bool(_take_events(self._pointer))

    def inspect_datagrams(self) -> None:
        _take_datagrams(self._pointer)

    @property
    def datagram_descriptor(self) -> int:
        return int(_datagram_descriptor(self._pointer))
