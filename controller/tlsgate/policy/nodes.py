"""YAML values that know their file and line.

Scalars stay text until a key says what they are, so YAML's guesses (1.10 is 1.1, 0443 is octal,
1:2:3:4:5:6:7:8 is a number) are never made.
"""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, NoReturn

import yaml

from tlsgate.errors import TlsgateError
from tlsgate.policy.parameters import fold, suggestion

_QUOTE_IPV6 = "; put an IPv6 address in quotes"


class Value(NamedTuple):
    node: yaml.Node
    file: str
    lines: list[bytes]
    key: str

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.node.start_mark.line + 1}"

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def _is_unquoted(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and not self.node.style

    def fail(self, cause: str) -> NoReturn:
        raise TlsgateError(f"{self.origin}: {cause}")

    def _child(self, node: yaml.Node, key: str) -> "Value":
        child = Value(node, self.file, self.lines, key)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            child.fail(f"YAML reads {node.tag!r} as a tag; to leave a value out, use remove")
        return child

    def fields(self, known: Collection[str], required: Collection[str] = ()) -> dict[str, "Value"]:
        if not self.is_mapping:
            self.fail(f"{self.key} takes keys and values; its keys are {', '.join(known)}")
        fields: dict[str, Value] = {}
        for key_node, node in self.node.value:
            key = self._child(key_node, "a key")
            name = key.text()
            if name not in known:
                hint = suggestion(name, known) or f"; the keys here are {', '.join(known)}"
                key.fail(f"unknown key {name!r}{hint}")
            if name in fields:
                key.fail(f"{name} is given twice")
            fields[name] = self._child(node, name)
        for name in required:
            if name not in fields:
                self.fail(f"{name} is missing from this entry of {self.key}")
        return fields

    def peek(self, name: str) -> "Value | None":
        pairs = self.node.value if self.is_mapping else []
        return next((self._child(node, name) for key, node in pairs if key.value == name), None)

    def items(self, *, may_be_empty: bool = False) -> list["Value"]:
        """The entries of a list. A lone value is a list of one."""
        if not isinstance(self.node, yaml.SequenceNode):
            if not self.is_mapping:
                self.text()
            return [self]
        if not self.node.value and not may_be_empty:
            self.fail(f"{self.key} is an empty list")
        return [self._child(node, self.key) for node in self.node.value]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            found = "'key: value'" if self.is_mapping else "a list"
            hint = _QUOTE_IPV6 if "::" in self._rest_of_line(self.node.start_mark) else ""
            self.fail(f"{self.key} takes a plain value here, not {found}{hint}")
        text = " ".join(self.node.value.split())
        if not text:
            self.fail(f"{self.key} has no value")
        if self._is_unquoted and text in ("~", "null", "Null", "NULL"):
            self.fail(f"{self.key} has no value: if {text} is meant as a name, put it in quotes")
        if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
            self.fail(f"{self.key} holds a control character: {text!r}")
        return text

    def prose(self, max_bytes: int) -> str:
        text = self.text()
        if self._is_unquoted and re.match(r" #\d", self._rest_of_line(self.node.end_mark)):
            self.fail(f"YAML cuts {self.key} short at ' #'; put it in quotes")
        if (size := len(text.encode())) > max_bytes:
            self.fail(f"{self.key} is {size} bytes long; the limit is {max_bytes}")
        return text

    def _rest_of_line(self, mark: yaml.Mark) -> str:
        line = b"".join(self.lines[mark.line : mark.line + 1])
        return line.decode(errors="replace")[mark.column :]

    def says(self, word: str) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and self.text().lower() == word

    def choice(self, choices: Collection[str]) -> str:
        text = self.text()
        for choice in choices:
            if fold(choice) == fold(text):
                return choice
        hint = suggestion(text, choices)
        self.fail(f"{self.key} takes {' or '.join(choices)}, not {text!r}{hint}")

    def number(self, lowest: int, highest: int) -> int:
        text = self.text()
        if not re.fullmatch(r"0|[1-9][0-9]{0,9}", text) or not lowest <= int(text) <= highest:
            self.fail(f"{self.key} takes a whole number from {lowest} to {highest}, not {text!r}")
        return int(text)

    def deadline(self) -> datetime:
        """The end of a day in UTC, or an exact time."""
        text = self.text().upper()
        try:
            if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                start = datetime.fromisoformat(text).replace(tzinfo=UTC)
                return min(start, datetime(9999, 12, 30, tzinfo=UTC)) + timedelta(days=1)
            if re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)", text):
                return datetime.fromisoformat(text).astimezone(UTC)
        except (ValueError, OverflowError) as error:
            self.fail(f"{self.key}: {text} is no date: {error}")
        self.fail(
            f"{self.key} takes a date like 2030-12-31, or a time with its zone "
            f"like 2030-12-31T17:00:00Z, not {self.text()!r}"
        )


def parse(data: bytes, file: str) -> Value:
    lines = data.splitlines()
    try:
        root = yaml.compose(data, Loader=yaml.CBaseLoader)
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise TlsgateError(f"{file}:{line}: not UTF-8 text: {error.reason}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context}, from line {error.context_mark.line + 1})"
        source = b"".join(lines[line : line + 1])
        if b"\t" in source:
            cause += "; indent with spaces, not tabs"
        elif b"::" in source:
            cause += _QUOTE_IPV6
        raise TlsgateError(f"{file}:{line + 1}: {cause}") from None
    if root is None:
        raise TlsgateError(f"{file}:1: the file is empty")
    return Value(root, file, lines, "a policy")
