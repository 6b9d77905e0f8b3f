"""A policy with its `extends`, names and classes resolved, but not yet its dates."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import IPv6Network, ip_network
from itertools import product
from typing import Any, NamedTuple

from tlsgate.errors import TlsgateError
from tlsgate.policy.compiled import Check, CompiledPolicy, Match, Network
from tlsgate.policy.parameters import PARAMETERS

FORMAT = 1
DEFAULT = "default"
_MAPPED_IPV4 = IPv6Network("::ffff:0:0/96")


class Rule(NamedTuple):
    allowed: bool
    origin: str = DEFAULT
    until: datetime | None = None
    needs_encrypt_then_mac: bool = False

    def allows(self, now: datetime) -> bool:
        return self.allowed and (self.until is None or now < self.until)


class Selection(NamedTuple):
    """A rule for every value of one parameter."""

    others: Rule = Rule(True)
    listed: Mapping[int, Rule] = {}

    def rule(self, code_point: int) -> Rule:
        return self.listed.get(code_point, self.others)


_ANYTHING = {parameter.key: Selection() for parameter in PARAMETERS}


class RuleSet(NamedTuple):
    """What passes, by parameter key. Without `min_dh_bits`, the allowed groups imply one."""

    selections: Mapping[str, Selection] = _ANYTHING
    min_dh_bits: int | None = None


def unmixed(prefixes: Iterable[Network]) -> tuple[Network, ...]:
    """The engines know IPv4 as a part of IPv6, which a prefix such as ::/0 must leave out."""
    parts: list[Network] = []
    for prefix in prefixes:
        if isinstance(prefix, IPv6Network) and prefix.supernet_of(_MAPPED_IPV4):
            parts += prefix.address_exclude(_MAPPED_IPV4)
        else:
            parts.append(prefix)
    return tuple(parts)


class Exemption(NamedTuple):
    """An entry of `exceptions`. An empty matcher matches everything."""

    clients: tuple[Network, ...]
    servers: tuple[Network, ...]
    ports: tuple[int, ...]
    vlans: tuple[int, ...]
    waives: Check
    reason: str
    expires: datetime
    origin: str

    def matches(self) -> Iterator[Match]:
        for client, server in product(
            unmixed(self.clients) or [None], unmixed(self.servers) or [None]
        ):
            if client is None or server is None or client.version == server.version:
                for port, vlan in product(self.ports or [None], self.vlans or [None]):
                    yield Match(client, server, port, vlan)


class Scope(NamedTuple):
    """Blocking applies to these clients, and to all clients on these VLANs."""

    clients: tuple[Network, ...]
    vlans: tuple[int, ...]


@dataclass(frozen=True)
class Policy:
    name: str
    description: str = ""
    source: str = ""
    rules: RuleSet = field(default_factory=RuleSet)
    # What is not blocked. None blocks every violation of `rules`.
    block: RuleSet | None = None
    block_undetermined: bool = True
    exceptions: tuple[Exemption, ...] = ()
    enforce_on: Scope | None = None
    handshakes_per_second: int = 0
    # Where each key that has no rules of its own was last given.
    origins: Mapping[str, str] = field(default_factory=dict)

    def compile(self, now: datetime | None = None) -> CompiledPolicy:
        from tlsgate.policy.compiler import compile_policy

        return compile_policy(self, now or datetime.now(UTC))

    def to_json(self) -> str:
        """Everything that a running gate needs, with no reference to a file."""
        return json.dumps({"format": FORMAT, **vars(self)}, default=str)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Policy":
        try:
            fields = json.loads(text)
            if fields.pop("format") != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            scope = fields["enforce_on"]
            fields |= {
                "rules": _rule_set(*fields["rules"]),
                "block": fields["block"] and _rule_set(*fields["block"]),
                "exceptions": tuple(_exemption(*entry) for entry in fields["exceptions"]),
                "enforce_on": scope and Scope(_networks(scope[0]), tuple(scope[1])),
            }
            return cls(**fields)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise TlsgateError(f"not a policy that this release can read: {error}") from None


def _rule(allowed: bool, origin: str, until: str | None, needs: bool) -> Rule:
    return Rule(allowed, origin, datetime.fromisoformat(until) if until else None, needs)


def _rule_set(stored: dict[str, Any], min_dh_bits: int | None) -> RuleSet:
    selections = {}
    for parameter in PARAMETERS:
        others, listed = stored[parameter.key]
        rules = {int(code_point): _rule(*rule) for code_point, rule in listed.items()}
        selections[parameter.key] = Selection(_rule(*others), rules)
    return RuleSet(selections, min_dh_bits)


def _networks(prefixes: list[str]) -> tuple[Network, ...]:
    return tuple(map(ip_network, prefixes))


def _exemption(*stored: Any) -> Exemption:
    clients, servers, ports, vlans, waives, reason, expires, origin = stored
    matchers = _networks(clients), _networks(servers), tuple(ports), tuple(vlans)
    return Exemption(*matchers, Check(waives), reason, datetime.fromisoformat(expires), origin)
