"""Reads what a policy says of versions, suites and groups, on top of what it inherits."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from tlsgate.policy.model import Rule, RuleSet, Selection
from tlsgate.policy.nodes import Value
from tlsgate.policy.parameters import FFDHE_BITS, GROUPS, PARAMETERS, VERSIONS, Parameter
from tlsgate.registry import TLS_OF_DTLS

RULE_KEYS = (*(parameter.key for parameter in PARAMETERS), "min_dh_bits")
EDIT_KEYS = ("only", "add", "require", "remove")
MAX_DH_BITS = 16384


class _Term(NamedTuple):
    """One name and its conditions. Its code points are None for `all`."""

    word: Value
    code_points: set[int] | None
    deadline: datetime | None
    encrypt_then_mac: bool


def read_rules(fields: Mapping[str, Value], base: RuleSet, *, blocking: bool) -> RuleSet:
    """Under `block`, a list names what is refused. Elsewhere it names what is allowed."""
    selections = dict(base.selections)
    for parameter in PARAMETERS:
        if value := fields.get(parameter.key):
            selections[parameter.key] = _read(value, parameter, selections[parameter.key], blocking)
    if not (stated := fields.get("min_dh_bits")):
        return RuleSet(selections, base.min_dh_bits)
    least, groups = stated.number(0, MAX_DH_BITS), selections[GROUPS.key]
    smaller = {
        code: Rule(False, stated.origin) for code, bits in FFDHE_BITS.items() if bits < least
    }
    selections[GROUPS.key] = Selection(groups.others, {**groups.listed, **smaller})
    return RuleSet(selections, least)


def _read(value: Value, parameter: Parameter, selection: Selection, blocking: bool) -> Selection:
    add, remove = (_refuse, _allow) if blocking else (_allow, _refuse)
    nothing = Selection() if blocking else Selection(Rule(False, value.origin))
    if not value.is_mapping:
        return add(value, parameter, selection if blocking else nothing)
    edits = value.fields(EDIT_KEYS)
    if not edits:
        value.fail(f"{value.key} has no value")
    if only := edits.get("only"):
        selection = add(only, parameter, nothing)
    if added := edits.get("add"):
        if not blocking and selection == Selection():
            added.fail(
                f"every {parameter.noun} is already allowed, so add does nothing; "
                "give a plain list, or a policy to extend"
            )
        selection = add(added, parameter, selection)
    if required := edits.get("require"):
        for word in required.items():
            selection = _require(word, parameter, selection)
    if removed := edits.get("remove"):
        selection = remove(removed, parameter, selection)
    return selection


def _allow(value: Value, parameter: Parameter, selection: Selection) -> Selection:
    others, listed = selection.others, dict(selection.listed)
    for term in _terms(value, parameter, to_allow=True):
        rule = Rule(True, term.word.origin, term.deadline, term.encrypt_then_mac)
        if term.code_points is None:
            others, listed = rule, {}
        else:
            listed |= dict.fromkeys(term.code_points, rule)
    return Selection(others, listed)


def _refuse(value: Value, parameter: Parameter, selection: Selection) -> Selection:
    others, listed = selection.others, dict(selection.listed)
    for term in _terms(value, parameter, to_allow=False):
        for code_point in list(listed) if term.code_points is None else term.code_points:
            listed[code_point] = _tightened(listed.get(code_point, others), term)
        if term.code_points is None:
            others = _tightened(others, term)
    return Selection(others, listed)


def _tightened(rule: Rule, term: _Term) -> Rule:
    if not rule.allowed:
        return rule
    origin = term.word.origin
    if term.encrypt_then_mac:
        origin = f"{rule.origin}, {origin}" if rule.until else origin
        return rule._replace(origin=origin, needs_encrypt_then_mac=True)
    if term.deadline is None:
        return Rule(False, origin)
    if rule.until and rule.until <= term.deadline:
        return rule
    origin = f"{rule.origin}, {origin}" if rule.needs_encrypt_then_mac else origin
    return rule._replace(origin=origin, until=term.deadline)


def _require(word: Value, parameter: Parameter, selection: Selection) -> Selection:
    kept = {code: selection.rule(code) for code in _resolve(word, parameter, to_allow=True)}
    kept |= {code: Rule(True, word.origin) for code, rule in kept.items() if rule == Rule(True)}
    return Selection(Rule(False, word.origin), kept)


def _terms(value: Value, parameter: Parameter, *, to_allow: bool) -> list[_Term]:
    date_key, etm_key = ("until", "needs") if to_allow else ("after", "unless")
    terms = []
    for item in value.items(may_be_empty=True):
        fields = item.fields(("names", date_key, etm_key), ["names"]) if item.is_mapping else {}
        deadline = fields[date_key].deadline() if date_key in fields else None
        if etm := fields.get(etm_key):
            etm.choice(["encrypt_then_mac"])
            if deadline and not to_allow:
                etm.fail("give after and unless in separate entries")
        for word in fields["names"].items() if fields else [item]:
            codes = None if word.says("all") else _resolve(word, parameter, to_allow=to_allow)
            if etm and not (codes and codes <= parameter.members("cbc")):
                word.fail(f"encrypt_then_mac is for CBC suites, not {word.text()}")
            terms.append(_Term(word, codes, deadline, etm is not None))
    if parameter is VERSIONS:
        _check_dtls(terms)
    return terms


def _resolve(word: Value, parameter: Parameter, *, to_allow: bool) -> set[int]:
    try:
        return parameter.resolve(word.text(), to_allow=to_allow)
    except ValueError as error:
        for other in PARAMETERS:
            if word.text() in other.spellings:
                word.fail(f"{word.text()} belongs under {other.key}, not {parameter.key}")
        word.fail(str(error))


def _check_dtls(terms: list[_Term]) -> None:
    words = {code: term.word for term in terms for code in term.code_points or ()}
    for dtls, tls in TLS_OF_DTLS.items():
        if dtls in words and tls not in words:
            words[dtls].fail(f"{VERSIONS.name(dtls)} is judged as {VERSIONS.name(tls)}; name that")
