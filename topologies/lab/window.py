"""Flow control, so that a burst from an impairing link overflows no queue on its way."""

import os
import time

from topologies.lab.network import Node


class Window:
    """Lets `size` frames be on their way to an interface."""

    # What has not come out after so many seconds of silence was dropped by the gate. Raise it
    # where the gate drops nothing, or a busy machine may pass for a drop.
    silence = 0.025

    def __init__(self, size: int, node: Node, interface: str) -> None:
        path = f"/proc/{node.pid}/root/sys/class/net/{interface}/statistics/rx_packets"
        self._counter = os.open(path, os.O_RDONLY)
        node.cleanups.callback(os.close, self._counter)
        self._size, self._on_the_way, self._arrived, self._last_move = size, 0, 0, 0.0

    def admit(self, waiting: int) -> int:
        """How many of the waiting frames may go now."""
        arrived, now = int(os.pread(self._counter, 32, 0)), time.monotonic()
        if arrived > self._arrived:
            self._on_the_way = max(0, self._on_the_way - (arrived - self._arrived))
            self._arrived, self._last_move = arrived, now
        elif now - self._last_move > self.silence:
            self._on_the_way = 0
        if admitted := min(waiting, self._size - self._on_the_way):
            self._on_the_way += admitted
            self._last_move = now
        return admitted
