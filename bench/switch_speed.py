"""BMv2 beside a bare wire program, what it settles alone, and whether the controller keeps up."""

import json
import os
import subprocess
import time
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from statistics import median

from bench import traffic
from bench.results import Row, main, row
from bench.wire import Burst, raw_socket
from topologies.lab.prerequisites import Deployment
from topologies.lab.topology import SERVER_IP, Lab
from topologies.lab.waiting import wait_until

# BMv2's capture buffer holds about 30 frames.
AT_ONCE = 24


def _megabits(lab: Lab, seconds: int) -> float:
    port = lab.new_port()
    lab.server.spawn("iperf3", "--server", "--one-off", "--port", port, listens_on=port)
    run = lab.client.run(
        "iperf3", "-c", SERVER_IP, "-p", port, "-t", seconds, "--reverse", "--json"
    )
    return float(json.loads(run.stdout)["end"]["sum_received"]["bits_per_second"] / 1e6)


def _bulk(quick: bool) -> Row:
    with Lab(Deployment.SWITCH_XDP) as gated, Lab(Deployment.SWITCH_CONTROLLER) as bare:
        program = bare.directory / "wire.json"
        subprocess.run(["p4c-bm2-ss", "-o", program, "bench/wire.p4"], check=True)
        bare.switch.kill()
        bare.gate.node.spawn(
            *("simple_switch_grpc", program, "-i", "1@inside", "-i", "2@outside"),
            *("--", "--grpc-server-addr", bare.switch.address),
            listens_on=bare.switch.grpc_port,
        )
        gated.gate.start()
        runs = [[_megabits(lab, 3) for lab in (gated, bare)] for _ in range(1 if quick else 5)]
    ours, peer = map(median, zip(*runs, strict=True))
    return row("BMv2, bulk TCP", ours, "Mbit/s", peer, "75%")


def _replay(lab: Lab, frames: Iterable[tuple[bool, bytes]]) -> float:
    """Each turn is sent once the last has come out of the switch, so that BMv2 sets the pace."""
    sockets = [raw_socket(lab.server), raw_socket(lab.client)]
    turns = [(side, Burst([f for _, f in turn])) for side, turn in groupby(frames, lambda f: f[0])]
    listeners = [
        raw_socket(lab.client, ether_type=0x0800),
        raw_socket(lab.server, ether_type=0x0800),
    ]
    start = time.perf_counter()
    for from_client, burst in turns:
        burst.send(sockets[from_client])
        for _ in range(burst.count):
            listeners[from_client].recv(1)
    return time.perf_counter() - start


def _cpu_seconds(lab: Lab) -> float:
    stat = Path(f"/proc/{lab.gate.process.popen.pid}/stat").read_text().split()
    return (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")


def _handshakes(deployment: Deployment, count: int) -> list[Row]:
    connections = list(traffic.connections(traffic.handshakes(1000, seed=7), count, seed=7))
    with Lab(deployment) as lab:
        lab.gate.start(enforce=False)
        idle = _cpu_seconds(lab)
        seconds = _replay(lab, traffic.interleaved(connections, AT_ONCE))
        busy = _cpu_seconds(lab) - idle
        wait_until(
            lambda: lab.gate.status()["events"]["written"] == len(lab.gate.settled_events()),
            "the log",
        )
        events, counters = lab.gate.events(), lab.gate.counters()
    tls13 = [event for event in events if event["version_id"] == 0x0304]
    alone = sum(event["engine"] == "switch" for event in tls13)
    emitted = counters["switch_passed"] + counters["switch_punted"]
    return [
        row(f"{deployment}: handshakes through BMv2", count / seconds, "a second"),
        row(f"{deployment}: digests and punts", emitted / seconds, "a second"),
        row(f"{deployment}: the controller's CPU meanwhile", 100 * busy / seconds, "% of a core"),
        row(
            f"{deployment}: punts not taken",
            counters["switch_punted"] - counters["punts"],
            "punts",
            target="0",
        ),
        row(
            f"{deployment}: no slot in the switch, of {count:,}", counters["no_room"], "handshakes"
        ),
        row(
            f"{deployment}: other events missing",
            count - len(events) - counters["no_room"],
            "events",
            target="0",
        ),
        row(
            f"{deployment}: TLS 1.3 settled by the switch alone",
            100 * alone / len(tls13),
            "%",
            target="99",
        ),
    ]


def measure(quick: bool) -> list[Row]:
    if lack := Deployment.SWITCH_XDP.lacks():
        return [row(f"BMv2: skipped, because {lack}", None, "")]
    switched = (Deployment.SWITCH_XDP, Deployment.SWITCH_CONTROLLER)
    count = 2_000 if quick else 20_000
    return [_bulk(quick), *(each for d in switched for each in _handshakes(d, count))]


if __name__ == "__main__":
    main(measure)
