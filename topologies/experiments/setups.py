"""The networks that the paper's evaluation compares."""

import socket
import sysconfig
from contextlib import ExitStack
from pathlib import Path

from topologies.experiments.results import runnable
from topologies.lab.prerequisites import Deployment
from topologies.lab.topology import Lab

BARE, DO_NOTHING = "bare link", "do-nothing XDP"
# The lines of `xdp` and the do-nothing program overlap, so their styles differ too.
STYLES = {
    BARE: "k:",
    DO_NOTHING: "C7--",
    "xdp": "C0-",
    "switch-xdp": "C1-",
    "switch-controller": "C2-",
}


def build_all(stack: ExitStack) -> tuple[dict[str, Lab], dict[str, Lab]]:
    """The two references and the deployments, whose gates are not yet started."""
    deployments = runnable(Deployment.XDP, Deployment.SWITCH_XDP, Deployment.SWITCH_CONTROLLER)
    references = {BARE: stack.enter_context(Lab("bare"))}
    references[DO_NOTHING] = stack.enter_context(Lab("xdp"))
    _attach_do_nothing(references[DO_NOTHING])
    return references, {str(each): stack.enter_context(Lab(each)) for each in deployments}


def _attach_do_nothing(lab: Lab) -> None:
    node, source = lab.gate.node, Path(__file__).with_name("do_nothing.bpf.c")
    headers = f"-I/usr/include/{sysconfig.get_config_var('MULTIARCH')}"
    for interface, peer in (("inside", "outside"), ("outside", "inside")):
        with node.entered():
            define = f"-DPEER={socket.if_nametoindex(peer)}"
        program = lab.directory / f"{interface}.o"
        flags = ("-O2", "-Wall", "-Wextra", "-Werror", "-target", "bpf", headers, define)
        node.run("clang-16", *flags, "-c", source, "-o", program)
        node.ip(f"link set {interface} xdpdrv object {program} section xdp")
