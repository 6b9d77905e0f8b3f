"""XDP alone, forwarding between two interfaces."""

from contextlib import AsyncExitStack, suppress

from tlsgate.errors import TlsgateError
from tlsgate.native.gate import COPY, RETURN_HEADER, XdpGate
from tlsgate.native.policy_image import PolicyImage
from tlsgate.running.config import Config, XdpConfig
from tlsgate.running.device import Device
from tlsgate.running.event_log import EventLog
from tlsgate.running.interface import Interface


class XdpDevice(Device):
    gate: XdpGate

    def __init__(self, own: XdpConfig, config: Config, log: EventLog) -> None:
        super().__init__(own.label, config, log)
        self._inside, self._outside = Interface(own.inside), Interface(own.outside)

    async def open(self, resources: AsyncExitStack) -> None:
        sides = [self._inside, self._outside]
        self._load_xdp(sides, resources)
        self._sockets = [resources.enter_context(side.raw_socket()) for side in sides]

    async def start(self, image: PolicyImage) -> None:
        config, gate, inside, outside = self.config, self.gate, self._inside, self._outside
        await self.select(await self.prepare(image))
        gate.configure(
            config.enforce, config.one_way, config.timeout, (inside.index, outside.index)
        )
        was_running = inside.has_gate()
        inside.attach(gate.program("inside"))
        try:
            outside.attach(gate.program("outside"))
        except TlsgateError:
            if not was_running:
                inside.detach()
            raise

    def send(self, answer: bytes) -> None:
        _, flags, side = RETURN_HEADER.unpack_from(answer)
        # A link that is down or full loses the frame, as it would any other.
        with suppress(OSError):
            if not flags & COPY:
                self._sockets[side].send(answer[RETURN_HEADER.size :])
