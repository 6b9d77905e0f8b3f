"""Prints what a compiled TNA program uses, and fails on any warning not known to be harmless."""

import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

HARMLESS = re.compile(
    # P4Info has no place for these, and the controller uses neither.
    r"standard P4Info for 'DynHash'|barefoot\.PortMetadata"
    # The compiler's own padding of the egress parser.
    r"|min_parse_depth_accept_loop will be unrolled"
    # The assembler joins the two halves of a 32-bit hash.
    r"|duplicate hash group|previous definition here|hash group \d mergeable|hash group definition"
    # A short key lies in one half of its crossbar group, and the other half has no hash.
    r"|exact hashtable \d+ does not exist in table"
    # A mapped IPv4 address is written in two parts. They do not overlap, so ORing them is right.
    r"|connection\.(client|server)\S* (in parser|is assigned in|previously assigned in) "
    r"state ingress::ipv4_"
)


class Use(NamedTuple):
    stages: int
    parser_rows: int
    sram_blocks: int
    tcam_blocks: int
    map_rams: int


def resources(folder: Path) -> Use:
    used: dict[str, Any] = json.loads((folder / "pipe/logs/resources.json").read_text())[
        "resources"
    ]
    stages = [stage for stage in used["mau"]["mau_stages"] if stage["logical_tables"]["ids"]]
    ingress = next(parser for parser in used["parser"]["parsers"] if parser["gress"] == "ingress")
    return Use(
        stages=1 + max(int(stage["stage_number"]) for stage in stages),
        parser_rows=len({state["tcam_row"] for state in ingress["states"]}),
        sram_blocks=sum(len(stage["rams"]["srams"]) for stage in stages),
        tcam_blocks=sum(len(stage["tcams"]["tcams"]) for stage in stages),
        map_rams=sum(len(stage["map_rams"]["maprams"]) for stage in stages),
    )


def harmful_warnings(log: str) -> list[str]:
    warnings = (line for line in log.splitlines() if re.search(r"warning:|WARNING", line))
    return [line for line in warnings if not HARMLESS.search(line)]


def main(folder: Path) -> None:
    if harmful := harmful_warnings((folder / "build.log").read_text()):
        sys.exit("\n".join([*harmful, "These may mean a wrong program: see docs/tofino.md."]))
    use, stages = resources(folder), {"tofino": 12, "tofino2": 20}[folder.name]
    print(
        f"{folder.name}: {use.stages} of {stages} stages, {use.parser_rows} of 256 parser rows, "
        f"{use.sram_blocks} of {80 * stages} SRAM blocks, {use.tcam_blocks} of {24 * stages} TCAM "
        f"blocks, {use.map_rams} of {48 * stages} map RAMs"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
