"""Datasets hold the handshakes and nothing else; anonymized ones name nobody."""

import gzip
import os
import random
import resource
import signal
import ssl
import subprocess
import sys
from ipaddress import ip_address

import pytest
from capture_samples import (
    CERTIFICATES,
    MACS,
    NAME,
    RETRIED,
    TLS12,
    TLS13,
    WRAPPINGS,
    choices,
    conversation,
    ethernet,
    flights,
    identities,
)
from scapy.utils import rdpcap

from bench.handshakes import Kind
from tlsgate.cli import main
from topologies.lab.prerequisites import TLSGATE

SECRET = b"EHLO secret-laptop.example\r\n"
KINDS = [TLS13, RETRIED, TLS12, Kind("TLSv1.2", resumed=True), Kind("TLSv1.3", resumed=True)]


def leaks(dataset, some_flights, originals):
    """Names, addresses, and any run of high-entropy or certificate bytes that got through."""
    found = [secret for secret in identities(originals) if secret in dataset.content]
    found += [
        mac for mac in MACS.values() if bytes.fromhex(mac.replace(":", "")) in dataset.content
    ]
    streams = {}
    for packet in (packet for file in dataset.files for packet in rdpcap(str(file))):
        stream = streams.setdefault(packet.sport, {})
        stream |= {
            packet.seq + at: byte for at, byte in enumerate(bytes(packet["TCP"].payload)) if byte
        }
    kept = b"".join(
        bytes(s.get(at, 0) for at in range(min(s), max(s) + 1)) for s in streams.values() if s
    )
    pem = CERTIFICATES.long_chain.read_text().split("-----END CERTIFICATE-----")[0]
    secrets = [NAME.encode(), SECRET, ssl.PEM_cert_to_DER_cert(f"{pem}-----END CERTIFICATE-----")]
    # The client's random and session id, and all that follows the handshake.
    secrets += [some_flights[0][1][11:76], *(data[5:] for _, data in some_flights[-2:])]
    pieces = {secret[at : at + 6] for secret in secrets for at in range(len(secret) - 5)}
    return found + [piece for piece in pieces if 0 not in piece and piece in kept]


def test_only_handshake_packets_are_kept_and_unchanged(save, extract):
    frames = ethernet(conversation([(True, SECRET), (False, b"220 Ready\r\n"), *flights(TLS13)]))
    dataset = extract(save(frames))
    assert [bytes(packet) for packet in rdpcap(str(dataset.files[0]))] == frames[5:7]


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("size", [29, 1400])
@pytest.mark.parametrize("shuffled", [False, True])
def test_anonymized_handshakes_keep_their_choices_and_name_nobody(
    kind, size, shuffled, save, audit, extract
):
    packets = conversation(
        [(True, SECRET), (False, b"220 Go\r\n"), *flights(kind)], size, ipv6=shuffled
    )
    if shuffled:
        packets[6:] = random.Random(size).sample(packets[6:] * 2, 2 * len(packets[6:]))
    capture = save(ethernet(packets))
    originals, dataset = audit(capture), extract(capture, "--anonymize")
    assert choices(dataset.events) == choices(originals) != []
    assert leaks(dataset, flights(kind), originals) == []


@pytest.mark.parametrize("name", ["three vlans", "vxlan", "gre bridging", "linux cooked"])
def test_tags_and_tunnel_headers_are_dropped(name, save, audit, extract):
    link_type, wrap = WRAPPINGS[name]
    capture = save(map(wrap, conversation(flights())), link_type=link_type)
    dataset = extract(capture, "--anonymize")
    assert leaks(dataset, flights(), audit(capture)) == []
    for packet in rdpcap(str(dataset.files[0])):
        assert [layer.__name__ for layer in packet.layers()][:3] == ["Ether", "IP", "TCP"]
        assert bytes(packet)[:12] == bytes(12)


def test_early_data_and_plaintext_behind_a_hello_are_dropped(save, extract):
    (_, hello), (_, answer), *_ = flights(TLS13)
    early = b"\x17\x03\x03" + len(SECRET).to_bytes(2) + SECRET
    packets = conversation([(True, hello + early), (True, early), (False, answer)])
    packets += conversation([(True, hello + SECRET), (False, SECRET)], port=1)
    dataset = extract(save(ethernet(packets)), "--anonymize")
    sizes = [len(packet["TCP"].payload) for packet in rdpcap(str(dataset.files[0]))]
    assert sizes == [len(hello), 5 + int.from_bytes(answer[3:5]), len(hello)]


