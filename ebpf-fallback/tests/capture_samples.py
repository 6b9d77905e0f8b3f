"""Connections to reshape, and every wrapping in which a capture may hold their packets."""

import struct
import tempfile
from functools import cache
from ipaddress import ip_address
from pathlib import Path

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.geneve import GENEVE, GeneveOptions
from scapy.contrib.gtp import GTP_U_Header, GTPPDUSessionContainer
from scapy.contrib.mpls import MPLS, EoMCW
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrHopByHop
from scapy.layers.l2 import GRE, LLC, SNAP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Dot3, Ether
from scapy.layers.l2tp import L2TP
from scapy.layers.ppp import PPPoE
from scapy.layers.vxlan import VXLAN

from bench.handshakes import Kind, Peers
from topologies.lab.certificates import Certificates

NAME = "confidential.example"
CLIENT, SERVER = "192.0.2.17", "203.0.113.9"
CLIENT6, SERVER6 = "2001:db8:17::17", "2001:db8:9::9"
MACS = {"src": "02:5e:c4:e7:00:01", "dst": "02:5e:c4:e7:00:02"}
TLS13, TLS12 = Kind("TLSv1.3", "P-384"), Kind("TLSv1.2", "P-521")
RETRIED = Kind("TLSv1.3", "P-256", offers="X25519")
CHOICE = ("version_id", "cipher_suite_id", "group_id", "dh_bits", "resumed", "verdict", "transport")

_SCRATCH = tempfile.TemporaryDirectory(prefix="tlsgate-captures-")
CERTIFICATES = Certificates(Path(_SCRATCH.name))


@cache
def flights(kind=TLS12, name=NAME, **server_settings):
    return tuple(Peers(kind, CERTIFICATES.long_chain, **server_settings).connect(name))


def conversation(flights, size=1400, syn=True, initial=(1000, 5000), port=40000, ipv6=False):
    """IP packets. `initial` holds the client's and the server's first sequence number."""
    sent = {True: initial[0], False: initial[1]}
    hosts = {True: CLIENT6 if ipv6 else CLIENT, False: SERVER6 if ipv6 else SERVER}
    ports = {True: port, False: 443}
    steps = [(True, "S", b""), (False, "SA", b""), (True, "A", b"")] if syn else []
    for from_client, data in flights:
        steps += [(from_client, "A", data[at : at + size]) for at in range(0, len(data), size)]
    packets = []
    for sender, flags, data in steps:
        ip = (IPv6 if ipv6 else IP)(src=hosts[sender], dst=hosts[not sender])
        acknowledged = sent[not sender] if "A" in flags else 0
        tcp = TCP(sport=ports[sender], dport=ports[not sender], flags=flags)
        tcp.seq, tcp.ack = sent[sender], acknowledged
        packets.append(ip / tcp / data if data else ip / tcp)
        sent[sender] = (sent[sender] + len(data) + ("S" in flags)) % 2**32
    return packets


def ethernet(packets):
    return [bytes(Ether(**MACS) / packet) for packet in packets]


def pcapng(frames, order="<"):
    """Gives each pair of link type and frame an interface with a snap length of its own, whose
    clock counts nanoseconds from 2027-01-02. A frame's time is its number in milliseconds."""

    def block(kind, layout, *fields, data=b""):
        body = struct.pack(order + layout, *fields) + data + bytes(-len(data) % 4)
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    blocks = [block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1), block(4, "I", 0)]
    for number, (link_type, frame) in enumerate(frames):
        clock = (9, 1, 9, 14, 8, 1_798_848_000)
        blocks.append(block(1, "H2xI HHB3x HHq 4x", link_type, 65535 + number, *clock))
        blocks.append(block(6, "5I", number, 0, number * 10**6, len(frame), len(frame), data=frame))
    return b"".join(blocks)


def choices(events):
    return sorted(str([event[key] for key in CHOICE]) for event in events)


def identities(events):
    """The names and addresses in these events, as they would stand in a packet."""
    names = {event["server_name"].encode() for event in events if event["server_name"]}
    hosts = {ip_address(event[key]) for event in events for key in ("client_ip", "server_ip")}
    # Addresses that are mostly zeros cannot be told from zeroed bytes.
    return names | {host.packed for host in hosts if sum(map(bool, host.packed)) > 2}


_ETHER = Ether(**MACS)
_OUTER = _ETHER / IP(src="198.51.100.1", dst="198.51.100.2")
_OUTER6 = _ETHER / IPv6(src="2001:db8:aaaa::1", dst="2001:db8:aaaa::2")
_SNAP = LLC(dsap=0xAA, ssap=0xAA, ctrl=3) / SNAP()
_PPP = b"\xff\x03\x00\x21"


