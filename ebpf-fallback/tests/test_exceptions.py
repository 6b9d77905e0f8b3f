"""The C lookup of exceptions. ptf-tests/ holds the switch's entries to the same reading."""

from datetime import UTC, datetime
from ipaddress import ip_network
from random import Random

import pytest
from cases import tls
from cases.exceptions import RandomPolicy
from cases.model import Mode
from cases.wire import IPV6, Connection
from engines import Controller, Xdp

from tlsgate.native.policy_image import PolicyImage
from tlsgate.policy.loading import load_text

ENGINES = (Xdp, Controller)


def enforce(engine, text, now=None):
    engine.set_up(Mode.ENFORCING, PolicyImage(load_text(text, "test.yaml").compile(now)))


def shake_hands(engine, connection, answer=None):
    engine.send(True, connection.frame(True, tls.GREETING))
    frame = connection.frame(False, answer or tls.tls13(tls.X25519))
    passed = engine.send(False, frame) == [frame]
    [event] = engine.take_events()
    assert event["action"] == ("allowed" if passed else "blocked")
    return passed, event["exception"]


def excepting(servers, expires="2999-01-01"):
    return (
        f"{{groups: [P-256], exceptions: [{{server: {servers}, reason: r, expires: {expires}}}]}}"
    )


@pytest.mark.parametrize("size", [1, 2, 3, 7, 16, 33, 100])
def test_the_lookup_agrees_with_a_plain_scan(engine, size):
    policy = RandomPolicy(Random(size), size)
    enforce(engine, policy.text())
    for port in range(200 * size, 200 * size + 200):
        probe = policy.probe(port)
        passed, reason = shake_hands(engine, probe.connection, probe.answer)
        assert passed == probe.passes, probe
        assert reason in (set().union(*probe.waivers) or {None}), probe


def test_each_of_ten_thousand_exceptions_holds_for_its_server_alone(engine):
    space = ip_network("100.64.0.0/10")
    enforce(engine, excepting([str(space[2 * number]) for number in range(10_000)]))
    for number in range(0, 20_000, 7):
        passed, _ = shake_hands(engine, Connection(server=str(space[number])))
        assert passed == (number % 2 == 0), number


def test_an_exception_lapses_without_a_new_install(engine):
    text, installed = excepting("192.0.2.1", "2020-01-01"), datetime(2019, 1, 1, tzinfo=UTC)
    assert load_text(text, "test.yaml").compile(installed).waivers
    enforce(engine, text, installed)
    assert shake_hands(engine, Connection(client_port=1)) == (False, None)


@pytest.mark.parametrize(
    ("prefix", "port"),
    [("0.0.0.0/0", 2), ("::/0", 3)],
)
def test_a_prefix_of_one_family_excepts_nothing_of_the_other(engine, prefix, port):
    enforce(engine, excepting([prefix]))
    assert shake_hands(engine, Connection(client_port=port))[0] == ("." in prefix)
    assert shake_hands(engine, Connection(client_port=port, **IPV6))[0] == (":" in prefix)