def test_a_hello_with_any_byte_damaged_gives_away_no_name(save, extract):
    (_, hello), *_ = flights()
    packets = [
        conversation([(True, hello[:at] + bytes([byte]) + hello[at + 1 :])], syn=False, port=port)[
            0
        ]
        for port, (at, byte) in enumerate(
            (at, byte) for at in range(hello.index(NAME.encode())) for byte in (0, 1, 10, 0x7E)
        )
    ]
    content = extract(save(packets, link_type=101), "--anonymize").content
    assert not any(NAME[at : at + 6].encode() in content for at in range(len(NAME) - 5))


def test_a_servers_own_prime_is_zeroed_but_keeps_its_size(save, extract):
    prime = b"\xc1" + random.Random(0).randbytes(127)
    hello = b"\x02\0\0\x26\x03\x03" + bytes(33) + b"\x00\x9e\0"
    messages = hello + b"\x0c\0\0\x82\0\x80" + prime
    answer = b"\x16\x03\x03" + len(messages).to_bytes(2) + messages
    dataset = extract(save(ethernet(conversation([flights()[0], (False, answer)]))), "--anonymize")
    assert [event["dh_bits"] for event in dataset.events] == [1024]
    assert not any(prime[at : at + 4] in dataset.content for at in range(124))


def test_addresses_follow_the_key(save, extract, tmp_path):
    capture = save(ethernet(conversation(flights()) + conversation(flights(), ipv6=True)))
    key = tmp_path / "key"

    def addresses(*options):
        events = extract(capture, "--anonymize", *options).events
        return [event[side] for event in events for side in ("client_ip", "server_ip")]

    first = addresses("--key-file", key)
    assert [ip_address(each).version for each in first] == [4, 4, 6, 6] and len(set(first)) == 4
    assert key.stat().st_mode & 0o777 == 0o600
    key.write_text(key.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert addresses("--key-file", key) == first
    assert not set(first) & {*addresses(), *addresses("--key-file", tmp_path / "other")}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("{capture} --key-file key", "without --anonymize"),
        ("{capture} --anonymize --key-file out/key", "outside the dataset"),
        ("{capture} --anonymize --key-file short", "at least 16"),
        ("{capture} --interface lo", "either"),
        ("{capture} --duration 5", "needs an --interface"),
        ("--interface no-such-link", "cannot capture on no-such-link"),
        ("absent.pcap", "No such file"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(
    options, cause, save, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short").write_text("password\n")
    assert main(["extract", "-o", "out", *options.format(capture=save([])).split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_files_are_hourly_private_and_never_overwritten(save, audit, tmp_path):
    frames = ethernet(p for n in range(2) for p in conversation(flights()[:2], syn=False, port=n))
    capture, folder = save(frames, start=1_798_880_398, gap=1), tmp_path / "out"
    for _ in range(2):
        assert main(["extract", str(capture), "-o", str(folder)]) == 0
    hours = ["08", "08_002", "09", "09_002"]
    files = sorted(folder.iterdir())
    assert [file.name for file in files] == [f"handshakes-2027-01-02T{h}.pcap.gz" for h in hours]
    assert {path.stat().st_mode & 0o77 for path in (folder, *files)} == {0}
    assert audit(files[0], files[2]) == audit(files[1], files[3]) == audit(capture)


def test_a_failed_write_is_an_error(save, tmp_path):
    command = [TLSGATE, "extract", save(ethernet(conversation(flights()))), "-o", tmp_path / "out"]
    run = subprocess.run(
        command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 2 and run.stderr.endswith(".pcap.gz: File too large\n")


_SEND = """
import socket, sys
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind(("near", 0))
for frame in sys.argv[1:]:
    link.send(bytes.fromhex(frame))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="capturing needs root")
@pytest.mark.parametrize("interface", ["far", "any"])
def test_an_interface_is_captured_until_a_signal(interface, audit, tmp_path):
    wire = "ip link add near up type veth peer far && ip link set far up && exec $@"
    command = ["unshare", "--net", "sh", "-c", wire, "-", TLSGATE, "extract", "-i", interface]
    frames = [frame.hex() for frame in ethernet(conversation(flights()))]
    with subprocess.Popen([*command, "-o", tmp_path], stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr.readline() == f"tlsgate: capturing on {interface}\n".encode()
            inside = ["nsenter", f"--net=/proc/{process.pid}/ns/net"]
            subprocess.run([*inside, sys.executable, "-c", _SEND, *frames], check=True)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    files = sorted(tmp_path.iterdir())
    assert all(gzip.decompress(file.read_bytes()) for file in files)
    assert [(event["server_name"], event["group"]) for event in audit(*files)] == [
        (NAME, "secp521r1")
    ]
