"""Finds what is well formed in a policy, and yet cannot be what its author wants."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tlsgate.policy.compiled import Ruling
from tlsgate.policy.compiler import rule_lapses, rulings
from tlsgate.policy.model import Policy
from tlsgate.policy.parameters import CIPHER_SUITES, GROUPS, PARAMETERS, VERSIONS, Parameter
from tlsgate.registry import TLS_OF_DTLS, KeyExchange

_TLS13 = {0x0304} | VERSIONS.members("drafts")
_SOON = timedelta(days=14)


def allowed(policy: Policy, parameter: Parameter, now: datetime) -> set[int]:
    """The known or listed values with which a handshake can be compliant."""
    ruled = rulings(policy, parameter, now)
    codes = {*parameter.table, *ruled.listed} - (
        TLS_OF_DTLS.keys() if parameter is VERSIONS else set()
    )
    return {code for code in codes if Ruling.REPORT not in ruled[code]}


def impossibility(policy: Policy, now: datetime) -> tuple[str, str] | None:
    """If no handshake can comply: the key to look at, and why."""
    values = {parameter: allowed(policy, parameter, now) for parameter in PARAMETERS}
    for parameter, codes in values.items():
        if not codes:
            return parameter.key, f"no {parameter.noun} is allowed"
    usable = _usable(values[VERSIONS], values[CIPHER_SUITES])
    if not usable:
        return CIPHER_SUITES.key, "no allowed cipher suite works with an allowed version"
    if usable == {KeyExchange.ECDHE} and _only_post_quantum(values[GROUPS]):
        return GROUPS.key, "post-quantum groups need TLS 1.3 and one of its cipher suites"
    return None


def warnings(policy: Policy, now: datetime) -> Iterator[str]:
    versions, suites, groups = (allowed(policy, parameter, now) for parameter in PARAMETERS)
    for version in sorted(versions & {0x0303, 0x0304}):
        if not _usable({version}, suites):
            yield f"{VERSIONS.name(version)} is allowed, but none of its cipher suites is"
    if broken := suites & CIPHER_SUITES.members("broken"):
        yield (
            f"broken cipher suites are allowed ({len(broken)}, like "
            f"{CIPHER_SUITES.name(max(broken))}); extend baseline, or remove the class broken"
        )
    if _only_post_quantum(groups) and KeyExchange.NONE in _usable(versions, suites):
        yield "suites that use no group get round the post-quantum rule; require forward-secret"
    for lapse in sorted({lapse for lapse in rule_lapses(policy) if lapse > now}):
        if found := impossibility(policy, lapse):
            yield f"from {lapse:%Y-%m-%d} the policy allows nothing: {found[1]}"
            break
    for state, horizon in (
        ("has expired", now),
        (f"expires within {_SOON.days} days", now + _SOON),
    ):
        due = [each for each in policy.exceptions if each.expires <= horizon]
        if due := [each for each in due if horizon == now or each.expires > now]:
            more = f", like {len(due) - 1:,} more" if due[1:] else ""
            yield f"{due[0].origin}: the exception {due[0].reason!r} {state}{more}"


def _only_post_quantum(groups: set[int]) -> bool:
    return groups <= GROUPS.members("post-quantum")


def _usable(versions: set[int], suites: set[int]) -> set[KeyExchange]:
    """The key exchanges of those suites that work with one of these versions."""
    table = CIPHER_SUITES.table
    kinds = {table[code].key_exchange if code in table else KeyExchange.UNKNOWN for code in suites}
    if not versions & _TLS13:
        kinds -= {KeyExchange.TLS13}
    if versions <= _TLS13:
        kinds &= {KeyExchange.TLS13, KeyExchange.UNKNOWN}
    return kinds
