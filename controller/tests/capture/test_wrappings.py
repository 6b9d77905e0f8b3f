"""Link types, tunnels and IP fragments."""

import random

import pytest
from capture_samples import CLIENT, NAME, SERVER, SERVER6, WRAPPINGS, conversation, flights
from scapy.layers.inet import IP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, fragment6

RAW = 101


def the_handshake(events):
    (event,) = events
    assert (event["server_name"], event["group"]) == (NAME, "secp521r1")
    return event


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_innermost_connection_is_judged_and_extracted(name, save, audit, extract):
    link_type, wrap = WRAPPINGS[name]
    capture = save(map(wrap, conversation(flights()[:2])), link_type=link_type)
    event = the_handshake(audit(capture))
    assert (event["client_ip"], event["server_ip"]) == (CLIENT, SERVER)
    assert event["vlan"] == (7 if "vlan" in name else None)
    assert audit.said == ""
    assert extract(capture).events == [event]


def test_fragments_are_put_together_in_any_order(save, audit):
    frames = []
    for number, packet in enumerate(conversation(flights())):
        packet.id = number
        pieces = fragment(packet, 64)
        frames += random.Random(number).sample(pieces, len(pieces))
    the_handshake(audit(save(frames, link_type=RAW)))
    assert audit.said == ""


def test_ipv6_fragments_are_put_together(save, audit):
    frames = []
    for number, packet in enumerate(conversation(flights(), ipv6=True)):
        whole = (
            IPv6(src=packet.src, dst=packet.dst) / IPv6ExtHdrFragment(id=number) / packet.payload
        )
        frames += reversed(fragment6(whole, 200))
    assert the_handshake(audit(save(frames, link_type=RAW)))["server_ip"] == SERVER6


def test_fragments_within_fragments_are_put_together(save, audit):
    inner = [piece for packet in conversation(flights()[:2]) for piece in fragment(packet, 512)]
    outer = [
        piece
        for packet in inner
        for piece in fragment(IP(src="10.0.0.1", dst="10.0.0.2") / bytes(packet), 256)
    ]
    for piece in outer:
        piece.proto = 4
    the_handshake(audit(save(outer, link_type=RAW)))


def test_first_fragments_alone_give_what_they_hold(save, audit):
    firsts = []
    for number, packet in enumerate(conversation(flights()[:2])):
        packet.id = number
        firsts.append(fragment(packet, 800)[0])
    (event,) = audit(save(firsts, link_type=RAW))
    assert (event["version"], event["server_name"]) == ("TLS 1.2", NAME)
    assert "IP packets with a fragment missing" in audit.said


def test_an_unknown_link_type_is_not_taken_for_a_clean_capture(save, audit):
    capture = save(conversation(flights()), link_type=189)
    assert audit(capture, status=2) == []
    assert "link type" in audit.said
