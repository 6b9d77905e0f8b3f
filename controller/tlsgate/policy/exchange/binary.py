"""The paper's binary form: for each category, its byte, a two-byte length and two-byte ids.

The paper leaves the rest open. We take categories 1 to 4, big-endian numbers and lengths in bytes.
"""

import struct
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from tlsgate.errors import TlsgateError
from tlsgate.policy.compiled import Ruling
from tlsgate.policy.compiler import rule_lapses, rulings
from tlsgate.policy.exchange.writing import Condition, Draft
from tlsgate.policy.model import Policy
from tlsgate.policy.parameters import CIPHER_SUITES, GROUPS, PARAMETERS, VERSIONS, Parameter
from tlsgate.policy.review import allowed
from tlsgate.registry import KeyExchange

_HEADER = struct.Struct("!BH")
_CATEGORIES = {1: VERSIONS, 2: CIPHER_SUITES, 3: CIPHER_SUITES, 4: GROUPS}


def encode(policy: Policy, now: datetime) -> bytes:
    versions, suites, groups = (allowed(policy, parameter, now) for parameter in PARAMETERS)
    table = CIPHER_SUITES.table
    tls13 = {
        code for code in suites & table.keys() if table[code].key_exchange is KeyExchange.TLS13
    }
    return b"".join(
        _HEADER.pack(category, 2 * len(ids)) + struct.pack(f"!{len(ids)}H", *sorted(ids))
        for category, ids in enumerate((versions, suites - tls13, tls13, groups), start=1)
    )


def losses(policy: Policy, now: datetime) -> Iterator[str]:
    """What the policy says that lists of ids cannot."""
    ruled = [rulings(policy, parameter, now) for parameter in PARAMETERS]
    suites = rulings(policy, CIPHER_SUITES, now).listed.values()
    said = {
        "that unknown values pass": any(not each.default for each in ruled),
        "the need for encrypt-then-MAC": any(Ruling.REPORT_WITHOUT_ETM in each for each in suites),
        "end dates": any(lapse > now for lapse in rule_lapses(policy)),
        "min_dh_bits": policy.rules.min_dh_bits,
        "block": policy.block,
        "undetermined": not policy.block_undetermined,
        "exceptions": policy.exceptions,
        "enforce_on": policy.enforce_on,
        "handshakes_per_second": policy.handshakes_per_second,
    }
    return (what for what, stated in said.items() if stated)


def read(path: Path) -> Draft:
    data, offset = path.read_bytes(), 0
    values: dict[Parameter, dict[int, Condition]] = {parameter: {} for parameter in PARAMETERS}
    remaining = dict(_CATEGORIES)
    while offset < len(data):
        where = f"{path}: not a binary policy: at byte {offset},"
        if len(data) - offset < _HEADER.size:
            raise TlsgateError(f"{where} a header is cut off")
        category, length = _HEADER.unpack_from(data, offset)
        if category not in remaining:
            raise TlsgateError(f"{where} category {category} is repeated or not one of 1 to 4")
        offset += _HEADER.size
        if length % 2 or offset + length > len(data):
            raise TlsgateError(f"{where} the length {length} is odd or runs past the end")
        ids = struct.unpack_from(f"!{length // 2}H", data, offset)
        values[remaining.pop(category)] |= dict.fromkeys(ids, Condition())
        offset += length
    return Draft(path.stem, "Imported from the binary form.", path.name, values)
