"""QUIC packets that no well-behaved peer would send, or not in that order."""

import os
import random
from itertools import permutations

import pytest
from aioquic.buffer import Buffer
from aioquic.quic import crypto as aioquic_crypto
from aioquic.quic.packet import pull_quic_header
from datagram_harness import FRAGMENTED, LENIENT, POLICY, TIMEOUT, TRUNCATED, Fate, Gate
from datagram_samples import (
    ACK,
    CLIENT_HELLO,
    CLOSE,
    SERVER_HELLO,
    Initials,
    client_hello,
    crypto,
    long_header,
    message,
    tls13_hello,
)

from topologies.lab.datagram_peers import P256, V1, V2, X25519

GOOD, BAD = (message(SERVER_HELLO, tls13_hello(group)) for group in (P256, X25519))
RETRY = message(SERVER_HELLO, tls13_hello(P256, retry=True))
UNKNOWN_VERSION = 0x51303530


def begun(gate, version=V1):
    quic = Initials(version)
    assert gate.outbound(quic.hello()) == Fate.FORWARD
    return quic


def handshake_packet(destination, source):
    return long_header(V1, destination, source, 0xE0) + b"\x20" + os.urandom(32)


@pytest.mark.parametrize("hello", [GOOD, BAD], ids=["allowed", "forbidden"])
def test_a_hello_may_be_cut_at_any_byte(hello):
    for cut in range(1, len(hello)):
        quic = begun(gate := Gate())
        assert gate.inbound(quic.from_server(crypto(hello, 0, cut))) == Fate.FORWARD
        last = gate.inbound(quic.from_server(crypto(hello, cut)))
        assert last == (Fate.FORWARD if hello is GOOD else Fate.REFUSE)
        assert gate.only_event("group_id") == (P256 if hello is GOOD else X25519,)


def test_in_no_order_does_the_end_of_a_forbidden_hello_pass():
    for order in permutations([(0, 30), (20, 50), (50, 86), (86, None)]):
        quic = begun(gate := Gate())
        fates = {piece: gate.inbound(quic.from_server(crypto(BAD, *piece))) for piece in order}
        assert fates[86, None] in (Fate.DROP, Fate.REFUSE)
        assert gate.inbound(quic.from_server(crypto(BAD, 86))) == Fate.REFUSE
        assert gate.only_event("reasons") == (["group"],)


def test_frames_may_be_shuffled_within_a_packet():
    gate, quic, hello = Gate(), Initials(), message(CLIENT_HELLO, client_hello())
    for data, seal, send in (hello, quic.from_client, True), (GOOD, quic.from_server, False):
        frames = [crypto(data, at, at + 5) for at in range(0, len(data), 5)] + [ACK, b"\1", b"\0"]
        random.Random(0).shuffle(frames)
        assert gate.inspect(seal(b"".join(frames)), send) == Fate.FORWARD
    assert gate.only_event("server_name", "verdict") == ("server.test", "compliant")


def test_an_initial_is_found_behind_other_packets():
    gate = Gate()
    one, other = begun(gate), begun(gate)
    cover = handshake_packet(one.client_id, one.server_id) + one.answer(P256)
    assert gate.inbound(cover + other.answer(X25519)) == Fate.REFUSE


def test_the_fixed_bit_may_be_greased(monkeypatch):
    quic = begun(gate := Gate())
    monkeypatch.setattr("datagram_samples.long_header", lambda *ids: long_header(*ids[:3], 0x80))
    assert gate.inbound(quic.answer(X25519)) == Fate.REFUSE


def test_short_packet_numbers_are_followed_across_a_wrap():
    quic = begun(gate := Gate())
    for quic.number in range(100, 1000, 100):
        assert gate.inbound(quic.from_server(ACK)) == Fate.FORWARD
    assert gate.inbound(quic.answer(X25519)) == Fate.REFUSE


@pytest.mark.parametrize("version", [V1, V2])
def test_each_retransmission_is_refused_under_a_new_number(version):
    quic, numbers = begun(gate := Gate(), version), set()
    for _ in range(4):
        assert gate.inbound(quic.answer(X25519)) == Fate.REFUSE
        number, frames = quic.open_as_client(gate.refusal)
        assert frames.startswith(bytes.fromhex("1c 4128"))
        numbers.add(number)
        gate.wait(TIMEOUT - 1)
    assert len(numbers) == 4 and len(gate.events) == 1


