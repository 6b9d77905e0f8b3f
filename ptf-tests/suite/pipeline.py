"""The pipeline alone: a test stands in for the inspector on the fallback port, and reads the
digests and counters."""

import asyncio
from functools import cache
from itertools import count
from threading import Thread
from typing import NamedTuple

from cases import wire
from cases.model import POLICIES
from cases.tls import GREETING
from cases.wire import Connection, Shim
from finsy.proto import p4r
from ports import FALLBACK, INSIDE, OUTSIDE, PortTest
from ptf import testutils

from tlsgate.native.gate import GENERATIONS, Decision
from tlsgate.policy.loading import load
from tlsgate.running.config import SwitchConfig
from tlsgate.switch import connection, entries
from tlsgate.switch.pipeline import Pipeline
from tlsgate.switch.tables import Tables
from topologies.lab.waiting import wait_until

SECOND_INSIDE, SECOND_OUTSIDE, UNUSED, CPU = 4, 5, 6, 255
_PEERS = {INSIDE: OUTSIDE, SECOND_INSIDE: SECOND_OUTSIDE}
_PEERS |= {peer: port for port, peer in _PEERS.items()}
_client_ports = count(1024)


class Session:
    """The primary P4Runtime client."""

    def __init__(self, address):
        self._config = SwitchConfig(address, ports=("1:2", "4:5"), fallback="cable3")
        self._loop = asyncio.new_event_loop()
        Thread(target=self._loop.run_forever, daemon=True).start()
        self.decisions, self.generation, self.policy = [], 0, None
        self.call(self._start())

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        self._schema = Pipeline().with_program()
        await self.connect()
        await self.tables.connection.push(self._schema)
        await self.tables.put(entries.digest_entry())
        await self.tables.set_ports(self._config)

    async def connect(self):
        self.tables = Tables(connection.Connection(self._config), self._schema)
        await self.tables.connection.become_primary()
        self._listener = asyncio.create_task(self._listen(self.tables.connection))

    async def disconnect(self):
        self._listener.cancel()
        await self.tables.connection.aclose()

    async def _listen(self, link):
        while True:
            digests = (await link.receive()).digest
            for data in digests.data:
                members = (int.from_bytes(member.bitstring) for member in data.struct.members)
                self.decisions.append(Decision(*members))
            receipt = p4r.DigestListAck(digest_id=digests.digest_id, list_id=digests.list_id)
            await link.send(p4r.StreamMessageRequest(digest_ack=receipt))

    async def install(self, policy, enforcing, one_way, punt_port):
        if policy is not self.policy:
            old, self.generation = self.generation, (self.generation + 1) % GENERATIONS
            await self.tables.fill(policy, self.generation, old)
            self.policy = policy
        await self.tables.put(entries.copy_session(punt_port))
        selector = entries.selector_entry(policy, self.generation, enforcing, one_way, punt_port)
        await self.tables.select(selector)


@cache
def _session(address):
    return Session(address)


@cache
def policy_named(name):
    return load(str(POLICIES / f"{name}.yaml")).compile()


class Outcome(NamedTuple):
    forwarded: list
    # Each a shim and a frame.
    punted: list


class PipelineTest(PortTest):
    def setUp(self):
        super().setUp()
        self.session = _session(self.parameters["switch"])
        self.install()
        self.count_anew()
        self._opened = []

    def count_anew(self):
        self._first_port = self.new_port()
        self._counts, self._punted_markers, self._decided = self._tallies(), 0, 0

    def tearDown(self):
        self.decisions()
        testutils.verify_no_other_packets(self, timeout=0.01)
        self.install()
        for opened in self._opened:
            self.close(opened)
        super().tearDown()

    def install(self, policy=None, enforcing=True, one_way=False, punt_port=FALLBACK):
        policy = policy or policy_named("strict")
        self.session.call(self.session.install(policy, enforcing, one_way, punt_port))

    def _tallies(self):
        return self.session.call(self.session.tables.tallies())

    def counted(self):
        """The counters that have risen in this test, and by how much."""
        rises = {name: count - self._counts[name] for name, count in self._tallies().items()}
        rises["punted"] -= self._punted_markers
        return {name: rise for name, rise in rises.items() if rise}

    def decisions(self):
        """The digests since the last call. The counters say how many to wait for."""

        def received():
            return [each for each in self.session.decisions if each.client_port > self._first_port]

        counted = self.counted()
        due = counted.get("passed", 0) + counted.get("blocked", 0)
        wait_until(lambda: len(received()) >= due, f"{due} digests", timeout=10)
        self.assertEqual(len(received()), due)
        new, self._decided = received()[self._decided :], due
        return new

    def new_port(self):
        return next(_client_ports)

    def connection(self, **fields):
        self._opened.append(Connection(client_port=self.new_port(), **fields))
        return self._opened[-1]

    def close(self, connection):
        """Frees its slot, which another flow may hash to."""
        self.send(INSIDE, connection.frame(True, flags=wire.RST))

    def pending(self, **fields):
        connection = self.connection(**fields)
        greeting = connection.frame(True, GREETING)
        self.assertEqual(self.send(INSIDE, greeting).forwarded, [greeting])
        return connection

    def forwarded(self, port, frame):
        marker = self.marker(punted=False)
        for each in (frame, marker):
            testutils.send_packet(self, port, each)
        return self.frames_before(marker, _PEERS[port])

    def send(self, port, frame):
        forwarded, marker = self.forwarded(port, frame), self.marker(punted=True)
        self._punted_markers += 1
        self.assertEqual(self.forwarded(port, marker), [])
        return Outcome(forwarded, self._punts_before(marker))

    def _punts_before(self, marker):
        return [Shim.split(punt)[::2] for punt in self.frames_before(marker, FALLBACK)]

    def returned(self, connection, frame, order=wire.NO_ORDER, flags=0, mark=None, out=INSIDE):
        """A frame as an inspector sends it back."""
        mark = connection.server_start if mark is None else mark
        shim = Shim(
            wire.RETURN, flags, self.session.generation, _PEERS.get(out, 0), out, order, mark
        )
        return shim.pack() + connection.ends() + frame

    def answer(self, connection, frame, order, out=INSIDE, **details):
        testutils.send_packet(
            self, FALLBACK, self.returned(connection, frame, order, out=out, **details)
        )
        marker = self.marker(punted=False)
        for port in (out, FALLBACK):
            testutils.send_packet(self, FALLBACK, self.returned(connection, marker, out=port))
        return Outcome(self.frames_before(marker, out), self._punts_before(marker))

    def assert_forwarded(self, port, frame):
        self.assertEqual(self.send(port, frame), Outcome([frame], []))

    def assert_punted(self, port, frame, flags, mark=None):
        """With COPY among the flags, the frame must have gone on as well."""
        self.assert_punt(self.send(port, frame), port, frame, flags, mark)

    def assert_punt(self, outcome, port, frame, flags, mark=None):
        self.assertEqual(outcome.forwarded, [frame] if flags & wire.COPY else [])
        self.assertEqual([punted for _, punted in outcome.punted], [frame])
        shim = outcome.punted[0][0]
        due = Shim(wire.PUNT, flags, self.session.generation, port, _PEERS[port], wire.NO_ORDER)
        self.assertEqual(shim._replace(flags=shim.flags & wire.KNOWN_FLAGS, mark=0), due)
        if flags & wire.MARKED:
            self.assertEqual(shim.mark, mark)
