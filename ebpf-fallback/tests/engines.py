"""The engines that need no network, behind one interface. ptf-tests/ has the switch."""

import json
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import kernel
from cases import wire
from cases.model import POLICIES, Mode
from cases.wire import COPY, FROM_INSIDE, MARKED, OPENING, Shim
from scapy.utils import RawPcapWriter

from tlsgate.native.gate import Gate, XdpGate
from tlsgate.native.policy_image import PolicyImage
from tlsgate.policy.loading import load

FLOWS = 16384


@cache
def image_of(policy):
    return PolicyImage(load(str(POLICIES / f"{policy}.yaml")).compile())


class _Live:
    def __init__(self, gate):
        self.gate, self._image = gate, None

    def set_up(self, mode, image, one_way=False, timeout=60):
        self.mode = mode
        if image is not self._image:
            self.gate.fill(0, image)
            self._image = image
        self.gate.configure(mode is Mode.ENFORCING, one_way, timeout, (1, 1))
        self.take_events()

    def take_events(self):
        while self.gate.collect_events():
            pass
        return [json.loads(line) for line in self.gate.take_lines().splitlines()]

    def await_event(self, port):
        """Only a switch's events take time."""

    def await_inspector(self):
        """Only a switch runs ahead of its inspector."""

    def counters(self):
        return self.gate.tally().counters


class Xdp(_Live):
    name = "xdp"

    def __init__(self, flows=FLOWS):
        super().__init__(XdpGate.load("test", flows, fallback=False))
        self._programs = self.gate.program("outside"), self.gate.program("inside")

    def send(self, from_client, frame):
        """Returns the frames that come out on the other side."""
        action, frame = kernel.run_xdp(self._programs[from_client], frame)
        assert action in (kernel.REDIRECT, kernel.DROP)
        return [frame] if action == kernel.REDIRECT else []


class _BehindSwitch(_Live):
    """Its switch can parse no frame, so it punts them all, and keeps marks as it is told."""

    def __init__(self, gate):
        super().__init__(gate)
        self._marks = {}

    def send(self, from_client, frame):
        flags = FROM_INSIDE * from_client | COPY * (self.mode is Mode.MONITORING)
        out = [frame] if flags & COPY else []
        punts = [Shim(wire.PUNT, flags, 0, 2 - from_client, 1 + from_client).pack() + frame]
        for punt in punts:
            for answer in self.inspect(punt):
                shim, flow, frame = Shim.split(answer)
                if shim.order == wire.CLAIM:
                    self._marks[flow] = MARKED | shim.flags & OPENING, shim.mark
                elif shim.order == wire.PASS:
                    self._marks.pop(flow, None)
                asks = not from_client and shim.order in (wire.CLAIM, wire.LOOK_UP)
                if asks and flow in self._marks:
                    state, mark = self._marks[flow]
                    again = Shim(wire.PUNT, flags | state, *shim[2:5], mark=mark)
                    punts.append(again.pack() + frame)
                elif not shim.flags & COPY:
                    out.append(frame)
        return out


class Controller(_BehindSwitch):
    name = "controller"

    def __init__(self):
        super().__init__(Gate.on_heap("test", FLOWS))

    def inspect(self, punt):
        self.gate.packet_in(punt)
        return self.gate.take_frames()


class Fallback(_BehindSwitch):
    name = "xdp"

    def __init__(self):
        super().__init__(XdpGate.load("test", FLOWS, fallback=True))
        self._program = self.gate.program("punts")

    def inspect(self, punt):
        action, answer = kernel.run_xdp(self._program, punt)
        assert action in (kernel.TX, kernel.DROP)
        return [answer] if action == kernel.TX else []


def audit(frames, policy, folder):
    """The events that `tlsgate audit` finds in a capture of the frames."""
    capture, now = folder / f"{policy}.pcap", int(time.time())
    with RawPcapWriter(str(capture), linktype=1, snaplen=65535) as writer:
        writer.write_header(None)
        for frame in frames:
            writer.write_packet(frame, sec=now, usec=0)
    command = [Path(sys.executable).with_name("tlsgate"), "audit", capture, "--format", "jsonl"]
    command += ["--policy", POLICIES / f"{policy}.yaml"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line) for line in lines]
