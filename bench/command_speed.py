"""The commands that an operator waits for."""

import time
from collections.abc import Callable
from statistics import median

from bench.results import Row, main, row
from tlsgate.policy.loading import shipped
from topologies.lab.prerequisites import Deployment
from topologies.lab.topology import Lab


def _seconds(action: Callable[..., object], *arguments: object, runs: int = 5) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - start)
    return median(times)


def measure(quick: bool) -> list[Row]:
    deployment = Deployment.XDP if Deployment.SWITCH_XDP.lacks() else Deployment.SWITCH_XDP
    servers = ", ".join(f"100.64.{number // 250}.{number % 250}" for number in range(10_000))
    exceptions = f"exceptions: [{{server: [{servers}], reason: old, expires: 2999-01-01}}]"
    with Lab(deployment) as lab:
        gate, large = lab.gate, lab.write("large.yaml", f"extends: nist\n{exceptions}\n")
        start = _seconds(gate.start, runs=1)
        install = max(_seconds(gate.install, name, runs=1 if quick else 3) for name in shipped())
        return [
            row(f"run, until it is in force, on {deployment}", start, "s"),
            row("status", _seconds(gate.tlsgate, "status"), "s", target="< 0.3"),
            row(
                "policy check",
                _seconds(gate.tlsgate, "policy", "check", "nist"),
                "s",
                target="< 0.3",
            ),
            row("policy install, the slowest shipped policy", install, "s", target="< 1"),
            row("policy install, 10,000 exceptions", _seconds(gate.install, large, runs=3), "s"),
        ]


if __name__ == "__main__":
    main(measure)
