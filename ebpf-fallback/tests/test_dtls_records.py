"""DTLS 1.3, and records that no well-behaved peer would send, or not in that order."""

import random
from itertools import permutations

import pytest
from datagram_harness import FRAGMENTED, LENIENT, TIMEOUT, TRUNCATED, Fate, Gate
from datagram_samples import (
    CERTIFICATE,
    CLIENT_HELLO,
    HELLO_DONE,
    KEY_EXCHANGE,
    SERVER_HELLO,
    client_hello,
    fragment,
    key_exchange,
    record,
    server_hello,
    tls13_hello,
)

from topologies.lab.datagram_peers import DTLS12, P256, X25519

HELLO = fragment(SERVER_HELLO, 0, server_hello(0xC030, DTLS12))
CHAIN = fragment(CERTIFICATE, 1, bytes(500))
GOOD, BAD = (fragment(KEY_EXCHANGE, 2, key_exchange(group)) for group in (P256, X25519))
DONE = fragment(HELLO_DONE, 3, b"")
CHANGE_CIPHER, FATAL = record(20, b"\1"), record(21, b"\2\x50")
ENCRYPTED = b"\x2e" + bytes(40)


def begun(ports=(50000, 443), gate=None, **options):
    gate = gate or Gate(**options)
    hello = fragment(CLIENT_HELLO, 0, client_hello(dtls=True))
    assert gate.outbound(hello, ports=ports) == Fate.FORWARD
    return gate


@pytest.mark.parametrize("retried", [False, True])
@pytest.mark.parametrize(("group", "fate"), [(P256, Fate.FORWARD), (X25519, Fate.REFUSE)])
def test_dtls_13_is_judged_as_tls_13(group, fate, retried):
    gate = begun()
    if retried:
        retry = fragment(SERVER_HELLO, 0, tls13_hello(P256, dtls=True, retry=True))
        second = fragment(CLIENT_HELLO, 1, client_hello(dtls=True))
        assert {gate.inbound(retry), gate.outbound(second), gate.inbound(retry)} == {Fate.FORWARD}
    hello = fragment(SERVER_HELLO, retried, tls13_hello(group, dtls=True))
    assert [gate.inbound(hello + ENCRYPTED) for _ in range(2)] == [fate] * 2
    assert gate.only_event("version_id", "group_id", "retried") == (0xFEFC, group, retried)


def test_a_hello_may_be_cut_at_any_byte_and_come_backwards():
    hello = tls13_hello(X25519, dtls=True)
    for cut in range(1, len(hello)):
        gate = begun()
        assert gate.inbound(fragment(SERVER_HELLO, 0, hello, cut)) == Fate.DROP
        assert gate.inbound(fragment(SERVER_HELLO, 0, hello, 0, cut)) == Fate.REFUSE
        assert gate.only_event("reasons") == (["group"],)


def test_the_name_is_read_from_fragments_in_any_order():
    hello = client_hello(dtls=True)
    for order in permutations([(0, 10), (10, 60), (50, 158), (158, None)]):
        gate = Gate()
        for piece in order:
            gate.outbound(fragment(CLIENT_HELLO, 0, hello, *piece))
        gate.inbound(HELLO + CHAIN + GOOD)
        assert gate.only_event("server_name") == ("server.test",)


def test_in_no_order_does_a_forbidden_key_exchange_pass():
    for order in permutations([HELLO, CHAIN, BAD, DONE]):
        gate = begun()
        fates = {each: gate.inbound(each) for each in order}
        assert fates[BAD] in (Fate.DROP, Fate.REFUSE)
        assert gate.only_event("group_id", "action") == (X25519, "blocked")


def test_a_lost_certificate_holds_nothing_up():
    gate = begun()
    assert [gate.inbound(each) for each in (HELLO, DONE, GOOD)] == [Fate.FORWARD] * 3
    assert [event["group_id"] for event in gate.events] == [P256]


@pytest.mark.parametrize(
    "decoy",
    [
        CHANGE_CIPHER,
        FATAL,
        fragment(KEY_EXCHANGE, 9, key_exchange(P256)),
        fragment(SERVER_HELLO, 7, server_hello(0x009D, DTLS12)) + fragment(HELLO_DONE, 8, b""),
    ],
    ids=["resumption", "alert", "key exchange", "hello"],
)
def test_a_message_that_the_client_would_ignore_opens_no_way(decoy):
    gate = begun()
    for datagram in HELLO, decoy, CHAIN:
        gate.inbound(datagram)
    assert gate.inbound(BAD) == Fate.DROP


def test_a_different_hello_is_judged_for_itself():
    gate = begun()
    assert gate.inbound(HELLO + CHAIN + GOOD) == Fate.FORWARD
    assert gate.inbound(fragment(SERVER_HELLO, 0, server_hello(0x000A, DTLS12))) == Fate.REFUSE
    assert [event["action"] for event in gate.events] == ["allowed", "blocked"]


