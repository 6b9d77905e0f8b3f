"""The `tlsgate` command. It imports only the chosen subcommand, so that it starts quickly."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from tlsgate import __version__
from tlsgate.errors import TlsgateError

COMMANDS = {
    "run": "run the gate on a switch, or with XDP between two interfaces",
    "policy": "list, show, check, compare, install or try out policies",
    "audit": "judge the handshakes in capture files",
    "report": "summarise event logs, in the terminal or as a page",
    "status": "show the policy and counters of a running gate",
    "doctor": "check the kernel, interfaces and switch before a start",
    "extract": "keep only the handshake packets of an interface or of captures",
    "shell": "open p4runtime-shell on the switch",
    "remove": "take a stopped gate off its interfaces and switches",
}

EXAMPLES = """\
examples:
  tlsgate audit office.pcap --policy nist
  tlsgate run --policy baseline --inside eth1 --outside eth2 --events events.jsonl
  tlsgate run --policy baseline --enforce --switch 127.0.0.1:9559 --fallback eth3
  tlsgate policy plan bsi events.jsonl
  tlsgate report events.jsonl --html report.html

exit status: 0 done, 1 a check found something, 2 bad input"""


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="tlsgate",
        description="Audit and enforce outbound TLS policy in the network.",
        epilog=EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"tlsgate {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=layout
        )
        if name == chosen:
            module = importlib.import_module(f"tlsgate.commands.{name}")
            module.configure(command)
            command.set_defaults(command=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        arguments = _parser(words[0] if words else None).parse_args(words)
        status: int = arguments.command(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Otherwise the interpreter complains when it flushes standard output on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except TlsgateError as error:
        print(f"tlsgate: {error}", file=sys.stderr)
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        print(f"tlsgate: {subject}{error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 2
