"""The XDP program beside the paper's design, on live frames, by the kernel's own clock."""

import ctypes
import os
import random
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median

from bench import traffic
from bench.handshakes import Kind
from bench.results import Row, main, row
from bench.wire import Burst, raw_socket
from topologies.lab.network import Process
from topologies.lab.topology import Lab

FLOWS = 2000
YARDSTICK = Path("build/baseline").absolute()
BULK_TURNS = 4
_SIDES = ("outside", "inside")


def count_run_time() -> int:
    """Does what kernel.bpf_stats_enabled does, until the descriptor is closed."""
    return int(ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0))


def run_time(processes: Sequence[Process]) -> int:
    """Nanoseconds spent in the BPF programs that these processes have loaded."""
    notes = (n for p in processes for n in Path(f"/proc/{p.popen.pid}/fdinfo").iterdir())
    return sum(int(ns) for note in notes for ns in re.findall(r"run_time_ns:\s+(\d+)", _read(note)))


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def start_yardstick(lab: Lab, interface: str, mode: str) -> Process:
    subprocess.run(["make", "-s", "-C", "bench/baseline", f"OUT={YARDSTICK}"], check=True)
    files = YARDSTICK / "paper_gate", YARDSTICK / "paper_gate.bpf.o"
    process = lab.gate.node.spawn(*files, interface, mode)
    process.wait_for_output("ready")
    return process


class Contender:
    """`pass` and `batch` are the yardstick's modes. Only `batch` ignores the client's side."""

    def __init__(self, name: str, lab: Lab) -> None:
        self.lab = lab
        self.sockets = [raw_socket(lab.server), raw_socket(lab.client)]
        if name == "tlsgate":
            lab.gate.start(enforce=False)
            self.processes = [lab.gate.process]
        else:
            sides = _SIDES if name == "pass" else _SIDES[:1]
            self.processes = [start_yardstick(lab, side, name) for side in sides]

    def spend(self, turns: Sequence[tuple[bool, str, Burst]]) -> Counter[str]:
        spent: Counter[str] = Counter()
        before = run_time(self.processes)
        for from_client, part, burst in turns:
            burst.send(self.sockets[from_client])
            before, earlier = run_time(self.processes), before
            spent[part] += before - earlier
        return spent


def _parts(connection: traffic.Connection) -> Iterator[tuple[bool, str, bytes]]:
    """Names each frame's part. Before the connection closes, the server sends bulk data."""
    answered = finished = False
    for from_client, frame in connection[:-3]:
        has_data = len(frame) > 66
        finished |= answered and from_client and has_data
        answered |= not from_client and has_data
        in_flight = answered and not finished and not from_client
        yield from_client, "flight" if in_flight else "client" if from_client else "server", frame
    headers = bytearray(connection[-2][1][:66])
    struct.pack_into("!H", headers, 16, 52 + traffic.SEGMENT)
    headers[47] = traffic.ACK
    for _ in range(BULK_TURNS):
        yield False, "bulk", bytes(headers) + random.randbytes(traffic.SEGMENT)
    for from_client, frame in connection[-3:]:
        yield from_client, "client" if from_client else "server", frame


def _turns(connections: Sequence[traffic.Connection]) -> list[tuple[bool, str, Burst]]:
    """Every connection sends its first frame, then every one its second, and so on."""
    turns = []
    for turn in zip_longest(*map(_parts, connections)):
        groups: dict[tuple[bool, str], list[bytes]] = {}
        for from_client, part, frame in filter(None, turn):
            groups.setdefault((from_client, part), []).append(frame)
        turns += [(*group, Burst(frames)) for group, frames in groups.items()]
    return turns


def _costs(
    contenders: dict[str, Contender], connections: Iterator[traffic.Connection], rounds: int
) -> dict[str, dict[str, float]]:
    """For tlsgate and the yardstick: nanoseconds for each flow, above `pass`; the median round."""
    samples: dict[str, list[dict[str, float]]] = {"tlsgate": [], "batch": [], "pass": []}
    for _ in range(rounds):
        turns = _turns(list(islice(connections, FLOWS)))
        order = random.sample(list(contenders), len(contenders))
        spent = {name: contenders[name].spend(turns) for name in order}
        for name, parts in (("tlsgate", 3), ("batch", 2)):
            cost = {part: (spent[name][part] - ns) / FLOWS for part, ns in spent["pass"].items()}
            cost["whole"] = sum(cost[part] for part in ("flight", "server", "client")[:parts])
            cost["bulk"] /= BULK_TURNS
            samples[name].append(cost)
        samples["pass"].append({"bulk": spent["pass"]["bulk"] / FLOWS / BULK_TURNS})
    return {
        name: {part: median(cost[part] for cost in costs) for part in costs[0]}
        for name, costs in samples.items()
    }


def measure(quick: bool) -> list[Row]:
    rounds = 7 if quick else 25
    mixes: dict[str, Sequence[tuple[int, Kind]]] = {
        name: [(n, kind) for n, kind in traffic.PAPER_MIX if kind.version == v and not kind.resumed]
        for name, v in (("TLS 1.3", "TLSv1.3"), ("TLS 1.2", "TLSv1.2"))
    }
    rows = []
    with ExitStack() as stack:
        stack.callback(os.close, count_run_time())
        contenders = {
            name: Contender(name, stack.enter_context(Lab("xdp")))
            for name in ("pass", "batch", "tlsgate")
        }
        for seed, (name, mix) in enumerate(mixes.items()):
            pool = traffic.handshakes(100 if quick else 500, mix, seed)
            costs = _costs(contenders, traffic.connections(pool, rounds * FLOWS, seed), rounds)
            ours, peer = costs["tlsgate"], costs["batch"]
            rows += [
                row(f"XDP, a {name} server flight", ours["flight"], "ns", peer["flight"], "half"),
                row(
                    f"XDP, a whole {name} connection", ours["whole"], "ns", peer["whole"], "no more"
                ),
            ]
        logged = len(contenders["tlsgate"].lab.gate.settled_events())
        if logged != len(mixes) * rounds * FLOWS:
            raise RuntimeError(f"only {logged} handshakes were logged")
    gross = ours["bulk"] + costs["pass"]["bulk"]
    return [
        *rows,
        row("XDP, a bulk data packet", ours["bulk"], "ns", peer["bulk"], "half"),
        row("XDP, bulk packets a second for a core, with the floor", 1e3 / gross, "million"),
        row("XDP, cores for 100 Gbit/s of full frames", 100e9 / 8 / 1538 * gross / 1e9, "cores"),
    ]


if __name__ == "__main__":
    main(measure)
