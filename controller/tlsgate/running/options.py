"""The command-line options that say where a gate runs, and the file that can stand for them."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import yaml

from tlsgate import control
from tlsgate.errors import TlsgateError
from tlsgate.policy.loading import shipped
from tlsgate.running.config import Config, SwitchConfig, XdpConfig, config_from


def add_gate_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--policy", metavar="P", help="a shipped policy's name, or a file")
    option("--enforce", action="store_const", const=True, help="block; the default is to monitor")
    option("--events", metavar="FILE", help="append events here (default: standard output)")
    option("--metrics", metavar="[HOST:]PORT", help="serve Prometheus metrics (on 127.0.0.1)")
    option("--timeout", metavar="SECONDS", help="how long a handshake may take (default: 60)")
    option("--flows", metavar="N", help="handshakes under way at once (default: 65536)")
    option(
        "--one-way", action="store_const", const=True, help="only the servers' packets pass here"
    )


def add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="read options from this file")
    control.add_option(parser, default=None)
    option = parser.add_argument_group("XDP alone").add_argument
    option("--inside", metavar="IF", help="the interface towards the clients")
    option("--outside", metavar="IF", help="the interface towards the servers")
    option = parser.add_argument_group("with a switch").add_argument
    option("--switch", metavar="HOST:PORT", help="its P4Runtime address")
    option("--device-id", metavar="N", help="its device id (default: 0)")
    option("--ports", action="append", metavar="IN:OUT", help="a pair of ports (default: 1:2)")
    option("--cpu-port", metavar="N", help="its port to the controller (default: 255)")
    option("--fallback", metavar="IF", help="the interface on the fallback link, for XDP")
    option("--fallback-port", metavar="N", help="the switch's port on that link (default: 3)")
    option("--pipeline", metavar="DIR", help="a compiled pipeline (default: the one for BMv2)")
    option("--ca", metavar="FILE", help="the CA of the switch's certificate")
    option("--cert", metavar="FILE", help="the controller's certificate")
    option("--key", metavar="FILE", help="the controller's private key")
    option("--insecure", action="store_const", const="true", help="allow plaintext off loopback")


def _given(arguments: argparse.Namespace, *sections: type) -> dict[str, Any]:
    keys = {field.name for section in sections for field in dataclasses.fields(section)}
    return {
        key: value if isinstance(value, list) else str(value)
        for key, value in vars(arguments).items()
        if key in keys and value is not None
    }


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TlsgateError(f"line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise TlsgateError("it is not UTF-8 text") from None
    if not isinstance(values, dict):
        raise TlsgateError("expected keys such as policy and devices")
    policy = values.get("policy")
    if policy and isinstance(policy, str) and policy.lower() not in shipped():
        values["policy"] = str((path.parent / policy).absolute())
    return values


def names_a_device(arguments: argparse.Namespace) -> bool:
    return bool(arguments.config or _given(arguments, XdpConfig, SwitchConfig))


def read_config(arguments: argparse.Namespace) -> Config:
    """Options on the command line win over those in the file."""
    options, device = _given(arguments, Config), _given(arguments, XdpConfig, SwitchConfig)
    if not names_a_device(arguments):
        raise TlsgateError("give --inside and --outside, or --switch, or --config")
    if not arguments.config:
        return config_from({**options, "devices": [device]}, Path())
    if device:
        raise TlsgateError("with --config, the devices are described in the file alone")
    for key in options.keys() & {"events", "control"}:
        options[key] = str(Path(options[key]).absolute())
    try:
        return config_from(_read_file(arguments.config) | options, arguments.config.parent)
    except TlsgateError as error:
        raise TlsgateError(f"{arguments.config}: {error}") from None
