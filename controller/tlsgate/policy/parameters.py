"""The three things that a server chooses, and the words by which a policy names their values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tlsgate import registry

_CLASS_ALIASES = {
    "forward-secret": ["forward-secrecy", "PFS"],
    "unencrypted": ["NULL", "eNULL"],
    "anonymous": ["aNULL"],
    "hybrid": ["hybrids"],
}


def fold(word: str) -> str:
    """What is left of a name without its letter case and punctuation."""
    return re.sub(r"[\s_.-]", "", word.lower())


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, if one is near."""
    from difflib import get_close_matches

    folded = {fold(choice): choice for choice in reversed(list(choices))}
    nearest = get_close_matches(fold(word), folded, n=1)
    return f"; did you mean {folded[nearest[0]]}?" if nearest else ""


@dataclass(frozen=True, eq=False)
class Parameter:
    key: str
    noun: str
    table: Mapping[int, registry.Entry]

    def name(self, code_point: int) -> str:
        return registry.name_of(self.table, code_point)

    @cached_property
    def spellings(self) -> dict[str, int | str]:
        """Every name, with its code point or the class that it stands for."""
        spellings: dict[str, int | str] = {}
        for code_point, entry in self.table.items():
            spellings |= dict.fromkeys([entry.name, *entry.aliases], code_point)
            for label in entry.classes:
                spellings |= dict.fromkeys([label, *_CLASS_ALIASES.get(label, [])], label)
        return spellings

    @cached_property
    def _folded(self) -> dict[str, int | str]:
        return {fold(word): meaning for word, meaning in self.spellings.items()}

    def members(self, label: str) -> set[int]:
        return {code for code, entry in self.table.items() if label in entry.classes}

    def resolve(self, word: str, *, to_allow: bool = False) -> set[int]:
        """The code points that a name, a class or a number stands for, or a ValueError."""
        meaning = self._folded.get(fold(word))
        if isinstance(meaning, str):
            members = self.members(meaning)
            sound = members - self.members("broken")
            # Allowing aead must not let the anonymous GCM suites in. Allowing rc4 means it.
            return sound if to_allow and sound else members
        return {self._number(word) if meaning is None else meaning}

    def _number(self, word: str) -> int:
        if whole := re.fullmatch(r"0x([0-9a-f]{2})(?:, ?0x)?([0-9a-f]{2})", word, re.IGNORECASE):
            return int(whole[1] + whole[2], 16)
        if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,3}|[1-9][0-9]{1,4}", word):
            raise ValueError(f"unknown {self.noun} {word!r}{suggestion(word, self.spellings)}")
        # In brackets, YAML cuts IANA's 0xC0,0x2F into two numbers, each of them another suite.
        number = int(word, 0)
        if number not in self.table or (number < 0x100 and self is not GROUPS):
            raise ValueError(f"write the {self.noun} {word} as four hex digits, like 0xC02F")
        return number


VERSIONS = Parameter("versions", "version", registry.VERSIONS)
CIPHER_SUITES = Parameter("cipher_suites", "cipher suite", registry.CIPHER_SUITES)
GROUPS = Parameter("groups", "group", registry.GROUPS)
PARAMETERS = (VERSIONS, CIPHER_SUITES, GROUPS)

FFDHE_BITS = {
    code: int(GROUPS.name(code).removeprefix("ffdhe")) for code in GROUPS.members("ffdhe")
}
