"""Turns a guideline's own files into policy files."""

from pathlib import Path

from tlsgate.errors import TlsgateError
from tlsgate.policy.exchange import binary, dataset, tlsref
from tlsgate.policy.exchange.profiles import PROFILES
from tlsgate.policy.exchange.writing import to_yaml
from tlsgate.policy.loading import load_text
from tlsgate.policy.parameters import suggestion


def convert(source: Path, profile: str | None) -> dict[str, str]:
    """The text of each policy in the source, or of the chosen one, by name."""
    if source.is_dir():
        drafts = dataset.read(source, _chosen(list(PROFILES), profile))
    else:
        drafts = tlsref.read(source) if source.suffix.lower() == ".json" else [binary.read(source)]
    names = _chosen([draft.name for draft in drafts], profile)
    texts = {draft.name: to_yaml(draft) for draft in drafts if draft.name in names}
    for name, text in texts.items():
        load_text(text, f"{source}, converted to {name}.yaml")
    return texts


def _chosen(names: list[str], profile: str | None) -> list[str]:
    if profile is None:
        return names
    if profile.lower() in names:
        return [profile.lower()]
    hint = suggestion(profile, names) or f"; it has {', '.join(names)}"
    raise TlsgateError(f"the source has no profile {profile!r}{hint}")
