"""How a flow becomes pending, passed or blocked, and whose word the switch takes for it."""

from dataclasses import replace

from cases import tls, wire
from cases.wire import ACK, COPY, FIN, FROM_INSIDE, MARKED, OPENING, RST, SYN
from pipeline import CPU, Outcome, PipelineTest
from ports import FALLBACK, INSIDE, OUTSIDE
from ptf import testutils

NOTHING = Outcome([], [])


class MarkTest(PipelineTest):
    def data(self, connection):
        return connection.frame(False, tls.ENCRYPTED, at=5000)

    def assert_watched(self, connection):
        self.assert_punted(OUTSIDE, self.data(connection), MARKED, connection.server_start)

    def assert_free(self, connection):
        self.assert_forwarded(OUTSIDE, self.data(connection))
        self.assert_forwarded(INSIDE, connection.frame(True, tls.ENCRYPTED, at=5000))


class AClientHelloGoesOnAndMakesItsFlowPending(MarkTest):
    def runTest(self):
        for greeting in (tls.GREETING, tls.GREETING[:11], tls.SSL2_GREETING):
            connection, neighbour = self.connection(), self.connection()
            self.assert_free(connection)
            frame, flags = connection.frame(True, greeting), FROM_INSIDE | COPY | MARKED
            self.assert_punted(INSIDE, frame, flags, connection.server_start)
            self.assert_watched(connection)
            self.assert_forwarded(OUTSIDE, connection.frame(False, flags=ACK))
            self.assert_free(neighbour)


class AClientHelloFromTheOutsideMarksNothing(MarkTest):
    def runTest(self):
        connection = self.connection()
        self.assert_forwarded(OUTSIDE, connection.frame(False, tls.GREETING))
        self.assert_free(connection)


class AfterFastOpenTheSynAckIsPunted(MarkTest):
    def runTest(self):
        connection = self.connection()
        self.send(INSIDE, connection.frame(True, tls.GREETING, flags=SYN))
        frame = connection.frame(False, flags=SYN | ACK)
        self.assert_punted(OUTSIDE, frame, MARKED | OPENING, connection.client_start - 1)


class APassedFlowStaysPassed(MarkTest):
    def runTest(self):
        connection = self.pending()
        hello = connection.frame(False, tls.tls13(tls.P256))
        self.assert_forwarded(OUTSIDE, hello)
        self.assert_forwarded(INSIDE, connection.frame(True, tls.GREETING))
        self.assert_forwarded(OUTSIDE, hello)
        self.assert_free(connection)
        self.assertEqual(len(self.decisions()), 1)


class AFlowThatEndsFreesItsSlotEvenAfterARepeatedHello(MarkTest):
    def runTest(self):
        for ending in (FIN | ACK, RST):
            connection = self.pending()
            self.assert_forwarded(OUTSIDE, connection.frame(False, tls.tls13(tls.P256)))
            self.assert_forwarded(INSIDE, connection.frame(True, tls.GREETING))
            # Ends that differ by a multiple of the CRC's polynomial have the same slot.
            rival = replace(connection, client="10.0.193.193")
            self.assertEqual(self.send(INSIDE, rival.frame(True, tls.GREETING)), NOTHING)
            self.assert_forwarded(INSIDE, connection.frame(True, flags=ending))
            self.send(INSIDE, rival.frame(True, tls.GREETING))
            self.assert_watched(rival)
            self.close(rival)
        self.assertEqual(self.counted()["no_room"], 2)


class AReturnedFrameGoesOnBareAndItsVerdictHolds(MarkTest):
    def runTest(self):
        for link in ({}, {"vlans": (5, 6), **wire.IPV6}):
            connection = self.pending(**link)
            frame = connection.frame(False, tls.tls12(tls.P256))
            self.assertEqual(self.answer(connection, frame, wire.NO_ORDER), Outcome([frame], []))
            self.assert_watched(connection)
            self.assertEqual(self.answer(connection, frame, wire.PASS), Outcome([frame], []))
            self.assert_free(connection)