def test_a_record_is_found_behind_an_encrypted_one():
    assert begun().inbound(HELLO + record(23, bytes(30), epoch=1) + BAD) == Fate.REFUSE


@pytest.mark.parametrize("cover", [ENCRYPTED, record(22, b"stray")], ids=["cid", "short"])
def test_nothing_can_hide_in_what_cannot_be_read(cover):
    gate = begun()
    assert gate.inbound(HELLO + cover + BAD) in (Fate.DROP, Fate.REFUSE)


def test_each_retransmission_is_refused_under_a_new_number():
    gate = begun()
    gate.inbound(HELLO)
    for number in 2, 20, 30:
        assert gate.inbound(record(22, BAD[13:], number)) == Fate.REFUSE
        assert gate.refusal == record(21, b"\2\x28", number + 1)
        gate.wait(TIMEOUT - 1)
    assert len(gate.events) == 1


@pytest.mark.parametrize(
    "order", [(HELLO, CHANGE_CIPHER), (CHANGE_CIPHER, HELLO)], ids=["in", "out"]
)
def test_a_resumption_is_seen_in_and_out_of_order(order):
    gate = begun()
    assert [gate.inbound(each) for each in order] == [Fate.FORWARD] * 2
    assert gate.only_event("resumed", "verdict") == (True, "compliant")


@pytest.mark.parametrize(
    ("flight", "reason", "action"),
    [
        (HELLO + CHAIN, "timeout", "blocked"),
        (HELLO + CHAIN + DONE + CHANGE_CIPHER, "gap", "blocked"),
        (HELLO + CHAIN + fragment(HELLO_DONE, 2, b""), "malformed", "blocked"),
        (HELLO + FATAL, "aborted", "allowed"),
    ],
    ids=["timeout", "gap", "malformed", "aborted"],
)
def test_an_unfinished_flight_is_undetermined_and_cannot_be_finished(flight, reason, action):
    gate = begun()
    gate.inbound(flight)
    assert gate.only_event("verdict", "reasons", "action") == ("undetermined", [reason], action)
    assert gate.inbound(BAD) == Fate.DROP


def test_a_lenient_policy_lets_an_unreadable_flight_through():
    gate = begun(policy=LENIENT)
    assert gate.inbound((HELLO + CHAIN)[:300], cut=FRAGMENTED) == Fate.UNINSPECTED
    assert gate.inbound(GOOD) == Fate.FORWARD
    assert gate.only_event("reasons", "action") == (["fragmented"], "allowed")


def test_a_flight_in_ip_fragments_is_refused_unless_its_first_part_decides():
    flight = HELLO + CHAIN + GOOD + DONE
    assert (gate := begun()).inbound(flight[:300], cut=FRAGMENTED) == Fate.REFUSE
    assert gate.only_event("verdict", "reasons") == ("undetermined", ["fragmented"])
    assert begun().inbound(flight[:-50], cut=FRAGMENTED) == Fate.FORWARD


def test_monitoring_reads_on_past_a_truncated_certificate():
    gate = begun(enforcing=False)
    gate.inbound((HELLO + CHAIN)[:300], cut=TRUNCATED)
    gate.inbound(BAD)
    assert gate.only_event("reasons") == (["group"],)


@pytest.mark.parametrize("one_way", [False, True])
def test_a_server_is_judged_without_its_client_but_reported_only_one_way(one_way):
    gate = Gate(one_way=one_way)
    assert [gate.inbound(each) for each in (BAD, HELLO)] == [Fate.DROP, Fate.REFUSE]
    assert [(e["reasons"], e["server_name"]) for e in gate.events] == [(["group"], None)] * one_way


def test_without_a_hello_there_is_no_event():
    gate = begun()
    assert [gate.inbound(fragment(3, 0, bytes(20))), gate.inbound(FATAL)] == [Fate.FORWARD] * 2
    gate.wait(1000)
    assert not gate.events


def test_no_flood_evicts_what_is_unjudged():
    gate = begun(policy=LENIENT, flows=4)
    gate.inbound(HELLO)
    for port in range(1000, 1020):
        gate.inbound(HELLO, ports=(port, 443))
    for port in range(2000, 2003):
        begun((port, 443), gate)
    hello = fragment(CLIENT_HELLO, 0, client_hello(dtls=True))
    assert gate.outbound(hello, ports=(3000, 443)) == Fate.NO_ROOM
    assert gate.inbound(BAD) == Fate.REFUSE


def test_noise_behind_a_dtls_signature_passes():
    gate, chance = Gate(), random.Random(0)
    for _ in range(2000):
        noise = b"\x16\xfe\xfd\0\0" + chance.randbytes(chance.randrange(9, 1400))
        assert gate.inspect(noise, chance.random() < 0.5) == Fate.FORWARD
    gate.wait(1000)
    assert not gate.events
