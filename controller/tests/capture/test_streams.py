"""One event for each handshake, whatever the network and the capture did to its segments."""

import random

import pytest
from capture_samples import (
    CLIENT,
    NAME,
    RETRIED,
    SERVER,
    TLS12,
    TLS13,
    conversation,
    ethernet,
    flights,
)
from scapy.layers.inet import TCP

GROUPS = {TLS12: "secp521r1", TLS13: "secp384r1", RETRIED: "secp256r1"}
REQUEST = (True, b"GET /trace.pcap HTTP/1.1\r\nHost: example.org\r\n\r\n")
HEADERS = (False, b"HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\n\r\n")
STARTTLS = (
    (False, b"220 mail.example ESMTP\r\n"),
    (True, b"STARTTLS\r\n"),
    (False, b"220 Go ahead, as you like\r\n"),
)
every_kind = pytest.mark.parametrize("kind", GROUPS, ids=GROUPS.get)


@pytest.fixture
def seen(save, audit):
    """The server name, group and reasons of each event."""

    def seen(packets, **options):
        events = audit(save(ethernet(packets), **options))
        return [(event["server_name"], event["group"], *event["reasons"]) for event in events]

    return seen


def from_server(packets):
    return [packet for packet in packets if packet.src == SERVER]


@every_kind
@pytest.mark.parametrize("syn", [True, False])
def test_flights_in_reverse_across_a_wrap(kind, syn, seen):
    packets = conversation(flights(kind), 60, syn, initial=(2**32 - 90, 2**32 - 90))
    turns = {}
    for packet in packets:
        turns.setdefault((packet.src, packet.ack), []).append(packet)
    assert seen([p for turn in turns.values() for p in reversed(turn)]) == [(NAME, GROUPS[kind])]


@every_kind
def test_repeated_segments_make_no_second_event(kind, seen):
    packets = conversation(flights(kind))
    twice = [packet for packet in packets for _ in range(2)]
    assert seen(twice + packets[3:]) == [(NAME, GROUPS[kind])]


@every_kind
def test_overlapping_retransmissions_in_any_order(kind, seen):
    syns, hello, *rest = conversation(flights(kind))[:3], *conversation(flights(kind))[3:]
    rest += conversation(flights(kind), 333)[3:]
    random.Random(1).shuffle(rest)
    assert seen([*syns, hello, *rest]) == [(NAME, GROUPS[kind])]


@every_kind
@pytest.mark.parametrize("syn", [True, False])
def test_the_servers_direction_alone(kind, syn, seen):
    packets = conversation(STARTTLS + flights(kind), syn=syn)
    assert seen(from_server(packets)) == [(None, GROUPS[kind])]


def test_the_clients_direction_alone_is_counted(seen, audit):
    assert seen([packet for packet in conversation(flights()) if packet.src == CLIENT]) == []
    assert "1 ClientHello with no answer" in audit.said


@every_kind
def test_a_server_hello_captured_before_its_client_hello(kind, seen):
    packets = conversation(flights(kind))
    packets[3], packets[4] = packets[4], packets[3]
    assert [event[1:] for event in seen(packets)] == [(GROUPS[kind],)]


@pytest.mark.parametrize("syn", [True, False])
@pytest.mark.parametrize("one_way", [False, True])
def test_reused_ports_give_an_event_each_time(syn, one_way, seen):
    packets = [
        packet
        for number, kind in enumerate([*GROUPS, *GROUPS])
        for packet in conversation(flights(kind), syn=syn, initial=(number << 28, 7 - number << 27))
    ]
    events = seen(from_server(packets) if one_way else packets)
    assert [event[1] for event in events] == [*GROUPS.values()] * 2


def test_a_replayed_connection_counts_again_once_it_was_closed(seen):
    packets = conversation(flights())
    packets[-1][TCP].flags = "FA"
    assert seen(packets * 2) == [(NAME, "secp521r1")] * 2


def test_a_lost_certificate_segment_does_not_matter_but_a_lost_key_exchange_does(seen):
    packets = conversation(flights(), 500)
    last = max(n for n, packet in enumerate(packets) if packet.ack == packets[4].ack)
    assert seen(packets[:6] + packets[7:]) == [(NAME, "secp521r1")]
    assert seen(packets[: last - 1] + packets[last + 1 :]) == [(NAME, None, "gap")]


