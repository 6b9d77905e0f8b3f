"""The one form of a policy from which the switch's tables and the inspector's memory are filled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntFlag
from ipaddress import IPv4Network, IPv6Network

Network = IPv4Network | IPv6Network

MAX_NAME_BYTES = 63
MAX_REASON_BYTES = 200
MAX_WAIVERS = 16_000
MAX_SCOPES = 256
MAX_HANDSHAKES_PER_SECOND = 1_000_000


class Check(IntFlag):
    """What a handshake can fail, and an exception can waive. In lower case, an event's reasons."""

    VERSION = 1
    CIPHER_SUITE = 2
    GROUP = 4
    DH_BITS = 8
    ENCRYPT_THEN_MAC = 16
    UNDETERMINED = 32


class Ruling(IntFlag):
    """What follows when a server picks a value. Whatever is blocked is also reported."""

    ALLOW = 0
    REPORT = 1
    BLOCK = 2
    REPORT_WITHOUT_ETM = 4
    BLOCK_WITHOUT_ETM = 8


@dataclass(frozen=True)
class Rulings:
    """A ruling for each of the 65,536 code points of one parameter."""

    default: Ruling = Ruling.ALLOW
    listed: Mapping[int, Ruling] = field(default_factory=dict)

    def __getitem__(self, code_point: int) -> Ruling:
        return self.listed.get(code_point, self.default)


@dataclass(frozen=True)
class Match:
    """Connections for which every given field holds."""

    client: Network | None = None
    server: Network | None = None
    port: int | None = None
    vlan: int | None = None


@dataclass(frozen=True)
class Waiver:
    """One combination of the prefixes, ports and VLANs that an exception names."""

    match: Match
    waives: Check
    reason: str
    expires: datetime


@dataclass(frozen=True)
class CompiledPolicy:
    """A policy as it stands until `valid_until`, when a rule or an exception next lapses."""

    name: str
    versions: Rulings = Rulings()
    cipher_suites: Rulings = Rulings()
    groups: Rulings = Rulings()
    report_dh_below: int = 0
    block_dh_below: int = 0
    explicit_curves: Ruling = Ruling.REPORT | Ruling.BLOCK
    block_undetermined: bool = True
    waivers: tuple[Waiver, ...] = ()
    # Where blocking applies, by client prefix and VLAN. None is everywhere.
    scopes: tuple[Match, ...] | None = None
    # For each client. 0 is no limit.
    handshakes_per_second: int = 0
    valid_until: datetime | None = None
