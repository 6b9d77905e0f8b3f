"""Tells systemd, if it started this process, that the gate is in force and still responsive."""

import asyncio
import os
import socket
from contextlib import suppress

_ALIVE_SECONDS = 5


async def report_alive() -> None:
    address = os.environ.get("NOTIFY_SOCKET", "")
    address = f"\0{address[1:]}" if address.startswith("@") else address
    while address:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, address)
        await asyncio.sleep(_ALIVE_SECONDS)