def test_a_download_behind_a_hole_is_not_hoarded(seen, audit):
    packets = conversation([*flights(), (False, bytes(300_000))], 1000)
    later = conversation(flights(TLS13), port=9)
    assert seen(packets[:5] + packets[12:] + later) == [(NAME, None, "gap"), (NAME, "secp384r1")]
    assert audit.said == ""


def test_a_lost_retry_request_leaves_the_second_hello(seen):
    packets = conversation(flights(RETRIED))
    assert seen(packets[:4] + packets[5:]) == [(NAME, "secp256r1")]


def test_a_lost_server_hello_is_counted(seen, audit):
    packets = conversation(flights())
    assert seen(packets[:4] + packets[5:]) == []
    assert "1 ClientHello with no answer" in audit.said


def test_an_unfinished_handshake_says_why(seen):
    start = conversation(flights())[:5]
    reset = start[2].copy()
    reset[TCP].flags = "R"
    stranger = conversation([], port=9)
    assert seen(start) == [(NAME, None, "truncated")]
    assert seen([*start, reset]) == [(NAME, None, "aborted")]
    assert seen(start + stranger, gap=100) == [(NAME, None, "timeout")]


def test_a_short_snap_length_gives_what_was_captured(save, audit):
    frames = ethernet(conversation(flights()))
    (event,) = audit(save(frames, snap_length=200))
    assert (event["version"], event["group"], event["reasons"]) == ("TLS 1.2", None, ["truncated"])
    (event,) = audit(save(frames, snap_length=96))
    assert (event["version"], event["verdict"]) == (None, "undetermined")
    assert audit(save(frames, snap_length=60)) == []
    assert "cut too short by the snap length" in audit.said


@pytest.mark.parametrize("syn_ack_captured", [True, False])
def test_fast_open(syn_ack_captured, seen):
    syn, syn_ack, _, hello, *rest = conversation(flights())
    syn_ack[TCP].ack = rest[0].ack
    packets = [syn / bytes(hello[TCP].payload), *[syn_ack] * syn_ack_captured, *rest]
    assert seen(packets) == [(NAME, "secp521r1")]


def test_padding_that_a_middlebox_counted_as_data_is_not_the_answer(seen):
    packets = conversation(flights())
    bare = packets[4].copy()
    bare[TCP].remove_payload()
    assert seen([*packets[:4], bare / bytes(6), *packets[4:]]) == [(NAME, "secp521r1")]


def test_a_client_hello_behind_a_proxy_header(seen):
    (_, hello), *rest = flights()
    header = b"PROXY TCP4 198.51.100.7 203.0.113.9 1234 443\r\n"
    assert seen(conversation([(True, header + hello), *rest])) == [(NAME, "secp521r1")]


def test_a_client_hello_in_single_bytes_leaves_the_server_hello(seen):
    (_, hello), *rest = flights()
    assert seen(conversation([*((True, bytes([b])) for b in hello), *rest])) == [
        (None, "secp521r1")
    ]


@every_kind
@pytest.mark.parametrize("syn", [True, False])
@pytest.mark.parametrize("one_way", [False, True])
def test_a_download_of_a_capture_is_no_handshake(kind, syn, one_way, seen):
    body = [(False, data) for _, data in flights(kind)]
    packets = conversation([REQUEST, HEADERS, *body, REQUEST, HEADERS, *body[1:]], syn=syn)
    assert seen(from_server(packets) if one_way else packets) == []


def test_a_bare_transfer_that_starts_like_a_hello_is_no_handshake(seen):
    answer = flights()[1]
    assert seen(conversation([answer])) == []
    assert seen(conversation([REQUEST, answer])) == []
    assert seen(conversation([REQUEST, answer], syn=False)) == []
    assert seen(conversation([REQUEST, *((True, data) for _, data in flights()), HEADERS])) == []


def test_a_download_with_a_lost_or_late_header_is_no_handshake(seen):
    *start, headers, body = conversation([REQUEST, HEADERS, (False, flights(TLS13)[1][1][:900])])
    assert seen([*start, body]) == []
    assert seen([*start, body, headers]) == []
