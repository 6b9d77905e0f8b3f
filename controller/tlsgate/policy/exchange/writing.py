"""Writes plain allow-lists as a policy file."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import yaml

from tlsgate.policy.model import FORMAT
from tlsgate.policy.parameters import Parameter


class Condition(NamedTuple):
    until: date | None = None
    encrypt_then_mac: bool = False


class Draft(NamedTuple):
    name: str
    description: str
    source: str
    allowed: Mapping[Parameter, Mapping[int, Condition]]
    min_dh_bits: int | None = None


def to_yaml(draft: Draft) -> str:
    document: dict[str, object] = {
        "format": FORMAT,
        "name": draft.name,
        "description": draft.description,
        "source": draft.source,
    }
    for parameter, values in draft.allowed.items():
        names = defaultdict(list)
        for code_point, condition in values.items():
            names[condition].append(parameter.name(code_point))
        entries: list[object] = [*names.pop(Condition(), [])]
        for (until, encrypt_then_mac), alike in names.items():
            terms = {"until": until, "needs": encrypt_then_mac and "encrypt_then_mac"}
            entries.append({key: term for key, term in terms.items() if term} | {"names": alike})
        document[parameter.key] = entries
    if draft.min_dh_bits is not None:
        document["min_dh_bits"] = draft.min_dh_bits
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=90)
