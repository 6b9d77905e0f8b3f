"""Finds a policy by name or path, and reads it with all that it extends."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tlsgate.errors import TlsgateError
from tlsgate.policy import nodes
from tlsgate.policy.compiled import MAX_HANDSHAKES_PER_SECOND, MAX_NAME_BYTES
from tlsgate.policy.matchers import check_room, read_exceptions, read_scope
from tlsgate.policy.model import FORMAT, Policy
from tlsgate.policy.nodes import Value
from tlsgate.policy.parameters import suggestion
from tlsgate.policy.review import impossibility
from tlsgate.policy.rules import RULE_KEYS, read_rules
from tlsgate.resources import POLICIES

BLOCK_KEYS = ("extends", *RULE_KEYS)
KEYS = (
    *("format", "name", "description", "source", *BLOCK_KEYS, "block"),
    *("undetermined", "exceptions", "enforce_on", "handshakes_per_second"),
)
_MAX_PROSE_BYTES = 4000
_MAX_DEPTH = 32


def shipped() -> list[str]:
    return sorted(path.stem for path in POLICIES.glob("*.yaml"))


def load(name_or_path: str) -> Policy:
    return _reviewed(_load(str(name_or_path), None, ()))


def load_text(text: str, label: str) -> Policy:
    """Reads a policy that is in no file yet."""
    return _reviewed(_read(nodes.parse(text.encode(), label), (Path(label),)))


def _reviewed(policy: Policy) -> Policy:
    now = datetime.now(UTC)
    if found := impossibility(policy, now):
        key, cause = found
        origin = policy.origins.get(key) or policy.origins.get("block") or policy.origins["name"]
        raise TlsgateError(f"{origin}: the policy allows nothing: {cause}")
    check_room(policy.exceptions, now)
    return policy


def _load(reference: str, extends: Value | None, chain: tuple[Path, ...]) -> Policy:
    """`chain` holds the files that extend this one, and `extends` is the key in the last."""
    folder = chain[-1].parent if chain else Path()
    is_shipped = reference.lower() in shipped()
    path = POLICIES / f"{reference.lower()}.yaml" if is_shipped else folder / reference
    try:
        data = path.read_bytes()
    except OSError as error:
        cause = f"{path}: {error.strerror}"
        if isinstance(error, FileNotFoundError):
            nearby = [
                str(Path(reference).with_name(each.name)) for each in path.parent.glob("*.y*ml")
            ]
            hint = suggestion(reference, [*shipped(), *nearby]) or "; see 'tlsgate policy list'"
            cause = f"no shipped policy or file is named {reference!r}{hint}"
        raise TlsgateError(f"{extends.origin}: {cause}" if extends else cause) from None
    if extends and any(path.resolve() == each.resolve() for each in chain):
        extends.fail(f"extends runs in a cycle: {' -> '.join(p.name for p in (*chain, path))}")
    if extends and len(chain) >= _MAX_DEPTH:
        extends.fail(f"extends goes more than {_MAX_DEPTH} files deep")
    return _read(nodes.parse(data, path.stem if is_shipped else str(path)), (*chain, path))


def _extended(fields: dict[str, Value], chain: tuple[Path, ...]) -> Policy:
    extends = fields.get("extends")
    return _load(extends.text(), extends, chain) if extends else Policy("")


def _read(root: Value, chain: tuple[Path, ...]) -> Policy:
    # A later format may have other keys, so its number is the first thing to complain of.
    if (stated := root.peek("format")) and not stated.says(str(FORMAT)):
        stated.fail(f"this release reads format {FORMAT}, not format {stated.text()}")
    fields = root.fields(KEYS)
    base = _extended(fields, chain)
    prose = {
        key: fields[key].prose(_MAX_PROSE_BYTES) if key in fields else ""
        for key in ("description", "source")
    }
    file_name = chain[-1].stem.encode(errors="ignore")[:MAX_NAME_BYTES].decode(errors="ignore")
    policy = replace(
        base,
        name=fields["name"].prose(MAX_NAME_BYTES) if "name" in fields else file_name,
        description=prose["description"],
        source=prose["source"],
        rules=read_rules(fields, base.rules, blocking=False),
        origins={**base.origins, "name": root.origin} | {k: v.origin for k, v in fields.items()},
    )
    if value := fields.get("block"):
        policy = _with_block(policy, value, chain)
    if value := fields.get("undetermined"):
        policy = replace(policy, block_undetermined=value.choice(("allow", "block")) == "block")
    if value := fields.get("exceptions"):
        policy = replace(policy, exceptions=read_exceptions(value) + base.exceptions)
    if value := fields.get("enforce_on"):
        policy = replace(policy, enforce_on=read_scope(value))
    if value := fields.get("handshakes_per_second"):
        limit = 0 if value.says("off") else value.number(0, MAX_HANDSHAKES_PER_SECOND)
        policy = replace(policy, handshakes_per_second=limit)
    return policy


def _with_block(policy: Policy, value: Value, chain: tuple[Path, ...]) -> Policy:
    if value.says("violations"):
        return replace(policy, block=None)
    fields = value.fields(BLOCK_KEYS)
    base = _extended(fields, chain)
    return replace(policy, block=read_rules(fields, base.block or base.rules, blocking=True))
