"""`tlsgate extract`: build a dataset of handshake packets."""

import argparse
import math
import secrets
from datetime import UTC, datetime
from pathlib import Path

from tlsgate.capture.dataset import Extraction, key_from
from tlsgate.errors import TlsgateError
from tlsgate.policy.compiler import compile_policy
from tlsgate.policy.loading import load
from tlsgate.reporting.document import counted
from tlsgate.terminal import safe

EXAMPLES = """\
examples:
  tlsgate extract monday/*.pcap --output handshakes
  tlsgate extract --interface eth0 --output handshakes --duration 3600
  tlsgate extract handshakes/*.gz --output public --anonymize --key-file secret.key
  tlsgate audit public/*.gz"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("captures", nargs="*", metavar="CAPTURE", help="pcap or pcapng, plain or gzip; - for stdin")
    add("-i", "--interface", metavar="IF", help="capture from this interface until stopped")
    add("--duration", type=float, metavar="SECONDS", help="stop capturing after this long")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where hourly files go")
    add("--anonymize", action="store_true", help="replace addresses; zero names and certificates")
    add(
        "--key-file",
        type=Path,
        metavar="FILE",
        help="the secret behind the new addresses, made if missing (default: a one-time key)",
    )


def _key(arguments: argparse.Namespace) -> bytes | None:
    if not arguments.anonymize:
        return None
    if arguments.key_file:
        return key_from(arguments.key_file, arguments.output)
    return secrets.token_bytes(32)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.captures) == bool(arguments.interface):
        raise TlsgateError("name either captures or an --interface")
    if arguments.duration is not None and not (arguments.interface and arguments.duration > 0):
        raise TlsgateError("--duration needs an --interface, and a positive number of seconds")
    if arguments.key_file and not arguments.anonymize:
        raise TlsgateError("--key-file does nothing without --anonymize")
    # Nothing is judged, but a compiled policy also says how each suite's key exchange is laid out.
    policy = compile_policy(load("baseline"), datetime.now(UTC))
    extraction = Extraction(policy, arguments.output, _key(arguments))
    if arguments.interface:
        extraction.read_interface(arguments.interface, arguments.duration or math.inf)
    else:
        extraction.read_captures(arguments.captures)
    counters = extraction.counters
    if counters.packets or not extraction.complaints:
        print(
            f"Read {counted(counters.packets, 'packet')} with "
            f"{counted(counters.handshakes, 'handshake')}. "
            f"Wrote {counted(extraction.packets, 'packet')} to "
            f"{counted(extraction.files, 'file')} in {safe(str(arguments.output))}."
        )
    extraction.tell_unseen()
    return extraction.conclude()
