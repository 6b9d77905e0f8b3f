"""`tlsgate policy`: everything that is done with a policy short of running a gate."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time
from pathlib import Path

from tlsgate import control
from tlsgate.errors import TlsgateError
from tlsgate.policy import describing, review
from tlsgate.policy.loading import load, shipped
from tlsgate.policy.model import Policy
from tlsgate.resources import POLICIES
from tlsgate.terminal import safe, table

Action = Callable[[argparse.Namespace], None]

TOP = 20

EXAMPLES = """\
P is a shipped policy's name or a YAML file.

examples:
  tlsgate policy show nist
  tlsgate policy check office.yaml
  tlsgate policy diff baseline office.yaml
  tlsgate policy plan office.yaml events.jsonl
  tlsgate policy install office.yaml
  tlsgate policy import tls-compliance-dataset/ --output guidelines/
  tlsgate policy export bsi --output bsi.bin"""

BINARY_FORM = """\
The binary form is that of the paper "Thou Shall Not Pass": for each of versions, suites up to
TLS 1.2, TLS 1.3 suites and groups, a category byte, a two-byte length and the IANA ids.
tlsgate assumes categories 1 to 4, big-endian numbers and a length in bytes."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(name: str, action: Action, summary: str, *policies: str) -> argparse.ArgumentParser:
        added = actions.add_parser(
            name, help=summary, description=summary, formatter_class=parser.formatter_class
        )
        added.set_defaults(action=action)
        for policy in policies:
            added.add_argument(policy, help="a shipped policy's name, or a file")
        return added

    add("list", _list, "list the shipped policies")
    show = add("show", _show, "print a resolved policy, with the origin of each rule", "P")
    add("check", _check, "find the mistakes in a policy", "P")
    diff = add("diff", _diff, "print where two policies rule differently", "P", "Q")
    plan = add("plan", _plan, "replay event logs, and list who a policy would break", "P")
    plan.add_argument("events", nargs="+", metavar="EVENTS", help="logs of run or audit")
    plan.add_argument(
        "--top",
        type=_count,
        metavar="N",
        help=f"list N servers and clients; 0 is all (default: {TOP} in a table, all in JSON)",
    )
    plan.add_argument("--format", choices=("table", "json"), default="table")
    for dated in (show, diff, plan):
        dated.add_argument(
            "--at",
            type=_start_of_day,
            default=datetime.now(UTC),
            metavar="DATE",
            help="apply the rules and exceptions of this day, like 2030-01-31 (default: now)",
        )

    control.add_option(add("install", _install, "swap the policy of a running gate", "P"))

    importing = add("import", _import, "convert a guideline's own files to policies")
    importing.add_argument(
        "source",
        type=Path,
        metavar="SOURCE",
        help="the folder of the TLS Compliance Dataset's Markdown tables, "
        "a TLSRef .json file, or a file in the binary form",
    )
    importing.add_argument("--profile", metavar="NAME", help="convert only this one, like nist")
    export = add("export", _export, "write what a policy allows in the binary form", "P")
    for writer, target in ((importing, "a .yaml file, or a folder"), (export, "a file")):
        writer.epilog = BINARY_FORM
        writer.add_argument(
            "-o", "--output", type=Path, metavar="PATH", help=f"{target} (default: print)"
        )
        writer.add_argument("--force", action="store_true", help="replace files that exist")
    add("schema", _schema, "print the JSON Schema of a policy file, for editors")


def run(arguments: argparse.Namespace) -> int:
    arguments.action(arguments)
    return 0


def _start_of_day(text: str) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(text), time(), UTC)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2030-01-31") from None


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)


def _warn(message: str) -> None:
    print(f"tlsgate: warning: {safe(message)}", file=sys.stderr)


def _load_and_warn(reference: str) -> Policy:
    policy = load(reference)
    for warning in review.warnings(policy, datetime.now(UTC)):
        _warn(warning)
    return policy


def _list(arguments: argparse.Namespace) -> None:
    print(table(("NAME", "DESCRIPTION"), [(name, load(name).description) for name in shipped()]))


def _show(arguments: argparse.Namespace) -> None:
    print(describing.show(load(arguments.P), arguments.at))


def _check(arguments: argparse.Namespace) -> None:
    policy = _load_and_warn(arguments.P)
    print(f"{safe(policy.name)} is valid: {describing.summary(policy, datetime.now(UTC))}")


def _diff(arguments: argparse.Namespace) -> None:
    print(describing.diff(load(arguments.P), load(arguments.Q), arguments.at))


def _install(arguments: argparse.Namespace) -> None:
    print(safe(control.install(_load_and_warn(arguments.P), arguments.control)))


def _plan(arguments: argparse.Namespace) -> None:
    from tlsgate.policy import planning

    now, as_json = datetime.now(UTC), arguments.format == "json"
    if arguments.at.date() < now.date():
        raise TlsgateError("a plan is for today or later; --at names a day in the past")
    top = TOP if arguments.top is None and not as_json else arguments.top
    result = planning.plan(load(arguments.P), arguments.events, max(arguments.at, now), top)
    print(json.dumps(result, indent=2) if as_json else planning.in_words(result))


def _import(arguments: argparse.Namespace) -> None:
    from tlsgate.policy.exchange.dataset import UnreadableCells
    from tlsgate.policy.exchange.importing import convert

    try:
        texts = convert(arguments.source, arguments.profile)
    except UnreadableCells as error:
        print(*map(safe, error.cells), sep="\n", file=sys.stderr)
        raise
    output = arguments.output
    if output and output.suffix not in (".yaml", ".yml"):
        files = {output / f"{name}.yaml": text.encode() for name, text in texts.items()}
        _write(files, arguments.force)
    elif len(texts) != 1:
        raise TlsgateError(f"give --output FOLDER, or --profile with one of {', '.join(texts)}")
    elif output:
        _write({output: "".join(texts.values()).encode()}, arguments.force)
    else:
        print(*texts.values(), end="")


def _export(arguments: argparse.Namespace) -> None:
    from tlsgate.policy.exchange import binary

    policy, now = load(arguments.P), datetime.now(UTC)
    data = binary.encode(policy, now)
    if arguments.output:
        _write({arguments.output: data}, arguments.force)
    elif sys.stdout.isatty():
        raise TlsgateError("the output is binary; give --output FILE, or redirect it")
    else:
        sys.stdout.buffer.write(data)
    if lost := list(binary.losses(policy, now)):
        _warn(f"the binary form holds only lists of ids, and leaves out: {', '.join(lost)}")


def _write(files: Mapping[Path, bytes], force: bool) -> None:
    for path, data in files.items():
        if not force and path.is_file() and path.read_bytes() != data:
            raise TlsgateError(f"{path} exists and differs; --force replaces it")
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        print(f"wrote {path}", file=sys.stderr)


def _schema(arguments: argparse.Namespace) -> None:
    print((POLICIES / "policy.schema.json").read_text(), end="")
