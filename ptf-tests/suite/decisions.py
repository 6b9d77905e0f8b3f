"""Which hellos the switch settles by itself, and which it leaves to the inspector."""

from itertools import permutations, product

from cases import tls
from cases.tls import AES_128, HYBRID, P256, P384, P521, TLS13, X448, X25519
from cases.wire import ACK, COPY, DECIDED, IPV6, MARKED, TIMESTAMPS, URG
from pipeline import PipelineTest, policy_named
from ports import OUTSIDE

from tlsgate.switch.pipeline import LET_THROUGH

ALLOWED, FORBIDDEN = (P256, P384, HYBRID), (X25519, X448, P521)


def hellos(groups):
    """In each order of their extensions, with and without a PSK and a session id."""
    for group, keys, session in product(groups, ([], [tls.PSK]), (0, 32)):
        for order in permutations([tls.selected(), tls.share(group), *keys]):
            yield group, bool(keys), tls.record(tls.hello(AES_128, *order, session=session))


class DecisionTest(PipelineTest):
    def play(self, groups, forwarded):
        due = []
        for group, resumed, hello in hellos(groups):
            connection = self.pending()
            frame = connection.frame(False, hello + tls.CHANGE_CIPHER_SPEC + tls.ENCRYPTED)
            if forwarded:
                self.assert_forwarded(OUTSIDE, frame)
            else:
                self.assert_punted(OUTSIDE, frame, MARKED | DECIDED, connection.server_start)
            due.append((connection.client_port, TLS13, AES_128, group, resumed, forwarded))
        found = [
            (d.client_port, d.version, d.suite, d.group, d.resumed, d.outcome == LET_THROUGH)
            for d in self.decisions()
        ]
        self.assertCountEqual(found, due)
        outcome = "passed" if forwarded else "blocked"
        self.assertEqual(self.counted(), {"punted": len(due), outcome: len(due)})


class AnAllowedHelloIsLetThroughWithADigest(DecisionTest):
    def runTest(self):
        self.play(ALLOWED, forwarded=True)


class AForbiddenHelloIsWithheldAndHandedOver(DecisionTest):
    def runTest(self):
        self.play(FORBIDDEN, forwarded=False)


class MonitoringLetsAForbiddenHelloThroughWithADigest(DecisionTest):
    def runTest(self):
        self.install(enforcing=False)
        self.play(FORBIDDEN, forwarded=True)


class ADigestNamesItsConnectionAndPolicy(PipelineTest):
    def runTest(self):
        for link in ({}, {"vlans": (0,)}, {"vlans": (5, 4094), "tcp_options": TIMESTAMPS, **IPV6}):
            connection = self.pending(server_port=993, **link)
            self.assert_forwarded(OUTSIDE, connection.frame(False, tls.tls13(P256)))
            [digest] = self.decisions()
            ends = digest.client.to_bytes(16) + digest.server.to_bytes(16)
            ends += digest.client_port.to_bytes(2) + digest.server_port.to_bytes(2)
            self.assertEqual(ends, connection.ends())
            self.assertEqual((digest.vlan,) if digest.tagged else (), connection.vlans[-1:])
            self.assertEqual(digest.generation, self.session.generation)


class AForbiddenOldVersionOrSuiteIsWithheld(PipelineTest):
    def runTest(self):
        for version, suite in ((tls.TLS10, tls.RSA), (tls.TLCP, tls.RSA), (tls.TLS12, 0x0005)):
            connection = self.pending()
            frame = connection.frame(False, tls.legacy(suite, version=version))
            self.assert_punted(OUTSIDE, frame, MARKED | DECIDED, connection.server_start)
            [digest] = self.decisions()
            self.assertEqual((digest.version, digest.suite), (version, suite))


class EveryOtherAnswerIsPuntedUndecided(PipelineTest):
    def runTest(self):
        hello = tls.hello(AES_128, tls.selected(), tls.share(P256))
        answers = {
            "TLS 1.2": {"payload": tls.tls12(P256)},
            "a retry": {"payload": tls.retry(P256)},
            "PSK only": {"payload": tls.record(tls.hello(AES_128, tls.selected(), tls.PSK))},
            "an unknown group": {"payload": tls.tls13(0x4138)},
            "an alert first": {"payload": tls.alert(1, 112) + tls.record(hello)},
            "two records": {"payload": tls.records(hello[:-1], hello[-1:])},
            "a byte short": {"payload": tls.record(hello)[:-1]},
            "a byte late": {"payload": tls.record(hello), "at": 1},
            "a byte early": {"payload": tls.record(hello), "at": -1},
            "urgent": {"payload": tls.record(hello), "flags": URG | ACK},
            "two shares": {
                "payload": tls.record(
                    tls.hello(AES_128, tls.selected(), tls.share(P256), tls.share(X25519))
                )
            },
            "text": {"payload": b"HTTP/1.1 400 Bad Request\r\n"},
        }
        for (name, answer), copy in product(answers.items(), (0, COPY)):
            with self.subTest(name, copy=copy):
                self.install(enforcing=not copy)
                connection = self.pending()
                frame = connection.frame(False, **answer)
                self.assert_punted(OUTSIDE, frame, MARKED | copy, connection.server_start)
        self.assertEqual(self.decisions(), [])


class AVersionThatTheParserDidNotReachIsNotCountedAsBlocked(PipelineTest):
    def runTest(self):
        self.install(policy_named("modern"))
        connection = self.pending()
        hello = tls.hello(AES_128, tls.share(tls.ML_KEM_1024), tls.selected())
        self.assert_punted(
            OUTSIDE, connection.frame(False, tls.record(hello)), MARKED, connection.server_start
        )
        self.assertNotIn("blocked", self.counted())
