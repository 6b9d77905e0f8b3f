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
    # What the source names only to reject. It tells these apart from values that it never mentions.
    rejected: Mapping[Parameter, list[int]] = {}


class _Compact(list[str]):
    """A list that is written in brackets."""


class _Dumper(yaml.SafeDumper):
    def compact(self, names: _Compact) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", names, flow_style=True)


_Dumper.add_representer(_Compact, _Dumper.compact)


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
        rejected = _Compact(map(parameter.name, draft.rejected.get(parameter, [])))
        document[parameter.key] = {"only": entries, "remove": rejected} if rejected else entries
    if draft.min_dh_bits is not None:
        document["min_dh_bits"] = draft.min_dh_bits
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=80)
