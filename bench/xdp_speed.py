"""The XDP program beside the paper's design, on live frames, by the kernel's own clock."""

import ctypes
import json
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
from bench.handshakes import Flight
from bench.results import Row, main, row
from bench.wire import Burst, raw_socket
from topologies.lab.do_nothing import attach_do_nothing
from topologies.lab.network import Node
from topologies.lab.topology import Lab

FLOWS = 2000
YARDSTICK = Path("build/baseline").absolute()
BULK_TURNS = 4
_LIBBPF = ctypes.CDLL("libbpf.so.1")
_SIDES = ("outside", "inside")


def count_run_time() -> int:
    """Does what kernel.bpf_stats_enabled does, until the descriptor is closed."""
    return int(_LIBBPF.bpf_enable_stats(0))


def xdp_programs(node: Node) -> list[int]:
    """Descriptors of the programs on the node's interfaces."""
    links = json.loads(node.run("ip", "-json", "link").stdout)
    ids = [link["xdp"]["prog"]["id"] for link in links if "xdp" in link]
    programs = [_LIBBPF.bpf_prog_get_fd_by_id(each) for each in ids]
    for program in programs:
        node.cleanups.callback(os.close, program)
    return programs


def run_time(programs: Sequence[int]) -> int:
    """Nanoseconds spent in them."""
    notes = "".join(Path(f"/proc/self/fdinfo/{program}").read_text() for program in programs)
    return sum(map(int, re.findall(r"run_time_ns:\s+(\d+)", notes)))


def start_yardstick(lab: Lab, interface: str, mode: str) -> None:
    subprocess.run(["make", "-s", "-C", "bench/baseline", f"OUT={YARDSTICK}"], check=True)
    files = YARDSTICK / "paper_gate", YARDSTICK / "paper_gate.bpf.o"
    lab.gate.node.spawn(*files, interface, mode).wait_for_output("ready")


class Contender:
    """`pass` and `batch` are the yardstick's modes. Only `batch` ignores the client's side."""

    def __init__(self, name: str, lab: Lab) -> None:
        self.lab = lab
        self.sockets = [raw_socket(lab.server), raw_socket(lab.client)]
        if name == "tlsgate":
            lab.gate.start(enforce=False)
        elif name == "redirect":
            attach_do_nothing(lab)
        else:
            for side in _SIDES if name == "pass" else _SIDES[:1]:
                start_yardstick(lab, side, name)
        self.programs = xdp_programs(lab.gate.node)

    def spend(self, turns: Sequence[tuple[bool, str, Burst]]) -> Counter[str]:
        spent: Counter[str] = Counter()
        before = run_time(self.programs)
        for from_client, part, burst in turns:
            burst.send(self.sockets[from_client])
            before, earlier = run_time(self.programs), before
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
    """Nanoseconds for each flow, above those of `pass`, in the median round."""
    samples: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    for _ in range(rounds):
        turns = _turns(list(islice(connections, FLOWS)))
        order = random.sample(list(contenders), len(contenders))
        spent = {name: contenders[name].spend(turns) for name in order}
        for name, parts in (("tlsgate", 3), ("redirect", 3), ("batch", 2)):
            cost = {part: (spent[name][part] - ns) / FLOWS for part, ns in spent["pass"].items()}
            cost["whole"] = sum(cost[part] for part in ("flight", "server", "client")[:parts])
            cost["bulk"] /= BULK_TURNS
            samples[name].append(cost)
        samples["pass"].append({"bulk": spent["pass"]["bulk"] / FLOWS / BULK_TURNS})
    return {
        name: {part: median(cost[part] for cost in costs) for part in costs[0]}
        for name, costs in samples.items()
    }


def _pools(size: int) -> dict[str, list[list[Flight]]]:
    def made(version: str) -> list[list[Flight]]:
        mix = [(n, k) for n, k in traffic.PAPER_MIX if k.version == version and not k.resumed]
        return traffic.handshakes(size, mix)

    tls13 = made("TLSv1.3")
    return {
        "TLS 1.3, 4 kB chain": [each for each in tls13 if len(each[1][1]) > 4000],
        "TLS 1.3, one small certificate": [each for each in tls13 if len(each[1][1]) <= 4000],
        "TLS 1.2, 4 kB chain": made("TLSv1.2"),
    }


def measure(quick: bool) -> list[Row]:
    rounds, pools, rows = 7 if quick else 25, _pools(100 if quick else 500), []
    with ExitStack() as stack:
        stack.callback(os.close, count_run_time())
        contenders = {
            name: Contender(name, stack.enter_context(Lab("xdp")))
            for name in ("pass", "redirect", "batch", "tlsgate")
        }
        # A NIC's queue stays on one CPU, and the programs run where their frames are sent.
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        for seed, (name, pool) in enumerate(pools.items()):
            costs = _costs(contenders, traffic.connections(pool, rounds * FLOWS, seed), rounds)
            ours, peer, least = costs["tlsgate"], costs["batch"], costs["redirect"]
            for part, what, target in (
                ("flight", "the server's flight", "half"),
                ("whole", "the whole connection", "no more"),
            ):
                rows.append(row(f"XDP, {name}: {what}", ours[part], "ns", peer[part], target))
                rows.append(row("  of which forwarding", least[part], "ns"))
        logged = len(contenders["tlsgate"].lab.gate.settled_events())
        if logged != len(pools) * rounds * FLOWS:
            raise RuntimeError(f"only {logged} handshakes were logged")
    gross = ours["bulk"] + costs["pass"]["bulk"]
    return [
        *rows,
        row("XDP, a bulk data packet", ours["bulk"], "ns", peer["bulk"], "half"),
        row("  of which forwarding", least["bulk"], "ns"),
        row("XDP, bulk packets a second for a core, with the floor", 1e3 / gross, "million"),
        row("XDP, cores for 100 Gbit/s of full frames", 100e9 / 8 / 1538 * gross / 1e9, "cores"),
    ]


if __name__ == "__main__":
    main(measure)