@pytest.mark.parametrize(
    ("version", "salt"),
    [
        (0xFF000016, "7fbcdb0e7c66bbe9193a96cd21519ebd7a02644a"),
        (0xFF00001B, "c3eef712c72ebb5a11a7d2432bb46365bef9f502"),
        (0xFACEB002, "c3eef712c72ebb5a11a7d2432bb46365bef9f502"),
        (0xFF00001D, "afbfec289993d24c9e9786f19c6111e04390a899"),
        (0xFF000022, "38762cf7f55934b34d179ae6a4c80cadccbb7f0a"),
    ],
)
def test_drafts_are_read(monkeypatch, version, salt):
    monkeypatch.setattr(aioquic_crypto, "INITIAL_SALT_VERSION_1", bytes.fromhex(salt))
    quic = begun(gate := Gate(), version)
    assert gate.inbound(quic.answer(X25519)) == Fate.REFUSE
    assert gate.only_event("server_name", "reasons") == ("server.test", ["group"])


def test_the_hello_after_a_retry_request_is_judged_too():
    quic = begun(gate := Gate())
    assert gate.inbound(quic.from_server(crypto(RETRY))) == Fate.FORWARD
    assert gate.inbound(quic.from_server(crypto(RETRY + BAD, len(RETRY)))) == Fate.REFUSE
    assert gate.only_event("retried", "group_id") == (True, X25519)


def test_a_second_server_that_answers_is_judged_for_itself():
    quic = begun(gate := Gate())
    first_id, allowed = quic.server_id, quic.answer(P256)
    quic.server_id = first_id[::-1]
    fates = [gate.inbound(each) for each in (allowed, quic.answer(X25519), allowed)]
    assert fates == [Fate.FORWARD, Fate.REFUSE, Fate.FORWARD]
    assert [event["server_name"] for event in gate.events] == ["server.test"] * 2


@pytest.mark.parametrize(
    ("policy", "enforcing", "fate"),
    [
        (POLICY, True, Fate.DROP),
        (LENIENT, True, Fate.UNINSPECTED),
        (POLICY, False, Fate.UNINSPECTED),
    ],
    ids=["block", "allow", "monitor"],
)
def test_a_server_whose_client_was_not_seen(policy, enforcing, fate):
    gate = Gate(policy, enforcing)
    begun(gate)
    assert gate.inbound(Initials().answer(P256)) == fate
    gate.wait(1000)
    assert not gate.events


def test_a_forged_packet_does_not_end_a_handshake():
    quic = begun(gate := Gate())
    forged = quic.answer(X25519)[:-16] + bytes(16)
    assert [gate.inbound(forged), gate.inbound(quic.answer(P256))] == [Fate.DROP, Fate.FORWARD]
    assert gate.only_event("verdict") == ("compliant",)


def test_a_client_cannot_finish_before_a_hello_has_passed():
    quic = begun(gate := Gate())
    finished = handshake_packet(quic.server_id, quic.client_id)
    assert gate.outbound(finished) == Fate.DROP
    gate.inbound(quic.answer(P256))
    assert gate.outbound(finished) == Fate.FORWARD


@pytest.mark.parametrize(
    ("frames", "reason", "action"),
    [
        (crypto(GOOD, 0, 60), "timeout", "blocked"),
        (crypto(GOOD, 0, 20) + crypto(GOOD, 60), "gap", "blocked"),
        (crypto(GOOD, 0, 60) + b"\x08", "malformed", "blocked"),
        (crypto(message(SERVER_HELLO, b"short")), "malformed", "blocked"),
        (crypto(RETRY) + CLOSE, "aborted", "allowed"),
    ],
    ids=["timeout", "gap", "foreign frame", "short hello", "aborted"],
)
def test_an_unfinished_hello_is_undetermined_and_cannot_be_finished(frames, reason, action):
    quic = begun(gate := Gate())
    gate.inbound(quic.from_server(frames))
    assert gate.only_event("verdict", "reasons", "action") == ("undetermined", [reason], action)
    assert gate.inbound(quic.from_server(crypto(GOOD, 60))) == Fate.DROP


def test_a_server_cannot_go_on_after_closing():
    quic = begun(gate := Gate())
    assert gate.inbound(quic.from_server(crypto(RETRY) + CLOSE)) == Fate.FORWARD
    assert gate.inbound(quic.from_server(crypto(RETRY + BAD, len(RETRY)))) == Fate.DROP


@pytest.mark.parametrize("frames", [ACK, CLOSE, crypto(message(11, b""))], ids=str)
def test_without_a_hello_there_is_no_event(frames):
    quic = begun(gate := Gate())
    assert gate.inbound(quic.from_server(frames)) == Fate.FORWARD
    gate.wait(1000)
    assert not gate.events


