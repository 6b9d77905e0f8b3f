"""Whether interfaces can carry the XDP programs, and hand them frames as they were on the wire."""

from collections.abc import Generator

from tlsgate.doctor.link import Link
from tlsgate.doctor.netlink import XdpFeature, xdp_features
from tlsgate.doctor.remarks import Remark, Remarks, fault, note, ok
from tlsgate.errors import TlsgateError
from tlsgate.native.gate import RETURN_HEADER
from tlsgate.running.config import XdpConfig
from tlsgate.running.interface import Interface

# What is left of a page after XDP's headroom, the kernel's tail and an Ethernet header with tags.
_LARGEST_SINGLE_BUFFER_MTU = 3498
_NATIVE_MODE = 1
_XDP_MODES = {1: "xdpdrv", 2: "xdpgeneric", 3: "xdpoffload"}
_ALTERING = {"rx-vlan-offload": "rxvlan", "large-receive-offload": "lro"}
_UNFINISHING = {
    "tx-checksumming": "tx",
    "tcp-segmentation-offload": "tso",
    "tx-vlan-offload": "txvlan",
}


def _turn(link: Link, features: list[str], state: str) -> str:
    return link.command("ethtool", "-K", link.name, *(w for f in features for w in (f, state)))


def _active(link: Link, features: dict[str, str]) -> list[str]:
    return [short for name, short in features.items() if link.offloads[name]["active"]]


def _state(link: Link) -> Remarks:
    if "UP" not in link.facts["flags"]:
        yield fault(f"{link.name} is down", link.set("up"))
    elif "LOWER_UP" not in link.facts["flags"]:
        yield fault(f"{link.name} has no carrier", "check its cable, and bring the other end up")


def _program(link: Link) -> Remarks:
    for attached in link.facts.get("xdp", {}).get("attached", []):
        mode, name = attached["mode"], attached["prog"].get("name", "")
        if mode == _NATIVE_MODE and "tag" not in attached["prog"]:
            yield note(f"{link.name} has an XDP program, and only root can see whose")
        elif mode != _NATIVE_MODE or not name.startswith("tlsgate_"):
            text = f"{link.name} has another XDP program ({name or attached['prog']['id']})"
            yield fault(text, link.set(_XDP_MODES[mode], "off"))


def _driver(link: Link, needed: XdpFeature) -> Remarks:
    features = xdp_features(link.facts["ifindex"])
    if features is None:
        yield note(f"this kernel does not tell whether the driver of {link.name} has native XDP")
    elif needed not in features:
        yield fault(
            f"the driver of {link.name} has no native XDP"
            + " with redirects" * (XdpFeature.BASIC in features),
            "use a card whose driver has it; a VLAN or a bridge device will not do",
        )
    elif link.mtu > _LARGEST_SINGLE_BUFFER_MTU and XdpFeature.MULTI_BUFFER not in features:
        yield fault(
            f"the driver of {link.name} has no XDP for an MTU of {link.mtu}",
            link.set("mtu", str(_LARGEST_SINGLE_BUFFER_MTU)),
        )


def _offloads(link: Link) -> Remarks:
    active = _active(link, _ALTERING)
    if fixed := _active(link, {n: s for n, s in _ALTERING.items() if link.offloads[n]["fixed"]}):
        yield fault(
            f"{link.name} alters frames before XDP sees them ({', '.join(fixed)}), and always will",
            "use a card that can turn this off",
        )
    elif active and "xdp" in link.facts:
        yield fault(f"{link.name} alters frames before XDP sees them", _turn(link, active, "off"))
    elif active:
        yield note(f"run will turn off {' and '.join(active)} on {link.name}")


def _peer(link: Link, carries_hosts: bool) -> Remarks:
    if not (peer := link.peer()):
        yield note(f"the other end of {link.name} is in a namespace out of sight")
        return
    subject = f"{peer.name}, the other end of {link.name},"
    if "xdp" not in peer.facts and not peer.offloads["generic-receive-offload"]["active"]:
        yield fault(f"{subject} takes no frames from XDP", _turn(peer, ["gro"], "on"))
    if carries_hosts and (active := _active(peer, _UNFINISHING)):
        yield fault(
            f"{subject} leaves checksums, segments or tags to a card that is not there",
            _turn(peer, active, "off"),
        )
    if peer.mtu < link.mtu and not carries_hosts:
        yield fault(f"{subject} has an MTU of only {peer.mtu}", peer.set("mtu", str(link.mtu)))


def _interface(name: str, forwards: bool) -> Generator[Remark, None, Link | None]:
    try:
        index = Interface(name).index
    except TlsgateError as error:
        yield fault(str(error), "see which there are with: ip link")
        return None
    link = Link(index)
    needed = XdpFeature.BASIC | XdpFeature.REDIRECT if forwards else XdpFeature.BASIC
    remarks = [*_state(link), *_program(link), *_driver(link, needed), *_offloads(link)]
    if link.is_veth:
        remarks += _peer(link, forwards)
    if forwards and (addresses := link.addresses):
        text = (
            f"{name} has the address {addresses[0]}, at which the gate would cut this machine off"
        )
        remarks.append(fault(text, "move the address to an interface that is not the gate's"))
    if not any(remark.mend for remark in remarks):
        yield ok(f"{name} is up and fit for XDP")
    yield from remarks
    return link


def check_pair(config: XdpConfig) -> Remarks:
    inside = yield from _interface(config.inside, forwards=True)
    outside = yield from _interface(config.outside, forwards=True)
    if inside and outside and inside.mtu != outside.mtu:
        narrow, wide = sorted((inside, outside), key=lambda link: link.mtu)
        yield fault(
            f"{narrow.name} has an MTU of {narrow.mtu}, too small for the frames of {wide.name}",
            narrow.set("mtu", str(wide.mtu)),
        )


def check_fallback(name: str, data_mtu: int) -> Remarks:
    link = yield from _interface(name, forwards=False)
    if link and link.mtu < (needed := data_mtu + RETURN_HEADER.size):
        yield fault(
            f"{name} has an MTU of {link.mtu}, and punts from links of {data_mtu} need {needed}",
            f"{link.set('mtu', str(needed))}, and the same at the switch's end",
        )
