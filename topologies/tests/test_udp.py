"""QUIC, DTLS and other UDP through a running gate."""

import os
import select
import socket
import time

import pytest
from datagram_harness import converse
from datagram_samples import Initials

from topologies.lab import clients
from topologies.lab.certificates import SERVER_NAME
from topologies.lab.datagram_peers import (
    P256,
    P384,
    P521,
    V1,
    V2,
    X25519,
    X25519MLKEM768,
    DtlsClient,
    DtlsServer,
    QuicClient,
    QuicServer,
)
from topologies.lab.servers import Server
from topologies.lab.topology import SERVER_IP, SERVER_IP6
from topologies.lab.waiting import PATIENCE, wait_until

QUESTION = bytes.fromhex("0001 0000 0000 0000 06736572766572 0474657374 00 0001 0001")
OTHER_UDP = {
    "DNS": bytes.fromhex("8bad 0100") + QUESTION,
    "DNS that spells a QUIC draft": bytes.fromhex("80ff 0000") + QUESTION,
    "WireGuard": b"\1\0\0\0" + os.urandom(144),
    "RTP": bytes.fromhex("8060 1234 00010000 cafebabe") + os.urandom(160),
    "RTCP": bytes.fromhex("80c8 0006 cafebabe") + os.urandom(20),
    "STUN": bytes.fromhex("0001 0000 2112a442") + os.urandom(12),
    "QUIC data": b"\x41" + os.urandom(1200),
    "DTLS data": bytes.fromhex("17fefd 0001 000000000001 0020") + os.urandom(32),
}
LOOKALIKES = [
    bytes.fromhex("c0 00000001 ff") + os.urandom(100),
    bytes.fromhex("16fefd 0000 000000000000 ffff 01") + os.urandom(100),
]


class Wire:
    """A socket on each side of the gate, in the shape that `converse` needs."""

    def __init__(self, lab, ipv6=False, port=None):
        family, address = (socket.AF_INET6, SERVER_IP6) if ipv6 else (socket.AF_INET, SERVER_IP)
        self.lab, self.port = lab, port or lab.new_port()
        self.inside, self.outside = (
            lab.cleanups.enter_context(node.socket(family, socket.SOCK_DGRAM))
            for node in (lab.client, lab.server)
        )
        self.outside.bind((address, self.port))
        self.inside.connect((address, self.port))
        self.outside.connect(self.inside.getsockname())

    @property
    def now(self):
        return time.monotonic()

    def carry(self, datagrams, from_inside):
        sender, receiver = self._ends(from_inside)
        for datagram in datagrams:
            sender.send(datagram)
        while select.select([receiver], [], [], 0)[0]:
            yield receiver.recv(65536)

    def wait(self, seconds):
        select.select([self.inside, self.outside], [], [], seconds)

    def passes(self, datagram, from_inside):
        sender, receiver = self._ends(from_inside)
        sender.send(datagram)
        receiver.settimeout(PATIENCE)
        while receiver.recv(65536) != datagram:
            pass
        return True

    def event(self, *keys):
        [event] = self.lab.gate.wait_for_events(server_port=self.port)
        return tuple(event[key] for key in keys)

    def _ends(self, from_inside):
        return (self.inside, self.outside) if from_inside else (self.outside, self.inside)


class Unlucky:
    """Sends everything twice, and its first long flight backwards and without its hello."""

    def __init__(self, server):
        self._server, self._harmed = server, False

    def __getattr__(self, name):
        return getattr(self._server, name)

    def send(self, now):
        flight = self._server.send(now)
        if len(flight) > 2 and not self._harmed:
            flight, self._harmed = flight[:0:-1], True
        return flight * 2


def quic(lab, group, version=V1, ipv6=False, seed=None, **settings):
    wire = Wire(lab, ipv6)
    client = QuicClient(supported_versions=[version], initial_rtt=0.02)
    server = QuicServer(lab.certificates, group, initial_rtt=0.02, **settings)
    converse(wire, client, server, seed, PATIENCE)
    return wire, client, server


def dtls(lab, server):
    wire, client = Wire(lab), DtlsClient(lab.certificates)
    converse(wire, client, server, seconds=PATIENCE)
    return wire, client


@pytest.mark.parametrize(("version", "ipv6", "retry"), [(V1, False, False), (V2, True, True)])
def test_quic_is_judged(enforcing_lab, version, ipv6, retry):
    keys = "transport", "server_name", "group_id", "action", "engine"
    wire, client, server = quic(enforcing_lab, P256, version, ipv6, retry=retry)
    assert client.completed and server.completed
    assert wire.event(*keys) == ("quic", SERVER_NAME, P256, "allowed", "controller")

    wire, client, server = quic(enforcing_lab, X25519MLKEM768, version, ipv6, retry=retry)
    assert client.failure.startswith("0x128 ") and not client.completed and not server.completed
    assert wire.event(*keys) == ("quic", SERVER_NAME, X25519MLKEM768, "blocked", "controller")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("group", "action"), [(P384, "allowed"), (X25519MLKEM768, "blocked")])
