"""One controller drives two switches from one file, and speaks mutual TLS to a switch."""

import select
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from topologies.lab.prerequisites import EXAMPLE_POLICY, Deployment
from topologies.lab.switch import Switch
from topologies.lab.topology import INTERNET, SERVER_IP
from topologies.tests.operating import (
    REVERSED,
    Site,
    device,
    error_of,
    files_of_gate,
    only,
    undisturbed,
    wait_for_device,
)

CONFIG = """\
policy: {policy}
enforce: true
events: gate-events.jsonl
devices:
  - name: east
    switch: 127.0.0.1:9559
    fallback: fallback
  - name: west
    switch: 127.0.0.1:{port}
    ports: [11:12]
"""
WEST_PORT, RELAY_PORT = 9560, 9561


class Relay:
    """Carries P4Runtime, and breaks a connection on which the controller says `fatal_words`."""

    def __init__(self, node):
        self.node, self.fatal_words = node, None
        with node.entered():
            self._listener = socket.create_server(("127.0.0.1", RELAY_PORT))
        node.cleanups.callback(self._listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with self._listener, suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[near], daemon=True).start()

    def _carry(self, near):
        with near, self.node.socket() as far, suppress(OSError):
            far.connect(("127.0.0.1", WEST_PORT))
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([near, far], [], [])[0]:
                    data = source.recv(1 << 16)
                    (far if source is near else near).sendall(data)
                    if not data or (self.fatal_words and self.fatal_words in data):
                        return


@pytest.fixture
def west(lab):
    """A second switch, not yet started, with a client and a server of its own."""
    node, client, server = lab.gate.node, lab.add_node("client9"), lab.add_node("server9")
    lab.wire(client, "eth0", node, "inside9")
    lab.wire(node, "outside9", server, "eth0")
    client.ip("address add 10.0.0.9/16 dev eth0", f"route add {INTERNET} via {SERVER_IP}")
    server.ip(f"address add {SERVER_IP}/16 dev eth0", f"route add local {INTERNET} dev lo")
    switch = Switch(node, {11: "inside9", 12: "outside9"}, WEST_PORT)
    return switch, Site(lab, client=client, server=server)


def launch(lab, port):
    config = CONFIG.format(policy=EXAMPLE_POLICY, port=port)
    lab.gate.launch("--config", lab.write("gate.yaml", config))


@only(Deployment.SWITCH_XDP)
def test_an_install_reaches_both_switches_or_neither(lab, west):
    (switch, west_site), east_site = west, Site(lab)
    switch.start()
    relay = Relay(lab.gate.node)
    launch(lab, RELAY_PORT)
    for site, name, engine in ((east_site, "east", "xdp"), (west_site, "west", "controller")):
        [event] = lab.gate.wait_for_events(server_ip=site.visit("1.2", "X25519").address)
        assert (event["gate"], event["engine"], event["action"]) == (name, engine, "blocked")

    # Only the selector carries the name, so east has changed over when west is lost.
    policy, relay.fatal_words = lab.write("new.yaml", REVERSED), b"reversed-policy"
    refusal = error_of(lab.gate.tlsgate("policy", "install", policy, check=False))
    relay.fatal_words = None
    assert f"127.0.0.1:{RELAY_PORT}" in refusal and refusal.endswith("example stays in force")
    assert device(lab)["policy"] == "example"
    wait_for_device(lab, 1, connected=True, policy="example")
    assert east_site.allowed_groups() == west_site.allowed_groups() == {"P-256"}

    assert "in force on east, west" in lab.gate.tlsgate("policy", "install", policy).stdout
    assert east_site.allowed_groups() == west_site.allowed_groups() == {"X25519"}

    lab.gate.stop()
    assert lab.gate.tlsgate("remove").stdout.count("cleared the tables") == 2


@only(Deployment.SWITCH_XDP)
def test_a_switch_that_is_away_holds_up_nothing_and_catches_up(lab, west):
    (switch, west_site), east_site = west, Site(lab)
    launch(lab, WEST_PORT)
    assert f"127.0.0.1:{WEST_PORT} cannot be reached" in lab.gate.process.output()
    assert [each["connected"] for each in lab.gate.status()["devices"]] == [True, False]
    assert east_site.allowed_groups() == {"P-256"}

    answer = lab.gate.tlsgate("policy", "install", lab.write("new.yaml", REVERSED)).stdout
    assert "in force on east; west is not connected" in answer
    switch.start()
    wait_for_device(lab, 1, connected=True, policy="reversed-policy")
    assert east_site.allowed_groups() == west_site.allowed_groups() == {"X25519"}

    lab.gate.install(EXAMPLE_POLICY)
    with undisturbed(east_site):
        switch.kill()
        wait_for_device(lab, 1, connected=False)


def certify(lab, name, issuer=None):
    certificate, key = (lab.directory / f"{name}.{kind}" for kind in ("crt", "key"))
    command = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-subj", f"/CN={name}"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-out", certificate, "-keyout", key]
    if issuer:
        command += ["-CA", issuer[0], "-CAkey", issuer[1], "-addext", "basicConstraints=CA:FALSE"]
        command += ["-addext", "subjectAltName=IP:192.0.2.1"]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


@only(Deployment.SWITCH_CONTROLLER)
def test_a_switch_off_loopback_needs_mutual_tls(lab):
    ca, stranger = certify(lab, "ca"), certify(lab, "stranger")
    own, switch = certify(lab, "controller", ca), certify(lab, "switch", ca)
    lab.gate.node.ip("address add 192.0.2.1/32 dev lo")
    lab.switch.kill()
    lab.switch.address = "192.0.2.1:9559"
    lab.switch.start(
        *("--grpc-server-ssl", "--grpc-server-with-client-auth", "--grpc-server-cacert", ca[0]),
        *("--grpc-server-cert", switch[0], "--grpc-server-key", switch[1]),
    )
    lab.gate.device = ["--switch", lab.switch.address]

    def tls(authority, certificate, key):
        return "--ca", authority, "--cert", certificate, "--key", key

    def failure(*options):
        command = ("run", "--policy", "baseline", *lab.gate.device, *options)
        return error_of(lab.gate.tlsgate(*command, check=False))

    assert "is not on loopback" in failure()
    assert "cannot be reached" in failure("--insecure")
    assert "cannot be reached" in failure(*tls(ca[0], *stranger))
    assert "not from this CA" in failure(*tls(stranger[0], *own))
    assert "stranger.key" in failure(*tls(ca[0], own[0], stranger[1]))
    assert "no PEM certificate" in failure(*tls(own[1], *own))
    assert files_of_gate(lab) == []

    lab.gate.start(EXAMPLE_POLICY, *tls(ca[0], *own))
    assert Site(lab).allowed_groups() == {"P-256"}
