"""The rate limit, and handshakes whose time runs out."""

import time

import pytest
from cases import tls
from cases.model import Mode
from cases.rate import check_rate_limit
from cases.transport import LONG_BAD
from cases.wire import COPY, RST, Connection, Shim
from engines import Controller, Xdp, image_of
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

ENGINES = (Xdp, Controller)
MOMENT = 0.001


@pytest.mark.parametrize("mode", [Mode.ENFORCING, Mode.MONITORING], ids=str)
@pytest.mark.parametrize("engine", [Xdp], indirect=True)
def test_hellos_over_the_limit_are_counted_and_dropped_when_enforcing(engine, mode):
    engine.set_up(mode, image_of("limited"))
    check_rate_limit(engine, f"10.3.{int(mode is Mode.ENFORCING)}.1", "10.3.0.2")


def stall(engine, mode, policy, connection, sent):
    """The frames that the gate makes up once the server has fallen silent."""
    engine.set_up(mode, image_of(policy), timeout=MOMENT)
    engine.send(True, connection.frame(True, tls.GREETING))
    engine.send(False, connection.frame(False, LONG_BAD[:sent], acks=len(tls.GREETING)))
    time.sleep(MOMENT)
    engine.gate.sweep()
    answers = map(Shim.split, engine.gate.take_frames())
    return [frame for shim, _, frame in answers if not shim.flags & COPY]


def test_a_stalled_flight_is_reset_at_both_ends_and_stays_blocked(engine):
    connection = Connection(client_port=1, vlans=(5, 6))
    resets = stall(engine, Mode.ENFORCING, "strict", connection, 1400)
    [event] = engine.take_events()
    assert (event["reasons"], event["action"], event["group"]) == (["timeout"], "blocked", None)

    standing = {
        (connection.server, connection.server_start + 1400),
        (connection.client, connection.client_start + len(tls.GREETING)),
    }
    packets = [Ether(reset) for reset in resets]
    assert {(packet[IP].src, packet[TCP].seq) for packet in packets} == standing
    for packet, reset in zip(packets, resets, strict=True):
        del packet[IP].chksum, packet[IP].len, packet[TCP].chksum
        assert (bytes(packet), packet[TCP].flags) == (reset, RST)
    rest = connection.frame(False, LONG_BAD[1400:], 1400)
    assert rest not in engine.send(False, rest)


def test_an_answer_after_the_timeout_is_still_judged(engine):
    connection = Connection(client_port=2)
    assert len(stall(engine, Mode.ENFORCING, "strict", connection, 0)) == 2
    assert not engine.take_events()
    [out] = engine.send(False, connection.frame(False, LONG_BAD))
    assert out.endswith(tls.HANDSHAKE_FAILURE)


@pytest.mark.parametrize(
    ("mode", "policy", "port"), [(Mode.MONITORING, "strict", 3), (Mode.ENFORCING, "lenient", 4)]
)
def test_a_stalled_flight_that_is_not_to_be_blocked_is_only_logged(engine, mode, policy, port):
    assert not stall(engine, mode, policy, Connection(client_port=port), 1400)
    [event] = engine.take_events()
    assert (event["reasons"], event["action"]) == (["timeout"], "allowed")
