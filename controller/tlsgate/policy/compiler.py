"""From a policy and a moment to the form that the engines are filled from."""

from collections.abc import Iterator
from datetime import datetime

from tlsgate.policy.compiled import CompiledPolicy, Match, Ruling, Rulings, Waiver
from tlsgate.policy.model import Policy, Rule, RuleSet, Selection, unmixed
from tlsgate.policy.parameters import CIPHER_SUITES, FFDHE_BITS, GROUPS, VERSIONS, Parameter
from tlsgate.registry import TLS_OF_DTLS

# A minimum that no prime in use reaches.
NO_CUSTOM_PRIME = 0xFFFF


def compile_policy(policy: Policy, now: datetime) -> CompiledPolicy:
    versions = rulings(policy, VERSIONS, now)
    dtls = {code: versions[tls] for code, tls in TLS_OF_DTLS.items()}
    groups = rulings(policy, GROUPS, now)

    # Nobody can list custom primes and explicit curves, so they follow the named groups.
    restricts_groups = any([groups.default, *groups.listed.values()])
    report_dh_below = _min_dh_bits(policy.rules, now, implied=restricts_groups)
    block_dh_below, blocks_custom = report_dh_below, True
    if policy.block is not None:
        alike = GROUPS.members("small") | GROUPS.members("ffdhe")
        blocks_custom = any(Ruling.BLOCK in groups[code] for code in alike)
        block_dh_below = _min_dh_bits(policy.block, now, implied=blocks_custom)

    scopes = None
    if (scope := policy.enforce_on) is not None:
        by_client = [Match(client=client) for client in unmixed(scope.clients)]
        scopes = (*by_client, *(Match(vlan=vlan) for vlan in scope.vlans))
    return CompiledPolicy(
        name=policy.name,
        versions=_sparse(versions.default, {**versions.listed, **dtls}),
        cipher_suites=rulings(policy, CIPHER_SUITES, now),
        groups=groups,
        report_dh_below=max(report_dh_below, block_dh_below),
        block_dh_below=block_dh_below,
        explicit_curves=Ruling.REPORT | Ruling.BLOCK if blocks_custom else Ruling.REPORT,
        block_undetermined=policy.block_undetermined,
        waivers=tuple(
            Waiver(match, exception.waives, exception.reason, exception.expires)
            for exception in policy.exceptions
            if now < exception.expires
            for match in exception.matches()
        ),
        scopes=scopes,
        handshakes_per_second=policy.handshakes_per_second,
        valid_until=min((lapse for lapse in _lapses(policy) if lapse > now), default=None),
    )


def selections(policy: Policy, parameter: Parameter) -> tuple[Selection, Selection]:
    """What passes unreported, and what passes unblocked."""
    blocking = policy.block or policy.rules
    return policy.rules.selections[parameter.key], blocking.selections[parameter.key]


def rulings(policy: Policy, parameter: Parameter, now: datetime) -> Rulings:
    reporting, blocking = selections(policy, parameter)
    listed = {
        code: ruling(reporting.rule(code), blocking.rule(code), now)
        for code in sorted({*reporting.listed, *blocking.listed})
    }
    return _sparse(ruling(reporting.others, blocking.others, now), listed)


def ruling(reporting: Rule, blocking: Rule, now: datetime) -> Ruling:
    if not blocking.allows(now):
        return Ruling.REPORT | Ruling.BLOCK
    result = Ruling.ALLOW
    if blocking.needs_encrypt_then_mac:
        result = Ruling.REPORT_WITHOUT_ETM | Ruling.BLOCK_WITHOUT_ETM
    if not reporting.allows(now):
        return result | Ruling.REPORT
    return result | Ruling.REPORT_WITHOUT_ETM if reporting.needs_encrypt_then_mac else result


def rule_lapses(policy: Policy) -> Iterator[datetime]:
    for rules in filter(None, (policy.rules, policy.block)):
        for selection in rules.selections.values():
            every = (selection.others, *selection.listed.values())
            yield from (rule.until for rule in every if rule.until)


def _lapses(policy: Policy) -> Iterator[datetime]:
    yield from rule_lapses(policy)
    yield from (exception.expires for exception in policy.exceptions)


def _sparse(default: Ruling, listed: dict[int, Ruling]) -> Rulings:
    return Rulings(default, {code: each for code, each in listed.items() if each != default})


def _min_dh_bits(rules: RuleSet, now: datetime, *, implied: bool) -> int:
    """Unless stated, a server's own prime must be as large as the smallest named one allowed."""
    if rules.min_dh_bits is not None or not implied:
        return rules.min_dh_bits or 0
    groups = rules.selections[GROUPS.key]
    named = (bits for code, bits in FFDHE_BITS.items() if groups.rule(code).allows(now))
    return min(named, default=NO_CUSTOM_PRIME)
