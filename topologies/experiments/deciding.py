"""Times the packet that decides a handshake: the server's frame that names the group."""

import os
import socket
import struct
from collections.abc import Mapping
from itertools import product

from bench import traffic
from bench.handshakes import Kind
from bench.wire import raw_socket
from bench.xdp_speed import count_run_time, run_time, xdp_programs
from topologies.experiments import results
from topologies.experiments.results import Row, column, percentile
from topologies.experiments.setups import STYLES
from topologies.lab.network import Node
from topologies.lab.prerequisites import Deployment
from topologies.lab.topology import Lab
from topologies.lab.waiting import PATIENCE

# P-256 and the start of its point, in a ServerKeyExchange and in a key_share extension.
_NAMES_THE_GROUP = {"1.2": bytes.fromhex("0300174104"), "1.3": bytes.fromhex("0017004104")}
_ETH_P_ALL, _SO_TIMESTAMPNS = 3, 35
# Handshakes that one set-up gets before the next has its turn.
_TURN = 50


class Host:
    """Sends frames, and tells by the kernel's timestamp when one was on its interface."""

    def __init__(self, node: Node) -> None:
        self.send = raw_socket(node).send
        self._tap = node.cleanups.enter_context(node.socket(socket.AF_PACKET, socket.SOCK_RAW))
        self._tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._tap.settimeout(PATIENCE)
        self._tap.bind(("eth0", _ETH_P_ALL))

    def saw(self, frame: bytes) -> int:
        while True:
            seen, [(_, _, stamp)], _, _ = self._tap.recvmsg(2048, 64)
            if seen == frame:
                seconds, nanoseconds = struct.unpack("ll", stamp)
                return int(seconds * 10**9 + nanoseconds)


def replay(
    hosts: list[Host], connection: traffic.Connection, version: str, programs: list[int]
) -> Row:
    """Sends each frame once the one before has crossed, and times the deciding one."""
    deciding = next(f for c, f in connection if not c and _NAMES_THE_GROUP[version] in f)
    for from_client, frame in connection:
        sender, receiver = hosts[from_client], hosts[not from_client]
        before = run_time(programs) if frame is deciding else 0
        sender.send(frame)
        crossing = receiver.saw(frame) - sender.saw(frame)
        if frame is deciding:
            spent = (run_time(programs) - before) / 1e3
            times = {"crossing": crossing / 1e3, "program": spent if programs else None}
    return times


def measure(labs: Mapping[str, Lab], count: int) -> list[Row]:
    """Microseconds for `count` handshakes of each version."""
    hosts = {name: [Host(lab.server), Host(lab.client)] for name, lab in labs.items()}
    rows, statistics = [], count_run_time()
    in_xdp = xdp_programs(labs[Deployment.XDP].gate.node)
    for seed, version in enumerate(_NAMES_THE_GROUP):
        pool = traffic.handshakes(50, [(1, Kind(f"TLSv{version}", "P-256"))], seed)
        connections = list(traffic.connections(pool, count, seed))
        for first, name in product(range(0, count, _TURN), labs):
            programs = in_xdp if name == Deployment.XDP else []
            for connection in connections[first : first + _TURN]:
                times = replay(hosts[name], connection, version, programs)
                rows.append({"setup": name, "TLS": version} | times)
    os.close(statistics)
    return rows


def report(rows: list[Row]) -> None:
    results.write_csv("paper-deciding", rows)
    names = dict.fromkeys(column(rows, "setup"))
    series = [(f"{name}: crossing", name, "crossing") for name in names]
    series.append(("xdp: in the program", "xdp", "program"))
    table: list[Row] = [{"µs": title} for title, _, _ in series]
    with results.plot("paper-deciding", columns=2, sharex=True, sharey=True) as [panels]:
        for axes, version in zip(panels, _NAMES_THE_GROUP, strict=True):
            for line, (title, name, key) in zip(table, series, strict=True):
                times = column(rows, key, TLS=version, setup=name)
                line[f"TLS {version} median"] = percentile(times, 50)
                line[f"{version} p99"] = percentile(times, 99)
                style, label = (STYLES[name], name) if key == "crossing" else ("C4-", title)
                axes.plot(
                    [percentile(times, r) for r in range(100)], range(100), style, label=label
                )
            axes.set(title=f"TLS {version}", xlabel="µs", xscale="log")
        panels[0].set_ylabel("% of deciding packets")
    results.print_table(table)
