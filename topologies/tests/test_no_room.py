"""With four slots in every table, nothing forbidden passes and the gate recovers by itself."""

import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from topologies.lab import clients
from topologies.lab.prerequisites import EXAMPLE_POLICY, ROOT
from topologies.lab.servers import Server
from topologies.lab.topology import Lab
from topologies.lab.waiting import wait_until

TIMEOUT = 2
TCP_REPAIR = 19


@pytest.fixture(scope="module")
def lab(deployment):
    options = ["--flows", 4, "--timeout", TIMEOUT]
    if deployment.has_switch:
        subprocess.run(["make", "--silent", "build/four-slots"], cwd=ROOT, check=True)
        options += ["--pipeline", ROOT / "build/four-slots"]
    with Lab(deployment) as lab:
        lab.client.shorten_back_off()
        lab.gate.start(EXAMPLE_POLICY, *options)
        yield lab


def servers(lab, group):
    chain = lab.certificates.long_chain
    return [Server(lab, version, group, chain=chain) for version in ("1.2", "1.3")]


def client_hello():
    outgoing = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, False, "mute.test")
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def flood(lab, seconds):
    """Sends ClientHellos that nobody answers, each on a connection that is then abandoned."""
    hello, port, end = client_hello(), lab.new_port(), time.monotonic() + seconds
    recent = []
    with lab.server.socket() as mute:
        mute.bind(("", port))
        mute.listen(4096)
        while time.monotonic() < end:
            connection = lab.client.socket()
            connection.connect((lab.new_address(), port))
            connection.sendall(hello)
            time.sleep(0.005)
            # A closed socket would answer the server's ACK with a reset, which ends the flow.
            recent.append(connection)
            if len(recent) > 50:
                abandon(recent.pop(0))
        for connection in recent:
            abandon(connection)


def abandon(connection):
    """In repair mode a socket closes without a word, so the gate sees no end of the flow."""
    with connection:
        connection.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)


def attempt_all(pool, lab, targets):
    return [pool.submit(clients.python, lab, server.port) for server in targets]


def outcomes(attempts):
    return {attempt.result().outcome for attempt in attempts}


def test_many_more_handshakes_than_slots(lab):
    forbidden, allowed = servers(lab, "X25519"), servers(lab, "P-384")
    with ThreadPoolExecutor(12) as pool:
        rounds = [[attempt_all(pool, lab, each) for each in (forbidden, allowed)] for _ in range(8)]
    assert outcomes(each for bad, _ in rounds for each in bad) == {"refused"}
    assert outcomes(each for _, good in rounds for each in good) == {"served"}


def test_a_flood_of_unanswered_client_hellos(lab):
    forbidden, allowed = servers(lab, "X25519"), servers(lab, "P-384")
    counted = lab.gate.counters()["no_room"]
    with ThreadPoolExecutor(20) as pool:
        flooding = pool.submit(flood, lab, TIMEOUT + 1)
        wait_until(lambda: lab.gate.counters()["no_room"] > counted, "a refusal to be counted")
        bad, good = attempt_all(pool, lab, forbidden * 3), attempt_all(pool, lab, allowed)
        flooding.result()
    assert outcomes(bad) == {"refused"} and outcomes(good) == {"served"}
    assert not any(visit.completed for server in forbidden for visit in server.visits)

    for server in forbidden + allowed:
        attempt = clients.python(lab, server.port)
        assert attempt.outcome == ("served" if server in allowed else "refused")
        assert len(lab.gate.wait_for_events(server_ip=attempt.address)) == 1
    assert not lab.gate.events(server_name="mute.test")


def test_a_forbidden_answer_after_its_slot_was_reclaimed(lab):
    slow = servers(lab, "X25519")
    for server in slow:
        server.awake.clear()
    with ThreadPoolExecutor() as pool:
        attempts = attempt_all(pool, lab, slow)
        wait_until(lambda: all(server.visits for server in slow), "the clients to connect")
        flood(lab, 2 * TIMEOUT + 1)
        for server in slow:
            server.awake.set()
    assert outcomes(attempts) == {"refused"}
