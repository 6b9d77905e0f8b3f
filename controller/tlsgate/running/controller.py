"""Drives the devices: starts them, swaps their policy together, and says how they are."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import Any

from tlsgate.errors import TlsgateError
from tlsgate.native.policy_image import PolicyImage
from tlsgate.policy.model import Policy
from tlsgate.running import footprint
from tlsgate.running.config import Config, DeviceConfig, XdpConfig
from tlsgate.running.device import Device
from tlsgate.running.event_log import EventLog
from tlsgate.running.xdp_device import XdpDevice

LOGGER = logging.getLogger(__name__)
_LAPSE_CHECK_SECONDS = 0.25


class Controller:
    def __init__(self, config: Config, policy: Policy, log: EventLog) -> None:
        self._config, self._policy, self._log = config, policy, log
        self._image = PolicyImage(policy.compile())
        self._changing = asyncio.Lock()
        self.devices = [self._device(own) for own in config.devices]

    def _device(self, own: DeviceConfig) -> Device:
        if isinstance(own, XdpConfig):
            return XdpDevice(own, self._config, self._log)
        from tlsgate.running.switch_device import SwitchDevice

        return SwitchDevice(own, self._config, self._log, self._changing)

    async def open(self, resources: AsyncExitStack) -> None:
        for device in self.devices:
            await device.open(resources)

    async def start(self) -> None:
        footprint.record(self._config.control, self._config.devices)
        for device in self.devices:
            await device.start(self._image)

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for device in self.devices:
                tasks.create_task(device.serve())
            tasks.create_task(self._follow_lapses())

    async def install(self, policy: Policy) -> list[str]:
        async with self._changing:
            try:
                if away := [device.name for device in self.devices if not device.connected]:
                    raise TlsgateError(f"{away[0]} is not connected")
                await self._swap(policy)
            except TlsgateError as error:
                raise TlsgateError(f"{error}; {self._policy.name} stays in force") from None
        LOGGER.info("installed %s", policy.name)
        return [device.name for device in self.devices]

    async def _swap(self, policy: Policy) -> None:
        """Fill the new generation everywhere, and only then select it."""
        image = await asyncio.to_thread(lambda: PolicyImage(policy.compile()))
        steps = [(d, d.gate.generation, await d.prepare(image)) for d in self.devices]
        for done, (device, _, new) in enumerate(steps):
            try:
                await device.select(new)
            except TlsgateError:
                for undone, old, _ in steps[: done + 1]:
                    undone.gate.select(old)
                    # A switch that is lost gets the old policy when it is back.
                    with suppress(TlsgateError):
                        await undone.select(old)
                raise
        self._policy, self._image = policy, image

    async def _follow_lapses(self) -> None:
        while True:
            await asyncio.sleep(_LAPSE_CHECK_SECONDS)
            until = self._image.policy.valid_until
            if until and until <= datetime.now(UTC):
                try:
                    async with self._changing:
                        await self._swap(self._policy)
                    LOGGER.info("a rule or an exception of %s has lapsed", self._policy.name)
                except TlsgateError as error:
                    LOGGER.warning("cannot renew %s: %s", self._policy.name, error)

    async def status(self) -> dict[str, Any]:
        devices = [await device.status() for device in self.devices]
        lost = self._log.lost + sum(device["counters"]["events_lost"] for device in devices)
        return {
            "policy": self._policy.name,
            "enforcing": self._config.enforce,
            "events": {"written": self._log.written, "lost": lost},
            "devices": devices,
        }
