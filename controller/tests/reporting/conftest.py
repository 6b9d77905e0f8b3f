import json
from functools import cache

import pytest

from tlsgate.cli import main
from tlsgate.native.judging import Judge
from tlsgate.policy.loading import load
from tlsgate.registry import CIPHER_SUITES, GROUPS, VERSIONS, name_of
from tlsgate.reporting.document import Chart, Table, shown
from tlsgate.reporting.events import COLUMNS
from tlsgate.reporting.report import Options, build_report
from tlsgate.reporting.selection import parse_zone

judge_of = cache(lambda policy: Judge(load(policy).compile()))


def make_event(version=0x0304, suite=0x1301, group=0x0017, *, policy="baseline", **keys):
    event = {key: False if kind == "BOOLEAN" else None for key, kind in COLUMNS.items()}
    event |= {
        "time": "2027-01-04T08:00:00.000000Z",
        "transport": "tcp",
        "client_ip": "192.0.2.1",
        "client_port": 50000,
        "server_ip": "198.51.100.1",
        "server_port": 443,
        "server_name": "www.example.com",
        "version": version and name_of(VERSIONS, version),
        "cipher_suite": suite and name_of(CIPHER_SUITES, suite),
        "group": group and name_of(GROUPS, group),
        "version_id": version,
        "cipher_suite_id": suite,
        "group_id": group,
        "policy": policy,
        "engine": "xdp",
        "format": 1,
    }
    event |= keys
    verdict, reasons, blocked, _ = judge_of(policy).judge(event)
    action = event["action"] or ("blocked" if blocked else "allowed")
    return event | {"verdict": verdict, "reasons": reasons, "action": action}


@pytest.fixture
def event():
    """Makes an event as an enforcing gate would log it."""
    return make_event


@pytest.fixture
def log(tmp_path):
    def write(events, name="events.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in events))
        return path

    return write


@pytest.fixture
def blocks(log):
    """The blocks of one section. A table comes as its rows of text, by their first cell."""

    def build(section, events, zone="UTC", **options):
        options = Options(zone=parse_zone(zone), sections=[section], **options)
        (built,) = build_report([log(events)], options).sections
        tables = [block.table if isinstance(block, Chart) else block for block in built.blocks]
        return [
            {row[0]: [shown(cell) for cell in row[1:]] for row in block.rows}
            if isinstance(block, Table)
            else block
            for block in tables
        ]

    return build


@pytest.fixture
def report(capsys):
    """Runs the command, and gives its status, its output on one line, and its errors."""

    def run(*words):
        status = main(["report", "--timezone", "UTC", *map(str, words)])
        out, err = capsys.readouterr()
        return status, " ".join(out.split()), err

    return run