class AReturnedCopyGoesNoFurther(MarkTest):
    def runTest(self):
        connection = self.pending()
        self.assertEqual(
            self.answer(connection, self.data(connection), wire.PASS, flags=COPY), NOTHING
        )
        self.assert_free(connection)


class AVerdictOnAnEarlierConnectionIsIgnored(MarkTest):
    def runTest(self):
        connection = self.pending()
        self.answer(connection, self.data(connection), wire.PASS, mark=connection.server_start - 1)
        self.assert_watched(connection)


class ABlockedFlowStaysBlockedBothWays(MarkTest):
    def runTest(self):
        connection = self.pending()
        start, refusal = connection.server_start, connection.frame(False, tls.HANDSHAKE_FAILURE)
        self.assertEqual(self.answer(connection, refusal, wire.BLOCK), Outcome([refusal], []))
        for frame in (connection.frame(True, flags=ACK), connection.frame(True, tls.GREETING)):
            self.assert_punted(INSIDE, frame, MARKED | FROM_INSIDE, start)
        self.assert_punted(OUTSIDE, connection.frame(False, tls.tls13(tls.P256)), MARKED, start)
        self.assertEqual(self.decisions(), [])


class TheInspectorCanClaimAndLookUpAFlow(MarkTest):
    def runTest(self):
        connection = self.connection(ip_options=wire.ROUTER_ALERT)
        start, data = connection.server_start, self.data(connection)
        self.assertEqual(self.answer(connection, data, wire.LOOK_UP), Outcome([data], []))
        greeting = connection.frame(True, tls.GREETING)
        claimed = self.answer(connection, greeting, wire.CLAIM, OUTSIDE, flags=FROM_INSIDE)
        self.assertEqual(claimed, Outcome([greeting], []))
        self.assert_punt(self.answer(connection, data, wire.LOOK_UP), OUTSIDE, data, MARKED, start)


class AShimFromADataPortIsOnlyAFrame(MarkTest):
    def runTest(self):
        connection = self.pending()
        for port, order in ((OUTSIDE, wire.PASS), (INSIDE, wire.PASS), (OUTSIDE, wire.BLOCK)):
            shimmed = self.returned(connection, self.data(connection), order, out=FALLBACK)
            self.assert_forwarded(port, shimmed)
            self.assert_watched(connection)
            self.assert_forwarded(INSIDE, connection.frame(True, flags=ACK))


class ABareFrameFromTheFallbackPortGoesNowhere(MarkTest):
    def runTest(self):
        connection = self.connection()
        testutils.send_packet(self, FALLBACK, self.data(connection))
        self.assertEqual(self.answer(connection, self.data(connection), 0, flags=COPY), NOTHING)


class InOneWayModeAServerHelloMarksItsFlow(MarkTest):
    def runTest(self):
        self.install(one_way=True)
        connection = self.connection()
        self.assert_free(connection)
        frame = connection.frame(False, tls.tls12(tls.P256))
        self.assert_punted(OUTSIDE, frame, MARKED, connection.server_start)
        self.assert_watched(connection)


class WithNoControllerAndNoFallbackPuntedFlowsFailClosed(MarkTest):
    def runTest(self):
        self.install(punt_port=CPU)
        self.session.call(self.session.disconnect())
        try:
            for answer, passes in (
                (tls.tls13(tls.P256), True),
                (tls.tls13(tls.X25519), False),
                (tls.tls12(tls.P256), False),
            ):
                connection = self.connection()
                greeting = connection.frame(True, tls.GREETING)
                self.assertEqual(self.forwarded(INSIDE, greeting), [greeting])
                for frame in (connection.frame(False, answer), self.data(connection)):
                    self.assertEqual(self.forwarded(OUTSIDE, frame), [frame] * passes)
        finally:
            self.session.call(self.session.connect())
        self.assertEqual(self.counted(), {"punted": 6, "passed": 1, "blocked": 1})
        self.count_anew()
