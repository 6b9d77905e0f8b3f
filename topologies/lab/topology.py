"""Clients, a gate and a server in a row.

    client ── [lan] ── [near] ── gate ── [far] ── server

`lan` is a bridge for several clients. `near` and `far` are impairing links.
"""

from collections.abc import Iterator
from ipaddress import ip_network
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from tlsgate.errors import TlsgateError
from topologies.lab.certificates import Certificates
from topologies.lab.gate import Gate
from topologies.lab.link import ImpairingLink
from topologies.lab.network import Network, Node
from topologies.lab.prerequisites import Deployment
from topologies.lab.switch import ONE_THREAD_PORTS, Switch
from topologies.lab.window import Window

SERVER_IP, SERVER_IP6 = "10.0.1.1", "fd00::1:1"
# The server also answers at every address of these.
INTERNET, INTERNET6 = ip_network("198.18.0.0/16"), ip_network("2001:db8::/64")
FALLBACK_HEADROOM = 62
VLAN_HEADROOM = 8
# On for clients, and for every listener, with no cookie needed.
_FAST_OPEN = 0x607


class _Hop(NamedTuple):
    node: Node
    inward: str
    outward: str


class Lab(Network):
    """The network is up when this returns. The gate is not: call `lab.gate.start()`."""

    gate: Gate
    switch: Switch
    near: ImpairingLink
    far: ImpairingLink

    def __init__(
        self, deployment: str, *, clients: int = 1, mtu: int = 1500, impaired: bool = False
    ) -> None:
        self.deployment = Deployment(deployment)
        if lack := self.deployment.lacks():
            raise TlsgateError(lack)
        super().__init__()
        self.mtu = mtu
        self.certificates = Certificates(self.directory)
        self._serial: Iterator[int] = count(1)
        try:
            names = ["client", *(f"client{number}" for number in range(2, clients + 1))]
            self.clients = [self.add_node(name) for name in names]
            self.client, self.server = self.clients[0], self.add_node("server")
            self._lay_path(impaired)
            self._address_hosts()
        except BaseException:
            self.stop()
            raise

    def new_address(self, ipv6: bool = False) -> str:
        """An address of the server that no connection has used, by which to tell one apart."""
        return str((INTERNET6 if ipv6 else INTERNET)[next(self._serial)])

    def new_port(self) -> int:
        return 10000 + next(self._serial) % 20000

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.write_text(text)
        return path

    def _lay_path(self, impaired: bool) -> None:
        gated = self.deployment is not Deployment.BARE
        names = ["near"] * impaired + ["gate"] * gated + ["far"] * impaired
        middle = [_Hop(self.add_middlebox(name), "inside", "outside") for name in names]
        path = [self._first_hop(), *middle, _Hop(self.server, "eth0", "")]
        # Only impairing links add tags.
        mtu = self.mtu + VLAN_HEADROOM * impaired
        for inner, outer in pairwise(path):
            self.wire(inner.node, inner.outward, outer.node, outer.inward, mtu)
            if self.deployment is Deployment.XDP and outer.node.name == "gate":
                inner.node.accept_xdp_frames(inner.outward)
            if self.deployment is Deployment.XDP and inner.node.name == "gate":
                outer.node.accept_xdp_frames(outer.inward)
        if impaired:
            # BMv2 queues 64 frames for a port, and may copy both directions to one. A veth, 256.
            size, near, far = 24 if self.deployment.has_switch else 128, self["near"], self["far"]
            self.near = ImpairingLink(near, "outside", Window(size, far, "inside"))
            self.far = ImpairingLink(far, "inside", Window(size, near, "outside"))
        if gated:
            self._equip_gate(self["gate"], mtu, ONE_THREAD_PORTS if impaired else (1, 2, 3))

    def _first_hop(self) -> _Hop:
        if len(self.clients) == 1:
            return _Hop(self.client, "", "eth0")
        lan = self.add_middlebox("lan")
        for client in self.clients:
            self.wire(client, "eth0", lan, client.name, self.mtu)
        return _Hop(lan, "", "uplink")

    def _equip_gate(self, node: Node, mtu: int, numbers: tuple[int, int, int]) -> None:
        if not self.deployment.has_switch:
            self.gate = Gate(node, ["--inside", "inside", "--outside", "outside"])
            return
        inside, outside, punt = numbers
        ports, options = {inside: "inside", outside: "outside"}, ["--ports", f"{inside}:{outside}"]
        if self.deployment is Deployment.SWITCH_XDP:
            self.wire(node, "punt", node, "fallback", mtu + FALLBACK_HEADROOM)
            node.accept_xdp_frames("punt")
            ports[punt] = "punt"
            options += ["--fallback-port", str(punt), "--fallback", "fallback"]
        self.switch = Switch(node, ports)
        self.switch.start()
        self.gate = Gate(node, ["--switch", self.switch.address, *options])

    def _address_hosts(self) -> None:
        if "lan" in self:
            ports = (f"link set {port} master br0" for port in self["lan"].intfNames())
            self["lan"].ip("link add br0 up type bridge mcast_snooping 0", *ports)
        for number, client in enumerate(self.clients, 1):
            self._address(client, f"10.0.0.{number}", f"fd00::{number}")
            client.ip(
                f"route add {INTERNET} via {SERVER_IP}", f"route add {INTERNET6} via {SERVER_IP6}"
            )
        self._address(self.server, SERVER_IP, SERVER_IP6)
        self.server.ip(*(f"route add local {each} dev lo" for each in (INTERNET, INTERNET6)))

    def _address(self, host: Node, ipv4: str, ipv6: str) -> None:
        host.setIP(ipv4, 16)
        host.ip(f"link set eth0 mtu {self.mtu}", f"address add {ipv6}/64 dev eth0 nodad")
        host.sysctl("net.ipv4.tcp_fastopen", _FAST_OPEN)
