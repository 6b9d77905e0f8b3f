import argparse
from contextlib import suppress
from pathlib import Path

from tlsgate import control, terminal
from tlsgate.doctor import interfaces, machine
from tlsgate.doctor.remarks import Remarks, fault, note, ok
from tlsgate.errors import TlsgateError
from tlsgate.running import footprint
from tlsgate.running.config import Config, DeviceConfig, XdpConfig
from tlsgate.running.options import (
    add_device_options,
    add_gate_options,
    names_a_device,
    read_config,
)

EXAMPLES = """\
examples:
  tlsgate doctor --inside eth1 --outside eth2
  tlsgate doctor --switch 127.0.0.1:9559 --fallback eth3 --mtu 9000
  tlsgate doctor --config /etc/tlsgate/gate.yaml
  tlsgate doctor                                   # whatever `run` has set up since the boot

It takes the options of `run`, changes nothing, and exits with 1 if it finds a fault."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument(
        "--mtu", type=int, default=1500, metavar="N", help="of a switch's ports (default: 1500)"
    )
    add_gate_options(parser)
    add_device_options(parser)


def _check_device(device: DeviceConfig, mtu: int) -> Remarks:
    if isinstance(device, XdpConfig):
        yield from interfaces.check_pair(device)
        return
    from tlsgate.doctor.switch import check_switch

    yield from check_switch(device)
    if device.fallback:
        yield from interfaces.check_fallback(device.fallback, mtu)


def _check_running(socket: Path, devices: tuple[DeviceConfig, ...]) -> Remarks:
    with suppress(TlsgateError):
        status = control.status(socket)
        yield ok(f"a gate is running at {socket}, with {status['policy']}")
        with_fallback = {device.label for device in devices if device.interfaces}
        for device in status["devices"]:
            if device["punts_to"] == "controller" and device["name"] in with_fallback:
                yield fault(
                    f"{device['name']} punts to the controller, not over its fallback link",
                    "cable the switch's --fallback-port to the --fallback interface",
                )


def _on_record(socket: Path) -> tuple[DeviceConfig, ...]:
    """The latest use of each interface and switch."""
    latest: list[DeviceConfig] = []
    with suppress(PermissionError):
        for device in footprint.recorded(socket):
            with suppress(TlsgateError):
                latest = list(Config((*latest, device)).devices)
    return tuple(latest)


def _check(arguments: argparse.Namespace) -> Remarks:
    if names_a_device(arguments):
        config = read_config(arguments)
    else:
        socket = arguments.control or control.DEFAULT_SOCKET
        log = arguments.events and Path(arguments.events).absolute()
        config = Config(_on_record(socket), arguments.policy, events=log, control=socket)
    devices = config.devices
    if not devices or any(device.interfaces for device in devices):
        yield from machine.check_kernel()
    if config.policy:
        yield from machine.check_policy(config.policy)
    if config.events:
        yield from machine.check_log(config.events)
    if not devices:
        yield note("no device is checked: give --inside and --outside, --switch or --config")
    for device in devices:
        yield from _check_device(device, arguments.mtu)
    yield from _check_running(config.control, devices)


def run(arguments: argparse.Namespace) -> int:
    found = False
    for level, text, mend in _check(arguments):
        print(f"{level:6} {terminal.safe(text)}", flush=True)
        if mend:
            print(f"{'':6} mend: {terminal.safe(mend)}")
            found = True
    return int(found)
