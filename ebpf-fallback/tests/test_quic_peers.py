"""aioquic's client and server, with the QUIC code between them."""

import pytest
from aioquic.tls import CipherSuite
from datagram_harness import CERTIFICATES, POLICY, Fate, Gate, converse

from topologies.lab.datagram_peers import (
    P256,
    P384,
    V1,
    V2,
    X25519,
    X25519MLKEM768,
    QuicClient,
    QuicServer,
)

REFUSED = "0x128 refused by the network's TLS policy"
# The settings of the client, and of the server.
WAYS = {
    "v1": ({"supported_versions": [V1]}, {}),
    "v2": ({"supported_versions": [V2]}, {}),
    "retry": ({}, {"retry": True}),
    "version negotiation": ({"supported_versions": [V1, V2]}, {"supported_versions": [V2]}),
    "compatible negotiation": ({"supported_versions": [V2, V1], "original_version": V1}, {}),
    "greased version": ({"supported_versions": [0x1A2A3A4A, V1]}, {}),
    "empty client id": ({"connection_id_length": 0}, {}),
}
every_way = pytest.mark.parametrize("way", WAYS)


def peers(group, way="v1", **client_settings):
    of_client, of_server = WAYS[way]
    client = QuicClient(**of_client, **client_settings)
    return client, QuicServer(CERTIFICATES, group, **of_server)


@every_way
@pytest.mark.parametrize("group", [X25519MLKEM768, P256])
def test_an_allowed_handshake_passes_untouched(way, group):
    gate, (client, server) = Gate(), peers(group, way)
    converse(gate, client, server)
    assert client.completed and server.completed
    assert set(gate.fates) == {Fate.FORWARD}
    keys = "transport", "version_id", "group_id", "retried", "server_name", "verdict", "action"
    expected = "quic", 0x0304, group, group == P256, "server.test", "compliant", "allowed"
    assert gate.only_event(*keys) == expected


@every_way
@pytest.mark.parametrize("group", [X25519, P384], ids=["in the hello", "in a retry request"])
def test_a_forbidden_group_is_refused_cleanly(way, group):
    gate, (client, server) = Gate(), peers(group, way)
    converse(gate, client, server)
    assert (client.failure, client.completed, server.completed) == (REFUSED, False, False)
    assert gate.only_event("group_id", "reasons", "action") == (group, ["group"], "blocked")


def test_a_forbidden_suite_is_refused():
    gate = Gate()
    client, server = peers(X25519MLKEM768, cipher_suites=[CipherSuite.CHACHA20_POLY1305_SHA256])
    converse(gate, client, server)
    assert client.failure == REFUSED
    assert gate.only_event("cipher_suite_id", "reasons") == (0x1303, ["cipher_suite"])


def test_an_exception_lets_a_violation_through():
    waiver = "exceptions: [{server: 192.0.2.1, port: 443, reason: Old, expires: 2099-01-01}]"
    gate, (client, server) = Gate(POLICY + waiver), peers(X25519)
    converse(gate, client, server)
    assert client.completed
    assert gate.only_event("verdict", "action", "exception") == ("violation", "allowed", "Old")


@pytest.mark.parametrize("way", ["v1", "retry", "compatible negotiation"])
@pytest.mark.parametrize("group", [X25519MLKEM768, P256])
def test_an_allowed_handshake_survives_bad_links(way, group):
    for seed in range(15):
        gate, (client, server) = Gate(), peers(group, way, idle_timeout=1000)
        converse(gate, client, server, seed)
        assert client.completed and server.completed, seed
        assert gate.only_event("server_name", "verdict") == ("server.test", "compliant"), seed


@pytest.mark.parametrize("way", ["v1", "retry", "compatible negotiation"])
def test_a_forbidden_hello_of_two_datagrams_never_gets_through_bad_links(way):
    for seed in range(30):
        gate = Gate(POLICY.replace("X25519MLKEM768", "x25519"))
        client, server = peers(X25519MLKEM768, way)
        converse(gate, client, server, seed)
        assert not client.completed and not server.completed, seed
        assert gate.only_event("reasons", "action") == (["group"], "blocked"), seed


@pytest.mark.parametrize("group", [X25519MLKEM768, P384])
def test_monitoring_changes_nothing_and_reads_any_order(group):
    for seed in range(15):
        gate, (client, server) = Gate(enforcing=False), peers(group)
        converse(gate, client, server, seed)
        assert client.completed and set(gate.fates) == {Fate.FORWARD}, seed
        assert gate.only_event("group_id", "action") == (group, "allowed"), seed


@every_way
def test_a_server_on_the_inside_is_left_alone(way):
    gate, (client, server) = Gate(), peers(P384, way)
    converse(gate, server, client)
    gate.wait(1000)
    assert client.completed and server.completed
    assert (set(gate.fates), gate.events) == ({Fate.FORWARD}, [])


def test_connections_on_one_pair_of_ports_are_judged_apart():
    gate, groups = Gate(), [X25519MLKEM768, X25519, P256, P384] * 5
    pairs = [peers(group) for group in groups]
    for _ in range(40):
        for sender, from_inside in (0, True), (1, False):
            for pair in pairs:
                for datagram in gate.carry(pair[sender].send(gate.now), from_inside):
                    pair[1 - sender].receive(datagram, gate.now)
        gate.wait(0.1)
    assert [client.failure for client, _ in pairs] == [None, REFUSED] * 10
    assert [client.completed for client, _ in pairs] == [True, False] * 10
    assert sorted(event["group_id"] for event in gate.events) == sorted(groups)


def test_a_passed_connection_does_not_vouch_for_the_next_with_the_same_id():
    gate = Gate()
    for group in [P256, X25519] * 12:
        client, server = peers(group, "empty client id")
        converse(gate, client, server)
        assert client.completed == (group == P256)
    assert len(gate.events) == 24
