"""`tlsgate audit`: judge the handshakes in capture files."""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path

from tlsgate.capture.scan import Scan, Sink
from tlsgate.capture.summary import Summary
from tlsgate.commands.report import list_length
from tlsgate.policy.compiler import compile_policy
from tlsgate.policy.loading import load

EXAMPLES = """\
examples:
  tlsgate audit office.pcap
  tlsgate audit monday/*.pcap.gz --policy nist --html monday.html
  tlsgate audit test-run.pcapng --policy bsi --strict
  tcpdump -i eth0 -U -w - | tlsgate audit - --format jsonl

exit status: 0 done, 1 --strict found something, 2 a file could not be read to its end"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("captures", nargs="+", metavar="CAPTURE", help="pcap or pcapng, plain or gzip; - for stdin")
    add("--policy", default="baseline", help="a shipped policy or a file (default: baseline)")
    add("--format", choices=("table", "jsonl"), default="table", help="a summary, or each event")
    add(
        "--top",
        type=list_length,
        default=20,
        metavar="N",
        help="rows in a table, or all (default: 20)",
    )
    add("--html", metavar="FILE", help="also write the page that 'tlsgate report' would")
    add("--strict", action="store_true", help="exit with 1 unless all is compliant or excepted")


def _print_events(lines: bytes) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def _audit(arguments: argparse.Namespace, keep_events: Sink | None = None) -> Scan:
    policy = compile_policy(load(arguments.policy), datetime.now(UTC))
    summary = Summary() if arguments.format == "table" else None
    sinks = [sink for sink in (None if summary else _print_events, keep_events) if sink]
    scan = Scan(policy, sinks, [summary.add] if summary else [])
    scan.read_captures(arguments.captures)
    if not summary:
        scan.tell_unseen()
    elif scan.counters.packets or not scan.complaints:
        print(summary.render(policy.name, scan.counters, arguments.top))
    return scan


def _audit_into_page(arguments: argparse.Namespace) -> Scan:
    from tempfile import NamedTemporaryFile

    from tlsgate.reporting.page import check_output, write_html
    from tlsgate.reporting.report import Options

    check_output(Path(arguments.html))
    with NamedTemporaryFile(prefix="tlsgate-") as log:
        scan = _audit(arguments, log.write)
        log.flush()
        if scan.counters.packets or not scan.complaints:
            names = [Path(capture).name for capture in arguments.captures]
            notices = [f"Not judged: {line}." for line in scan.counters.unseen()]
            options = Options(sources=names, notices=[*scan.complaints, *notices])
            write_html([log.name], arguments.html, options)
            print(f"Wrote {arguments.html}", file=sys.stderr)
    return scan


def run(arguments: argparse.Namespace) -> int:
    scan = _audit_into_page(arguments) if arguments.html else _audit(arguments)
    counters = scan.counters
    found = any((counters.unexcused, counters.unknown_link, counters.cut_short, counters.no_room))
    return scan.conclude() or int(arguments.strict and found)
