"""The paper's evaluation: handshakes with nginx, behind 1 to 16 streams of iperf3."""

import argparse
import json
from contextlib import ExitStack
from itertools import product
from statistics import median

from topologies.experiments import deciding, results, setups
from topologies.experiments.peers import Load, Nginx, finish
from topologies.experiments.results import Row, column, percentile, select
from topologies.experiments.setups import DO_NOTHING, STYLES
from topologies.lab.script import run_script
from topologies.lab.topology import SERVER_IP, Lab

VERSIONS, STREAMS = ("1.2", "1.3"), (1, 2, 4, 8, 16)
METRICS = THROUGHPUT, RATE, LATENCY = "Mbit/s", "handshakes/s", "p95 ms"
CONNECTIONS = 4
POLICY = "nist"
# Of each stream. Larger ones overrun a veth, which queues 256 frames, whatever program it runs.
WINDOW = "16K"


def run_once(lab: Lab, nginx: Nginx, streams: int, seconds: int) -> Row:
    port, address = lab.new_port(), lab.new_address()
    lab.server.spawn("iperf3", "--server", "--one-off", "--port", port, listens_on=port)
    options = ("--reverse", "--parallel", streams, "--window", WINDOW, "--time", seconds, "--json")
    iperf = lab.client.spawn("iperf3", "--client", SERVER_IP, "--port", port, *options)
    attempts = Load(
        lab.client, "handshakes", (address, nginx.port), seconds, CONNECTIONS
    ).attempts()
    latencies = [took * 1e3 for _, took in attempts if took]
    return {
        THROUGHPUT: json.loads(finish(iperf))["end"]["sum_received"]["bits_per_second"] / 1e6,
        RATE: len(latencies) / seconds,
        LATENCY: percentile(latencies, 95),
        "server": address,
        "completed": len(latencies),
        "failed": len(attempts) - len(latencies),
        "logged": None,
        "compliant": None,
    }


def measure(labs: dict[str, Lab], seconds: int, runs: int) -> list[Row]:
    """The set-ups take turns, so that a change in the machine's load hits all alike."""
    servers = {
        (name, version): Nginx(lab, version, lab.certificates.long_chain)
        for (name, lab), version in product(labs.items(), VERSIONS)
    }
    rows = []
    for _, version, streams in product(range(runs), VERSIONS, STREAMS):
        results.progress(f"TLS {version}, iperf3 streams: {streams}")
        for name, lab in labs.items():
            figures = run_once(lab, servers[name, version], streams, seconds)
            rows.append({"setup": name, "TLS": version, "streams": streams} | figures)
    return rows


def count_events(rows: list[Row], gated: dict[str, Lab]) -> None:
    for name, lab in gated.items():
        events = lab.gate.settled_events()
        for row in select(rows, setup=name):
            verdicts = column(events, "verdict", server_ip=row["server"])
            row |= {"logged": len(verdicts), "compliant": verdicts.count("compliant")}


def report(rows: list[Row]) -> None:
    def by_streams(name: str, version: str, metric: str) -> list[float]:
        return [median(column(rows, metric, setup=name, TLS=version, streams=n)) for n in STREAMS]

    results.write_csv("paper", rows)
    names, table = dict.fromkeys(column(rows, "setup")), []
    with results.plot("paper", 2, 3, sharex=True, sharey="col") as grid:
        for (panels, version), name in product(zip(grid, VERSIONS, strict=True), names):
            line = {"TLS": version, "set-up": name}
            for axes, metric in zip(panels, METRICS, strict=True):
                values = by_streams(name, version, metric)
                line[f"{metric}, 1 → 16 streams"] = " → ".join(
                    map(results.figure, (values[0], values[-1]))
                )
                axes.plot(list(map(str, STREAMS)), values, STYLES[name], marker=".", label=name)
                axes.set(title=f"TLS {version}: {metric}", yscale="log")
            own = select(rows, setup=name, TLS=version)
            judged = sum(filter(None, column(own, "compliant"))) / sum(column(own, "completed"))
            table.append(line | {"judged": None if own[0]["logged"] is None else f"{judged:.1%}"})
        for axes in grid[-1]:
            axes.set_xlabel("iperf3 streams")
    results.print_table(table)


def keeps_up(rows: list[Row], metric: str) -> bool:
    pairs = zip(*(column(rows, metric, setup=name) for name in ("xdp", DO_NOTHING)), strict=True)
    return bool(median(gate / floor for gate, floor in pairs) > 0.75)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="of each run (2)")
    parser.add_argument("--runs", type=int, default=1, help="of which the median is shown (1)")
    parser.add_argument("--packets", type=int, default=500, help="to time, of each version (500)")
    arguments, claims = parser.parse_args(), {}
    with ExitStack() as stack:
        references, gated = setups.build_all(stack)
        for lab in gated.values():
            lab.gate.start(POLICY, enforce=False)
        rows = measure(references | gated, arguments.seconds, arguments.runs)
        count_events(rows, gated)
    claims["no handshake fails, in any set-up"] = not any(column(rows, "failed"))
    logged, completed = (column(rows, key, setup="xdp") for key in ("logged", "completed"))
    claims["xdp logs each handshake once"] = logged == completed
    for metric in (THROUGHPUT, RATE):
        claims[f"xdp keeps 75% of the do-nothing program's {metric}"] = keeps_up(rows, metric)
    report(rows)

    results.progress("Timing the deciding packets")
    with ExitStack() as stack:
        references, gated = setups.build_all(stack)
        for lab in gated.values():
            lab.gate.start(POLICY)
        times = deciding.measure(references | gated, arguments.packets)
        for name, lab in gated.items():
            inspector = lab.deployment.inspector
            engines = {"1.2": inspector, "1.3": "switch" if lab.deployment.has_switch else "xdp"}
            for version, engine in engines.items():
                events = lab.gate.settled_events(version=f"TLS {version}", engine=engine)
                claim = f"{name}: the engine `{engine}` decides each timed TLS {version} handshake"
                claims[claim] = len(events) == arguments.packets
    deciding.report(times)
    in_program = median(column(times, "program", setup="xdp"))
    handshake = min(column(rows, LATENCY, setup="xdp")) * 1e3
    claims["xdp decides in under 1% of a handshake's p95 latency"] = (
        0 < in_program < handshake / 100
    )
    results.conclude(claims)


if __name__ == "__main__":
    run_script(main)
