"""Time QUIC and DTLS handshakes through `tlsgate audit`, beside Suricata and tshark.

python -m bench.datagram_speed [--quick]
"""

import shutil
import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from bench import traffic
from bench.audit_speed import Cost, _audit, _expect_lines, _run
from bench.handshakes import Flight
from bench.results import Row, main, row
from topologies.lab.certificates import Certificates
from topologies.lab.datagram_peers import (
    X25519,
    X25519MLKEM768,
    DtlsClient,
    DtlsServer,
    Peer,
    QuicClient,
    QuicServer,
)

OPEN_AT_ONCE = 200
_HEADERS = struct.Struct("!12xHHHIHHIIHHHH")
_SURICATA = """\
%YAML 1.1
---
outputs:
  - eve-log: {enabled: yes, filetype: regular, filename: eve.json, types: [quic]}
stats: {enabled: no}
flow: {memcap: 1gb}
app-layer: {protocols: {quic: {enabled: yes}}}
"""

Tool = Callable[[Path, Path, int], Cost]


def _recorded(client: Peer, server: Peer) -> list[Flight]:
    datagrams = []
    for turn in range(20):
        sender, receiver = (server, client) if turn % 2 else (client, server)
        for datagram in sender.send(turn / 100):
            receiver.receive(datagram, turn / 100)
            datagrams.append((sender is client, datagram))
        if client.completed and server.completed:
            return datagrams
    raise RuntimeError(f"no handshake: {client.failure or server.failure}")


def _connections(pool: list[list[Flight]], count: int) -> Iterator[traffic.Connection]:
    for number in range(count):
        addresses, ports = (0xC6120001, 0x0A000001 + number), (443, 50000)
        frames = []
        for from_client, data in pool[number % len(pool)]:
            length = 28 + len(data)
            checksum = -(0x4500 + length + 0x4000 + 0x4011 + sum(addresses)) % 0xFFFF
            headers = _HEADERS.pack(
                *(0x0800, 0x4500, length, 0x4000, 0x4011, checksum),
                *(addresses[from_client], addresses[not from_client]),
                *(ports[from_client], ports[not from_client], 8 + len(data), 0),
            )
            frames.append((from_client, headers + data))
        yield frames


def _suricata(capture: Path, folder: Path, count: int) -> Cost:
    settings, log = folder / "suricata.yaml", folder / "eve.json"
    settings.write_text(_SURICATA)
    command = ["suricata", "-c", settings, "-r", capture, "-l", folder, "--runmode", "single"]
    cost = _run([*command, "--disable-detection"], folder / "suricata.out")
    if (named := log.read_text().count('"sni"')) != count:
        raise RuntimeError(f"Suricata read {named:,} ClientHellos, not {count:,}")
    log.unlink()
    return cost


def _tshark(protocol: str) -> Tool:
    def run(capture: Path, folder: Path, count: int) -> Cost:
        command = ["tshark", "-n", "-r", capture, "-Y", f"{protocol}.handshake.type == 2"]
        command += ["-T", "fields", "-e", f"{protocol}.handshake.ciphersuite"]
        cost = _run(command, folder / "tshark.out")
        _expect_lines(folder / "tshark.out", count)
        return cost

    return run


def _rate(tool: Tool, folder: Path, pool: list[list[Flight]], count: int) -> int:
    """Handshakes per CPU second, less the time that the tool takes for a single one."""
    capture, seconds = folder / "handshakes.pcap", []
    for size in 1, count:
        with capture.open("wb") as file:
            frames = traffic.interleaved(_connections(pool, size), OPEN_AT_ONCE)
            traffic.write_pcap(file, (frame for _, frame in frames))
        seconds.append(median(tool(capture, folder, size).cpu for _ in range(3)))
    return round(count / (seconds[1] - seconds[0]))


def measure(quick: bool) -> list[Row]:
    distinct, count = (1000, 30_000) if quick else (4000, 100_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        issued = Certificates(folder)
        groups = [X25519MLKEM768, X25519] * (distinct // 2)
        quic = [_recorded(QuicClient([group]), QuicServer(issued, group)) for group in groups]
        dtls = [
            _recorded(DtlsClient(issued), DtlsServer(issued.short_chain, cookie=True))
            for _ in range(distinct)
        ]
        # tshark takes a repeated connection id for the same connection, so it gets each once.
        # Suricata 7 does not read DTLS.
        for what, pool, peers in (
            ("QUIC", quic, {"Suricata": (_suricata, count), "tshark": (_tshark("tls"), distinct)}),
            ("DTLS 1.2", dtls, {"tshark": (_tshark("dtls"), distinct)}),
        ):
            ours = _rate(_audit, folder, pool, count)
            for name, (tool, size) in peers.items():
                peer = _rate(tool, folder, pool, size) if shutil.which(name.lower()) else None
                label = f"audit of {count:,} {what} handshakes, beside {name}"
                label += "" if peer else " (skipped: not installed)"
                rows.append(row(label, ours, "handshakes per CPU second", peer, "2x"))
    return rows


if __name__ == "__main__":
    main(measure)
