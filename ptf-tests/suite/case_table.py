"""The table of cases on the switch, with the real `tlsgate run` as its controller."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from random import Random

from cases import CASES, FLIGHTS, tcp
from cases.model import POLICIES, Mode
from cases.rate import check_rate_limit
from cases.wire import RST, Connection
from ports import INSIDE, OUTSIDE, PortTest
from ptf import testutils

from tlsgate import control
from tlsgate.policy.loading import load
from topologies.lab.waiting import SWITCH_EVENT_DELAY, wait_until


class GateTest(PortTest):
    """It has the interface of ebpf-fallback/tests/engines.py."""

    def setUp(self):
        super().setUp()
        self.mode = Mode(self.parameters["mode"])
        self.control = Path(self.parameters["control"])
        self._policy = control.status(self.control)["policy"]
        self._log = self.enterContext(Path(self.parameters["events"]).open())
        self._log.read()
        self._events, self._unfinished = defaultdict(list), ""

    def install(self, policy):
        if self._policy != policy:
            self._policy = policy
            control.install(load(str(POLICIES / f"{policy}.yaml")), self.control)

    def counters(self):
        return control.status(self.control)["devices"][0]["counters"]

    def send(self, from_client, frame):
        """Returns the frames that come out on the other side."""
        source, target = (INSIDE, OUTSIDE) if from_client else (OUTSIDE, INSIDE)
        testutils.send_packet(self, source, frame)
        # A frame goes to the inspector twice at most, and each marker goes once.
        return self._flush(source, target) or self._flush(source, target)

    def _flush(self, source, target):
        marker = self.marker(punted=True, from_client=source == INSIDE)
        testutils.send_packet(self, source, marker)
        return self.frames_before(marker, target)

    def _read_log(self):
        *lines, self._unfinished = (self._unfinished + self._log.read()).split("\n")
        for event in map(json.loads, lines):
            self._events[event["client_port"]].append(event)
        return self._events

    def await_event(self, port):
        wait_until(lambda: self._read_log()[port], "an event")

    def await_inspector(self):
        def caught_up():
            counters = self.counters()
            return counters["punts"] >= counters["switch_punted"]

        if self.mode is Mode.MONITORING:
            wait_until(caught_up, "the inspector to read its copies")
            time.sleep(SWITCH_EVENT_DELAY)

    def events_by_port(self, due):
        # The caller says which ones are missing.
        with suppress(TimeoutError):
            wait_until(lambda: sum(map(len, self._read_log().values())) >= due, "events", 10)
        time.sleep(SWITCH_EVENT_DELAY)
        return self._read_log()

    def play(self, one_way=False):
        cases = {port: case for port, case in CASES.items() if case.one_way == one_way}
        for port, case in cases.items():
            with self.subTest(case.name):
                self.install(case.policy)
                self.check_frames(port, case)
        due = sum(len(case.expected_events(self.mode, port)) for port, case in cases.items())
        events = self.events_by_port(due)
        for port, case in cases.items():
            with self.subTest(case.name):
                case.check_events(self.mode, port, events[port])
                self.check_engine(case, events[port])
        self.assertLessEqual(events.keys(), cases.keys())

    def check_frames(self, port, case):
        counter = case.counted and (case.counted if self.mode is Mode.ENFORCING else "uninspected")
        before = counter and self.counters()[counter]
        case.check_frames(self, port)
        # This frees the flow's slot, which a later one may hash to.
        self.send(True, Connection(client_port=port, **case.over).frame(True, flags=RST))
        if counter:
            wait_until(lambda: self.counters()[counter] > before, f"{counter} to rise")

    def check_engine(self, case, events):
        for event in events:
            settles = event["version"] == "TLS 1.3" or event["action"] == "blocked"
            others = [] if case.on_switch and settles else [self.parameters["inspector"]]
            self.assertIn(event["engine"], ["switch", *others])


class Cases(GateTest):
    def runTest(self):
        self.play()


class OneWayCases(GateTest):
    def runTest(self):
        self.play(one_way=True)


class RateLimit(GateTest):
    def runTest(self):
        self.install("limited")
        check_rate_limit(self, "10.3.0.1", "10.3.0.2")


class AnyOrderGivesTheSameVerdict(GateTest):
    def runTest(self):
        self.install("strict")
        random, played = Random(self.parameters["inspector"]), {}
        for number, flight in enumerate(FLIGHTS):
            with self.subTest(flight.name):
                connection = tcp.connection_for(number, flight.answer, random)
                played[connection.client_port] = flight
                schedule = tcp.disorder(len(flight.answer), random, most=4)
                tcp.deliver(self, connection, flight, schedule)
        events = self.events_by_port(len(played))
        for port, flight in played.items():
            with self.subTest(flight.name):
                [event] = events[port]
                tcp.check_enforced(event, flight)
