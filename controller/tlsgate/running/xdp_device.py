"""XDP alone, forwarding between two interfaces."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from tlsgate.native.gate import COPY, RETURN_HEADER, XdpGate
from tlsgate.native.policy_image import PolicyImage
from tlsgate.running.attachment import Attachment
from tlsgate.running.config import Config, XdpConfig
from tlsgate.running.device import Device
from tlsgate.running.event_log import EventLog

_INTERFACE_CHECK_SECONDS = 0.5


class XdpDevice(Device):
    gate: XdpGate

    def __init__(self, own: XdpConfig, config: Config, log: EventLog, image: PolicyImage) -> None:
        super().__init__(own.label, config, log, image)
        self._sides = self.attachments = [Attachment(own.inside), Attachment(own.outside)]

    async def open(self, resources: AsyncExitStack) -> None:
        self._load_xdp(resources)

    def _configure(self) -> None:
        inside, outside = (side.interface.index for side in self._sides)
        config = self.config
        self.gate.configure(config.enforce, config.one_way, config.timeout, (inside, outside))

    async def start(self) -> None:
        await self.select(await self.prepare(self.wanted))
        self._configure()
        for side, role in zip(self._sides, ("inside", "outside"), strict=True):
            side.attach(self.gate.program(role))

    def send(self, answer: bytes) -> None:
        _, flags, side = RETURN_HEADER.unpack_from(answer)
        if not flags & COPY:
            self._sides[side].send(answer[RETURN_HEADER.size :])

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_INTERFACE_CHECK_SECONDS)
            for side in self._sides:
                side.renew()
            self._configure()

    async def status(self) -> dict[str, Any]:
        linked = all(side.works and side.interface.has_carrier for side in self._sides)
        return await super().status() | {"connected": linked}
