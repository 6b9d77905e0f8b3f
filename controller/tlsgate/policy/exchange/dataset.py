"""Reads the Markdown tables of the TLS Compliance Dataset. People type them, so nothing is guessed.

A value is allowed where its level is must, recommended or optional.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from tlsgate.errors import TlsgateError
from tlsgate.policy.exchange.profiles import CREDIT, KNOWN_COMMIT, KNOWN_DIGEST, PROFILES
from tlsgate.policy.exchange.writing import Condition, Draft
from tlsgate.policy.parameters import CIPHER_SUITES, GROUPS, VERSIONS, Parameter, suggestion

_FILES = {
    VERSIONS: "protocols.md",
    CIPHER_SUITES: "cipher-suites.md",
    GROUPS: "supported-groups.md",
}
_ALLOWING = ("must", "recommended", "optional", "✓")
_REJECTING = ("must not", "not recommended")
_LEVELS = (*_ALLOWING, *_REJECTING, "<not mentioned>", "")
_TYPOS = {"recommedned": "recommended", "must nots": "must not"}
# These say what a server must offer, or are remarks. They do not limit what it may choose.
_NO_LIMIT = re.compile(r"|THIS or .*|NOTE_(EN|DIS)ABLED .*")
_CUSTOM_PRIME = re.compile(r"(\d+)-long DH")
_SIGNALLING_SUITES = ("TLS_FALLBACK_SCSV", "TLS_EMPTY_RENEGOTIATION_INFO_SCSV")


class UnreadableCells(TlsgateError):
    def __init__(self, cells: list[str]) -> None:
        super().__init__(f"cannot read {len(cells)} of the dataset's cells; nothing was written")
        self.cells = cells


class _Row(NamedTuple):
    origin: str
    cells: list[str]


class _Table:
    def __init__(self, path: Path, parameter: Parameter) -> None:
        self.path, self.parameter = path, parameter
        self.text = path.read_text("utf-8-sig", errors="replace")
        self.unreadable: dict[str, None] = {}
        rows = [
            _Row(f"{path}:{number}", [_plain(cell) for cell in _cells(line)])
            for number, line in enumerate(self.text.splitlines(), start=1)
            if line.lstrip().startswith("|")
        ]
        if len(rows) < 3:
            raise TlsgateError(f"{path}: holds no Markdown table")
        header, _, *self.rows = rows
        self.columns = [re.sub(r"^\('?(.*?)'?, '(.*)'\)$", r"\1/\2", cell) for cell in header.cells]

    def at_levels(self, levels: tuple[str, ...], column: str) -> Iterator[_Row]:
        for row in self.rows:
            if len(row.cells) != len(self.columns):
                self._complain(row, f"{len(row.cells)} cells under {len(self.columns)} headings")
            elif row.cells[0] not in _SIGNALLING_SUITES and self._level(row, column) in levels:
                yield row

    def _complain(self, row: _Row, cause: str) -> None:
        self.unreadable[f"{row.origin}: {row.cells[0]}: {cause}"] = None

    def _cell(self, row: _Row, column: str) -> str:
        if column not in self.columns:
            hint = suggestion(column, self.columns)
            raise TlsgateError(f"{self.path}: the column {column!r} is missing{hint}")
        return row.cells[self.columns.index(column)]

    def _level(self, row: _Row, column: str) -> str:
        level = self._cell(row, column).lower()
        level = _TYPOS.get(level, level)
        if level not in _LEVELS:
            self._complain(row, f"column {column}: unknown level {level!r}")
        return level

    def condition(self, row: _Row, column: str) -> Condition:
        condition = Condition()
        for clause in re.split(r" AND | and (?=[A-Z]{4})", self._cell(row, column)):
            if year := re.fullmatch(r"YEAR (2\d{3})", clause):
                condition = condition._replace(until=date(int(year[1]), 12, 31))
            elif clause == "EXTENSION 22":
                condition = condition._replace(encrypt_then_mac=True)
            elif not _NO_LIMIT.fullmatch(clause):
                self._complain(row, f"column {column}: unknown condition {clause!r}")
        return condition

    def code_point(self, row: _Row) -> int:
        """The number in the IANA column, checked against the name where that is known."""
        name, written = row.cells[0].split(" / ")[0], row.cells[1]
        named = self.parameter.spellings.get(name)
        pair = re.fullmatch(r"0?x([0-9a-f]{2})(?:, ?(?:0?x)?)?([0-9a-f]{2})", written, re.I)
        if pair:
            number = int(pair[1] + pair[2], 16)
        elif re.fullmatch(r"[0-9]{1,5}", written) and int(written) <= 0xFFFF:
            number = int(written)
        else:
            self._complain(row, f"column IANA: {written!r} is no code point")
            return 0
        if name == "SSL 2.0":  # The dataset swaps its two bytes.
            return 0x0002
        if named not in (None, number):
            self._complain(row, f"column IANA: {written} is {self.parameter.name(number)}")
        return number


def _cells(line: str) -> list[str]:
    return line.strip().removeprefix("|").removesuffix("|").split("|")


def _plain(cell: str) -> str:
    return " ".join(re.sub(r"\[\^\d+\]|\\", "", cell).split())


def read(folder: Path, names: Iterable[str]) -> list[Draft]:
    tables = [_Table(folder / file, parameter) for parameter, file in _FILES.items()]
    digest = hashlib.sha256("".join(table.text for table in tables).encode()).hexdigest()[:12]
    drafts = [_draft(name, tables, digest) for name in names]
    if cells := [cell for table in tables for cell in table.unreadable]:
        raise UnreadableCells(cells)
    return drafts


def _draft(name: str, tables: list[_Table], digest: str) -> Draft:
    profile = PROFILES[name]
    allowed: dict[Parameter, dict[int, Condition]] = {table.parameter: {} for table in tables}
    rejected, custom_primes = {}, []
    for table in tables:
        levels, *conditions = getattr(profile, table.parameter.key)
        rejected[table.parameter] = [
            table.code_point(row)
            for row in table.at_levels(_REJECTING, levels)
            if not _CUSTOM_PRIME.fullmatch(row.cells[0])
        ]
        for row in table.at_levels(_ALLOWING, levels):
            condition = table.condition(row, *conditions) if conditions else Condition()
            prime = _CUSTOM_PRIME.fullmatch(row.cells[0])
            if prime and condition == Condition():
                custom_primes.append(int(prime[1]))
            else:
                allowed[table.parameter][table.code_point(row)] = condition
    source = f"{CREDIT}, tables with SHA-256 {digest}"
    if digest == KNOWN_DIGEST:
        source = f"{profile.edition}, as tabulated in the {CREDIT}, {KNOWN_COMMIT}"
    min_dh_bits = min(custom_primes, default=None)
    return Draft(name, profile.description, source, allowed, min_dh_bits, rejected)