@pytest.mark.parametrize("policy", [POLICY, LENIENT], ids=["block", "allow"])
def test_an_unknown_version_is_undetermined_once_the_server_speaks_it(policy):
    gate, first_id, client_id = Gate(policy), os.urandom(8), os.urandom(4)
    hello = long_header(UNKNOWN_VERSION, first_id, client_id) + bytes(1200)
    assert (gate.outbound(hello), gate.events) == (Fate.FORWARD, [])
    for _ in range(2):
        fate = gate.inbound(long_header(UNKNOWN_VERSION, client_id, b"new") + bytes(100))
        assert fate == (Fate.REFUSE if policy is POLICY else Fate.FORWARD)
    if policy is POLICY:
        offer = pull_quic_header(Buffer(data=gate.refusal), 8)
        assert (offer.destination_cid, offer.source_cid) == (client_id, first_id)
        assert offer.supported_versions == [V1, V2]
    assert gate.only_event("verdict", "reasons") == ("undetermined", ["unsupported_version"])


def test_a_server_cannot_move_to_an_unknown_version():
    quic = begun(gate := Gate())
    answer = long_header(UNKNOWN_VERSION, quic.client_id, quic.server_id) + bytes(100)
    assert gate.inbound(answer) == Fate.REFUSE
    assert quic.open_as_client(gate.refusal)[1].startswith(bytes.fromhex("1c 4128"))
    assert gate.only_event("server_name", "reasons") == ("server.test", ["unsupported_version"])


def test_an_answer_in_ip_fragments_is_refused():
    quic = begun(gate := Gate())
    assert gate.inbound(quic.answer(P256)[:80], cut=FRAGMENTED) == Fate.REFUSE
    assert gate.only_event("verdict", "reasons") == ("undetermined", ["fragmented"])


def test_a_whole_initial_in_a_truncated_datagram_is_read():
    gate, quic = Gate(enforcing=False), Initials()
    gate.outbound(quic.hello()[:200], cut=TRUNCATED)
    gate.inbound(quic.answer(P256), cut=TRUNCATED)
    assert gate.only_event("group_id", "server_name") == (P256, None)


def test_a_flood_from_inside_evicts_nothing_that_is_unjudged_or_blocked():
    gate = Gate(LENIENT, flows=4)
    pending, blocked = begun(gate), begun(gate)
    gate.inbound(blocked.answer(X25519))
    fates = [gate.outbound(Initials().hello()) for _ in range(20)]
    assert fates == [Fate.FORWARD] * 2 + [Fate.NO_ROOM] * 18
    assert [gate.inbound(each.answer(X25519)) for each in (pending, blocked)] == [Fate.REFUSE] * 2
    gate.wait(TIMEOUT + 1)
    begun(gate)


def test_neither_passed_handshakes_nor_a_flood_from_outside_fill_the_table():
    gate = Gate(flows=4)
    for _ in range(10):
        quic = begun(gate)
        assert {gate.inbound(Initials().hello()) for _ in range(10)} == {Fate.FORWARD}
        assert gate.inbound(quic.answer(P256)) == Fate.FORWARD
    assert len(gate.events) == 10


def test_a_turned_down_attempt_gives_up_its_place():
    gate = Gate(flows=2)
    for _ in range(5):
        quic = begun(gate)
        quic.first_id = os.urandom(8)
        gate.inbound(long_header(V1, quic.client_id, quic.first_id, 0xF0) + os.urandom(32))
        assert [gate.outbound(quic.hello()), gate.inbound(quic.answer(P256))] == [Fate.FORWARD] * 2


def test_what_waits_for_its_turn_is_bounded():
    quic, stream = begun(gate := Gate(enforcing=False)), bytes(100_000)
    pieces = (crypto(stream, at, at + 1000) for at in range(1000, len(stream), 1000))
    fates = [gate.inbound(quic.from_server(piece)) for piece in pieces]
    assert fates == [Fate.FORWARD] * 14 + [Fate.UNINSPECTED] * 85


def test_noise_behind_a_quic_signature_passes():
    gate, chance = Gate(flows=4096), random.Random(0)
    for _ in range(2000):
        start = bytes([chance.randrange(0xC0, 0x100)]) + chance.randbytes(4) + b"\x08"
        noise = start + chance.randbytes(chance.randrange(8, 1400))
        assert gate.inspect(noise, chance.random() < 0.5) == Fate.FORWARD
    gate.wait(1000)
    assert not gate.events
