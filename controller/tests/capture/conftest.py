import gzip
import json
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from bench.traffic import write_pcap
from tlsgate.cli import main


class Dataset(NamedTuple):
    files: list[Path]
    content: bytes
    events: list[dict]


@pytest.fixture
def save(tmp_path):
    """Writes frames to a new pcap file."""
    numbers = count()

    def save(frames, **options):
        path = tmp_path / f"capture-{next(numbers)}.pcap"
        with path.open("wb") as file:
            write_pcap(file, map(bytes, frames), **options)
        return path

    return save


@pytest.fixture
def audit(capsys):
    """The events of some captures. What was said on standard error is left in `audit.said`."""

    def audit(*arguments, status=0):
        capsys.readouterr()
        assert main(["audit", *map(str, arguments), "--format", "jsonl"]) == status
        printed, audit.said = capsys.readouterr()
        return [json.loads(line) for line in printed.splitlines()]

    return audit


@pytest.fixture
def extract(tmp_path, audit):
    numbers = count()

    def extract(*arguments):
        folder = tmp_path / f"dataset-{next(numbers)}"
        assert main(["extract", *map(str, arguments), "--output", str(folder)]) == 0
        files = sorted(folder.iterdir())
        content = b"".join(gzip.decompress(file.read_bytes()) for file in files)
        return Dataset(files, content, audit(*files) if files else [])

    return extract
