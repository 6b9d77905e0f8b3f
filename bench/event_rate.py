"""How many events a second reach the log from XDP, and whether the gate grows meanwhile."""

import re
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from bench import traffic
from bench.handshakes import Kind
from bench.results import Row, main, row
from bench.wire import Burst, raw_socket
from topologies.lab.topology import Lab
from topologies.lab.waiting import wait_until

# Four times the flow table, so that a connection is forgotten before it comes round again.
FLOWS = 262_144
RATE = 210_000


def hello_bursts(flows: int, at_once: int) -> list[tuple[Burst, Burst]]:
    """Each connection's ClientHello, and the segment with its TLS 1.3 ServerHello."""
    pool = traffic.handshakes(200, [(3, Kind(group="X25519")), (1, Kind(group="P-384"))])
    hellos = ((frames[3][1], frames[4][1]) for frames in traffic.connections(pool, flows))
    payloads: dict[bytes, bytes] = {}
    bursts = []
    while batch := list(islice(hellos, at_once)):
        clients, servers = zip(*batch, strict=True)
        bursts.append((Burst(clients, payloads), Burst(servers, payloads)))
    return bursts


def _send(lab: Lab, bursts: Iterator[tuple[Burst, Burst]], count: int) -> tuple[int, float]:
    """At RATE, or as near to it as the sender gets."""
    inside, outside = raw_socket(lab.client), raw_socket(lab.server)
    sent, start = 0, time.perf_counter()
    while sent < count:
        hellos, answers = next(bursts)
        hellos.send(inside)
        answers.send(outside)
        sent += hellos.count
        time.sleep(max(0, start + sent / RATE - time.perf_counter()))
    return sent, time.perf_counter() - start


def _megabytes(lab: Lab) -> int:
    status = Path(f"/proc/{lab.gate.process.popen.pid}/status").read_text()
    return round(int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024)


def _lines(path: Path) -> int:
    with path.open("rb") as log:
        return sum(block.count(b"\n") for block in iter(lambda: log.read(1 << 24), b""))


def measure(quick: bool) -> list[Row]:
    bursts = cycle(hello_bursts(FLOWS, 512))
    with Lab("xdp") as lab:
        lab.gate.start(enforce=False)
        # Receiving the forwarded frames would take a third of the sender's one core.
        for host in (lab.client, lab.server):
            host.run("ethtool", "-K", "eth0", "gro", "off")
        first, first_seconds = _send(lab, bursts, 500_000 if quick else 1_000_000)
        early = _megabytes(lab)
        rest, seconds = _send(lab, bursts, 500_000 if quick else 9_000_000)
        late = _megabytes(lab)
        written = iter(lambda: lab.gate.status()["events"]["written"], None)
        wait_until(lambda: next(written) == next(written), "the log to settle")
        lab.gate.stop()
        sent, logged = first + rest, _lines(lab.gate.event_log)
    seconds += first_seconds
    return [
        row(
            f"events from XDP into the log, for {seconds:.0f} s",
            logged / seconds,
            "a second",
            target="200,000",
        ),
        row(f"events missing of {sent:,}", sent - logged, "events", target="0"),
        row(f"the controller's memory after {first:,} handshakes", early, "MB"),
        row(f"the controller's memory after {sent:,} handshakes", late, "MB", target="the same"),
    ]


if __name__ == "__main__":
    main(measure)
