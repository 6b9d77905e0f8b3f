"""Starts PTF on the modules of suite/."""

import sys
from pathlib import Path

import pytest
from cases.model import POLICIES

HERE = Path(__file__).parent
PTF = Path(sys.executable).with_name("ptf")


def run_ptf(switch, ports, tests, **parameters):
    node, parameters = switch.node, {"switch": switch.address, **parameters}
    result = node.run(
        *(PTF, "--test-dir", HERE / "suite", "--log-file", node.directory / "ptf.log"),
        *("--pypath", HERE.parent, "--pypath", HERE.parent / "ebpf-fallback/tests"),
        *(f"--interface={port}@cable{port}" for port in ports),
        *("--socket-recv-size", 16384, "--qlen", 1000, "--default-timeout", 30),
        *("--debug", "warning", "--fail-skipped"),
        *("--test-params", ";".join(f"{key}={value!r}" for key, value in parameters.items())),
        *tests,
        check=False,
        timeout=280,
    )
    print(result.stdout, result.stderr)
    assert result.returncode == 0, "PTF failed: see its output"
    assert "Ran 0 tests" not in result.stderr


def test_the_pipeline_alone(switch):
    run_ptf(switch, switch.ports, ["forwarding", "decisions", "marks", "exceptions"])


@pytest.mark.parametrize(
    ("mode", "tests"),
    [
        ("enforcing", "Cases RateLimit AnyOrderGivesTheSameVerdict"),
        ("enforcing", "OneWayCases"),
        ("monitoring", "Cases RateLimit"),
        ("monitoring", "OneWayCases"),
    ],
)
@pytest.mark.parametrize("inspector", ["controller", "xdp"])
def test_the_table_of_cases(switch, gate, inspector, mode, tests):
    options = ["--one-way"] * ("OneWay" in tests) + ["--fallback", "cable3"] * (inspector == "xdp")
    gate.start(POLICIES / "strict.yaml", *options, enforce=mode == "enforcing")
    run_ptf(
        switch,
        [1, 2],
        [f"case_table.{name}" for name in tests.split()],
        mode=mode,
        inspector=inspector,
        control=str(gate.control),
        events=str(gate.event_log),
    )
