"""Frames of no handshake."""

from random import Random

from cases import tls, wire
from cases.wire import ACK, COPY, FROM_INSIDE, IPV6, SYN
from pipeline import SECOND_INSIDE, SECOND_OUTSIDE, UNUSED, Outcome, PipelineTest
from ports import INSIDE, OUTSIDE
from ptf import testutils

LINKS = [{}, IPV6, {"vlans": (7,)}, {"vlans": (7, 8), **IPV6}, {"tcp_options": bytes([1] * 40)}]


class PlainTrafficCrossesEachPairUnchanged(PipelineTest):
    def runTest(self):
        others = [
            testutils.simple_arp_packet(),
            testutils.simple_icmp_packet(),
            testutils.simple_udp_packet(),
            testutils.simple_udpv6_packet(),
            testutils.simple_icmpv6_packet(),
            testutils.simple_eth_packet(),
        ]
        segments = [
            self.connection(**link).frame(True, payload, flags=flags)
            for link in LINKS
            for payload, flags in ((b"", SYN), (b"", ACK), (tls.noise(8800), ACK))
        ]
        for port in (INSIDE, OUTSIDE, SECOND_INSIDE, SECOND_OUTSIDE):
            for frame in [*map(bytes, others), *segments]:
                self.assert_forwarded(port, frame)
        self.assertEqual(self.counted(), {})


class APortWithoutARoleForwardsNothing(PipelineTest):
    def runTest(self):
        frame = self.connection().frame(True, b"text")
        testutils.send_packet(self, UNUSED, frame)
        testutils.verify_no_other_packets(self, timeout=0.2)
        self.assert_forwarded(INSIDE, frame)


class AHelloOfNoWatchedFlowComesOutWholeWhereverItEnds(PipelineTest):
    """The parser passes over a hello's bytes, and must give them all back."""

    def runTest(self):
        hello = tls.record(tls.hello(tls.AES_128, tls.PSK, tls.share(tls.X25519), tls.selected()))
        connection, random = self.connection(), Random(0)
        frames = [connection.frame(False, hello[:size]) for size in range(len(hello) + 1)]
        frames += [frames[-1][:size] for size in range(18, 70)]
        for _ in range(100):
            at = random.randrange(len(hello))
            frames.append(connection.frame(False, hello[:at] + random.randbytes(3) + hello[at:]))
        for start in range(0, len(frames), 20):
            *batch, last = frames[start : start + 20]
            for frame in batch:
                testutils.send_packet(self, OUTSIDE, frame)
            self.assertEqual(self.send(OUTSIDE, last), Outcome([*batch, last], []))
        self.assertEqual(self.counted(), {})


class WhatCouldHideAHandshakeIsForwardedAndCounted(PipelineTest):
    def runTest(self):
        later_fragment = {"payload": tls.noise(99), "fragment": slice(64, None)}
        frames = [
            self.connection().frame(False, **later_fragment),
            self.connection(**IPV6).frame(False, **later_fragment),
            self.connection(vlans=(1, 2, 3)).frame(False, b"text"),
            bytes(testutils.simple_gre_packet()),
            bytes(testutils.simple_ipv4ip_packet()),
            bytes(testutils.simple_udp_packet(udp_dport=4789)),
        ]
        for frame in frames:
            self.assert_forwarded(OUTSIDE, frame)
        self.assertEqual(self.counted(), {"uninspected": len(frames)})


class WhatTheSwitchCannotParseIsPunted(PipelineTest):
    def runTest(self):
        frames = [
            self.connection(ip_options=wire.ROUTER_ALERT).frame(False, b"text"),
            self.connection(states_length=False).frame(False, b"text"),
            self.connection(extensions=(wire.DESTINATION,), **IPV6).frame(False, b"text"),
            self.connection().frame(False, tls.noise(99), fragment=slice(0, 64)),
            self.connection(**IPV6).frame(False, tls.noise(99), fragment=slice(0, 64)),
        ]
        for enforcing, copy in ((True, 0), (False, COPY)):
            self.install(enforcing=enforcing)
            for frame in frames:
                self.assert_punted(OUTSIDE, frame, copy)
                self.assert_punted(SECOND_INSIDE, frame, copy | FROM_INSIDE)
        self.assertEqual(self.counted(), {"punted": 4 * len(frames)})
