"""Runs every benchmark, each beside its peer."""

import argparse
import importlib
import os

from bench.results import show

NEED_ROOT = ("xdp_speed", "event_rate", "switch_speed", "command_speed")
BENCHMARKS = (*NEED_ROOT, "audit_speed", "datagram_speed", "report_speed")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="smaller inputs")
arguments = parser.parse_args()
for name in BENCHMARKS:
    if name in NEED_ROOT and os.geteuid():
        print(f"SKIPPED {name}: it needs root\n")
    else:
        show(importlib.import_module(f"bench.{name}").measure(arguments.quick))
