"""Random nested exceptions, and the plainest possible reading of them."""

import json
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from cases.model import POLICIES
from cases.tls import AES_128, CHACHA, P256, X25519, tls13
from cases.wire import Connection

ANSWERS = {
    ("group",): tls13(X25519, AES_128),
    ("cipher_suite",): tls13(P256, CHACHA),
    ("cipher_suite", "group"): tls13(X25519, CHACHA),
}
_PORTS, _VLANS = (443, 993, 25), (1, 2, 3)
_SPACES = ip_network("172.16.0.0/22"), ip_network("2001:db8::/32")


class Probe(NamedTuple):
    connection: Connection
    answer: bytes
    # The reasons of the exceptions that hold, for each check that the answer fails.
    waivers: list

    @property
    def passes(self):
        return all(self.waivers)


class RandomPolicy:
    def __init__(self, random, size):
        self._random = random
        self._prefixes = [self._nested(space, size) for space in _SPACES]
        self.exceptions = [self._exception(f"number {number}") for number in range(size)]

    def text(self):
        return json.dumps({"extends": str(POLICIES / "strict.yaml"), "exceptions": self.exceptions})

    def _nested(self, space, size):
        prefixes = [space]
        for _ in range(size):
            outer = self._random.choice(prefixes)
            length = outer.prefixlen + self._random.randint(1, outer.max_prefixlen // 4)
            inner = (self._address_in(outer), min(length, outer.max_prefixlen))
            prefixes.append(ip_network(inner, strict=False))
        return prefixes[1:]

    def _address_in(self, prefix):
        last = prefix.num_addresses - 1
        return prefix[self._random.choice([0, last, self._random.randint(0, last)])]

    def _exception(self, reason):
        choice = self._random.choice
        prefixes = choice(self._prefixes)
        sides = choice([["server"], ["server"], ["client"], ["server", "client"]])
        optional = {"port": choice(_PORTS), "vlan": choice(_VLANS)}
        return {
            **{side: str(choice(prefixes)) for side in sides},
            **{key: value for key, value in optional.items() if self._random.random() < 0.4},
            "waive": choice([["group"], ["cipher_suite"], ["group", "cipher_suite"], ["version"]]),
            "reason": reason,
            "expires": choice(["2020-01-01", *["2999-01-01"] * 5]),
        }

    def probe(self, port):
        """A handshake between addresses in the prefixes, at their edges, or just outside."""
        choice = self._random.choice
        prefixes = choice(self._prefixes)
        client, server = (self._address_in(choice(prefixes)) + choice([0, 0, 1, -1]) for _ in "ab")
        vlans = choice([(), *((vlan,) for vlan in _VLANS)])
        connection = Connection(str(client), str(server), port, choice(_PORTS), vlans=vlans)
        holding = [each for each in self.exceptions if _holds(each, connection)]
        checks = choice(list(ANSWERS))
        waivers = [{each["reason"] for each in holding if c in each["waive"]} for c in checks]
        return Probe(connection, ANSWERS[checks], waivers)


def _holds(exception, connection):
    return (
        exception["expires"] != "2020-01-01"
        and exception.get("port", connection.server_port) == connection.server_port
        and ("vlan" not in exception or (exception["vlan"],) == connection.vlans)
        and all(
            ip_address(getattr(connection, side)) in ip_network(exception[side])
            for side in ("client", "server")
            if side in exception
        )
    )
