import argparse
import json
from typing import Any

from tlsgate import control, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  tlsgate status\n  tlsgate status --json | jq .events.lost"
    parser.add_argument("--json", action="store_true", help="print it as JSON")
    control.add_option(parser)


def _facts(device: dict[str, Any]) -> dict[str, object]:
    mode = "enforcing" if device["enforcing"] else "monitoring"
    outcomes = {f"{o['verdict']}, {o['action']}": o["count"] for o in device["handshakes"]}
    del outcomes["compliant, blocked"]
    return {
        "policy": device["policy"],
        "mode": mode if device["connected"] else "not connected",
        "generation": device["generation"],
        "punts go to": device["punts_to"],
        **{name: f"{count:,}" for name, count in (outcomes | device["counters"]).items()},
        **{
            f"{table} table": f"{use['used']:,} of {use['size']:,}"
            for table, use in device["tables"].items()
        },
    }


def run(arguments: argparse.Namespace) -> int:
    status = control.status(arguments.control)
    if arguments.json:
        print(json.dumps(status, indent=2))
        return 0
    mode = "Enforcing" if status["enforcing"] else "Monitoring with"
    events, devices = status["events"], status["devices"]
    policy, configured = status["policy"], status["configured_policy"]
    origin = f", installed over {configured}" if policy != configured else ""
    print(terminal.safe(f"{mode} {policy}{origin}."), end=" ")
    print(f"Events: {events['written']:,} written, {events['lost']:,} lost.\n")
    facts = [_facts(device) for device in devices]
    names = dict.fromkeys(name for column in facts for name in column)
    rows = [[name, *(column.get(name) for column in facts)] for name in names]
    print(terminal.table(["", *(device["name"] for device in devices)], rows))
    return 0
