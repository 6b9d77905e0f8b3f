"""Names and properties of versions, cipher suites and groups, by code point."""

import csv
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from tlsgate.resources import DATA


class KeyExchange(IntEnum):
    """How a suite's ServerKeyExchange is laid out."""

    UNKNOWN = 0
    NONE = 1
    ECDHE = 2
    DHE = 3
    ECDHE_PSK = 4
    DHE_PSK = 5
    TLS13 = 6


class Entry(NamedTuple):
    name: str
    aliases: list[str]
    classes: list[str]
    key_exchange: KeyExchange

    @property
    def forward_secret(self) -> bool:
        return "forward-secret" in self.classes

    @property
    def aead(self) -> bool:
        return "aead" in self.classes

    @property
    def post_quantum(self) -> bool:
        return "post-quantum" in self.classes


def _read() -> dict[str, dict[int, Entry]]:
    tables: dict[str, dict[int, Entry]] = {"version": {}, "cipher_suite": {}, "group": {}}
    _, *rows = csv.reader((DATA / "registry.csv").read_text().splitlines())
    for kind, code, name, aliases, classes, layout in rows:
        entry = Entry(name, aliases.split(), classes.split(), KeyExchange[layout or "UNKNOWN"])
        tables[kind][int(code, 16)] = entry
    return tables


_TABLES = _read()
VERSIONS: Mapping[int, Entry] = _TABLES["version"]
CIPHER_SUITES: Mapping[int, Entry] = _TABLES["cipher_suite"]
GROUPS: Mapping[int, Entry] = _TABLES["group"]

# Each DTLS version, and the TLS version that it is derived from and judged as.
TLS_OF_DTLS = {0x0100: 0x0302, 0xFEFF: 0x0302, 0xFEFD: 0x0303, 0xFEFC: 0x0304}


def name_of(table: Mapping[int, Entry], code_point: int) -> str:
    """The name that events use: hex for an unknown value."""
    return table[code_point].name if code_point in table else f"0x{code_point:04x}"
