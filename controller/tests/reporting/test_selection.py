import random
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address, ip_network

import duckdb
import pytest

from tlsgate.errors import TlsgateError
from tlsgate.reporting.selection import Selection, parse_server, parse_time, parse_zone


def chosen(selection, column, values):
    condition, parameters = selection.condition()
    query = f"""
        SELECT {column} FROM (SELECT unnest(string_split($all, ' ')) AS {column}) WHERE {condition}
    """
    rows = duckdb.execute(query, {"all": " ".join(map(str, values)), **parameters}).fetchall()
    return [value for (value,) in rows]


def test_prefixes_agree_with_ipaddress_wherever_the_zeros_are():
    dice = random.Random(1)
    addresses = [IPv4Address(bytes(dice.choices([0, 1, 19, 192], k=4))) for _ in range(100)]
    for zeros in range(256):
        groups = [dice.choice([1, 0xDB8, 0x2001]) * (zeros >> place & 1) for place in range(8)]
        addresses.append(IPv6Address(":".join(f"{group:x}" for group in groups)))
    for address in addresses[::5]:
        prefix = ip_network((address, dice.randint(0, address.max_prefixlen)), strict=False)
        expected = [str(each) for each in addresses if each in prefix]
        assert chosen(Selection(clients=[prefix]), "client_ip", addresses) == expected, prefix
    for everything in map(ip_network, ["0.0.0.0/0", "::/0"]):
        expected = [str(each) for each in addresses if each.version == everything.version]
        assert chosen(Selection(clients=[everything]), "client_ip", addresses) == expected


@pytest.mark.parametrize("typed", ["example.com", "EXAMPLE.com.", "*.example.com"])
def test_a_name_stands_for_itself_and_its_subdomains(typed):
    names = ["example.com", "WWW.Example.com.", "badexample.com", "example.com.example.net"]
    assert chosen(Selection(servers=[parse_server(typed)]), "server_name", names) == names[:2]


def test_a_name_is_never_sql():
    names = ["a.example.com", "o'brien%_"]
    assert chosen(Selection(servers=[parse_server(names[1])]), "server_name", names) == names[1:]


@pytest.mark.parametrize("typed", ["192.0.2.300", "2001:db8:::1", "https://example.com/", ""])
def test_a_mistyped_server_is_refused(typed):
    with pytest.raises(TlsgateError):
        parse_server(typed)


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2027-01-02", "2027-01-01 23:00"),
        ("2027-07-02 08:30", "2027-07-02 06:30"),
        ("2027-01-02T08:30Z", "2027-01-02 08:30"),
        ("2027-01-02T08:30:00-05:00", "2027-01-02 13:30"),
    ],
)
def test_a_time_without_an_offset_is_local(typed, utc):
    assert f"{parse_time(typed, parse_zone('Europe/Rome')):%F %H:%M}" == utc


def test_ages_and_times_of_today():
    before = datetime.now(UTC)
    age, today = parse_time("2h", None), parse_time("8:05", UTC)
    after = datetime.now(UTC)
    assert before <= age + timedelta(hours=2) <= after
    assert today.date() in (before.date(), after.date())
    assert f"{today:%T}" == "08:05:00"
