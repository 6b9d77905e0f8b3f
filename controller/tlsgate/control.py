"""Talks to a running gate over its control socket: one JSON line each way."""

import argparse
import json
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tlsgate.errors import TlsgateError

if TYPE_CHECKING:
    from tlsgate.policy.model import Policy

DEFAULT_SOCKET = Path(os.environ.get("TLSGATE_CONTROL", "/run/tlsgate/control.sock"))


def add_option(parser: argparse.ArgumentParser, default: Path | None = DEFAULT_SOCKET) -> None:
    parser.add_argument(
        "--control",
        type=Path,
        default=default,
        metavar="SOCKET",
        help=f"the gate's control socket (default: {DEFAULT_SOCKET}, or $TLSGATE_CONTROL)",
    )


def request(path: Path, command: str, **arguments: str) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(path))
        except PermissionError:
            raise TlsgateError(f"permission denied on {path}: run this as root") from None
        except (FileNotFoundError, ConnectionRefusedError):
            raise TlsgateError(f"no gate is running at {path}") from None
        connection.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
        line = connection.makefile("rb").readline()
    if not line:
        raise TlsgateError(f"the gate at {path} stopped before it answered")
    answer = json.loads(line)
    if "error" in answer:
        raise TlsgateError(answer["error"])
    return answer["result"]


def install(policy: "Policy", path: Path) -> str:
    devices = request(path, "install", policy=policy.to_json())
    return f"{policy.name} is in force on {', '.join(devices)}"
