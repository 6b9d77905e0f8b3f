"""The files beside the control socket, by which a later `run` or `remove` knows what is set up."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tlsgate.errors import TlsgateError
from tlsgate.running.config import DeviceConfig, as_text, device_from


def beside(control: Path, suffix: str) -> Path:
    return control.with_name(f"{control.name}.{suffix}")


def ledger_path(control: Path, device: str) -> Path:
    return beside(control, f"{quote(device, safe='')}.digests")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def save(path: Path, value: Any) -> None:
    """A crash leaves the old file or the new one."""
    draft = beside(path, "new")
    try:
        with open(draft, "w", opener=_private) as file:
            json.dump(value, file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def restore(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise TlsgateError(f"{path} is damaged: delete it") from None


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def lock(control: Path) -> Iterator[None]:
    """Be the only process that works on this socket's devices."""
    path = beside(control, "lock")
    with ExitStack() as held:
        try:
            if not control.parent.exists():
                control.parent.mkdir(0o700, parents=True)
                held.callback(_remove_if_empty, control.parent)
            file = held.enter_context(open(path, "w", opener=_private))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have deleted it just now.
            if not os.fstat(file.fileno()).st_nlink:
                raise BlockingIOError
        except PermissionError:
            raise TlsgateError(
                f"no privilege to write in {control.parent}: run this as root"
            ) from None
        except BlockingIOError:
            raise TlsgateError(f"a gate is running at {control}: stop it first") from None
        held.callback(path.unlink, missing_ok=True)
        yield


def recorded(control: Path) -> list[DeviceConfig]:
    return [device_from(values, Path()) for values in restore(beside(control, "devices")) or []]


def record(control: Path, devices: Iterable[DeviceConfig]) -> None:
    """Earlier devices stay on record after the new ones, since they are still set up."""
    _set_record(control, [*devices, *recorded(control)])


def _set_record(control: Path, devices: list[DeviceConfig]) -> None:
    if devices:
        save(beside(control, "devices"), list(map(as_text, dict.fromkeys(devices))))
    else:
        beside(control, "devices").unlink(missing_ok=True)


def erase(control: Path, devices: Iterable[DeviceConfig]) -> None:
    gone = set(devices)
    left = [device for device in recorded(control) if device not in gone]
    _set_record(control, left)
    for label in {device.label for device in gone} - {device.label for device in left}:
        ledger_path(control, label).unlink(missing_ok=True)


def unlink_socket(control: Path) -> None:
    if control.is_socket():
        control.unlink()
