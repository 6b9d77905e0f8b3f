"""A bridge in user space that cuts, reorders, loses, repeats, tags and records TCP segments."""

import select
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

from topologies.lab.frames import Port, Segment, tagged, untagged
from topologies.lab.impairment import Impairment, Stream
from topologies.lab.network import Node
from topologies.lab.window import Window

# A burst has ended when nothing has followed it for this long.
_BURST_SECONDS = 0.02
_HANDSHAKE_RECORD, _DATA_RECORD = b"\x16\x03", b"\x17\x03\x03"
_LONG_QUEUE = 100
_UNHARMED = Impairment()


@dataclass
class Passage:
    """What goes to and from one server address. The frames are those on the gate's side."""

    to_server: Stream
    to_client: Stream
    vlans: tuple[int, ...]
    in_handshake: bool = False
    into_gate: list[bytes] = field(default_factory=list)
    out_of_gate: list[bytes] = field(default_factory=list)


class ImpairingLink:
    """Joins a node's `inside` and `outside`. What `impair` has not named passes untouched."""

    def __init__(self, node: Node, gate_side: str, window: Window) -> None:
        self._inside, self._outside = Port(node, "inside"), Port(node, "outside")
        self._gate_side = self._inside if gate_side == "inside" else self._outside
        self._passages: dict[bytes, Passage] = {}
        self._holding: dict[Stream, tuple[float, Passage, Port]] = {}
        self.window = window
        self._for_gate: deque[tuple[bytes, Passage]] = deque()
        self._running = True
        self._thread = threading.Thread(target=self._forward, daemon=True)
        self._thread.start()
        node.cleanups.callback(self._stop)

    def impair(
        self,
        server_address: str,
        *,
        to_client: Impairment = _UNHARMED,
        to_server: Impairment = _UNHARMED,
        vlans: tuple[int, ...] = (),
    ) -> Passage:
        """`vlans` are on the frames between this link and the gate; give both links the same."""
        passage = Passage(Stream(to_server), Stream(to_client), vlans)
        self._passages[ip_address(server_address).packed] = passage
        return passage

    def _stop(self) -> None:
        self._running = False
        self._thread.join()

    def _forward(self) -> None:
        ports = {port.socket.fileno(): port for port in (self._inside, self._outside)}
        poller = select.poll()
        for descriptor in ports:
            poller.register(descriptor, select.POLLIN)
        while self._running:
            ready = poller.poll(1 if self._for_gate else _BURST_SECONDS * 1000)
            for descriptor, _ in ready:
                self._take(ports[descriptor])
            for stream, (due, passage, port) in list(self._holding.items()):
                if time.monotonic() > due:
                    del self._holding[stream]
                    self._send(stream.release(), passage, port)
            if self._for_gate:
                self._feed_gate()

    def _feed_gate(self) -> None:
        for _ in range(self.window.admit(len(self._for_gate))):
            frame, passage = self._for_gate.popleft()
            if _transmit(frame, self._gate_side):
                passage.into_gate.append(frame)

    def _take(self, port: Port) -> None:
        frame, outbound = port.receive(), port is self._inside
        onward = self._outside if outbound else self._inside
        segment = Segment.of(untagged(frame))
        passage = self._passages.get(segment.addresses[outbound]) if segment else None
        if not (segment and passage):
            _transmit(frame, onward)
            return
        if port is self._gate_side:
            passage.out_of_gate.append(frame)
            # As on a real trunk, a frame on the wrong VLAN reaches nobody.
            if frame != tagged(segment.frame, passage.vlans):
                return
        if outbound and segment.payload.startswith((_HANDSHAKE_RECORD, _DATA_RECORD)):
            passage.in_handshake = segment.payload.startswith(_HANDSHAKE_RECORD)
        congested = len(self._for_gate) > _LONG_QUEUE
        stream = passage.to_server if outbound else passage.to_client
        self._send(
            stream.take(segment, congested) if passage.in_handshake else [segment], passage, onward
        )
        if stream.held:
            self._holding[stream] = (time.monotonic() + _BURST_SECONDS, passage, onward)

    def _send(self, segments: list[Segment], passage: Passage, port: Port) -> None:
        for segment in segments:
            if port is not self._gate_side:
                _transmit(segment.frame, port)
            else:
                self._for_gate.append((tagged(segment.frame, passage.vlans), passage))


def _transmit(frame: bytes, port: Port) -> bool:
    """False if the peer had no room for the frame, or is down."""
    with suppress(OSError):
        return bool(port.socket.send(frame))
    return False
