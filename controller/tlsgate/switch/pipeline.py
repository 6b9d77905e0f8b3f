"""A compiled pipeline: what is pushed to the switch, and the P4Info that describes it."""

from pathlib import Path

import finsy

from tlsgate.errors import TlsgateError
from tlsgate.resources import BUILT

# As p4src/routing.p4 numbers them, from 1.
TALLIES = ("punted", "passed", "blocked", "no_room", "rate_limited", "uninspected")
COPY_SESSION = 1
DIGEST = "decision_t"
LET_THROUGH = 2
_PORTS_IN_A_PIPE = 128


class Pipeline:
    def __init__(self, folder: Path | None = None) -> None:
        if folder is None and not (BUILT / "bmv2").exists():
            raise TlsgateError(
                "this tlsgate was built without p4c, so it has no pipeline: "
                "install p4c and build again, or give --pipeline"
            )
        folder = folder or BUILT / "bmv2"
        self._programs = [folder / "tlsgate.json", folder / "tlsgate.bin"]
        try:
            self.schema = finsy.P4Schema(folder / "p4info.txtpb")
        except ValueError as error:
            raise TlsgateError(f"{folder / 'p4info.txtpb'} is no P4Info: {error}") from None

    def with_program(self) -> finsy.P4Schema:
        """The schema with the device's program, and so with the cookie of both."""
        for program in self._programs:
            if program.exists():
                return finsy.P4Schema(self.schema.p4info, program.read_bytes())
        raise TlsgateError(f"there is neither {self._programs[0]} nor {self._programs[1]}")

    def check_ports(self, ports: list[int]) -> None:
        pipes = {port // _PORTS_IN_A_PIPE: port for port in ports}
        if self.schema.arch != "v1model" and len(pipes) > 1:
            spread = ", ".join(f"{port} is in pipe {pipe}" for pipe, port in sorted(pipes.items()))
            raise TlsgateError(
                f"Tofino keeps registers for each pipe, so the ports, the fallback port and the "
                f"CPU port must share one: {spread}"
            )
