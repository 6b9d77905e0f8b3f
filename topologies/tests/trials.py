"""Runs many real handshakes at once across impairing links, and holds each to the promises."""

import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

from topologies.lab import clients
from topologies.lab.certificates import SERVER_NAME
from topologies.lab.frames import FIN, RST, Segment, untagged
from topologies.lab.impairment import Impairment
from topologies.lab.servers import Server, openssl_server
from topologies.lab.waiting import wait_until

# Whether BMv2, which is slow, gets as much traffic as XDP.
FULL = bool(os.environ.get("TLSGATE_FULL_TESTS"))
NO_EVENT = "no event"
_uninspected = defaultdict(set)


@dataclass(frozen=True)
class Peers:
    """A client and a server, and what the gate should make of their handshake."""

    client: Callable
    version: str
    group: str
    allowed: bool
    long_chain: bool = False
    ciphers: str = "DEFAULT"
    preamble: str | None = None
    options: tuple = ()
    program: object = None  # an OpenSSL of its own for both ends

    def __repr__(self):
        details = [self.long_chain and "long chain", self.preamble, *self.options, self.ciphers]
        words = [self.client.__name__, self.version, self.group, *filter(None, details)]
        return " ".join(words).removesuffix(" DEFAULT")


@dataclass
class Trial:
    """`far` holds impairments between gate and server, `near` between client and gate."""

    peers: Peers
    far: dict[str, Impairment] = field(default_factory=dict)
    near: dict[str, Impairment] = field(default_factory=dict)
    ipv6: bool = False
    vlans: tuple[int, ...] = ()
    name_is_readable: bool = field(default=True, repr=False)

    def run(self, lab, server):
        peers, self.server, self.address = self.peers, server, lab.new_address(self.ipv6)
        self.lab = lab
        self.far_side = lab.far.impair(self.address, vlans=self.vlans, **self.far)
        self.near_side = lab.near.impair(self.address, vlans=self.vlans, **self.near)
        settings = {"address": self.address}
        settings |= {"preamble": peers.preamble} if peers.preamble else {}
        settings |= {"program": peers.program} if peers.program else {}
        port = self.server if peers.program else self.server.port
        self.attempt = peers.client(lab, port, *peers.options, **settings)

    @property
    def streams(self):
        sides = (self.near_side, self.far_side)
        return [stream for side in sides for stream in (side.to_client, side.to_server)]

    def did(self, what):
        return sum(stream.done[what] for stream in self.streams)

    def segments_to_client(self):
        return [Segment.of(untagged(frame)) for frame in self.near_side.out_of_gate]

    def __str__(self):
        return f"{self.address} {self!r}, whose client ended with {self.attempt.output[-150:]!r}"

    def faults(self, events, enforcing):
        passes = self.peers.allowed or not enforcing
        if self.attempt.outcome != ("served" if passes else "refused"):
            yield f"the client was {self.attempt.outcome}"
        if not self.peers.program:
            if [visit.completed for visit in self.server.visits_at(self.address)] != [passes]:
                yield f"the server saw {self.server.visits_at(self.address)}"
            if not all(visit.ended for visit in self.server.visits_at(self.address)):
                yield "the server was left hanging"
        elif not passes and not self._server_was_told():
            yield "the server was left hanging"
        if not enforcing:
            near, far = self.near_side, self.far_side
            for sent, arrived in (near, far), (far, near):
                if sent.into_gate != arrived.out_of_gate:
                    yield f"{len(sent.into_gate)} frames in, {len(arrived.out_of_gate)} others out"
        yield from self._event_faults(events, passes, enforcing)

    def _server_was_told(self):
        frames = self.far_side.out_of_gate
        return any(Segment.of(untagged(frame)).flags & (FIN | RST) for frame in frames)

    def _hello_found_no_room(self):
        """Its first segment was dropped and counted, so the later ones went ahead of it."""
        sent, passed = (
            next(frame for frame in frames if Segment.of(untagged(frame)).payload)
            for frames in (self.near_side.into_gate, self.far_side.out_of_gate)
        )
        return sent != passed and self.lab.gate.counters()["no_room"] > 0

    def _event_faults(self, events, passes, enforcing):
        if len(events) != 1:
            yield f"several events: {events}" if events else NO_EVENT
            return
        [event] = events
        verdicts = ["compliant" if self.peers.allowed else "violation"]
        # A gate that only watches cannot wait for bytes that are out of order.
        if not enforcing and (self.did("lost") or self.did("reversed")):
            verdicts.append("undetermined")
        names = [SERVER_NAME]
        if not event["server_name"] and (not self.name_is_readable or self._hello_found_no_room()):
            names.append(None)
        if (
            event["verdict"] not in verdicts
            or event["action"] != ("allowed" if passes else "blocked")
            or event["server_name"] not in names
            or event["vlan"] not in (self.vlans or [None])
        ):
            yield f"a wrong event: {event}"


def hold_to_promises(lab, trials, at_once=24):
    """Promises 1, 3 and 4 when the gate enforces; 2 and 4 when it monitors."""
    shared = {}
    servers = [server_for(lab, trial.peers, shared) for trial in trials]
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(lambda trial, server: trial.run(lab, server), trials, servers))

    def faults():
        by_address = defaultdict(list)
        for event in lab.gate.settled_events():
            by_address[event["server_ip"]].append(event)
        unseen = {trial.address for trial in trials if not by_address[trial.address]}
        excused = unseen if unseen and _found_no_room(lab, unseen) else ()
        return [
            f"{fault}: {trial}"
            for trial in trials
            for fault in trial.faults(by_address[trial.address], lab.gate.enforcing)
            if not (fault == NO_EVENT and trial.address in excused)
        ]

    if found := faults():
        with suppress(TimeoutError):
            wait_until(lambda: not faults(), "the last frames and events")
        found = faults()
    assert not found, "\n".join([f"{len(found)} faults", *found[:20], str(lab.gate.counters())])
    return trials


def _found_no_room(lab, unseen):
    """A monitoring switch cannot hold back a flow whose slot is taken. It must count it."""
    if lab.gate.enforcing or not lab.deployment.has_switch:
        return False
    counted = lab.gate.counters()["no_room"] >= len(_uninspected[lab.directory] | unseen)
    if counted:
        _uninspected[lab.directory] |= unseen
    return counted


def server_for(lab, peers, shared):
    if peers.program:
        return openssl_server(
            lab, "-naccept", 1, "-num_tickets", 0, "-groups", peers.group, program=peers.program
        )
    key = replace(peers, client=clients.openssl, options=())
    if key not in shared:
        shared[key] = Server(
            lab,
            peers.version,
            peers.group,
            ciphers=peers.ciphers,
            chain=lab.certificates.long_chain if peers.long_chain else None,
            preamble=peers.preamble,
        )
    return shared[key]
