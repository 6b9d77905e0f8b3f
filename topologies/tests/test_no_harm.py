"""An enforcing gate forwards all that is not an outbound handshake, and logs none of it."""

import random
import socket
import struct

import pytest

from topologies.lab import clients
from topologies.lab.frames import IPV4, IPV6, Port
from topologies.lab.servers import Server
from topologies.lab.waiting import PATIENCE
from topologies.tests.trials import FULL

MILLION = 1_000_000
# Fewer than a veth's ring or BMv2's queues hold, so that any loss is the gate's doing.
IN_FLIGHT = 50
# To and from nobody, so that the hosts' own stacks ignore the frames.
MACS = bytes.fromhex("020000000001 020000000002")
# The starts of records and hellos, each short of a whole signature.
LOOKALIKES = [bytes.fromhex(each) for each in ("160301", "160303", "150303000202", "170303")]
LOOKALIKES += [bytes.fromhex(each) for each in ("160301020001", "160303007a02", "802e01")]


@pytest.fixture
def lab(enforcing_lab):
    earlier = enforcing_lab.gate.events()
    yield enforcing_lab
    assert enforcing_lab.gate.settled_events() == earlier


def random_segments(seed, count):
    """Random addresses, ports, numbers, flags and payload, under lengths that are right."""
    generator = random.Random(seed)
    noise = generator.randbytes(1 << 24)
    for number in range(count):
        at, size = divmod(generator.getrandbits(34) % ((len(noise) - 2000) * 1024), 1024)
        payload = noise[at + 60 : at + 60 + size]
        if number % 4 == 0:
            payload = LOOKALIKES[number % len(LOOKALIKES)] + payload
        tcp = noise[at : at + 12] + b"\x50" + noise[at + 12 : at + 19] + payload
        if number % 3:
            ip = struct.pack("!2sHHHHBBH", IPV4, 0x4500, 20 + len(tcp), 0, 0x4000, 64, 6, 0)
            yield MACS + ip + noise[at + 20 : at + 28] + tcp
        else:
            ip = struct.pack("!2sIHBB", IPV6, 6 << 28, len(tcp), 6, 64)
            yield MACS + ip + noise[at + 20 : at + 52] + tcp


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("direction", ["outbound", "inbound"])
def test_random_segments_pass_byte_for_byte(lab, direction):
    count = MILLION if FULL or not lab.deployment.has_switch else 10_000
    hosts = [lab.client, lab.server][:: 1 if direction == "outbound" else -1]
    with Port(hosts[0], "eth0").socket as sender, Port(hosts[1], "eth0").socket as receiver:
        # Python's own timeouts would double the system calls.
        timeout = struct.pack("ll", int(PATIENCE), 0)
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
        segments = random_segments(direction, count)
        for _ in range(count // IN_FLIGHT):
            sent, arrived = [next(segments) for _ in range(IN_FLIGHT)], []
            for frame in sent:
                sender.send(frame)
            while len(arrived) < IN_FLIGHT:
                if (frame := receiver.recv(2048)).startswith(MACS):
                    arrived.append(frame)
            assert arrived == sent or sorted(arrived) == sorted(sent)


def test_a_capture_of_forbidden_handshakes_downloads_over_plain_http(lab):
    capture = lab.directory / "forbidden.pcap"
    tcpdump = lab.server.spawn(
        *("tcpdump", "--immediate-mode", "-U", "-Z", "root", "-i", "lo", "-w", capture, "tcp")
    )
    tcpdump.wait_for_output("listening on")
    for version in ("1.0", "1.2", "1.3") * 3:
        port = Server(lab, version, "X25519:P-256").port
        assert clients.openssl(lab, port, *clients.ALLOW_OLD_TLS, node=lab.server).answered
    tcpdump.stop()
    body = capture.read_bytes()
    assert body.count(b"\x16\x03\x01") >= 6

    copy, server = lab.directory / "copy.pcap", Server(lab, None, body=body * 20)
    url = f"http://{lab.new_address()}:{server.port}/"
    lab.client.run("curl", "--disable", "--silent", "--noproxy", "*", "--output", copy, url)
    assert copy.read_bytes() == server.body


def test_ssh(lab):
    key, port = lab.directory / "ssh-key", lab.new_port()
    lab.server.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    lab.server.run("dropbearkey", "-t", "ed25519", "-f", host_key := lab.directory / "host-key")
    # Only the server's mount namespace sees this home.
    lab.server.run("mount", "-t", "tmpfs", "-o", "mode=700", "home", home := "/mnt")
    lab.server.run("install", "-D", "-m600", f"{key}.pub", f"{home}/.ssh/authorized_keys")
    users = lab.write("passwd", f"root:x:0:0::{home}:/bin/sh\n")
    lab.server.run("mount", "--bind", users, "/etc/passwd")
    lab.server.spawn(
        *("dropbear", "-F", "-E", "-s", "-r", host_key, "-p", port, "-P", lab.directory / "pid"),
        listens_on=port,
    )
    text = random.Random(22).randbytes(500_000).hex()
    echo = lab.client.run(
        *("ssh", "-F", "none", "-i", key, "-p", port, "-o", "StrictHostKeyChecking=no"),
        *("-o", f"UserKnownHostsFile={lab.directory}/known-hosts", "-o", "IdentityAgent=none"),
        *(f"root@{lab.server.IP()}", "cat"),
        input=text,
    )
    assert echo.stdout == text


@pytest.mark.parametrize("version", ["1.0", "1.2", "1.3"])
def test_a_forbidden_server_on_the_inside_is_reached_from_outside(lab, version):
    server = Server(lab, version, "X25519", chain=lab.certificates.long_chain, node=lab.client)
    for address in (lab.client.IP(), "fd00::1"):
        attempt = clients.openssl(
            lab, server.port, *clients.ALLOW_OLD_TLS, node=lab.server, address=address
        )
        assert attempt.outcome == "served" and server.body.decode() in attempt.output
