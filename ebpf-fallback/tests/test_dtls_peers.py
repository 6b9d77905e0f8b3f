"""OpenSSL's DTLS client and server, with the DTLS code between them."""

import random

import pytest
from datagram_harness import CERTIFICATES, Fate, Gate, converse

from topologies.lab.datagram_peers import DTLS10, DTLS12, P256, P384, DtlsClient, DtlsServer

KEYS = "version_id", "cipher_suite_id", "group_id", "reasons"
ALLOWED = {
    "ECDHE": ({}, (DTLS12, 0xC030, P256, [])),
    "RSA key transport": ({"ciphers": "AES256-GCM-SHA384"}, (DTLS12, 0x009D, None, [])),
}
FORBIDDEN = {
    "group": ({"group": P384}, (DTLS12, 0xC030, P384, ["group"])),
    "suite": ({"ciphers": "ECDHE-RSA-AES128-SHA"}, (DTLS12, 0xC013, None, ["cipher_suite"])),
    "version": ({"version": DTLS10}, (DTLS10, 0xC014, None, ["version", "cipher_suite"])),
}
every_shape = pytest.mark.parametrize(("cookie", "mtu"), [(False, 1400), (True, 1400), (True, 256)])


def peers(mtu=1200, **settings):
    return DtlsClient(CERTIFICATES, mtu), DtlsServer(CERTIFICATES.long_chain, mtu=mtu, **settings)


@every_shape
@pytest.mark.parametrize("case", ALLOWED)
def test_an_allowed_handshake_passes_untouched(case, cookie, mtu):
    settings, values = ALLOWED[case]
    gate, (client, server) = Gate(), peers(mtu, cookie=cookie, **settings)
    converse(gate, client, server)
    assert client.completed and server.completed
    assert set(gate.fates) == {Fate.FORWARD}
    assert gate.only_event(*KEYS, "transport", "server_name") == (*values, "dtls", "server.test")


@every_shape
@pytest.mark.parametrize("case", FORBIDDEN)
def test_a_forbidden_handshake_gets_an_alert(case, cookie, mtu):
    settings, values = FORBIDDEN[case]
    gate, (client, server) = Gate(), peers(mtu, cookie=cookie, **settings)
    converse(gate, client, server)
    assert "alert handshake failure" in client.failure
    assert not client.completed and not server.completed
    assert gate.only_event(*KEYS, "action") == (*values, "blocked")


def shuffled_flights(gate, client, server, seed):
    """Sends the server's first flight again and again, in any order, with some of it lost."""
    for datagram in gate.carry(client.send(0), True):
        server.receive(datagram, 0)
    flight, chance = server.send(0), random.Random(seed)
    for _ in range(12):
        for datagram in gate.carry(chance.sample(flight, len(flight) * 3 // 4), False):
            client.receive(datagram, 0)
    converse(gate, client, server, seconds=1)


@pytest.mark.parametrize("case", [*ALLOWED, *FORBIDDEN])
def test_loss_and_reordering_change_no_verdict(case):
    settings, values = (ALLOWED | FORBIDDEN)[case]
    for seed in range(25):
        gate, (client, server) = Gate(), peers(256, **settings)
        shuffled_flights(gate, client, server, seed)
        assert client.completed == server.completed == (case in ALLOWED), seed
        assert gate.only_event(*KEYS) == values, seed


def test_monitoring_changes_nothing_and_reads_any_order():
    for seed in range(25):
        gate, (client, server) = Gate(enforcing=False), peers(256, group=P384)
        shuffled_flights(gate, client, server, seed)
        assert client.completed and set(gate.fates) == {Fate.FORWARD}, seed
        assert gate.only_event("group_id", "action") == (P384, "allowed"), seed


def test_each_handshake_on_a_pair_of_ports_has_its_own_verdict():
    gate = Gate()
    for group in P256, P384, P256:
        client, server = peers(group=group, cookie=True)
        converse(gate, client, server)
        assert client.completed == (group == P256)
    assert [event["action"] for event in gate.events] == ["allowed", "blocked", "allowed"]


def test_a_resumption_has_no_group():
    first_client, first_server = peers()
    converse(Gate(), first_client, first_server)
    gate, client = Gate(), DtlsClient(CERTIFICATES, resume=first_client)
    converse(gate, client, DtlsServer(CERTIFICATES.long_chain, resume=first_server))
    assert client.completed
    assert gate.only_event("resumed", "group_id", "verdict") == (True, None, "compliant")


def test_a_server_on_the_inside_is_left_alone():
    gate, (client, server) = Gate(), peers(256, version=DTLS10, cookie=True)
    converse(gate, server, client)
    gate.wait(1000)
    assert client.completed and server.completed
    assert (set(gate.fates), gate.events) == ({Fate.FORWARD}, [])
