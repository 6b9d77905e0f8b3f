"""`tlsgate audit`: judge the handshakes in capture files."""

import argparse
import sys
from datetime import UTC, datetime

from tlsgate.capture.scan import Scan
from tlsgate.capture.summary import Summary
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
    add("--top", type=int, default=20, metavar="N", help="rows in a table (default: 20; 0 for all)")
    add("--strict", action="store_true", help="exit with 1 unless every handshake is compliant")


def _print_events(lines: bytes) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def run(arguments: argparse.Namespace) -> int:
    policy = compile_policy(load(arguments.policy), datetime.now(UTC))
    summary = Summary() if arguments.format == "table" else None
    scan = Scan(policy, None if summary else _print_events, summary.add if summary else None)
    scan.read_captures(arguments.captures)
    scan.finish()
    counters = scan.counters
    if summary and (counters.packets or not scan.complaints):
        print(summary.render(policy.name, counters, arguments.top))
    scan.complain()
    if scan.complaints:
        return 2
    return int(arguments.strict and counters.violations + counters.undetermined > 0)
