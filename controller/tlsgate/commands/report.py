"""`tlsgate report`: event logs as terminal tables, or as one page."""

import argparse
import sys

SECTIONS = (
    *("traffic", "guidelines", "servers", "connections"),
    *("values", "adoption", "ranges", "unseen"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("events", nargs="+", metavar="EVENTS", help="event logs: plain, .gz or .zst")
    add("--html", metavar="FILE", help="write one self-contained page, readable by you alone")
    add("--since", metavar="TIME", help="like 2027-01-02, 2027-01-02T08:30, 08:30, 2h or 7d")
    add("--until", metavar="TIME", help="up to this time, and without it")
    add("--timezone", metavar="ZONE", help="like Europe/Rome or UTC (default: this machine's)")
    add(
        "--top",
        type=list_length,
        default=10,
        metavar="N",
        help="length of lists, or all (default 10)",
    )
    for flag, metavar, meaning in (
        ("--client", "ADDRESS", "only this client address or prefix"),
        ("--server", "SERVER", "only this address, prefix, or name with its subdomains"),
        ("--policy", "P", "set this policy beside the guidelines"),
    ):
        add(flag, action="append", default=[], metavar=metavar, help=f"{meaning} (repeatable)")
    add(
        "--section",
        action="append",
        default=[],
        choices=(*SECTIONS, "all"),
        metavar="NAME",
        help=f"only this section (repeatable): {', '.join(SECTIONS)} or all",
    )
    parser.epilog = """\
examples:
  tlsgate report events.jsonl
  tlsgate report events.jsonl* --since 7d --html week.html
  tlsgate report events.jsonl --client 192.0.2.17 --since 2h     # why was I blocked?
  tlsgate report events.jsonl --server example.com --section all
  tlsgate report events.jsonl --section guidelines --policy ours.yaml"""


def list_length(text: str) -> int | None:
    if text != "all" and not (text.isdecimal() and 0 < int(text) < 2**63):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a positive number nor 'all'")
    return None if text == "all" else int(text)


def run(arguments: argparse.Namespace) -> int:
    from tlsgate.errors import TlsgateError
    from tlsgate.reporting import selection
    from tlsgate.reporting.report import Options, build_report

    zone = selection.parse_zone(arguments.timezone) if arguments.timezone else None
    since, until = (
        None if text is None else selection.parse_time(text, zone)
        for text in (arguments.since, arguments.until)
    )
    if since and until and since >= until:
        raise TlsgateError("--since must be earlier than --until")
    clients = [selection.parse_client(text) for text in arguments.client]
    servers = [selection.parse_server(text) for text in arguments.server]
    # A help desk wants its answer on one screen.
    brief = bool(clients or servers) and not arguments.section and not arguments.html
    options = Options(
        selection.Selection(since, until, clients, servers),
        zone,
        arguments.top,
        arguments.policy,
        ["connections"] if brief else [] if "all" in arguments.section else arguments.section,
    )
    if arguments.html:
        from tlsgate.reporting.page import write_html

        write_html(arguments.events, arguments.html, options)
        print(f"Wrote {arguments.html}", file=sys.stderr)
        return 0

    from tlsgate.reporting.text import render_text

    report = build_report(arguments.events, options)
    print(render_text(report))
    if brief and report.sections:
        print("\n--section all gives the whole report on these handshakes.")
    return 0
