"""The controller's end of a switch's fallback link."""

import asyncio
from contextlib import suppress

from tlsgate.native.gate import RETURN_ETHER_TYPE, RETURN_HEADER
from tlsgate.running.attachment import Attachment
from tlsgate.switch.connection import Connection, packet_out

_PROBE_SECONDS = 0.5


class FallbackLink(Attachment):
    def __init__(self, name: str, port: int) -> None:
        super().__init__(name)
        self.port = port

    @property
    def is_up(self) -> bool:
        return self.works and self.interface.has_carrier

    async def is_reached_by(self, switch: Connection) -> bool:
        """Have the switch send a frame down the link, which shows that it is cabled right."""
        if not self.is_up:
            return False
        probe = RETURN_HEADER.pack(RETURN_ETHER_TYPE, 0, self.port)
        with suppress(OSError), self.interface.raw_socket(RETURN_ETHER_TYPE) as listener:
            await switch.send(packet_out(probe * 2))
            async with asyncio.timeout(_PROBE_SECONDS):
                return bool(await asyncio.get_running_loop().sock_recv(listener, 1))
        return False
