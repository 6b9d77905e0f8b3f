"""Writes the fuzzers' first inputs, from real handshakes: fuzz_seeds.py DIRECTORY"""

import gzip
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from capture_samples import (
    RETRIED,
    TLS12,
    TLS13,
    WRAPPINGS,
    conversation,
    ethernet,
    flights,
    pcapng,
)
from scapy.layers.inet import fragment

from bench.handshakes import Kind
from bench.traffic import write_pcap

KINDS = (
    *(TLS13, RETRIED, TLS12, Kind("TLSv1.2", resumed=True)),
    *(Kind("TLSv1.2", ciphers="AES128-GCM-SHA256"), Kind("TLSv1", ciphers="ECDHE+AES")),
)
# A hello, and a key exchange with a prime of 64 bits. Then an SSL 2.0 hello.
_RARE_FLIGHTS = (
    "1603030038 02000026 0303" + "00" * 33 + "009e00 0c00000a 0008 ffffffffffffffff",
    "800b 04 00 01 0002 000000000000",
)


def _frames(link_type: int, frames: list[bytes]) -> bytes:
    return link_type.to_bytes(2) + b"".join(len(frame).to_bytes(3) + frame for frame in frames)


def _seeds() -> Iterator[tuple[str, bytes]]:
    for flight in _RARE_FLIGHTS:
        yield "inspector", b"seed" + bytes.fromhex(flight)
    for kind in KINDS:
        for side in True, False:
            yield "inspector", b"seed" + b"".join(data for by, data in flights(kind) if by == side)
        yield "packets", _frames(1, ethernet(conversation(flights(kind)[:4], ipv6=kind is TLS13)))
    hellos = conversation([(by, data[:300]) for by, data in flights(TLS13)[:2]], syn=False)
    for link_type, wrap in WRAPPINGS.values():
        yield "packets", _frames(link_type, [bytes(wrap(packet)) for packet in hellos])
    yield "packets", _frames(101, [bytes(part) for each in hellos for part in fragment(each, 128)])
    file = io.BytesIO()
    write_pcap(file, ethernet(hellos))
    yield "files", file.getvalue()
    yield "files", gzip.compress(file.getvalue(), mtime=0)
    for order in "<>":
        yield "files", pcapng([(1, frame) for frame in ethernet(hellos)], order)


def write_seeds(folder: Path) -> None:
    for number, (target, content) in enumerate(_seeds()):
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
