"""Policies in words: what `policy show` and `policy diff` print."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta

from tlsgate.policy.compiled import Ruling
from tlsgate.policy.compiler import NO_CUSTOM_PRIME, ruling, rulings, selections
from tlsgate.policy.matchers import CHECKS, EVERY_CHECK
from tlsgate.policy.model import DEFAULT, Exemption, Policy, Rule
from tlsgate.policy.parameters import PARAMETERS, Parameter
from tlsgate.policy.review import allowed
from tlsgate.registry import TLS_OF_DTLS
from tlsgate.terminal import safe, table

_OTHERS = "any other"
_EXCEPTION_HEADERS = ("CLIENT", "SERVER", "PORT", "VLAN", "WAIVES", "EXPIRES", "REASON")


def show(policy: Policy, now: datetime) -> str:
    about = filter(
        None, [policy.name, policy.description, policy.source and f"Source: {policy.source}"]
    )
    sections = ["\n".join(map(safe, about))]
    for parameter in PARAMETERS:
        others = _treatment(policy, parameter, None, now)
        rows = [
            (parameter.name(code), *treatment)
            for code in _listed(parameter, policy)
            if (treatment := _treatment(policy, parameter, code, now)) != others
        ]
        rows.sort(key=lambda row: row[1])
        headers = (parameter.noun.upper(), "RULING", "ORIGIN")
        sections.append(table(headers, [*rows, (_OTHERS if rows else "any", *others)]))
    settings = [(label, *said) for label, said in _settings(policy, now).items()]
    sections.append(table(("SETTING", "VALUE", "ORIGIN"), settings))
    if policy.exceptions:
        exceptions = [(*_exception(each, now), each.origin) for each in policy.exceptions]
        sections.append(table((*_EXCEPTION_HEADERS, "ORIGIN"), exceptions))
    return "\n\n".join(sections)


def summary(policy: Policy, now: datetime) -> str:
    allows = []
    for parameter in PARAMETERS:
        ruled = rulings(policy, parameter, now)
        if ruled.default:
            allows.append(_counted(len(allowed(policy, parameter, now)), parameter.noun))
        elif refused := sum(Ruling.REPORT in each for each in ruled.listed.values()):
            allows.append(f"all but {_counted(refused, parameter.noun)}")
        else:
            allows.append(f"every {parameter.noun}")
    exceptions = _counted(sum(now < each.expires for each in policy.exceptions), "exception")
    return f"it allows {_joined(allows)}; {exceptions} in force"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def diff(old: Policy, new: Policy, now: datetime) -> str:
    names = (old.name, new.name) if old.name != new.name else ("first", "second")
    sections: list[str] = []
    for parameter in PARAMETERS:
        rows = [
            (
                _OTHERS if code is None else parameter.name(code),
                *(_treatment(policy, parameter, code, now)[0] for policy in (old, new)),
            )
            for code in (*_listed(parameter, old, new), None)
        ]
        sections += _changes((parameter.noun.upper(), *names), rows)
    before, after = _settings(old, now), _settings(new, now)
    settings = [(label, before[label][0], after[label][0]) for label in before]
    sections += _changes(("SETTING", *names), settings)
    first, second = (dict.fromkeys(_exception(e, now) for e in p.exceptions) for p in (old, new))
    only = [(names[0], *each) for each in first if each not in second]
    only += [(names[1], *each) for each in second if each not in first]
    if only:
        sections.append(table(("EXCEPTION ONLY IN", *_EXCEPTION_HEADERS), only))
    return "\n\n".join(sections) or "The two policies rule alike."


def _changes(headers: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> Iterator[str]:
    if changed := [row for row in rows if row[1] != row[2]]:
        yield table(headers, changed)


def _listed(parameter: Parameter, *policies: Policy) -> list[int]:
    codes = {code for p in policies for each in selections(p, parameter) for code in each.listed}
    return sorted(codes - TLS_OF_DTLS.keys() if parameter.key == "versions" else codes)


def _treatment(
    policy: Policy, parameter: Parameter, code: int | None, now: datetime
) -> tuple[str, str]:
    """What happens to a value, now and later, and the lines that say so. None is any other."""
    reporting, blocking = (
        each.others if code is None else each.rule(code) for each in selections(policy, parameter)
    )
    current = ruling(reporting, blocking, now)
    words = _in_words(current)
    for lapse in sorted({rule.until for rule in (reporting, blocking) if rule.until}):
        if lapse > now and (later := ruling(reporting, blocking, lapse)) != current:
            words += f"; {_in_words(later)} after {moment(lapse)}"
            current = later
    deciding: list[Rule] = [reporting]
    if not blocking.allowed or blocking.until or blocking.needs_encrypt_then_mac:
        deciding = [reporting, blocking] if blocking.allows(now) else [blocking]
    return words, ", ".join(dict.fromkeys(rule.origin for rule in deciding))


def _in_words(ruled: Ruling) -> str:
    if Ruling.BLOCK in ruled:
        return "block"
    usually = "report" if Ruling.REPORT in ruled else "allow"
    if Ruling.BLOCK_WITHOUT_ETM in ruled:
        return f"{usually} with encrypt-then-MAC, else block"
    if Ruling.REPORT_WITHOUT_ETM in ruled:
        return "allow with encrypt-then-MAC, else report"
    return usually


def _settings(policy: Policy, now: datetime) -> dict[str, tuple[str, str]]:
    compiled = policy.compile(now)
    limits = {compiled.report_dh_below: "report", compiled.block_dh_below: "block"}
    primes = [
        word if bits == NO_CUSTOM_PRIME else f"{word} under {bits} bits"
        for bits, word in sorted(limits.items())
        if bits
    ]
    scope = "all clients"
    if policy.enforce_on:
        clients, vlans = policy.enforce_on
        scope = _joined([*clients, *(f"VLAN {vlan}" for vlan in vlans)])
    rate = str(policy.handshakes_per_second or "off")
    undetermined = "block" if policy.block_undetermined else "report"

    def origin(*keys: str) -> str:
        return ", ".join(policy.origins[key] for key in keys if key in policy.origins) or DEFAULT

    by_size = "groups" if policy.rules.min_dh_bits is None else "min_dh_bits"
    blocking = ["block"] if policy.block else []
    return {
        "custom DH primes": ("; ".join(primes) or "allow", origin(by_size, *blocking)),
        "explicit curves": (_in_words(compiled.explicit_curves), origin(*blocking)),
        "undetermined": (undetermined, origin("undetermined")),
        "enforce_on": (scope, origin("enforce_on")),
        "handshakes_per_second": (rate, origin("handshakes_per_second")),
    }


def _exception(exception: Exemption, now: datetime) -> tuple[str, ...]:
    matchers = exception.clients, exception.servers, exception.ports, exception.vlans
    waived = [name for name, check in CHECKS.items() if check in exception.waives]
    return (
        *(_joined(matcher) or "any" for matcher in matchers),
        "all" if exception.waives == EVERY_CHECK else _joined(waived),
        moment(exception.expires) + (" (expired)" if exception.expires <= now else ""),
        exception.reason,
    )


def _joined(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def moment(deadline: datetime) -> str:
    """A deadline as a policy would write it."""
    if deadline.time() == time():
        return (deadline - timedelta(days=1)).date().isoformat()
    return deadline.isoformat().replace("+00:00", "Z")
