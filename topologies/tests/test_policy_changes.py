"""Installs under traffic, exceptions and a staged rollout, on a running gate."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tlsgate import cli
from topologies.lab import clients
from topologies.lab.prerequisites import EXAMPLE_POLICY
from topologies.lab.servers import Server
from topologies.lab.topology import INTERNET, INTERNET6, Lab
from topologies.lab.waiting import wait_until
from topologies.tests.trials import FULL

FAR_OFF = "2099-12-31"
# Each pair agrees for different reasons, so a handshake judged by a mix of the two goes wrong.
PAIRS = {
    "served": (
        {"groups": ["x25519", "P-256"]},
        {
            "groups": ["P-384"],
            "exceptions": [{"server": str(INTERNET), "reason": "all", "expires": FAR_OFF}],
        },
    ),
    "refused": (
        {"groups": ["P-384"]},
        {"cipher_suites": ["TLS_CHACHA20_POLY1305_SHA256", "ECDHE-RSA-CHACHA20-POLY1305"]},
    ),
}


@pytest.fixture(scope="module")
def lab(deployment):
    with Lab(deployment, clients=2, impaired=True) as lab:
        lab.gate.start()
        yield lab


@pytest.fixture(scope="module")
def forbidden(lab):
    """One that a switch decides, and one that it punts."""
    chain = lab.certificates.long_chain
    return [Server(lab, version, "X25519", chain=chain) for version in ("1.3", "1.2")]


def write_policy(lab, name, **keys):
    return lab.write(f"{name}.yaml", json.dumps({"name": name, **keys}))


def install_example_with(lab, **keys):
    lab.gate.install(write_policy(lab, "amended", extends=str(EXAMPLE_POLICY), **keys))


def exception(reason, **keys):
    return {"reason": reason, "expires": FAR_OFF, **keys}


def assert_judged(lab, servers, outcome, *, address=None, node=None, vlans=(), reason=None):
    """A violation stays one, whether or not it is blocked."""
    address = address or lab.new_address()
    for link in (lab.near, lab.far):
        link.impair(address, vlans=vlans)
    for server in servers:
        earlier = len(lab.gate.events(server_ip=address))
        assert clients.python(lab, server.port, address=address, node=node).outcome == outcome
        event = lab.gate.wait_for_events(earlier + 1, server_ip=address)[-1]
        action = "allowed" if outcome == "served" else "blocked"
        assert (event["verdict"], event["action"]) == ("violation", action)
        assert event["exception"] == reason


@pytest.mark.timeout(900)
@pytest.mark.parametrize("outcome", PAIRS)
def test_no_handshake_falls_between_two_policies(deployment, outcome):
    installs = 200 if FULL or not deployment.has_switch else 40
    with Lab(deployment) as lab, ThreadPoolExecutor() as pool:
        chain, done = lab.certificates.long_chain, threading.Event()
        servers = [
            Server(lab, version, group, chain=chain)
            for version in ("1.2", "1.3")
            for group in ("X25519", "P-256")
        ]
        pair = [
            write_policy(lab, name, **keys) for name, keys in zip("ab", PAIRS[outcome], strict=True)
        ]
        lab.gate.start(pair[1])

        def stream(server):
            attempts = []
            while not done.is_set():
                attempts.append(clients.python(lab, server.port).outcome)
            return attempts

        streams = [pool.submit(stream, server) for server in servers]
        try:
            # In this process, because starting Python would take far longer than an install.
            for number in range(installs):
                install = ["policy", "install", str(pair[number % 2])]
                assert cli.main([*install, "--control", str(lab.gate.control)]) == 0
        finally:
            done.set()
        outcomes = Counter(each for future in streams for each in future.result())
        assert list(outcomes) == [outcome], outcomes
        lab.gate.wait_for_events(outcomes[outcome])
        events = lab.gate.settled_events()
    assert len(events) == outcomes[outcome] >= installs / 2
    assert {(e["policy"], *e["reasons"], e["exception"]) for e in events} == (
        {("a", None), ("b", "group", "all")}
        if outcome == "served"
        else {("a", "group", None), ("b", "cipher_suite", None)}
    )


def test_exceptions_by_server_client_port_and_vlan(lab, forbidden):
    server, server6, old = (
        lab.new_address(),
        lab.new_address(ipv6=True),
        Server(lab, "1.2", "X25519"),
    )
    partly = lab.new_address()
    install_example_with(
        lab,
        exceptions=[
            exception("server", server=[server, server6]),
            exception("client", client=lab.clients[1].IP(), waive=["group"]),
            exception("port", port=old.port),
            exception("vlan", vlan=30),
            exception("another rule", server=partly, waive=["version"]),
        ],
    )
    assert_judged(lab, forbidden, "refused")
    assert_judged(lab, forbidden, "refused", vlans=(31,))
    assert_judged(lab, forbidden, "refused", address=partly)
    assert_judged(lab, forbidden, "served", address=server, reason="server")
    assert_judged(lab, forbidden, "served", address=server6, reason="server")
    assert_judged(lab, forbidden, "served", node=lab.clients[1], reason="client")
    assert_judged(lab, forbidden, "served", vlans=(30,), reason="vlan")
    assert_judged(lab, [old], "served", reason="port")


def test_an_exception_lapses_by_itself(lab, forbidden):
    brief, lasting = lab.new_address(), lab.new_address()
    expires = datetime.now(UTC) + timedelta(seconds=4)
    install_example_with(
        lab,
        exceptions=[
            exception("brief", server=brief, expires=expires.isoformat()),
            exception("lasting", server=lasting),
        ],
    )
    assert_judged(lab, forbidden, "served", address=brief, reason="brief")
    wait_until(lambda: datetime.now(UTC) > expires, "the exception's end")
    earlier, attempts = len(lab.gate.events(server_ip=brief)), []

    def refused():
        attempts.append(clients.python(lab, forbidden[0].port, address=brief))
        return not attempts[-1].completed

    wait_until(refused, "a refusal")
    lab.gate.wait_for_events(earlier + len(attempts), server_ip=brief)
    assert_judged(lab, forbidden, "refused", address=brief)
    assert_judged(lab, forbidden, "served", address=lasting, reason="lasting")


def test_a_staged_rollout_blocks_only_its_clients_and_vlans(lab, forbidden):
    later, pilot = lab.clients
    install_example_with(lab, enforce_on={"clients": [pilot.IP(), "fd00::2"], "vlans": [30]})
    for ipv6 in (False, True):
        assert_judged(lab, forbidden, "refused", node=pilot, address=lab.new_address(ipv6))
        assert_judged(lab, forbidden, "served", node=later, address=lab.new_address(ipv6))
    assert_judged(lab, forbidden, "refused", node=later, vlans=(30,))
    assert_judged(lab, forbidden, "served", node=later, vlans=(31,))
    lab.gate.install(EXAMPLE_POLICY)
    assert_judged(lab, forbidden, "refused", node=later)


def test_ten_thousand_exceptions(lab, forbidden):
    hosts = [net[30_000 + 2 * number] for number in range(5000) for net in (INTERNET, INTERNET6)]
    exceptions = [exception(f"ticket {n}", server=str(host)) for n, host in enumerate(hosts)]
    install_example_with(lab, exceptions=exceptions)
    for n in (0, 1, 4999, 5000, 9998, 9999):
        assert_judged(lab, forbidden, "served", address=str(hosts[n]), reason=f"ticket {n}")
        assert_judged(lab, forbidden[:1], "refused", address=str(hosts[n] + 1))
    lab.gate.install(EXAMPLE_POLICY)
    assert_judged(lab, forbidden, "refused", address=str(hosts[-1]))
