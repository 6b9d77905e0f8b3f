"""`tlsgate shell`: look into a switch with p4runtime-shell."""

import argparse
import asyncio
import os
import shutil
import subprocess
from contextlib import aclosing
from pathlib import Path

from tlsgate.control import DEFAULT_SOCKET
from tlsgate.errors import TlsgateError
from tlsgate.running import footprint
from tlsgate.running.config import SwitchConfig
from tlsgate.running.options import add_device_options, names_a_device, read_config

EXAMPLES = """\
examples:
  tlsgate shell                                    # the running gate's first switch
  tlsgate shell --switch 127.0.0.1:9559
  echo 'table_entry["groups"].read(print)' | tlsgate shell

The shell only reads: it never takes the switch over, and pushes no pipeline."""

_IN_CHECKOUT = Path(__file__).parents[3] / ".tools/p4runtime-shell/bin/python"
# It stands in no election: while the controller is away, even the lowest id would win one.
_START = """\
from p4runtime_sh import shell
shell.P4RuntimeClient.handshake = lambda client: None
shell.main()"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument(
        "--python",
        metavar="FILE",
        help="a Python that has p4runtime-shell (default: the checkout's, or python3 on PATH)",
    )
    add_device_options(parser)


def _find_python(given: str | None) -> str:
    python = shutil.which(given or (_IN_CHECKOUT if _IN_CHECKOUT.exists() else "python3"))
    probe = "import p4runtime_sh"
    if not python or subprocess.run([python, "-c", probe], capture_output=True).returncode:
        raise TlsgateError(
            "p4runtime-shell needs an environment of its own: run `python3 -m venv DIR && "
            "DIR/bin/pip install p4runtime-shell`, then give --python DIR/bin/python"
        )
    return str(python)


def _find_switch(arguments: argparse.Namespace) -> SwitchConfig:
    if names_a_device(arguments):
        devices = list(read_config(arguments).devices)
    else:
        devices = footprint.recorded(arguments.control or DEFAULT_SOCKET)
    for device in devices:
        if isinstance(device, SwitchConfig):
            return device
    problem = "this gate has no switch" if devices else "no gate is on record"
    raise TlsgateError(f"{problem}: name one with --switch HOST:PORT")


async def _check(switch: SwitchConfig) -> None:
    from tlsgate.switch.connection import Connection

    async with aclosing(Connection(switch)) as connection:
        await connection.check()
        if await connection.cookie() is None:
            raise TlsgateError(f"the switch at {switch.switch} has no pipeline: start a gate on it")


def run(arguments: argparse.Namespace) -> int:
    # Neither Python is to import anything from the current directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    switch, python = _find_switch(arguments), _find_python(arguments.python)
    asyncio.run(_check(switch))
    command = [python, "-c", _START, "--grpc-addr", switch.switch]
    command += ["--device-id", str(switch.device_id), "--election-id", "0,1"]
    if switch.ca:
        command += ["--ssl", f"--cacert={switch.ca}", f"--cert={switch.cert}"]
        command += [f"--private-key={switch.key}"]
    # Like the controller, it goes straight to the switch.
    os.execve(python, command, os.environ | {"grpc_proxy": "", "no_grpc_proxy": "*"})
