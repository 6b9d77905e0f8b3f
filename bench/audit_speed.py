"""Time `tlsgate audit` beside Suricata, nDPI and tshark, and take its peak memory.

python -m bench.audit_speed [--quick]
"""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import BinaryIO, NamedTuple

from bench import traffic
from bench.handshakes import HAS_ML_KEM, Flight
from bench.results import Row, main, row
from topologies.lab.prerequisites import TLSGATE

Feed = Callable[[BinaryIO], None]
OPEN_AT_ONCE = 2000
# Detection is off, and nothing but TLS is logged. With these memory caps no flow is lost.
_SURICATA = """\
%YAML 1.1
---
outputs:
  - eve-log: {enabled: yes, filetype: regular, filename: eve.json, types: [{tls: {extended: yes}}]}
stats: {enabled: no}
flow: {memcap: 1gb}
stream: {memcap: 1gb, checksum-validation: no, reassembly: {memcap: 1gb, depth: 1mb}}
app-layer:
  protocols:
    tls:
      enabled: yes
      detection-ports: {dp: 443}
      encryption-handling: bypass
      ja3-fingerprints: no
"""
_TSHARK_FIELDS = ("version", "ciphersuite", "extensions_key_share_group")


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def _run(command: Sequence[object], output: Path, feed: Feed | None = None) -> Cost:
    """GNU time does the measuring, since a child's peak memory starts from its parent's."""
    usage = output.with_suffix(".usage")
    timed = ["time", "-o", usage, "-f", "%e %U %S %M", *command]
    with (
        output.open("wb") as file,
        subprocess.Popen(
            list(map(str, timed)), stdin=subprocess.PIPE, stdout=file, stderr=subprocess.DEVNULL
        ) as process,
    ):
        if feed:
            feed(process.stdin)
    if process.returncode:
        raise RuntimeError(f"{command[0]} ended with status {process.returncode}")
    wall, user, system, kilobytes = map(float, usage.read_text().split())
    return Cost(wall, user + system, kilobytes / 1000)


def _expect_lines(output: Path, count: int) -> None:
    with output.open("rb") as file:
        if (found := sum(1 for _ in file)) != count:
            raise RuntimeError(f"{output.name} holds {found:,} handshakes, not {count:,}")


def _writer(pool: list[list[Flight]], count: int) -> Feed:
    frames = traffic.interleaved(traffic.connections(pool, count), OPEN_AT_ONCE)
    return lambda file: traffic.write_pcap(file, (frame for _, frame in frames))


def _capture(folder: Path, pool: list[list[Flight]], count: int) -> Path:
    path = folder / f"{count}.pcap"
    with path.open("wb") as file:
        _writer(pool, count)(file)
    return path


def _audit(capture: Path | str, folder: Path, count: int, feed: Feed | None = None) -> Cost:
    output = folder / "audit.jsonl"
    cost = _run([TLSGATE, "audit", capture, "--format", "jsonl"], output, feed)
    _expect_lines(output, count)
    output.unlink()
    return cost


def _suricata(capture: Path, folder: Path, count: int) -> Cost:
    (folder / "suricata.yaml").write_text(_SURICATA)
    (folder / "eve.json").unlink(missing_ok=True)
    command = ["suricata", "-c", folder / "suricata.yaml", "-r", capture, "-l", folder]
    cost = _run([*command, "--runmode", "single", "--disable-detection"], folder / "suricata.out")
    _expect_lines(folder / "eve.json", count)
    return cost


def _ndpi(capture: Path, folder: Path, count: int) -> Cost:
    return _run(["ndpiReader", "-q", "-i", capture, "-C", folder / "ndpi.csv"], folder / "ndpi.out")


def _tshark(capture: Path, folder: Path, count: int) -> Cost:
    fields = [word for field in _TSHARK_FIELDS for word in ("-e", f"tls.handshake.{field}")]
    command = ["tshark", "-n", "-r", capture, "-Y", "tls.handshake.type == 2", "-T", "fields"]
    cost = _run([*command, *fields], folder / "tshark.out")
    _expect_lines(folder / "tshark.out", count)
    return cost


def _beside_peers(folder: Path, pool: list[list[Flight]], count: int) -> list[Row]:
    def rate(tool: Callable[[Path, Path, int], Cost], size: int) -> float:
        capture = folder / f"{size}.pcap"
        capture = capture if capture.exists() else _capture(folder, pool, size)
        return size / tool(capture, folder, size).cpu

    rows = []
    mix = "" if HAS_ML_KEM else " (without ML-KEM)"
    # tshark keeps every connection in memory, so it gets a tenth of them.
    for name, program, tool, size, runs, target in (
        ("Suricata", "suricata", _suricata, count, 5, "10x"),
        ("nDPI", "ndpiReader", _ndpi, count, 1, None),
        ("tshark", "tshark", _tshark, count // 10, 1, None),
    ):
        # By turns, so that a busy machine slows both alike.
        installed = shutil.which(program)
        turns = [(rate(_audit, count), rate(tool, size) if installed else 0) for _ in range(runs)]
        ours, peer = (round(median(rates)) or None for rates in zip(*turns, strict=True))
        what = f"audit of {count:,} connections{mix}, beside {name}"
        what += "" if peer else " (skipped: not installed)"
        rows.append(row(what, ours, "connections per CPU second", peer, target))
    return rows


def measure(quick: bool) -> list[Row]:
    count = 20_000 if quick else 200_000
    pool = traffic.handshakes(200 if quick else 2000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = _beside_peers(folder, pool, count)
        single = [TLSGATE, "audit", _capture(folder, pool, 1)]
        wall = median(_run(single, folder / "single.out").wall for _ in range(9))
        # Both come through a pipe, since the larger would fill many a disk.
        small, large = (_audit("-", folder, n, _writer(pool, n)) for n in (count, 10 * count))
    larger = f"audit of {10 * count:,} connections"
    growth = round(large.cpu / small.cpu, 1)
    return [
        *(each | {"target": None} if quick else each for each in rows),
        row("audit of one handshake: wall time", wall, "s", target="< 0.3"),
        row(f"{larger}: peak memory", round(large.megabytes), "MB", target="< 300"),
        row(f"{larger}: CPU time over that of {count:,}", growth, "times", target="about 10"),
    ]


if __name__ == "__main__":
    main(measure)
