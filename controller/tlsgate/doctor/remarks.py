"""What a check yields."""

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Remark(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    text: str
    mend: str = ""


Remarks = Iterator[Remark]


def ok(text: str) -> Remark:
    return Remark("ok", text)


def note(text: str) -> Remark:
    """Worth knowing, or something that could not be checked."""
    return Remark("note", text)


def fault(text: str, mend: str) -> Remark:
    return Remark("FAULT", text, mend)
