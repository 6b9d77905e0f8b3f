"""Reads the keys that pick out connections: `exceptions` and `enforce_on`."""

from collections.abc import Iterable
from datetime import datetime
from ipaddress import IPv6Network, ip_interface, ip_network
from itertools import islice

from tlsgate.errors import TlsgateError
from tlsgate.policy.compiled import MAX_REASON_BYTES, MAX_SCOPES, MAX_WAIVERS, Check, Network
from tlsgate.policy.model import Exemption, Scope, unmixed
from tlsgate.policy.nodes import Value

MATCHER_KEYS = ("client", "server", "port", "vlan")
EXCEPTION_KEYS = (*MATCHER_KEYS, "waive", "reason", "expires")
SCOPE_KEYS = ("clients", "vlans")
CHECKS = {name.lower(): check for name, check in Check.__members__.items()}
EVERY_CHECK = ~Check(0)
_WAIVABLE = CHECKS | {
    "all": EVERY_CHECK,
    # The keys that state these rules.
    "versions": Check.VERSION,
    "cipher_suites": Check.CIPHER_SUITE,
    "groups": Check.GROUP,
    "min_dh_bits": Check.DH_BITS,
}


def read_exceptions(value: Value) -> tuple[Exemption, ...]:
    return tuple(map(_exception, value.items(may_be_empty=True)))


def check_room(exceptions: Iterable[Exemption], now: datetime) -> None:
    room = MAX_WAIVERS
    for exception in exceptions:
        if now < exception.expires:
            room -= sum(1 for _ in islice(exception.matches(), room + 1))
        if room < 0:
            raise TlsgateError(
                f"{exception.origin}: too many exceptions: with this one they name more than "
                f"{MAX_WAIVERS:,} combinations of client, server, port and VLAN; use wider prefixes"
            )


def read_scope(value: Value) -> Scope | None:
    if value.says("all"):
        return None
    fields = value.fields(SCOPE_KEYS)
    listed = {key: each for key, each in fields.items() if each.items(may_be_empty=True)}
    scope = Scope(_prefixes(listed.get("clients")), _vlans(listed.get("vlans")))
    size = len(unmixed(scope.clients)) + len(scope.vlans)
    if not size:
        value.fail("enforce_on names no client and no VLAN; to block nobody, run without --enforce")
    if size > MAX_SCOPES:
        value.fail(f"enforce_on names {size} prefixes and VLANs; the limit is {MAX_SCOPES}")
    return scope


def _exception(entry: Value) -> Exemption:
    fields = entry.fields(EXCEPTION_KEYS, required=("reason", "expires"))
    waives = EVERY_CHECK
    if waive := fields.get("waive"):
        waives = Check(0)
        for word in waive.items():
            waives |= _WAIVABLE[word.choice(_WAIVABLE)]
    if waives == EVERY_CHECK and fields.keys().isdisjoint(MATCHER_KEYS):
        entry.fail("this exception would waive everything for everybody; give a client or server")
    clients, servers = _prefixes(fields.get("client")), _prefixes(fields.get("server"))
    if clients and servers and {c.version for c in clients}.isdisjoint(s.version for s in servers):
        entry.fail("client and server are of different IP versions, so nothing can match")
    return Exemption(
        clients,
        servers,
        _numbers(fields.get("port"), highest=65535),
        _vlans(fields.get("vlan")),
        waives,
        fields["reason"].prose(MAX_REASON_BYTES),
        fields["expires"].deadline(),
        entry.origin,
    )


def _numbers(value: Value | None, highest: int) -> tuple[int, ...]:
    return tuple(dict.fromkeys(item.number(1, highest) for item in value.items())) if value else ()


def _vlans(value: Value | None) -> tuple[int, ...]:
    return _numbers(value, highest=4094)


def _prefixes(value: Value | None) -> tuple[Network, ...]:
    return tuple(dict.fromkeys(map(_prefix, value.items()))) if value else ()


def _prefix(value: Value) -> Network:
    text = value.text()
    try:
        prefix = ip_network(text)
    except ValueError:
        try:
            host = ip_interface(text)
        except ValueError:
            value.fail(f"{value.key} takes an IP address or prefix like 192.0.2.0/24, not {text!r}")
        value.fail(f"{text} has host bits set; did you mean {host.network} or {host.ip}?")
    if isinstance(prefix, IPv6Network):
        if mapped := prefix.network_address.ipv4_mapped:
            value.fail(f"{text} is never seen on the wire; did you mean {mapped}?")
        if "%" in text:
            value.fail(f"{text} names an interface, which a gate cannot see; leave that out")
    return prefix
