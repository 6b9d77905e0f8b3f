"""However a flight is cut, reordered or repeated, a forbidden one never becomes whole at the
client, and an allowed one always does."""

from itertools import count
from random import Random

import pytest
from cases import FLIGHTS, tcp, tls
from cases.flights import Flight
from cases.model import Mode
from cases.transport import BAD_12, GOOD_12, LONG_BAD, LONG_GOOD
from engines import Controller, Xdp, audit, image_of

ENGINES = (Xdp, Controller)
ROUNDS = 30
_ALL = [
    *FLIGHTS,
    Flight("a long chain passes", LONG_GOOD, GOOD_12),
    Flight("a long chain is blocked", LONG_BAD, BAD_12),
]
every_flight = pytest.mark.parametrize("flight", _ALL, ids=lambda flight: flight.name)
_numbers = count()


def cuts_at_every_byte(flight, random):
    for cut in range(1, len(flight.answer)):
        yield flight, [(0, cut), (cut, None)]


def single_bytes(flight, random):
    in_order = [(at, at + 1) for at in range(len(flight.answer))]
    yield flight, in_order
    yield flight, in_order[::-1]


def any_records(flight, random):
    for _ in range(ROUNDS // 3):
        answer = tcp.in_other_records(flight.answer, random)
        yield flight._replace(answer=answer), tcp.pieces(len(answer), 1460, random)


def any_order(flight, random):
    for _ in range(ROUNDS):
        yield flight, tcp.disorder(len(flight.answer), random)


def trials(way, flight):
    random = Random(flight.name)
    for shaped, schedule in way(flight, random):
        yield tcp.connection_for(next(_numbers), shaped.answer, random), shaped, schedule


every_way = pytest.mark.parametrize(
    "way", [cuts_at_every_byte, single_bytes, any_records, any_order]
)


@every_way
@every_flight
def test_enforcing_gives_the_same_verdict(engine, flight, way):
    engine.set_up(Mode.ENFORCING, image_of("strict"))
    for trial in trials(way, flight):
        tcp.deliver(engine, *trial)
        [event] = engine.take_events()
        tcp.check_enforced(event, flight)


@every_flight
def test_monitoring_changes_no_byte_in_any_order_and_never_guesses(engine, flight):
    engine.set_up(Mode.MONITORING, image_of("strict"))
    for connection, _, schedule in trials(any_order, flight):
        for from_client, frame in _frames(connection, flight, schedule):
            assert engine.send(from_client, frame) == [frame]
        [event] = engine.take_events()
        assert (flight.event | {"action": "allowed"}).items() <= event.items()


@every_way
def test_audit_reads_the_same_values(way, tmp_path):
    played = [trial for flight in _ALL for trial in trials(way, flight)]
    events = audit((f for trial in played for _, f in _frames(*trial)), "strict", tmp_path)
    found = {(event["client_ip"], event["client_port"]): event for event in events}
    assert len(events) == len(played)
    for connection, flight, schedule in played:
        event = found[connection.client, connection.client_port]
        assert flight.event == {key: event[key] for key in flight.event}, (flight.name, schedule)


def test_a_client_hello_cut_anywhere_after_its_signature_is_named_and_judged(engine):
    engine.set_up(Mode.ENFORCING, image_of("strict"))
    for cut in range(11, len(tls.GREETING)):
        connection = tcp.connection_for(next(_numbers), tls.GREETING, Random(cut))
        engine.send(True, connection.frame(True, tls.GREETING[:cut]))
        engine.send(True, connection.frame(True, tls.GREETING[cut:], cut))
        [out] = engine.send(False, connection.frame(False, tls.tls13(tls.X25519)))
        [event] = engine.take_events()
        assert out.endswith(tls.HANDSHAKE_FAILURE)
        assert (event["server_name"], event["action"]) == ("server.test", "blocked")


def _frames(connection, flight, schedule):
    """The pieces, and then the whole answer again."""
    yield from tcp.opening(connection, flight.greeting)
    for start, end in [*schedule, (0, None)]:
        yield False, connection.frame(False, flight.answer[start:end], start, len(flight.greeting))
