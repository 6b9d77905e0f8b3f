"""What a gate is to do and on which devices, from a configuration file or the command line."""

import dataclasses
import difflib
import re
import typing
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tlsgate.control import DEFAULT_SOCKET
from tlsgate.errors import TlsgateError

LONGEST_SWITCH_TIMEOUT = 60
LOOPBACK = "127.0.0.1"
_NAME = re.compile(r"[\w.:\[\]/+@-]{1,80}", re.ASCII)


def split_address(text: str, default_host: str = "") -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    host = host.strip("[]") or default_host
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise TlsgateError(f"{text} is not an address like 127.0.0.1:9559")
    return host, int(port)


@dataclass(frozen=True)
class XdpConfig:
    inside: str
    outside: str
    name: str = ""

    def __post_init__(self) -> None:
        if self.inside == self.outside:
            raise TlsgateError(f"{self.inside} cannot be both the inside and the outside")

    @property
    def label(self) -> str:
        return self.name or f"{self.inside}+{self.outside}"

    @property
    def interfaces(self) -> list[str]:
        return [self.inside, self.outside]


@dataclass(frozen=True)
class SwitchConfig:
    switch: str
    name: str = ""
    device_id: int = 0
    ports: tuple[str, ...] = ("1:2",)
    cpu_port: int = 255
    fallback: str | None = None
    fallback_port: int = 3
    pipeline: Path | None = None
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        split_address(self.switch)
        if not 0 <= self.device_id < 2**64:
            raise TlsgateError(f"{self.device_id} cannot be a device id")
        if len({self.ca is None, self.cert is None, self.key is None}) > 1:
            raise TlsgateError("mutual TLS needs all three of ca, cert and key")
        for port, uses in Counter(self.all_ports).items():
            if uses > 1:
                raise TlsgateError(f"port {port} of {self.switch} is given two roles")
            if not 0 <= port < 511:
                raise TlsgateError(f"port {port} of {self.switch} is not from 0 to 510")

    @property
    def label(self) -> str:
        return self.name or self.switch + (f"/{self.device_id}" if self.device_id else "")

    @property
    def interfaces(self) -> list[str]:
        return [self.fallback] if self.fallback else []

    @property
    def pairs(self) -> list[tuple[int, int]]:
        pairs = [re.fullmatch(r"(\d+):(\d+)", pair) for pair in self.ports]
        if not pairs or not all(pairs):
            raise TlsgateError(f"ports are pairs like 1:2, inside first, not {list(self.ports)}")
        return [(int(pair[1]), int(pair[2])) for pair in pairs if pair]

    @property
    def inspector_ports(self) -> list[int]:
        return [self.cpu_port, self.fallback_port] if self.fallback else [self.cpu_port]

    @property
    def all_ports(self) -> list[int]:
        return [*(port for pair in self.pairs for port in pair), *self.inspector_ports]


DeviceConfig = XdpConfig | SwitchConfig


@dataclass(frozen=True)
class Config:
    devices: tuple[DeviceConfig, ...]
    policy: str | None = None
    enforce: bool = False
    events: Path | None = None
    control: Path = DEFAULT_SOCKET
    metrics: str | None = None
    timeout: float = 60
    flows: int = 65536
    one_way: bool = False

    def __post_init__(self) -> None:
        if not 4 <= self.flows <= 2**22 or self.flows & (self.flows - 1):
            raise TlsgateError(f"flows must be a power of two from 4 to {2**22}, not {self.flows}")
        has_switch = any(isinstance(device, SwitchConfig) for device in self.devices)
        longest = LONGEST_SWITCH_TIMEOUT if has_switch else 3600
        if not 0 < self.timeout <= longest:
            raise TlsgateError(f"timeout must be above 0 and at most {longest} seconds")
        if self.metrics:
            split_address(self.metrics, LOOPBACK)
        switches = [
            f"{d.switch}/{d.device_id}" for d in self.devices if isinstance(d, SwitchConfig)
        ]
        labels = [device.label for device in self.devices]
        interfaces = [name for device in self.devices for name in device.interfaces]
        for names in (labels, interfaces, switches):
            if twice := [name for name, uses in Counter(names).items() if uses > 1]:
                raise TlsgateError(f"two devices use {twice[0]}")
        if odd := [label for label in labels if not _NAME.fullmatch(label)]:
            raise TlsgateError(
                f"a device's name is up to 80 letters, digits and .:-_, not {odd[0]!r}"
            )


_Section = TypeVar("_Section", Config, XdpConfig, SwitchConfig)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _convert(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    """Every scalar comes as text, since YAML would read the ports 1:2 as the number 62."""
    kind = next(iter(typing.get_args(annotation)), annotation)
    if typing.get_origin(annotation) is tuple:
        items = value if isinstance(value, list) else [value]
        if key == "devices":
            return tuple(
                _numbered_device(n, item, folder, len(items)) for n, item in enumerate(items, 1)
            )
        return tuple(_convert(key, item, kind, folder) for item in items)
    try:
        if not isinstance(value, str) or not value:
            raise ValueError
        if kind is bool:
            return _BOOLEANS[value.lower()]
        return (folder / value).absolute() if kind is Path else kind(value)
    except (ValueError, KeyError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}
        raise TlsgateError(
            f"{key} must be {wanted.get(kind, 'one value')}, not {value!r}"
        ) from None


def _build(section: type[_Section], values: Any, folder: Path) -> _Section:
    if not isinstance(values, Mapping):
        raise TlsgateError(f"expected keys and values, not {values!r}")
    fields = {field.name: field for field in dataclasses.fields(section)}
    for key in values.keys() - fields.keys():
        close = difflib.get_close_matches(key, fields, 1)
        raise TlsgateError(
            f"{key} has no place here" + "".join(f"; did you mean {c}?" for c in close)
        )
    for key, field in fields.items():
        if field.default is dataclasses.MISSING and not values.get(key):
            raise TlsgateError(f"{key} is missing")
    return section(**{k: _convert(k, v, fields[k].type, folder) for k, v in values.items()})


def device_from(values: Any, folder: Path) -> DeviceConfig:
    if isinstance(values, Mapping) and values.keys() & {"inside", "outside"}:
        return _build(XdpConfig, values, folder)
    return _build(SwitchConfig, values, folder)


def _numbered_device(number: int, values: Any, folder: Path, count: int) -> DeviceConfig:
    try:
        return device_from(values, folder)
    except TlsgateError as error:
        raise TlsgateError(f"device {number}: {error}" if count > 1 else str(error)) from None


def config_from(values: Any, folder: Path) -> Config:
    """Relative paths count from `folder`."""
    return _build(Config, values, folder)


def as_text(device: DeviceConfig) -> dict[str, Any]:
    """What `device_from` reads."""
    return {
        key: list(value) if isinstance(value, tuple) else str(value)
        for key, value in dataclasses.asdict(device).items()
        if value not in (None, "")
    }
