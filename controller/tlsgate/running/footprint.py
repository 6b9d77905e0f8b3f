"""The files beside the control socket: its lock, and the record of the devices that were set up."""

import fcntl
import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO
from urllib.parse import quote

from tlsgate.errors import TlsgateError
from tlsgate.running.config import DeviceConfig, as_text, device_from


def _record_path(control: Path) -> Path:
    return control.with_name(f"{control.name}.devices")


def ledger_path(control: Path, device: str) -> Path:
    return control.with_name(f"{control.name}.{quote(device, safe='')}.digests")


def lock(control: Path) -> IO[str]:
    """Be the only process that works on this socket's devices, until the file is closed."""
    try:
        control.parent.mkdir(0o700, parents=True, exist_ok=True)
        record = _record_path(control).open("a")
    except PermissionError:
        raise TlsgateError(f"no privilege to write in {control.parent}: run this as root") from None
    try:
        fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        record.close()
        raise TlsgateError(f"a gate is running at {control}: stop it first") from None
    return record


def recorded(control: Path) -> list[DeviceConfig]:
    path = _record_path(control)
    text = path.read_text() if path.exists() else ""
    return [device_from(values, Path()) for values in json.loads(text or "[]")]


def record(control: Path, devices: Iterable[DeviceConfig]) -> None:
    """Earlier devices stay on record after the new ones, since they are still set up."""
    every = dict.fromkeys([*devices, *recorded(control)])
    _record_path(control).write_text(json.dumps([as_text(device) for device in every]))


def erase(control: Path, devices: Iterable[DeviceConfig]) -> None:
    gone = set(devices)
    left = [device for device in recorded(control) if device not in gone]
    for path in (control, _record_path(control), *(ledger_path(control, d.label) for d in gone)):
        path.unlink(missing_ok=True)
    if left:
        record(control, left)
