"""A switch, with the XDP program on its fallback link or without."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from typing import Any

from finsy.proto import p4r

from tlsgate.errors import TlsgateError
from tlsgate.native.gate import (
    GENERATIONS,
    RETURN_ETHER_TYPE,
    RETURN_HEADER,
    Decision,
    Gate,
    XdpGate,
)
from tlsgate.native.policy_image import PolicyImage
from tlsgate.running.config import Config, SwitchConfig
from tlsgate.running.device import Device
from tlsgate.running.digest_ledger import DigestLedger
from tlsgate.running.event_log import EventLog
from tlsgate.running.footprint import ledger_path
from tlsgate.running.interface import Interface
from tlsgate.switch import entries
from tlsgate.switch.connection import Connection, SwitchError
from tlsgate.switch.pipeline import LET_THROUGH, TALLIES, Pipeline
from tlsgate.switch.tables import Tables

LOGGER = logging.getLogger(__name__)
_LINK_CHECK_SECONDS = 0.1
_PROBE_SECONDS = 0.5
_RECONNECT_SECONDS = 0.5
_MOST_WAITING_MESSAGES = 50_000


class SwitchDevice(Device):
    def __init__(
        self, own: SwitchConfig, config: Config, log: EventLog, changing: asyncio.Lock
    ) -> None:
        """`changing` is held by whoever changes a selector."""
        super().__init__(own.label, config, log)
        self._own, self._changing = own, changing
        pipeline = Pipeline(own.pipeline)
        pipeline.check_ports(own.all_ports)
        self._schema = pipeline.with_program()
        self._fallback = Interface(own.fallback) if own.fallback else None
        self._punt_port = own.cpu_port
        self._images: dict[int, PolicyImage] = {}
        self._tallies = dict.fromkeys(TALLIES, 0)
        self._outbox: asyncio.Queue[p4r.StreamMessageRequest] = asyncio.Queue(
            _MOST_WAITING_MESSAGES
        )

    async def open(self, resources: AsyncExitStack) -> None:
        if self._fallback:
            self._load_xdp([self._fallback], resources)
        else:
            self._keep_gate(Gate.on_heap(self.name, self.config.flows), resources)
        self._ledger = DigestLedger(ledger_path(self.config.control, self.name))
        self._tables = Tables(Connection(self._own), self._schema)
        resources.push_async_callback(lambda: self._tables.connection.aclose())
        await self._tables.connection.become_primary()

    async def start(self, image: PolicyImage) -> None:
        if not self.gate.adopted:
            # The switch may be running, and punting under any generation.
            for generation in range(GENERATIONS):
                self.gate.fill(generation, image)
        self.gate.configure(self.config.enforce, self.config.one_way, self.config.timeout)
        self._attach()
        await self._program(image)
        if self._fallback and self._punt_port == self._own.cpu_port:
            LOGGER.warning(
                "%s: nothing sent from port %d reaches %s, so punts go to the controller",
                *(self.name, self._own.fallback_port, self._fallback.name),
            )

    def _attach(self) -> None:
        if self._fallback and isinstance(self.gate, XdpGate):
            self._fallback.attach(self.gate.program("punts"))

    async def _program(self, image: PolicyImage) -> None:
        tables = self._tables
        adopted = await tables.runs_pipeline()
        if not adopted:
            await tables.connection.push(self._schema)
        LOGGER.info("%s: %s the pipeline", self.name, "adopted" if adopted else "pushed")
        self._ledger.connected((await tables.tallies())["passed"], adopted)
        await tables.put(entries.digest_entry())
        selection = await tables.selection()
        self.gate.select(selection.generation)
        self._images[selection.generation] = image
        self.connected = True
        generation = await self.prepare(image)
        # The ports come last, so that a new switch forwards nothing before it has a policy.
        was_on_fallback = self._fallback and selection.punt_port == self._own.fallback_port
        await self._punt_to(
            selection.punt_port if was_on_fallback else self._own.cpu_port, generation
        )
        await tables.set_ports(self._own)
        await self._follow_link(probe=True)

    async def prepare(self, image: PolicyImage) -> int:
        generation = await super().prepare(image)
        self._images[generation] = image
        if self.connected:
            await self._tables.fill(image.policy, generation, self.gate.generation)
        return generation

    async def select(self, generation: int) -> None:
        if self.connected:
            policy, config = self._images[generation].policy, self.config
            await self._tables.select(
                entries.selector_entry(
                    policy, generation, config.enforce, config.one_way, self._punt_port
                )
            )
        await super().select(generation)

    async def _punt_to(self, port: int, generation: int) -> None:
        self._punt_port = port
        await self._tables.put(entries.copy_session(port))
        await self.select(generation)

    async def _reaches_fallback(self, interface: Interface) -> bool:
        """Have the switch send a frame down the link, which shows that it is cabled right."""
        probe = RETURN_HEADER.pack(RETURN_ETHER_TYPE, 0, self._own.fallback_port)
        with suppress(OSError), interface.raw_socket(RETURN_ETHER_TYPE) as listener:
            await self._tables.connection.send(_packet_out(probe * 2))
            async with asyncio.timeout(_PROBE_SECONDS):
                return bool(await asyncio.get_running_loop().sock_recv(listener, 1))
        return False

    async def _follow_link(self, probe: bool) -> None:
        own = self._own
        if not self._fallback:
            return
        with suppress(TlsgateError):
            if (now := Interface(self._fallback.name)).index != self._fallback.index:
                self._fallback = now
                self._attach()
        works = self._fallback.has_carrier and (
            not probe or await self._reaches_fallback(self._fallback)
        )
        port = own.fallback_port if works else own.cpu_port
        if port != self._punt_port:
            await self._punt_to(port, self.gate.generation)
            LOGGER.info(
                "%s: punts go to %s", self.name, own.fallback if works else "the controller"
            )

    async def _watch(self) -> None:
        while True:
            for _ in range(round(1 / _LINK_CHECK_SECONDS)):
                await asyncio.sleep(_LINK_CHECK_SECONDS)
                async with self._changing:
                    await self._follow_link(probe=self._punt_port == self._own.cpu_port)
            self._tallies = await self._tables.tallies()
            self._ledger.sampled(self._tallies["passed"])

    def send(self, answer: bytes) -> None:
        self._post(_packet_out(answer))

    def _post(self, message: p4r.StreamMessageRequest) -> None:
        # TCP sends again what is lost here.
        if self.connected and not self._outbox.full():
            self._outbox.put_nowait(message)

    async def _speak(self) -> None:
        while True:
            await self._tables.connection.send(await self._outbox.get())

    def _take_digests(self, digests: p4r.DigestList) -> None:
        passes = 0
        for data in digests.data:
            decision = Decision(*[int.from_bytes(item.bitstring) for item in data.struct.members])
            # What the switch withholds is logged by the inspector that refuses it.
            if decision.outcome == LET_THROUGH:
                self.gate.log_pass(decision)
                passes += 1
        self._ledger.received(passes)
        receipt = p4r.DigestListAck(digest_id=digests.digest_id, list_id=digests.list_id)
        self._post(p4r.StreamMessageRequest(digest_ack=receipt))

    async def _listen(self) -> None:
        while True:
            message = await self._tables.connection.receive()
            if message.HasField("packet"):
                self.gate.packet_in(message.packet.payload)
                self.send_frames()
            elif message.HasField("digest"):
                self._take_digests(message.digest)

    async def _reconnect(self) -> None:
        while not self.connected:
            await self._tables.connection.aclose()
            await asyncio.sleep(_RECONNECT_SECONDS)
            self._tables = Tables(Connection(self._own), self._schema)
            try:
                await self._tables.connection.become_primary()
            except SwitchError:
                continue
            async with self._changing:
                image = self._images[self.gate.generation]
                try:
                    await self._program(image)
                except SwitchError as error:
                    self.connected = False
                    LOGGER.warning("%s: %s", self.name, error)

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with asyncio.TaskGroup() as session:
                    for task in (self._listen, self._speak, self._watch):
                        session.create_task(task())
            except* SwitchError as errors:
                LOGGER.warning("%s: %s; trying again", self.name, errors.exceptions[0])
            self.connected = False
            await self._reconnect()

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(super().serve())
            tasks.create_task(self._stay_connected())

    async def status(self) -> dict[str, Any]:
        status = await super().status()
        status |= {"policy": None, "generation": None, "connected": False}
        if self.connected:
            with suppress(SwitchError):
                self._tallies = await self._tables.tallies()
                selection = await self._tables.selection()
                on_cpu = selection.punt_port == self._own.cpu_port
                status |= {
                    "policy": selection.policy,
                    "generation": selection.generation,
                    "enforcing": selection.enforcing,
                    "punts_to": "controller" if on_cpu else "xdp",
                    "connected": True,
                }
        counters = status["counters"]
        counters["events_lost"] += self._ledger.lost
        for name, count in self._tallies.items():
            key = name if name in counters else f"switch_{name}"
            counters[key] = counters.get(key, 0) + count
        status["tables"] |= self._tables.use
        return status


def _packet_out(payload: bytes) -> p4r.StreamMessageRequest:
    return p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=payload))
