"""The rows that every benchmark returns, and how they are shown."""

import argparse
from collections.abc import Callable, Iterable
from typing import Any

from tlsgate.terminal import table

Row = dict[str, Any]


def row(what: str, ours: object, unit: str, peer: object = None, target: str | None = None) -> Row:
    return {"what": what, "ours": ours, "peer": peer, "unit": unit, "target": target}


def _figure(value: object) -> object:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else value


def show(rows: Iterable[Row]) -> None:
    cells = [
        [r["what"], _figure(r["ours"]), _figure(r["peer"]), r["unit"], r["target"]] for r in rows
    ]
    print(table(["what", "tlsgate", "peer", "unit", "target"], cells), end="\n\n", flush=True)


def main(measure: Callable[[bool], list[Row]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="smaller inputs")
    show(measure(parser.parse_args().quick))
