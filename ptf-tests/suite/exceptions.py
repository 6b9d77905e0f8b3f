"""The switch's entries for exceptions, with no inspector behind them."""

from ipaddress import ip_network
from random import Random

from cases import tls
from cases.exceptions import RandomPolicy
from pipeline import PipelineTest
from ports import INSIDE, OUTSIDE

from tlsgate.policy.loading import load_text


class ExceptionTest(PipelineTest):
    def lets_through(self, connection, answer):
        greeting = connection.frame(True, tls.GREETING)
        self.assertEqual(self.send(INSIDE, greeting).forwarded, [greeting])
        frame = connection.frame(False, answer)
        outcome = self.send(OUTSIDE, frame)
        self.assertEqual(outcome.forwarded + [punted for _, punted in outcome.punted], [frame])
        self.close(connection)
        return bool(outcome.forwarded)


class TheEntriesAgreeWithAPlainScan(ExceptionTest):
    def runTest(self):
        for size in (5, 16, 33):
            policy = RandomPolicy(Random(size), size)
            self.install(load_text(policy.text(), "random.yaml").compile())
            for _ in range(100):
                probe = policy.probe(self.new_port())
                # Where it takes two exceptions to pass, the switch may leave it to the inspector.
                by_one = bool(set.intersection(*probe.waivers))
                passed = self.lets_through(probe.connection, probe.answer)
                self.assertIn(passed, (by_one, probe.passes), probe)


class TenThousandExceptionsAreSettledByTheSwitch(ExceptionTest):
    def runTest(self):
        spaces = ip_network("100.64.0.0/10"), ip_network("2001:db8:f::/64")
        servers = [str(space[2 * number]) for space in spaces for number in range(5000)]
        exception = f"{{server: {servers}, waive: group, reason: old, expires: 2999-01-01}}"
        self.install(load_text(f"{{groups: [P-256], exceptions: [{exception}]}}", "many").compile())
        for space, client in zip(spaces, ("10.1.0.1", "2001:db8:1::1"), strict=True):
            for number in [*range(0, 10_000, 333), 9998, 9999]:
                connection = self.connection(client=client, server=str(space[number]))
                passed = self.lets_through(connection, tls.tls13(tls.X25519))
                self.assertEqual(passed, number % 2 == 0, connection)
