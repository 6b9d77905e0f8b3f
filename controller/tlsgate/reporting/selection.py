"""Which events a report is about, as a condition in SQL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from ipaddress import ip_network
from itertools import takewhile
from zoneinfo import ZoneInfo

from tlsgate.errors import TlsgateError
from tlsgate.policy.compiled import Network

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}

# All eight groups, so that addresses sort. DuckDB's own type for them is a download.
_IPV6 = """array_to_string([lpad(part, 4, '0') FOR part IN string_split(trim(replace(lower({ip}),
    '::', ':' || repeat('0:', 9 - len(string_split(trim({ip}, ':'), ':'))
        - (NOT contains(trim({ip}, ':'), '::') AND {ip} <> '::')::INTEGER)), ':'), ':')], ':')"""
SERVER_NAME = "nullif(rtrim(lower(server_name), '.'), '')"


@dataclass(frozen=True)
class Selection:
    since: datetime | None = None
    until: datetime | None = None
    clients: Sequence[Network] = ()
    servers: Sequence[Network | str] = ()

    def condition(self) -> tuple[str, dict[str, object]]:
        """The SQL, and the values of its parameters."""
        values: dict[str, object] = {}

        def bound(value: object) -> str:
            values[name := f"value{len(values)}"] = value
            return f"${name}"

        def matches(column: str, wanted: Network | str) -> str:
            if isinstance(wanted, str):
                return f"ends_with('.' || {SERVER_NAME}, {bound(f'.{wanted}')})"
            if wanted.num_addresses == 1:
                return f"{column} = {bound(str(wanted[0]))}"
            low, high = wanted[0].exploded, wanted[-1].exploded
            if wanted.version == 4:
                whole = wanted.prefixlen // 8
                start = "".join(f"{octet}." for octet in low.split(".")[:whole])
                key = f"TRY_CAST(split_part({column}, '.', {whole + 1}) AS INTEGER)"
                low, high = low.split(".")[whole], high.split(".")[whole]
            else:
                groups = [group.lstrip("0") for group in low.split(":")[: wanted.prefixlen // 16]]
                start = "".join(f"{group}:" for group in takewhile(bool, groups))
                key = f"CASE WHEN contains({column}, ':') THEN {_IPV6.format(ip=column)} END"
                low, high = f"'{low}'", f"'{high}'"
            return f"if(starts_with({column}, '{start}'), {key} BETWEEN {low} AND {high}, false)"

        terms = [
            f"time {operator} {bound(moment.astimezone(UTC).replace(tzinfo=None))}"
            for operator, moment in ((">=", self.since), ("<", self.until))
            if moment
        ]
        for column, choices in (("client_ip", self.clients), ("server_ip", self.servers)):
            if choices:
                terms.append(f"({' OR '.join(matches(column, choice) for choice in choices)})")
        return f"coalesce({' AND '.join(terms) or 'true'}, false)", values


def parse_zone(text: str) -> tzinfo:
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise TlsgateError(f"unknown time zone {text!r}; write it like Europe/Rome") from None


def parse_time(text: str, zone: tzinfo | None) -> datetime:
    """An age, a time today, or an ISO 8601 time. One without an offset is in the given zone."""
    try:
        if age := re.fullmatch(r"(\d+)([smhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        today = re.fullmatch(r"\d?\d(:\d\d){1,2}", text)
        clock = text.zfill(len(text) + (text[1:2] == ":"))
        moment = datetime.fromisoformat(f"{datetime.now(zone):%F} {clock}" if today else text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise TlsgateError(
            f"cannot read the time {text!r}; write it like 2027-01-02, 2027-01-02T08:30, 08:30, "
            "or as an age like 30m, 2h or 7d"
        ) from None


def parse_client(text: str) -> Network:
    try:
        return ip_network(text.strip(), strict=False)
    except ValueError:
        raise TlsgateError(f"{text!r} is neither an IP address nor a prefix") from None


def parse_server(text: str) -> Network | str:
    """An address or a prefix, or else a name, which stands for its subdomains too."""
    name = text.strip().lower().removeprefix("*").strip(".")
    if re.fullmatch(r"[\d./]*|[\da-f]*:[\da-f]*:[\da-f:./]*", name):
        return parse_client(text)
    if re.search(r"[/:*]", name):
        raise TlsgateError(f"{text!r} is not a server; give a name like example.com, or an address")
    return name
