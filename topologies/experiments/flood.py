"""One client floods nginx with hellos, while another makes ordinary handshakes."""

import argparse

from topologies.experiments import results
from topologies.experiments.peers import Load, Nginx
from topologies.experiments.results import Row, column, percentile, select
from topologies.lab import clients
from topologies.lab.prerequisites import GATED
from topologies.lab.script import run_script
from topologies.lab.topology import SERVER_IP, Lab

LIMIT = 10
FLOOD_CONNECTIONS = 32
# With this pause after each handshake, the other client stays under the limit.
PAUSE = 0.12
QUIET, FLOOD, LIMITED = PHASES = "no flood", "flood", "flood, limit on"


def measure(lab: Lab, seconds: float) -> tuple[list[Row], list[Row]]:
    """A row for each phase, and one for each handshake of the other client."""
    nginx = Nginx(lab, "1.2", lab.certificates.chain_with_key("costly", "rsa:4096"))
    server, (flooder, other) = (SERVER_IP, nginx.port), lab.clients
    lab.gate.start("baseline")
    phases, handshakes = [], []
    for phase in PHASES:
        if phase == LIMITED:
            policy = f"extends: baseline\nhandshakes_per_second: {LIMIT}\n"
            lab.gate.install(lab.write("limited.yaml", policy))
            # Waits behind whatever the flood has left in nginx's queue.
            clients.python(lab, nginx.port, node=other)
        labels, cpu = {"deployment": lab.deployment, "phase": phase}, nginx.cpu_seconds()
        visits = Load(other, "handshakes", server, seconds, pause=PAUSE)
        hellos = []
        if phase != QUIET:
            hellos = Load(flooder, "flood", server, seconds, FLOOD_CONNECTIONS).attempts()
        own = [labels | {"s": at, "ms": took and took * 1e3} for at, took in visits.attempts()]
        latencies = [ms for ms in column(own, "ms") if ms]
        handshakes += own
        phases.append(
            labels
            | {
                "flood tries/s": len(hellos) / seconds,
                "answered/s": sum(took is not None for _, took in hellos) / seconds,
                "rate_limited": lab.gate.counters()["rate_limited"],
                "nginx CPU %": 100 * (nginx.cpu_seconds() - cpu) / seconds,
                "other: median ms": percentile(latencies, 50),
                "p95 ms": percentile(latencies, 95),
                "failed": len(own) - len(latencies),
            }
        )
    return phases, handshakes


def claims(phases: list[Row], seconds: float) -> dict[str, bool]:
    quiet, flood, limited = phases
    name, latency = quiet["deployment"], "other: median ms"
    # A run also overlaps a part of one of the gate's windows at each end.
    allowed = LIMIT * (seconds + 2) / seconds
    return {
        f"{name}: without a limit, the flood more than doubles nginx's work": (
            flood["rate_limited"] == 0 and flood["nginx CPU %"] > 2 * limited["nginx CPU %"]
        ),
        f"{name}: the flooder is held to its limit, and the rest is counted": (
            LIMIT / 2 < limited["answered/s"] <= allowed and limited["rate_limited"] > allowed
        ),
        f"{name}: the other client is served, without nine tenths of the flood's delay": (
            limited["failed"] == 0
            and limited[latency] - quiet[latency] < (flood[latency] - quiet[latency]) / 10
        ),
    }


def draw(handshakes: list[Row], seconds: float) -> None:
    names = list(dict.fromkeys(column(handshakes, "deployment")))
    with results.plot("flood", columns=len(names), sharey=True) as [panels]:
        for axes, name in zip(panels, names, strict=True):
            for number, (phase, colour) in enumerate(zip(PHASES, ("C7", "C3", "C0"), strict=True)):
                rows = select(handshakes, deployment=name, phase=phase)
                times = [number * seconds + at for at in column(rows, "s")]
                axes.plot(times, column(rows, "ms"), ".", color=colour, label=phase)
            axes.set(title=name, xlabel="seconds", yscale="log")
        panels[0].set_ylabel("other client's handshake, ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="of each phase (10)")
    seconds = parser.parse_args().seconds
    phases, handshakes = [], []
    all_claims: dict[str, bool] = {}
    for deployment in results.runnable(*GATED):
        results.progress(f"Flooding through {deployment}")
        with Lab(deployment, clients=2) as lab:
            its_phases, its_handshakes = measure(lab, seconds)
        phases += its_phases
        handshakes += its_handshakes
        all_claims |= claims(its_phases, seconds)
    results.write_csv("flood", phases)
    results.write_csv("flood-handshakes", handshakes)
    results.print_table(phases)
    draw(handshakes, seconds)
    results.conclude(all_claims)


if __name__ == "__main__":
    run_script(main)
