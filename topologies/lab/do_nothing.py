"""An XDP program that only forwards, to compare the gate with."""

import socket
import sysconfig
from pathlib import Path

from topologies.lab.topology import Lab


def attach_do_nothing(lab: Lab) -> None:
    node, source = lab.gate.node, Path(__file__).with_name("do_nothing.bpf.c")
    headers = f"-I/usr/include/{sysconfig.get_config_var('MULTIARCH')}"
    for interface, peer in (("inside", "outside"), ("outside", "inside")):
        with node.entered():
            define = f"-DPEER={socket.if_nametoindex(peer)}"
        program = lab.directory / f"{interface}.o"
        flags = ("-O2", "-Wall", "-Wextra", "-Werror", "-target", "bpf", headers, define)
        node.run("clang-16", *flags, "-c", source, "-o", program)
        node.ip(f"link set {interface} xdpdrv object {program} section xdp")
