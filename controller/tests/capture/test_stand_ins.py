"""QUIC and DTLS handshakes in an anonymized dataset."""

import subprocess

import pytest
from capture_samples import CLIENT, SERVER, choices
from datagram_samples import (
    CERTIFICATE,
    HELLO_DONE,
    KEY_EXCHANGE,
    SERVER_HELLO,
    Initials,
    fragment,
    key_exchange,
    record,
    server_hello,
    tls13_hello,
    vector,
)
from scapy.layers.inet import IP, UDP

TO_SERVER = IP(src=CLIENT, dst=SERVER) / UDP(sport=50000, dport=443)
TO_CLIENT = IP(src=SERVER, dst=CLIENT) / UDP(sport=443, dport=50000)


def ffdhe3072():
    make = "openssl genpkey -genparam -algorithm DH -pkeyopt group:ffdhe3072 | openssl asn1parse"
    printed = subprocess.run(make, shell=True, check=True, capture_output=True, text=True).stdout
    return bytes.fromhex(printed.splitlines()[1].rpartition(":")[2])


def full(suite, kind, body):
    hello = fragment(SERVER_HELLO, 0, server_hello(suite, 0xFEFD))
    return hello + fragment(CERTIFICATE, 1, b"secret certificate") + fragment(kind, 2, body)


def test_dtls_keeps_each_kind_of_key_exchange(save, audit, extract):
    answers = [
        full(0xC02F, KEY_EXCHANGE, key_exchange(24)),
        full(0xC02F, KEY_EXCHANGE, b"\x01 secret curve"),
        full(0xC037, KEY_EXCHANGE, vector(2, b"secret hint") + key_exchange(23)),
        full(0x009E, KEY_EXCHANGE, vector(2, ffdhe3072())),
        full(0x009E, KEY_EXCHANGE, vector(2, b"\x05" + b"secret prime" * 10)),
        full(0x009C, HELLO_DONE, b""),
        fragment(SERVER_HELLO, 0, server_hello(0xC02F, 0xFEFD)) + record(20, b"\x01", 1),
        fragment(SERVER_HELLO, 0, tls13_hello(29, dtls=True)),
        fragment(SERVER_HELLO, 0, server_hello(0xC02F, 0xFEFF)),
    ]
    capture = save([TO_CLIENT / answer for answer in answers], link_type=101)
    originals, dataset = audit(capture), extract(capture, "--anonymize")
    assert len(originals) == len(answers) and originals[3]["group"] == "ffdhe3072"
    assert choices(dataset.events) == choices(originals)
    assert b"secret" not in dataset.content


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_quic_keeps_its_name_unless_anonymized(options, save, extract):
    packets = []
    for group in 29, 0x11EC:
        initials = Initials()
        packets += [TO_SERVER / initials.hello(), TO_CLIENT / initials.answer(group)]
    dataset = extract(save(packets, link_type=101), *options)
    name = None if options else "server.test"
    found = [(event["server_name"], event["group"]) for event in dataset.events]
    assert found == [(name, "x25519"), (name, "X25519MLKEM768")]
    assert (initials.first_id in dataset.content) == (not options)
