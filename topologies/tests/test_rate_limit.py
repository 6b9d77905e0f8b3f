"""`handshakes_per_second`, live. The bounds hold however slowly the machine runs."""

import subprocess
import time
from itertools import islice

import pytest

from bench import traffic
from topologies.experiments.load import client_hello
from topologies.lab import clients
from topologies.lab.frames import Port
from topologies.lab.prerequisites import ROOT
from topologies.lab.servers import Server
from topologies.lab.waiting import wait_until

LIMIT, HELLOS, SLOTS = 5, 24, 4
HELLO = client_hello()
# traffic.connections gives each client this many connections, and then takes the next.
OF_A_CLIENT = 200


def policy(lab, limit):
    return lab.write(f"limit-{limit}.yaml", f"extends: baseline\nhandshakes_per_second: {limit}\n")


def windows_since(start):
    """The most of the gate's windows, each over a second, that the time since can overlap."""
    return int(time.monotonic() - start) + 2


class Hellos:
    """Sends bare frames, which nothing repeats or answers, and counts the hellos that cross."""

    def __init__(self, lab):
        self.lab, self.near, self.far = lab, Port(lab.client, "eth0"), Port(lab.server, "eth0")
        self.far.socket.settimeout(30)
        self._connections = traffic.connections([[(True, HELLO)]], 10**6)

    def from_one_client(self):
        return self._send(list(islice(self._connections, OF_A_CLIENT))[:HELLOS])

    def from_many_clients(self):
        return self._send(list(islice(self._connections, 0, HELLOS * OF_A_CLIENT, OF_A_CLIENT)))

    def _send(self, connections):
        hellos = [connection[3][1] for connection in connections]
        # A SYN always crosses, and the gate keeps the order.
        last = connections[0][0][1]
        for frame in (*hellos, last):
            self.near.socket.send(frame)
        return sum(frame in hellos for frame in iter(self.far.receive, last))


def wait_for_counter(lab, name, value):
    wait_until(lambda: lab.gate.counters()[name] >= value, f"{name} to reach {value}")
    assert lab.gate.counters()[name] == value


def test_a_client_is_held_to_the_limit_once_a_policy_sets_one(lab):
    lab.gate.start("baseline")
    hellos = Hellos(lab)
    assert hellos.from_one_client() == HELLOS
    assert lab.gate.counters()["rate_limited"] == 0

    lab.gate.install(policy(lab, LIMIT))
    start = time.monotonic()
    crossed = hellos.from_one_client()
    assert LIMIT <= crossed <= LIMIT * windows_since(start)
    assert hellos.from_many_clients() == HELLOS
    wait_for_counter(lab, "rate_limited", HELLOS - crossed)


def test_monitoring_counts_the_excess_and_drops_nothing(lab):
    lab.gate.start(policy(lab, LIMIT), enforce=False)
    hellos, start = Hellos(lab), time.monotonic()
    assert hellos.from_one_client() == HELLOS
    least = HELLOS - LIMIT * windows_since(start)
    wait_until(lambda: lab.gate.counters()["rate_limited"] >= least, "the excess to be counted")
    assert lab.gate.counters()["rate_limited"] <= HELLOS - LIMIT


def test_a_real_client_over_the_limit_is_delayed_and_then_judged(lab):
    lab.gate.start(policy(lab, 2))
    server, served = Server(lab, "1.2"), 0
    while not lab.gate.counters()["rate_limited"] and served < 20:
        for ipv6 in (True,) * 3 + (False,) * 2:
            address = lab.new_address(ipv6)
            assert clients.python(lab, server.port, address=address).outcome == "served"
            served += 1
    assert lab.gate.counters()["rate_limited"] > 0
    assert len(lab.gate.settled_events(verdict="compliant")) == served


@pytest.mark.parametrize("limit", ["off", 1])
def test_the_limit_keeps_one_client_from_filling_the_pending_table(lab, limit):
    options = ["--flows", SLOTS]
    if lab.deployment.has_switch:
        subprocess.run(["make", "--silent", "build/four-slots"], cwd=ROOT, check=True)
        options += ["--pipeline", ROOT / "build/four-slots"]
    lab.gate.start(policy(lab, limit), *options)
    hellos, start = Hellos(lab), time.monotonic()
    taken = hellos.from_one_client()
    assert taken == SLOTS if limit == "off" else 1 <= taken <= windows_since(start)
    assert hellos.from_many_clients() == SLOTS - taken
