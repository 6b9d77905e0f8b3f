"""A switch, with the XDP program on its fallback link or without."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from typing import Any

from finsy.proto import p4r

from tlsgate.native.gate import GENERATIONS, Decision, Gate, XdpGate
from tlsgate.native.policy_image import PolicyImage
from tlsgate.running.config import Config, SwitchConfig
from tlsgate.running.device import Device
from tlsgate.running.digest_ledger import DigestLedger
from tlsgate.running.event_log import EventLog
from tlsgate.running.fallback_link import FallbackLink
from tlsgate.running.footprint import ledger_path
from tlsgate.switch import entries
from tlsgate.switch.connection import Connection, SwitchError, UnreachableError, packet_out
from tlsgate.switch.pipeline import LET_THROUGH, TALLIES, Pipeline
from tlsgate.switch.tables import Tables

LOGGER = logging.getLogger(__name__)
_LINK_CHECK_SECONDS = 0.1
_SILENCE_SECONDS = 10
_STATUS_SECONDS = 2
_RECONNECT_SECONDS = 0.5
_MOST_WAITING_MESSAGES = 50_000


class SwitchDevice(Device):
    def __init__(
        self, own: SwitchConfig, config: Config, log: EventLog, image: PolicyImage
    ) -> None:
        super().__init__(own.label, config, log, image)
        self._own = own
        pipeline = Pipeline(own.pipeline)
        pipeline.check_ports(own.all_ports)
        self._schema = pipeline.with_program()
        self._fallback = FallbackLink(own.fallback, own.fallback_port) if own.fallback else None
        self.attachments = [self._fallback] if self._fallback else []
        self.connected = self._programmed = self._was_forwarding = False
        self._punt_port = own.cpu_port
        self._images: dict[int, PolicyImage] = {}
        self._tallies = dict.fromkeys(TALLIES, 0)
        self._outbox: asyncio.Queue[p4r.StreamMessageRequest] = asyncio.Queue(
            _MOST_WAITING_MESSAGES
        )

    async def open(self, resources: AsyncExitStack) -> None:
        self._tables = Tables(Connection(self._own), self._schema)
        resources.push_async_callback(lambda: self._tables.connection.aclose())
        if self._fallback:
            self._load_xdp(resources)
        else:
            self.gate = Gate.on_heap(self.name, self.config.flows)
            resources.callback(self.gate.close)

    async def reach(self) -> str | None:
        try:
            await self._tables.connection.become_primary()
        except SwitchError as error:
            return str(error)
        self.connected = True
        return None

    async def start(self) -> None:
        self._ledger = DigestLedger(ledger_path(self.config.control, self.name))
        if not self.gate.adopted:
            # The switch may be running, and punting under any generation.
            for generation in range(GENERATIONS):
                self.gate.fill(generation, self.wanted)
        self.gate.configure(self.config.enforce, self.config.one_way, self.config.timeout)
        if self._fallback and isinstance(self.gate, XdpGate):
            self._fallback.attach(self.gate.program("punts"))
        if self.connected:
            await self._program()

    async def withdraw(self) -> bool:
        if self._was_forwarding:
            return False
        if self._programmed:
            await self._tables.clear()
        return await super().withdraw()

    async def _program(self) -> None:
        tables, link = self._tables, self._fallback
        cookie = await tables.connection.cookie()
        if not (adopted := cookie == self._schema.p4cookie):
            await tables.connection.push(self._schema)
        selection = await tables.selection()
        self._was_forwarding = bool(selection.policy if adopted else cookie)
        self._programmed = True
        self._ledger.connected((await tables.tallies())["passed"], same_run=adopted)
        await tables.put(entries.digest_entry())
        self.gate.select(selection.generation)
        self._images.setdefault(selection.generation, self.wanted)
        was_on_fallback = link and link.is_up and selection.punt_port == link.port
        await self._punt_to(bool(was_on_fallback), await self.prepare(self.wanted))
        if not adopted:
            await self._restore_marks()
        # The ports come last, so that a new switch forwards nothing before it has a policy.
        await tables.set_ports(self._own)
        LOGGER.info("%s: %s the pipeline", self.name, "adopted" if adopted else "pushed")
        if link:
            reached = await link.is_reached_by(tables.connection)
            await self._punt_to(reached, self.gate.generation)
            if not reached:
                LOGGER.warning(
                    "%s: nothing sent from port %d reaches %s, so punts go to the controller",
                    *(self.name, link.port, link.name),
                )

    async def _restore_marks(self) -> None:
        """Otherwise the answers to hellos that crossed before a restart would go by unread."""
        await self._tables.set_ports(self._own, forwarding=False)
        self.gate.restore_marks()
        for order in self.gate.take_frames():
            await self._tables.connection.send(packet_out(order))

    async def prepare(self, image: PolicyImage) -> int:
        generation = await super().prepare(image)
        self._images[generation] = image
        await self._tables.fill(image.policy, generation, self.gate.generation)
        return generation

    async def select(self, generation: int) -> None:
        policy, config = self._images[generation].policy, self.config
        await self._tables.select(
            entries.selector_entry(
                policy, generation, config.enforce, config.one_way, self._punt_port
            )
        )
        await super().select(generation)

    async def revert(self, generation: int) -> None:
        await super().revert(generation)
        try:
            await self.select(generation)
        except SwitchError:
            # Its selector is in doubt, and a new session sets everything.
            await self._tables.connection.aclose()

    async def _punt_to(self, fallback: bool, generation: int) -> None:
        self._punt_port = self._own.fallback_port if fallback else self._own.cpu_port
        await self._tables.put(entries.copy_session(self._punt_port))
        await self.select(generation)

    async def _follow_link(self, link: FallbackLink) -> None:
        while True:
            await asyncio.sleep(_LINK_CHECK_SECONDS)
            in_use = self._punt_port == link.port
            works = link.is_up if in_use else await link.is_reached_by(self._tables.connection)
            if works != in_use:
                async with self.changing:
                    await self._punt_to(works, self.gate.generation)
                way = link.name if works else "the controller"
                LOGGER.info("%s: punts go to %s", self.name, way)

    async def _keep_up(self) -> None:
        while True:
            async with self.changing:
                # An install has passed it by while it was connecting.
                if self._images[self.gate.generation] is not self.wanted:
                    await self.select(await self.prepare(self.wanted))
            await asyncio.sleep(1)

    async def _sample(self) -> None:
        while True:
            await asyncio.sleep(1)
            try:
                self._tallies = await asyncio.wait_for(self._tables.tallies(), _SILENCE_SECONDS)
            except TimeoutError:
                raise UnreachableError(f"the switch at {self._own.switch} is silent") from None
            self._ledger.sampled(self._tallies["passed"])

    def send(self, answer: bytes) -> None:
        self._post(packet_out(answer))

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

    def _warn(self, text: str) -> None:
        LOGGER.warning(text if self._own.switch == self.name else f"{self.name}: {text}")

    async def _reconnect(self) -> None:
        complaint = None
        while not self.connected:
            await self._tables.connection.aclose()
            await asyncio.sleep(_RECONNECT_SECONDS)
            try:
                self._tables = Tables(Connection(self._own), self._schema)
                await self._tables.connection.become_primary()
                async with self.changing:
                    await self._program()
                self.connected = True
            # Its certificates are read each time, and may be in the midst of a renewal.
            except (SwitchError, OSError) as error:
                if not isinstance(error, UnreachableError) and str(error) != complaint:
                    self._warn(complaint := str(error))

    async def _stay_connected(self) -> None:
        while True:
            await self._reconnect()
            try:
                async with asyncio.TaskGroup() as session:
                    for task in (self._listen, self._speak, self._sample, self._keep_up):
                        session.create_task(task())
                    if self._fallback:
                        session.create_task(self._follow_link(self._fallback))
            except* SwitchError as errors:
                self._warn(f"{errors.exceptions[0]}; trying again")
            self.connected = False

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._stay_connected())
            while self._fallback:
                await asyncio.sleep(_LINK_CHECK_SECONDS)
                self._fallback.renew()

    async def _read_back(self) -> dict[str, Any]:
        self._tallies = await self._tables.tallies()
        selection = await self._tables.selection()
        return {
            "policy": selection.policy,
            "generation": selection.generation,
            "enforcing": selection.enforcing,
            "punts_to": "controller" if selection.punt_port == self._own.cpu_port else "xdp",
            "connected": True,
        }

    async def status(self) -> dict[str, Any]:
        status = await super().status()
        status |= {"policy": None, "generation": None, "connected": False}
        if self.connected:
            with suppress(SwitchError, TimeoutError):
                status |= await asyncio.wait_for(self._read_back(), _STATUS_SECONDS)
        counters = status["counters"]
        counters["events_lost"] += self._ledger.lost
        for name, count in self._tallies.items():
            key = name if name in counters else f"switch_{name}"
            counters[key] = counters.get(key, 0) + count
        status["tables"] |= self._tables.use
        return status
