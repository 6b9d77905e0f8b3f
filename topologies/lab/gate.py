"""Drives the `tlsgate` command in a node, as an operator would."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from topologies.lab.network import Argument, Node, Process
from topologies.lab.prerequisites import EXAMPLE_POLICY, TLSGATE
from topologies.lab.waiting import EVENT_DELAY, SWITCH_EVENT_DELAY, wait_until

Event = dict[str, Any]


class Gate:
    def __init__(self, node: Node, device: Sequence[Argument] = ()) -> None:
        """`device` holds the options of `run` that name the switch or the interfaces."""
        self.node, self.device = node, list(device)
        self.event_log = node.directory / f"{node.name}-events.jsonl"
        self.control = node.directory / f"{node.name}.sock"
        self.process: Process
        self._command = ("env", f"TLSGATE_CONTROL={self.control}", TLSGATE)
        node.cmd(f"export TLSGATE_CONTROL={self.control} EVENTS={self.event_log}")
        node.cmd(f"export PATH={TLSGATE.parent}:$PATH")

    def start(
        self, policy: str | Path = EXAMPLE_POLICY, *options: Argument, enforce: bool = True
    ) -> None:
        self.enforcing = enforce
        mode = ["--enforce"] if enforce else []
        self.launch("--policy", policy, *mode, "--events", self.event_log, *self.device, *options)

    def launch(self, *arguments: Argument) -> None:
        """Starts `tlsgate run` with just these arguments, and waits until it is in force."""
        self.process = self.node.spawn(TLSGATE, "run", "--control", self.control, *arguments)
        self.process.wait_for_output("tlsgate: ready")

    def stop(self) -> int:
        return self.process.stop()

    def kill(self) -> int:
        return self.process.kill()

    def tlsgate(self, *arguments: Argument, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.node.run(*self._command, *arguments, check=check)

    def install(self, policy: str | Path) -> None:
        self.tlsgate("policy", "install", policy)

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.tlsgate("status", "--json").stdout)
        return status

    def counters(self) -> dict[str, int]:
        """Those of the first device."""
        counters: dict[str, int] = self.status()["devices"][0]["counters"]
        return counters

    def events(self, **values: object) -> list[Event]:
        """The events so far that have these values, such as `server_port=443`."""
        *whole_lines, _ = self.event_log.read_text().split("\n")
        return [e for e in map(json.loads, whole_lines) if values.items() <= e.items()]

    def wait_for_events(self, count: int = 1, **values: object) -> list[Event]:
        wait_until(lambda: len(self.events(**values)) >= count, f"{count} events with {values}")
        return self.events(**values)

    def settled_events(self, **values: object) -> list[Event]:
        """Includes those still on their way to the log."""
        time.sleep(EVENT_DELAY if "--inside" in self.device else SWITCH_EVENT_DELAY)
        return self.events(**values)