def test_quic_on_bad_links(enforcing_lab, group, action, seed):
    wire, client, server = quic(enforcing_lab, group, seed=seed)
    assert client.completed == server.completed == (action == "allowed")
    assert wire.event("group_id", "action") == (group, action)


@pytest.mark.parametrize(("curve", "action"), [("P-256", "allowed"), ("X25519", "blocked")])
def test_the_openssl_command_is_judged(enforcing_lab, curve, action):
    lab, port = enforcing_lab, enforcing_lab.new_port()
    options = "-dtls", "-listen", "-groups", curve, "-cert", lab.certificates.long_chain
    server = lab.server.spawn("openssl", "s_server", "-accept", f"{SERVER_IP}:{port}", *options)
    wait_until(lambda: lab.server.run("ss", "-Hlun", f"sport = {port}").stdout, "s_server")
    options = "-dtls", "-brief", "-servername", SERVER_NAME, "-connect", f"{SERVER_IP}:{port}"
    said = lab.client.run("openssl", "s_client", *options, check=False).stderr
    server.kill()
    assert ("CONNECTION ESTABLISHED" in said) == (action == "allowed")
    assert ("alert handshake failure" in said) == (action == "blocked")
    [event] = lab.gate.wait_for_events(server_port=port)
    assert (event["version"], event["server_name"]) == ("DTLS 1.2", SERVER_NAME)
    assert (event["transport"], event["action"]) == ("dtls", action)


@pytest.mark.parametrize(("group", "action"), [(P256, "allowed"), (P521, "blocked")])
def test_dtls_on_a_bad_link(enforcing_lab, group, action):
    server = DtlsServer(enforcing_lab.certificates.long_chain, group, cookie=True, mtu=400)
    wire, client = dtls(enforcing_lab, Unlucky(server))
    assert client.completed == server.completed == (action == "allowed")
    assert wire.event("group_id", "action") == (group, action)


def test_a_dtls_flight_in_ip_fragments_is_refused(enforcing_lab):
    server = DtlsServer(enforcing_lab.certificates.long_chain, mtu=8000)
    wire, client = dtls(enforcing_lab, server)
    assert "alert handshake failure" in client.failure
    assert wire.event("verdict", "reasons") == ("undetermined", ["fragmented"])


def test_servers_on_the_inside_are_left_alone(enforcing_lab):
    lab, issued = enforcing_lab, enforcing_lab.certificates
    before = lab.gate.settled_events()
    for client, server in (
        (QuicClient(), QuicServer(issued, X25519, retry=True)),
        (DtlsClient(issued), DtlsServer(issued.long_chain, P521, cookie=True)),
    ):
        converse(Wire(lab), server, client, seconds=PATIENCE)
        assert client.completed and server.completed
    assert lab.gate.settled_events() == before


def test_other_udp_stays_in_the_fast_path_and_lookalikes_pass(enforcing_lab):
    gate, wires = enforcing_lab.gate, [Wire(enforcing_lab), Wire(enforcing_lab, port=443)]
    events, handed_over = gate.settled_events(), gate.counters()["datagrams"]
    for datagram in *OTHER_UDP.values(), *LOOKALIKES:
        assert all(wire.passes(datagram, side) for wire in wires for side in (True, False))
    assert gate.counters()["datagrams"] == handed_over + 4 * len(LOOKALIKES)
    assert gate.settled_events() == events


def test_monitoring_only_reports(lab):
    lab.gate.start(enforce=False)
    wire, client, _ = quic(lab, X25519MLKEM768)
    assert client.completed
    assert wire.event("verdict", "action") == ("violation", "allowed")
    wire, client = dtls(lab, DtlsServer(lab.certificates.long_chain, P521))
    assert client.completed
    assert wire.event("verdict", "action") == ("violation", "allowed")

    lab.gate.kill()
    assert quic(lab, X25519MLKEM768)[1].completed


def test_without_user_space_handshakes_fail_closed_and_the_rest_goes_on(lab):
    lab.gate.start()
    assert quic(lab, P256)[1].completed
    lab.gate.kill()

    wire, unseen = Wire(lab), Initials()
    hello = DtlsClient(lab.certificates).send(0)[0]
    for from_inside, handshake in (
        (True, unseen.hello()),
        (False, unseen.answer(P256)),
        (True, hello),
    ):
        arrived = list(wire.carry([handshake, *OTHER_UDP.values()], from_inside))
        while len(arrived) < len(OTHER_UDP):
            wire.wait(PATIENCE)
            arrived += wire.carry([], from_inside)
        assert arrived == list(OTHER_UDP.values())
    wire.wait(0.2)
    assert not [*wire.carry([], True), *wire.carry([], False)]
    # What a browser falls back to.
    assert clients.openssl(lab, Server(lab).port, "-groups", "P-256").answered

    lab.gate.start()
    assert quic(lab, P256)[1].completed
