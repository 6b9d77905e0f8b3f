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
from tlsgate.running.installed import InstalledPolicy
from tlsgate.running.xdp_device import XdpDevice

LOGGER = logging.getLogger(__name__)
_LAPSE_CHECK_SECONDS = 0.25
_LAPSE_RETRY_SECONDS = 5


class Controller:
    def __init__(self, config: Config, configured: Policy, log: EventLog) -> None:
        self._config, self._log = config, log
        self._installed = InstalledPolicy(config.control, configured)
        self.policy = self._installed.to_start_with()
        self._image = PolicyImage(self.policy.compile())
        self._swapping = asyncio.Lock()
        self.devices = [self._device(own) for own in config.devices]

    def _device(self, own: DeviceConfig) -> Device:
        if isinstance(own, XdpConfig):
            return XdpDevice(own, self._config, self._log, self._image)
        from tlsgate.running.switch_device import SwitchDevice

        return SwitchDevice(own, self._config, self._log, self._image)

    async def open(self, resources: AsyncExitStack) -> None:
        """Changes nothing. Switches may be out of reach, so long as one device is not."""
        for device in self.devices:
            await device.open(resources)
        outcomes = await asyncio.gather(*(device.reach() for device in self.devices))
        obstacles = [obstacle for obstacle in outcomes if obstacle]
        if len(obstacles) == len(self.devices):
            raise TlsgateError("; ".join(obstacles))
        for obstacle in obstacles:
            LOGGER.warning("%s; trying again", obstacle)

    async def start(self) -> None:
        """If it fails, what it has newly set up is taken down again."""
        control, devices = self._config.control, self._config.devices
        new = set(devices) - set(footprint.recorded(control))
        footprint.record(control, devices)
        try:
            for device in self.devices:
                await device.start()
        except Exception:
            for own, device in zip(devices, self.devices, strict=True):
                with suppress(TlsgateError, OSError):
                    if await device.withdraw() and own in new:
                        footprint.erase(control, [own])
            raise
        self._installed.remember(self.policy)
        if self.policy is not self._installed.configured:
            LOGGER.info("going on with %s, which was installed before a crash", self.policy.name)

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for device in self.devices:
                tasks.create_task(device.serve())
                tasks.create_task(device.watch())
            tasks.create_task(self._follow_lapses())

    async def install(self, policy: Policy) -> dict[str, Any]:
        async with self._swapping:
            try:
                if not any(device.connected for device in self.devices):
                    raise TlsgateError(f"{self.devices[0].name} is not connected")
                reached = await self._swap(policy)
            except TlsgateError as error:
                raise TlsgateError(f"{error}; {self.policy.name} stays in force") from None
            self._installed.remember(policy)
        LOGGER.info("installed %s", policy.name)
        return {
            "in_force_on": [device.name for device in reached],
            "waiting": [device.name for device in self.devices if device not in reached],
            "configured_policy": self._installed.configured.name,
        }

    async def _swap(self, policy: Policy) -> list[Device]:
        """Fill the new generation on all that are connected, and only then select it."""
        image = await asyncio.to_thread(lambda: PolicyImage(policy.compile()))
        reached = [device for device in self.devices if device.connected]
        async with AsyncExitStack() as locks:
            for device in reached:
                await locks.enter_async_context(device.changing)
            generations = [await device.prepare(image) for device in reached]
            async with AsyncExitStack() as undo:
                for device, generation in zip(reached, generations, strict=True):
                    undo.push_async_callback(device.revert, device.gate.generation)
                    await device.select(generation)
                undo.pop_all()
            self.policy, self._image = policy, image
            for device in self.devices:
                device.wanted = image
        return reached

    async def _follow_lapses(self) -> None:
        while True:
            await asyncio.sleep(_LAPSE_CHECK_SECONDS)
            until = self._image.policy.valid_until
            if until and until <= datetime.now(UTC):
                try:
                    async with self._swapping:
                        await self._swap(self.policy)
                    LOGGER.info("a rule or an exception of %s has lapsed", self.policy.name)
                except TlsgateError as error:
                    LOGGER.warning("cannot renew %s: %s", self.policy.name, error)
                    await asyncio.sleep(_LAPSE_RETRY_SECONDS)

    async def status(self) -> dict[str, Any]:
        devices = await asyncio.gather(*(device.status() for device in self.devices))
        lost = self._log.lost + sum(device["counters"]["events_lost"] for device in devices)
        return {
            "policy": self.policy.name,
            "configured_policy": self._installed.configured.name,
            "enforcing": self._config.enforce,
            "events": {"written": self._log.written, "lost": lost},
            "devices": devices,
        }