def _udp(port):
    return _OUTER / UDP(sport=50000, dport=port)


def _behind(header):
    return lambda ip: header + bytes(ip) if isinstance(header, bytes) else header / ip


def _with_options(ip):
    return _ETHER / IP(src=ip.src, dst=ip.dst, options=[IPOption_NOP()] * 8) / ip.payload


def _without_length(ip):
    return _ETHER / IP(src=ip.src, dst=ip.dst, len=0) / ip.payload


# A link type, and what makes a frame of an IPv4 packet.
WRAPPINGS = {
    "ethernet": (1, _behind(_ETHER)),
    "padding and checksum": (1, lambda ip: bytes(_ETHER / ip) + b"\x16" * 10),
    "ipv4 options": (1, _with_options),
    "ipv4 length 0": (1, _without_length),
    "linux cooked": (113, _behind(CookedLinux())),
    "linux cooked v2": (276, _behind(CookedLinuxV2())),
    "raw": (101, bytes),
    "raw ipv4": (228, bytes),
    "loopback": (0, _behind(b"\x02\0\0\0")),
    "openbsd loopback": (108, _behind(b"\0\0\0\x02")),
    "ppp": (9, _behind(_PPP)),
    "compressed ppp": (9, _behind(b"\x21")),
    "ppp with direction": (204, _behind(b"\x01" + _PPP)),
    "cisco hdlc": (104, _behind(b"\x0f\x00\x08\x00")),
    "pflog": (117, _behind(b"\x3d\x02" + bytes(62))),
    "nflog": (239, lambda ip: struct.pack("<4xHH4xHH", 8, 1, 4 + len(ip), 9) + bytes(ip)),
    "ppi": (192, lambda ip: struct.pack("<2xHI", 8, 1) + bytes(_ETHER / ip)),
    "wifi": (127, _behind(RadioTap() / Dot11(type=2, subtype=8) / Dot11QoS() / _SNAP)),
    "fddi": (10, lambda ip: bytes(13) + bytes(_SNAP / ip)),
    "snap": (1, _behind(Dot3(**MACS) / _SNAP)),
    "vlan": (1, _behind(_ETHER / Dot1Q(vlan=7))),
    "three vlans": (1, _behind(_ETHER / Dot1AD(vlan=5) / Dot1Q(vlan=6) / Dot1Q(vlan=7))),
    "mpls": (1, _behind(_ETHER / MPLS(s=0) / MPLS(s=1))),
    "pseudowire": (1, _behind(_ETHER / MPLS(s=1) / EoMCW() / _ETHER)),
    "bare pseudowire": (1, _behind(_ETHER / MPLS(s=1) / _ETHER)),
    "pppoe": (1, lambda ip: _ETHER / PPPoE() / (_PPP[2:] + bytes(ip))),
    "gre": (1, _behind(_OUTER / GRE(chksum_present=1, key_present=1, seqnum_present=1))),
    "gre bridging": (1, _behind(_OUTER6 / GRE() / _ETHER)),
    "erspan 1": (1, _behind(_OUTER / GRE(proto=0x88BE) / _ETHER)),
    "erspan 2": (1, _behind(_OUTER / GRE(proto=0x88BE, seqnum_present=1) / ERSPAN_II() / _ETHER)),
    "erspan 3": (1, _behind(_OUTER / GRE(proto=0x22EB) / ERSPAN_III() / _ETHER)),
    "vxlan": (1, _behind(_udp(4789) / VXLAN(flags=8) / _ETHER)),
    "vxlan-gpe": (1, _behind(_udp(4790) / VXLAN(flags=12, NextProtocol=1))),
    "geneve": (1, _behind(_udp(6081) / GENEVE(options=[GeneveOptions(data=bytes(8))]) / _ETHER)),
    "gtp": (1, _behind(_udp(2152) / GTP_U_Header(S=1))),
    "gtp of 5g": (1, _behind(_udp(2152) / GTP_U_Header() / GTPPDUSessionContainer())),
    "l2tp": (1, lambda ip: _udp(1701) / L2TP(version=2) / (_PPP + bytes(ip))),
    "tzsp": (1, lambda ip: _udp(37008) / (b"\1\0\0\1\0\x0a\1\0\1" + bytes(_ETHER / ip))),
    "ip in ip": (1, _behind(_OUTER)),
    "ip in ipv6": (1, _behind(_OUTER6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt(nh=4))),
}
