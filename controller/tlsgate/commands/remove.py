import argparse
import asyncio
import socket
from contextlib import aclosing

from tlsgate.control import DEFAULT_SOCKET
from tlsgate.errors import TlsgateError
from tlsgate.running import footprint, installed
from tlsgate.running.config import DeviceConfig, SwitchConfig
from tlsgate.running.interface import Interface
from tlsgate.running.options import add_device_options, names_a_device, read_config

EXAMPLES = """\
examples:
  tlsgate remove                                   # whatever `run` has set up since the boot
  tlsgate remove --inside eth1 --outside eth2

The gate is a bump in the wire, so no frame crosses it afterwards."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add_device_options(parser)


async def _clear_switch(config: SwitchConfig) -> None:
    from tlsgate.switch.connection import Connection
    from tlsgate.switch.pipeline import Pipeline
    from tlsgate.switch.tables import Tables

    async with aclosing(Connection(config)) as connection:
        await connection.become_primary()
        tables = Tables(connection, Pipeline(config.pipeline).with_program())
        if await tables.runs_pipeline():
            await tables.clear()
            print(f"cleared the tables of {config.switch}")


def _remove(device: DeviceConfig) -> None:
    present = {name for _, name in socket.if_nameindex()}
    for interface in map(Interface, filter(present.__contains__, device.interfaces)):
        with interface.reserve():
            if interface.detach():
                print(f"took XDP off {interface.name}")
    if isinstance(device, SwitchConfig):
        asyncio.run(_clear_switch(device))


def run(arguments: argparse.Namespace) -> int:
    config = read_config(arguments) if names_a_device(arguments) else None
    control = config.control if config else arguments.control or DEFAULT_SOCKET
    removed, failures = [], []
    with footprint.lock(control):
        devices = config.devices if config else footprint.recorded(control)
        for device in devices:
            try:
                _remove(device)
                removed.append(device)
            except TlsgateError as error:
                failures.append(str(error))
        footprint.erase(control, removed)
        footprint.unlink_socket(control)
        installed.forget(control)
    if failures:
        raise TlsgateError("; ".join(failures))
    if not devices:
        print("nothing is on record; name the interfaces or the switch if one is still set up")
    return 0
