import argparse
from pathlib import Path

import pytest

from tlsgate.commands import run
from tlsgate.errors import TlsgateError
from tlsgate.running.config import SwitchConfig, XdpConfig
from tlsgate.running.options import read_config

EXAMPLE = Path(__file__).parents[3] / "deploy/gate.yaml"
SWITCH = "devices:\n  - switch: 127.0.0.1:9559\n"


def read(*words):
    parser = argparse.ArgumentParser()
    run.configure(parser)
    return read_config(parser.parse_args(map(str, words)))


def test_the_example_reads_with_its_switch_too(tmp_path):
    assert read("--config", EXAMPLE).devices == (XdpConfig("eth1", "eth2", "uplink"),)
    path = tmp_path / "gate.yaml"
    path.write_text(EXAMPLE.read_text().replace("  # - ", "  - ").replace("  #   ", "    "))
    _, switch = read("--config", path).devices
    assert (switch.pairs, switch.key) == ([(1, 2), (5, 6)], tmp_path / "controller.key")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_like_a_clean_one(tmp_path, encoding):
    path = tmp_path / "gate.yaml"
    path.write_text(EXAMPLE.read_text(), encoding, newline="\r\n")
    assert read("--config", path) == read("--config", EXAMPLE)


def test_the_command_line_wins_and_each_path_counts_from_where_it_was_written(tmp_path):
    path = tmp_path / "gate.yaml"
    path.write_text(f"policy: mine.yaml\nevents: a\ncontrol: b\nflows: 16\n{SWITCH}")
    config = read("--config", path, "--events", "c", "--enforce")
    assert (config.events, config.control) == (Path.cwd() / "c", tmp_path / "b")
    assert (config.policy, config.enforce, config.flows) == (str(tmp_path / "mine.yaml"), True, 16)
    assert config.devices == (SwitchConfig("127.0.0.1:9559"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected keys"),
        ("policy: baseline", "devices is missing"),
        ("devices: [inside]", "expected keys and values"),
        ("devices: [{inside: a}]", "outside is missing"),
        ("devices: [{inside: a, outside: a}]", "both the inside and the outside"),
        ("devices: [{inside: a, outside: b}, {inside: b, outside: c}]", "two devices use b"),
        (f"enforc: true\n{SWITCH}", "did you mean enforce"),
        (f"enforce: maybe\n{SWITCH}", "true or false"),
        (f"enforce: true\nenforce: false\n{SWITCH}", "line 2: enforce is given twice"),
        (f"flows: 1000\n{SWITCH}", "power of two"),
        (f"timeout: 61\n{SWITCH}", "at most 60"),
        (f"timeout: nan\n{SWITCH}", "at most 60"),
        (f"metrics: everywhere\n{SWITCH}", "not an address"),
        (f"{SWITCH}    ports: [1:2, 2:3]", "port 2 .* two roles"),
        (f"{SWITCH}    ports: [1, 2]", "pairs like 1:2"),
        (f"{SWITCH}    ca: ca.crt", "all three"),
        (f"{SWITCH}    device_id: -1", "device id"),
        (f"{SWITCH}  - switch: nowhere", "device 2: nowhere is not an address"),
        (f"{SWITCH}  - {{switch: 127.0.0.1:9559, name: twin}}", "two devices use 127.0.0.1:9559"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, cause):
    path = tmp_path / "gate.yaml"
    path.write_text(text)
    with pytest.raises(TlsgateError, match=f"^{path}: .*{cause}"):
        read("--config", path)
