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
_STATUS_SECONDS = 10


def add_option(parser: argparse.ArgumentParser, default: Path | None = DEFAULT_SOCKET) -> None:
    parser.add_argument(
        "--control",
        type=Path,
        default=default,
        metavar="SOCKET",
        help=f"the gate's control socket (default: {DEFAULT_SOCKET}, or $TLSGATE_CONTROL)",
    )


def _request(path: Path, patience: float | None, **message: str) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(patience)
        try:
            connection.connect(str(path))
            connection.sendall(json.dumps(message).encode() + b"\n")
            line = connection.makefile("rb").readline()
        except PermissionError:
            raise TlsgateError(f"permission denied on {path}: run this as root") from None
        except (FileNotFoundError, ConnectionRefusedError):
            raise TlsgateError(f"no gate is running at {path}") from None
        except TimeoutError:
            raise TlsgateError(f"the gate at {path} does not answer") from None
        except ConnectionError:
            line = b""
    if not line:
        raise TlsgateError(f"the gate at {path} stopped before it answered")
    answer = json.loads(line)
    if "error" in answer:
        raise TlsgateError(answer["error"])
    return answer["result"]


def status(path: Path) -> dict[str, Any]:
    answer: dict[str, Any] = _request(path, _STATUS_SECONDS, command="status")
    return answer


def install(policy: "Policy", path: Path) -> str:
    answer = _request(path, None, command="install", policy=policy.to_json())
    clauses = [f"{policy.name} is in force on {', '.join(answer['in_force_on'])}"]
    clauses += [f"{name} is not connected and gets it on its return" for name in answer["waiting"]]
    if (configured := answer["configured_policy"]) != policy.name:
        clauses.append(f"after a stop or a reboot the gate starts with {configured}")
    return "; ".join(clauses)
