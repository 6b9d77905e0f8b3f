"""Time `tlsgate report` on ten million generated events, and take its peak memory.

python -m bench.report_speed [--quick]
python -m bench.report_speed --sample FILE    # only write a small log, to try reports on
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from bench.results import Row, row, show
from tlsgate.native.judging import Judge
from tlsgate.policy.loading import load
from tlsgate.registry import CIPHER_SUITES, GROUPS, VERSIONS, name_of
from tlsgate.reporting.events import COLUMNS

CLIENTS, EVENTS_PER_SERVER = 2_000, 50
# Servers in ten thousand, what they choose, and other keys of their events.
_PROFILES = [
    (2900, 0x0304, 0x1302, 0x001D, {}),
    (1500, 0x0304, 0x1301, 0x001D, {}),
    (1350, 0x0304, 0x1301, 0x11EC, {}),
    (1900, 0x0304, 0x1302, 0x0018, {}),
    (330, 0x0304, 0x1301, 0x0017, {"transport": "quic"}),
    (85, 0x0304, 0x1303, 0x001D, {}),
    (10, 0x0304, 0x1301, 0x6399, {}),
    (12, 0xFB1A, 0x1301, 0x001D, {}),
    (760, 0x0303, 0xC030, 0x0018, {"ocsp_stapled": True}),
    (400, 0x0303, 0xC02F, 0x001D, {}),
    (240, 0x0303, 0xC02B, 0x0017, {}),
    (55, 0x0303, 0xC02C, 0x0019, {}),
    (200, 0x0303, 0xC030, None, {"resumed": True}),
    (30, 0x0303, 0x009D, None, {}),
    (25, 0x0303, 0x009E, None, {"dh_bits": 1024}),
    (90, 0x0301, 0xC013, 0x0017, {}),
    (20, 0x0301, 0x0005, None, {}),
    (30, 0x0303, 0x000A, None, {}),
    (3, 0x0101, 0xE013, None, {"reasons": ["unknown_key_exchange"]}),
    (40, 0x0303, 0xC02F, None, {"reasons": ["timeout"]}),
    (20, None, None, None, {"reasons": ["aborted"]}),
]
# A working week: the weight of each hour of a weekday. Weekends stay at the level of the night.
_HOURS = [3, 3, 3, 3, 3, 3, 4, 7, 14, 21, 23, 22, 17, 16, 21, 21, 18, 13, 8, 6, 5, 4, 4, 3]
# A few servers take most of the traffic, and one handshake in 50 is unusual for its server.
_EVENTS = """
WITH numbered AS (
    SELECT i, (hash(i, 'client') % $clients)::INTEGER AS client,
        floor(20 * pow($servers / 20, hash(i, 'server') / 2 ** 64))::INTEGER AS server,
        (hash(server) + (hash(i, 'odd') % 50 = 0)::UTINYINT * 4000::UHUGEINT) % 10000 AS ticket,
        i * len($hours) / $events AS position
    FROM range($events) AS numbers(i)
)
SELECT profile.* REPLACE (
    strftime(TIMESTAMP '2026-10-12' + to_microseconds(3600000000 * $hours[floor(position)::INT + 1]
        + (hash(i) % 3600000000)::BIGINT), '%Y-%m-%dT%H:%M:%S.%fZ') AS time,
    if(client < 250, '192.0.2.' || client + 1, printf('2001:db8:1::%x', client)) AS client_ip,
    32768 + i % 28000 AS client_port,
    if(server < 250, '198.51.100.' || server,
        printf('2001:db8:2:%x::%x', server // 1000 + 1, server % 1000 + 1)) AS server_ip,
    CASE WHEN server % 41 > 0 THEN
        ['www', 'api', 'cdn', 'mail', 'portal', 'updates', 'files'][server % 7 + 1] || server // 7
        || '.example.' || ['com', 'net', 'org'][server % 3 + 1] END AS server_name
) FROM (
    SELECT numbered.*, $profiles[ticket::INTEGER + 1] AS number FROM numbered
) JOIN profiles USING (number)
"""


def write_log(path: Path, events: int, policy: str) -> None:
    """Two weeks of traffic with roughly the paper's mix, as an enforcing gate logs it."""
    judge, profiles = Judge(load(policy).compile()), []
    for number, (_, version, suite, group, extra) in enumerate(_PROFILES):
        event = {key: False if kind == "BOOLEAN" else None for key, kind in COLUMNS.items()}
        event |= {"transport": "tcp", "server_port": 443, "format": 1, **extra}
        for key, table, code in (
            ("version", VERSIONS, version),
            ("cipher_suite", CIPHER_SUITES, suite),
            ("group", GROUPS, group),
        ):
            event |= {key: code and name_of(table, code), f"{key}_id": code}
        verdict, reasons, blocked, _ = judge.judge(event)
        event |= {"verdict": verdict, "reasons": reasons, "policy": policy, "gate": "edge-1"}
        event |= {"action": "blocked" if blocked else "allowed", "engine": "xdp"}
        profiles.append({"number": number, "profile": event})
    hours = [
        day * 24 + hour
        for day in range(14)
        for hour, weight in enumerate(_HOURS)
        for _ in range(weight + (day * hour) % 3 * (weight > 9) if day % 7 < 5 else 3)
    ]
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    database.execute(
        "CREATE TABLE profiles AS SELECT unnest(from_json(?, ?), max_depth := 2)",
        [json.dumps(profiles), json.dumps([{"number": "INTEGER", "profile": COLUMNS}])],
    )
    tickets = [number for number, (weight, *_) in enumerate(_PROFILES) for _ in range(weight)]
    query = _EVENTS
    for name, value in (
        *(("events", events), ("clients", CLIENTS), ("servers", 50 + events // EVENTS_PER_SERVER)),
        *(("hours", hours), ("profiles", tickets)),
    ):
        query = query.replace(f"${name}", f"({value})")
    database.execute(f"COPY ({query}) TO ? (FORMAT json)", [str(path)])


def measure(quick: bool) -> list[Row]:
    events = 500_000 if quick else 10_000_000
    with tempfile.TemporaryDirectory() as folder:
        log, page = Path(folder, "events.jsonl"), Path(folder, "report.html")
        # In a process of its own, since a child's peak memory starts from its parent's.
        generate = [
            sys.executable,
            "-m",
            "bench.report_speed",
            "--sample",
            log,
            "--events",
            str(events),
        ]
        # Four in five handshakes break this policy, and violations are what a report keeps most of.
        generate += ["--policy", "nist-tls13"]
        subprocess.run(generate, check=True)
        command = [Path(sys.executable).with_name("tlsgate"), "report", log, "--html", page]
        started = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as report:
            said = report.stderr.read()
            _, status, usage = os.wait4(report.pid, 0)
        elapsed = time.perf_counter() - started
        if status or f"<b>{events:,}</b>" not in page.read_text():
            raise RuntimeError(f"the report does not hold {events:,} handshakes: {said}")
    return [
        row(f"report --html on {events:,} events: {what}", value, unit, target=target)
        for what, value, unit, target in (
            ("wall time", elapsed, "s", "< 20"),
            ("CPU time", usage.ru_utime + usage.ru_stime, "s", None),
            ("peak memory", usage.ru_maxrss * 1024 / 1e9, "GB", "< 2"),
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="half a million events")
    parser.add_argument("--sample", type=Path, metavar="FILE", help="only write a log")
    parser.add_argument("--events", type=int, default=200_000, help="the size of that log")
    parser.add_argument("--policy", default="baseline", help="the policy of that log")
    arguments = parser.parse_args()
    if arguments.sample:
        write_log(arguments.sample, arguments.events, arguments.policy)
        return
    show(measure(arguments.quick))


if __name__ == "__main__":
    main()
