"""What a bad link does to one direction of one connection."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from topologies.lab.frames import RST, SYN, Segment


@dataclass(frozen=True)
class Impairment:
    """Applied in this order, to data and resets, from ClientHello to the client's first data."""

    rewrite: Callable[[bytes], bytes] | None = None  # the first payload, keeping its length
    split: int = 0  # the first segment, after this many bytes
    cut: int = 0  # every segment, into pieces of this size
    lose: int | None = None  # the piece with this number, counted from 0
    repeat: bool = False  # every piece
    reverse: bool = False  # each burst of new pieces; retransmissions keep their order

    def __repr__(self) -> str:
        given = (f"{k}={v}" for k, v in vars(self).items() if v is not getattr(Impairment, k))
        return f"Impairment({', '.join(given)})"


class Stream:
    """One direction of a connection under an impairment. `done` counts what really happened."""

    def __init__(self, impairment: Impairment) -> None:
        self.impairment = impairment
        self.done: Counter[str] = Counter()
        self.held: list[Segment] = []
        self._first: int | None = None
        self._sent = 0

    def take(self, segment: Segment, congested: bool) -> list[Segment]:
        """Returns what is to be forwarded now."""
        if not segment.payload and not segment.flags & RST:
            return [segment]
        if self._first is None:
            self._first = segment.sequence
        start = (segment.sequence - self._first) % 2**32
        is_new = start >= self._sent
        # Each retransmission would be cut up again, and add to the delay that caused it.
        if congested and self.impairment.cut and not is_new:
            return []
        self._sent = max(self._sent, start + len(segment.payload))
        pieces = []
        for piece in self._pieces(segment, is_first=start == 0):
            if self.done["pieces"] == self.impairment.lose:
                self.done["lost"] += 1
            else:
                pieces += [piece] * (1 + self.impairment.repeat)
                self.done["repeated"] += self.impairment.repeat
            self.done["pieces"] += 1
        if self.impairment.reverse and is_new:
            self.held += pieces
            return []
        return pieces

    def release(self) -> list[Segment]:
        held, self.held = self.held, []
        self.done["reversed"] += len(held) > 1
        return held[::-1]

    def _pieces(self, segment: Segment, is_first: bool) -> list[Segment]:
        impairment, payload = self.impairment, segment.payload
        if not payload or segment.flags & SYN:
            return [segment]
        if is_first and impairment.rewrite:
            payload = impairment.rewrite(payload)
            self.done["rewritten"] += payload != segment.payload
        edges = {*range(0, len(payload), impairment.cut or len(payload)), len(payload)}
        if is_first and impairment.split < len(payload):
            edges.add(impairment.split)
        self.done["cut"] += len(edges) > 2
        return [segment.carrying(payload[a:b], a) for a, b in pairwise(sorted(edges))]
