"""What the controller asks of every device, and the part of it that is the C gate's."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AsyncExitStack
from typing import Any

from tlsgate.native.gate import GENERATIONS, Gate, XdpGate
from tlsgate.native.policy_image import PolicyImage
from tlsgate.running.attachment import Attachment
from tlsgate.running.config import Config
from tlsgate.running.event_log import EventLog

_COLLECT_SECONDS = 0.02
_COLLECTIONS_PER_SWEEP = 10


class Device(ABC):
    """`open` changes nothing that is running, and `start` then puts the device to work."""

    gate: Gate
    connected = True

    def __init__(self, name: str, config: Config, log: EventLog, image: PolicyImage) -> None:
        self.name = name
        self.config = config
        self.attachments: list[Attachment] = []
        # The policy that it has, or is to get as soon as it is connected.
        self.wanted = image
        # Held by whoever fills or selects a generation.
        self.changing = asyncio.Lock()
        self._log = log

    @abstractmethod
    async def open(self, resources: AsyncExitStack) -> None: ...

    async def reach(self) -> str | None:
        """Connect to it, or say what is in the way if that may pass."""
        return None

    @abstractmethod
    async def start(self) -> None: ...

    async def withdraw(self) -> bool:
        """Undo a start. False if it was at work before that, and so is left at work."""
        if any(attachment.found_running for attachment in self.attachments):
            return False
        for attachment in self.attachments:
            attachment.interface.detach()
        return True

    @abstractmethod
    async def watch(self) -> None:
        """Keep it at work, for ever."""

    @abstractmethod
    def send(self, answer: bytes) -> None:
        """Send a frame that has a return header in front."""

    def _load_xdp(self, resources: AsyncExitStack) -> None:
        index, fallback = self.attachments[0].interface.index, len(self.attachments) == 1
        gate = XdpGate.load(self.name, self.config.flows, fallback=fallback, adopt_from=index)
        resources.callback(gate.close)
        for attachment in self.attachments:
            resources.callback(attachment.close)
            attachment.claim()
        self.gate = gate

    async def prepare(self, image: PolicyImage) -> int:
        """Fill the next generation, and return it."""
        generation = (self.gate.generation + 1) % GENERATIONS
        # Events name their policy by its generation, so none may wait while that is reused.
        self.log_events()
        self.gate.fill(generation, image)
        return generation

    async def select(self, generation: int) -> None:
        self.gate.select(generation)

    async def revert(self, generation: int) -> None:
        """Like `select`, but it cannot fail."""
        self.gate.select(generation)

    def log_events(self) -> None:
        more = True
        while more:
            more = self.gate.collect_events()
            self._log.append(self.gate.take_lines())

    def send_frames(self) -> None:
        for answer in self.gate.take_frames():
            self.send(answer)

    def _inspect_datagrams(self, gate: XdpGate) -> None:
        gate.inspect_datagrams()
        self.send_frames()

    async def serve(self) -> None:
        loop, gate = asyncio.get_running_loop(), self.gate
        if isinstance(gate, XdpGate):
            loop.add_reader(gate.datagram_descriptor, self._inspect_datagrams, gate)
        try:
            while True:
                for _ in range(_COLLECTIONS_PER_SWEEP):
                    more = gate.collect_events()
                    self._log.append(gate.take_lines())
                    await asyncio.sleep(0 if more else _COLLECT_SECONDS)
                gate.sweep()
                self.send_frames()
        finally:
            if isinstance(gate, XdpGate):
                loop.remove_reader(gate.datagram_descriptor)
            self.log_events()

    async def status(self) -> dict[str, Any]:
        tally, generation = self.gate.tally(), self.gate.generation
        return {
            "name": self.name,
            "policy": self.gate.policy_name(generation),
            "generation": generation,
            "enforcing": self.gate.enforcing,
            "punts_to": None,
            "connected": self.connected,
            "counters": tally.counters,
            "handshakes": [
                {"verdict": verdict, "action": action, "count": count}
                for (verdict, action), count in tally.outcomes.items()
            ],
            "reasons": tally.reasons,
            "tables": {"flows": {"used": tally.flows_watched, "size": self.config.flows}},
        }
