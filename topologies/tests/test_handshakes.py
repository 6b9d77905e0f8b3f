"""Real handshakes on a clean link, enforcing topologies/example.yaml."""

import hashlib
import random

import pytest

from topologies.lab import clients
from topologies.lab.certificates import SERVER_NAME
from topologies.lab.prerequisites import EXAMPLE_POLICY, Deployment
from topologies.lab.servers import Server, gnutls_server, openssl_server

HANDSHAKE_FAILURE = "alert handshake failure"


@pytest.fixture
def lab(enforcing_lab):
    return enforcing_lab


def assert_event(lab, attempt, **expected):
    [event] = lab.gate.wait_for_events(server_ip=attempt.address)
    expected |= {"server_name": SERVER_NAME, "client_ip": lab.client.IP(), "transport": "tcp"}
    assert {key: event[key] for key in expected} == expected


def first_engine(lab):
    return "switch" if lab.deployment.has_switch else "xdp"


def test_tls13_with_x25519_is_refused_with_an_alert(lab):
    attempt = clients.openssl(lab, Server(lab, "1.3", "X25519").port)
    assert attempt.outcome == "refused" and HANDSHAKE_FAILURE in attempt.output
    assert_event(
        lab, attempt, version="TLS 1.3", group="x25519", verdict="violation", reasons=["group"]
    )
    assert_event(lab, attempt, action="blocked", policy="example", engine=first_engine(lab))


def test_the_same_client_succeeds_on_p256_after_a_retry(lab):
    attempt = clients.openssl(lab, Server(lab, "1.3", "P-256").port)
    assert attempt.outcome == "served", attempt.output
    assert_event(lab, attempt, group="secp256r1", retried=True, verdict="compliant", reasons=[])
    assert_event(lab, attempt, action="allowed", engine=lab.deployment.inspector)


@pytest.mark.parametrize(
    ("group", "name", "outcome", "action"),
    [("X25519", "x25519", "refused", "blocked"), ("P-384", "secp384r1", "served", "allowed")],
)
def test_tls12_is_judged_by_the_group_behind_a_long_chain(lab, group, name, outcome, action):
    chain = lab.certificates.long_chain
    assert len(chain.read_text().split("-----BEGIN PRIVATE")[0]) * 3 // 4 > 4096
    attempt = clients.openssl(lab, Server(lab, "1.2", group, chain=chain).port)
    assert attempt.outcome == outcome, attempt.output
    assert_event(lab, attempt, version="TLS 1.2", group=name, action=action)
    assert_event(lab, attempt, engine=lab.deployment.inspector, resumed=False)


def test_tls10_is_refused(lab):
    attempt = clients.openssl(lab, Server(lab, "1.0").port, *clients.ALLOW_OLD_TLS)
    assert attempt.outcome == "refused" and HANDSHAKE_FAILURE in attempt.output
    assert_event(lab, attempt, version="TLS 1.0", reasons=["version", "cipher_suite"])


@pytest.mark.parametrize("by", [(), ("-no_ticket",)], ids=["ticket", "session-id"])
def test_a_resumed_tls12_session_succeeds(lab, by):
    port, session = openssl_server(lab, "-tls1_2", "-groups", "P-384:P-256"), lab.write("s", "")
    full = clients.openssl(lab, port, "-groups", "P-384:P-256", "-sess_out", session, *by)
    resumed = clients.openssl(lab, port, "-sess_in", session, *by)
    assert full.outcome == resumed.outcome == "served"
    assert "Reused, TLSv1.2" in resumed.output
    assert_event(lab, full, resumed=False, group="secp384r1")
    assert_event(lab, resumed, resumed=True, group=None, verdict="compliant")


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_download_arrives_intact_and_stays_on_the_fast_path(lab, version):
    body = random.Random(version).randbytes(1_000_000) * (100 if version == "1.2" else 5)
    server = Server(lab, version, "P-384", chain=lab.certificates.long_chain, body=body)
    download, before = lab.directory / "download", punted(lab)
    attempt = clients.curl(lab, server.port, "--output", download, timeout=200)
    assert hashlib.sha256(download.read_bytes()).digest() == hashlib.sha256(body).digest()
    download.unlink()
    assert_event(lab, attempt, action="allowed")
    # The ClientHellos and the first flight, against thousands of segments of data.
    assert punted(lab) - before <= 10


def punted(lab):
    if lab.deployment is Deployment.SWITCH_XDP:
        return lab.gate.node.statistic("punt", "tx_packets")
    return lab.gate.counters()["punts"]


@pytest.mark.parametrize("library", ["openssl", "gnutls"])
@pytest.mark.parametrize(
    ("group", "name", "outcome"),
    [
        ("X25519", "x25519", "refused"),
        ("P-256", "secp256r1", "served"),
        ("P-384", "secp384r1", "served"),
    ],
)
def test_one_segment_decides_tls13_in_either_extension_order(lab, library, group, name, outcome):
    if library == "openssl":
        port = Server(lab, "1.3", group).port
    else:
        port = gnutls_server(lab, f"NORMAL:-GROUP-ALL:+GROUP-{name.upper()}")
    trace = lab.directory / "trace"
    attempt = clients.openssl(lab, port, "-groups", group, "-trace", "-msgfile", trace)
    assert attempt.outcome == outcome, attempt.output
    assert_event(lab, attempt, group=name, retried=False, engine=first_engine(lab))
    if outcome == "served":
        hello = trace.read_text().partition("ServerHello")[2]
        key_share_first = hello.index("key_share") < hello.index("supported_versions")
        assert key_share_first == (library == "gnutls")


def test_an_install_changes_the_next_outcome(lab):
    server = Server(lab, "1.3", "X25519")
    for policy, name, outcome in [
        ("baseline", "baseline", "served"),
        (EXAMPLE_POLICY, "example", "refused"),
    ]:
        lab.gate.install(policy)
        attempt = clients.openssl(lab, server.port)
        assert attempt.outcome == outcome
        assert_event(lab, attempt, policy=name)
        assert lab.gate.status()["policy"] == name
    assert lab.gate.process.running


def test_each_handshake_leaves_exactly_one_event(lab):
    servers = [
        Server(lab, version, group, chain=lab.certificates.long_chain)
        for version in ("1.2", "1.3")
        for group in ("X25519", "P-256")
    ]
    earlier = len(lab.gate.settled_events())
    attempts = [
        clients.python(lab, server.port, address=lab.new_address(ipv6))
        for server in servers * 10
        for ipv6 in (False, True)
    ]
    lab.gate.wait_for_events(earlier + len(attempts))
    logged = [(event["server_ip"], event["action"]) for event in lab.gate.settled_events()]
    made = [(each.address, "allowed" if each.answered else "blocked") for each in attempts]
    assert sorted(logged[earlier:]) == sorted(made)
    assert len(dict(logged)) == len(logged)
    assert lab.gate.status()["events"] == {"written": len(logged), "lost": 0}
