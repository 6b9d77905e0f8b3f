"""Keeps one of a gate's programs on the interface of a given name, which may come and go."""

import logging
import socket
from contextlib import ExitStack, suppress

from tlsgate.errors import TlsgateError
from tlsgate.running.interface import Interface

LOGGER = logging.getLogger(__name__)


class Attachment:
    sender: socket.socket

    def __init__(self, name: str) -> None:
        self.name, self.interface = name, Interface(name)
        self.works = False
        self._held = ExitStack()
        self._program, self.found_running = -1, False

    def claim(self) -> None:
        """Changes nothing, but fails if another tlsgate or another program has the interface."""
        self.close()
        self._held.enter_context(self.interface.reserve())
        self.sender = self._held.enter_context(self.interface.raw_socket())
        self.found_running = self.interface.has_gate()

    def close(self) -> None:
        self._held.close()

    def attach(self, program: int) -> None:
        self._program = program
        self.interface.attach(program)
        self.works = True

    def renew(self) -> None:
        """Put the program back if it was taken off, or if the interface was made anew."""
        try:
            present = Interface(self.name)
            if self.works and present.index == self.interface.index and present.has_gate():
                return
            self.interface = present
            self.claim()
            self.attach(self._program)
            LOGGER.info("put XDP on %s again", self.name)
        except (TlsgateError, OSError) as error:
            if self.works:
                LOGGER.warning("%s; waiting for that to change", error)
            self.works = False

    def send(self, frame: bytes) -> None:
        # A link that is down or full loses the frame, as it would any other.
        with suppress(OSError):
            self.sender.send(frame)
