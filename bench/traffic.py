"""Ethernet frames of real handshakes, on as many distinct flows as are asked for.

pool = handshakes(500)                    # in the paper's mix; or handshakes(500, [(1, Kind())])
for connection in connections(pool, 2000):
    for from_client, frame in connection: ...
"""

import random
import struct
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import BinaryIO

from bench.handshakes import HAS_ML_KEM, Flight, Kind, Peers
from topologies.lab.certificates import Certificates

# Whether the client sent it, and the frame.
Connection = list[tuple[bool, bytes]]

SEGMENT = 1448
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
_HEADERS = struct.Struct("!12sHHHIHHIIHHIIHHHH12s")
_MACS = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
_TIMESTAMPS = bytes.fromhex("0101080a0000000100000001")

# Thousands of handshakes. The paper counts versions and groups apart, so the pairing is ours.
PAPER_MIX = [
    (21859, Kind("TLSv1.3", "X25519")),
    (10592, Kind("TLSv1.3", "P-384")),
    (6846, Kind("TLSv1.3", "X25519MLKEM768" if HAS_ML_KEM else "X25519")),
    (1744, Kind("TLSv1.3", "P-256")),
    (112, Kind("TLSv1.3", "P-521")),
    (4000, Kind("TLSv1.2", "X25519")),
    (3000, Kind("TLSv1.2", "P-384")),
    (1100, Kind("TLSv1.2", "P-256")),
    (167, Kind("TLSv1.2", "P-521")),
    (1279, Kind("TLSv1.2", resumed=True)),
    (6, Kind("TLSv1", "P-256", "ECDHE+AES")),
]


def handshakes(
    count: int, mix: Sequence[tuple[int, Kind]] = PAPER_MIX, seed: int = 0
) -> list[list[Flight]]:
    """Each has a server name of its own. Half of the TLS 1.3 servers send one small certificate,
    and all other servers a chain of 4 kB."""
    chance = random.Random(seed)
    kinds = chance.choices([kind for _, kind in mix], [weight for weight, _ in mix], k=count)
    with tempfile.TemporaryDirectory() as folder:
        issued = Certificates(Path(folder))
        peers = {kind: [Peers(kind, issued.long_chain)] for kind in set(kinds)}
        for kind in peers:
            if kind.version == "TLSv1.3":
                peers[kind].append(Peers(kind, issued.short_chain))
    return [
        chance.choice(peers[kind]).connect(f"{'w' * chance.randrange(1, 12)}.site-{number}.example")
        for number, kind in enumerate(kinds)
    ]


def _steps(flights: Sequence[Flight]) -> list[tuple[bool, int, bytes, int]]:
    """The sender, flags, payload and the payload's share of the checksum, for each packet."""
    steps = [(True, SYN, b""), (False, SYN | ACK, b""), (True, ACK, b"")]
    for from_client, data in flights:
        for start in range(0, len(data), SEGMENT):
            flags = ACK | PSH if start + SEGMENT >= len(data) else ACK
            steps.append((from_client, flags, data[start : start + SEGMENT]))
    steps += [(True, FIN | ACK, b""), (False, FIN | ACK, b""), (True, ACK, b"")]
    # The ones' complement sum of 16-bit words is the whole number's remainder.
    return [
        (
            from_client,
            flags,
            data,
            int.from_bytes(_TIMESTAMPS + data + bytes(len(data) % 2)) % 0xFFFF,
        )
        for from_client, flags, data in steps
    ]


def connections(
    pool: Sequence[Sequence[Flight]], count: int, seed: int = 0
) -> Iterator[Connection]:
    """Whole IPv4 connections with right checksums, from 10/8 to 198.18/15, all distinct."""
    chance = random.Random(seed)
    scripts = [_steps(flights) for flights in pool]
    for number in range(count):
        host, port = divmod(number, 200)
        addresses = 0xC6120000 + number % len(pool), 0x0A000001 + host
        ports = 443, 32768 + port * 128 + chance.getrandbits(7)
        sent = [chance.getrandbits(32), chance.getrandbits(32)]
        frames = []
        for from_client, flags, data, data_sum in scripts[number % len(pool)]:
            sender, receiver = from_client, not from_client
            sequence, acknowledged = sent[sender], sent[receiver] if flags & ACK else 0
            length, common = 52 + len(data), addresses[0] + addresses[1]
            ip_sum = 0x4500 + length + 0x4000 + 0x4006 + common
            tcp_sum = common + 6 + length - 20 + 443 + ports[1] + sequence + acknowledged
            tcp_sum += 0x8000 + flags + 64240 + data_sum
            headers = _HEADERS.pack(
                _MACS[receiver] + _MACS[sender],
                *(0x0800, 0x4500, length, 0x4000, 0x4006, -ip_sum % 0xFFFF),
                *(addresses[sender], addresses[receiver], ports[sender], ports[receiver]),
                *(sequence, acknowledged, 0x8000 + flags, 64240, -tcp_sum % 0xFFFF, 0, _TIMESTAMPS),
            )
            frames.append((from_client, headers + data))
            sent[sender] = (sequence + len(data) + bool(flags & (SYN | FIN))) % 2**32
        yield frames


def interleaved(
    all_connections: Iterable[Connection], at_once: int
) -> Iterator[tuple[bool, bytes]]:
    """The connections' frames by turns, with so many connections open together."""
    remaining = iter(all_connections)
    while batch := list(islice(remaining, at_once)):
        for turn in zip_longest(*batch):
            yield from filter(None, turn)


def write_pcap(
    file: BinaryIO,
    frames: Iterable[bytes],
    link_type: int = 1,
    snap_length: int = 262144,
    start: float = 1_798_876_800,
    gap: float = 20e-6,
) -> None:
    file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, snap_length, link_type))
    header = struct.Struct("<4I").pack
    for number, frame in enumerate(frames):
        seconds, microseconds = divmod(round((start + number * gap) * 1e6), 10**6)
        kept = frame[:snap_length]
        file.write(header(seconds, microseconds, len(kept), len(frame)) + kept)
