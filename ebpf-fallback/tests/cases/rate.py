"""The limit of policies/limited.yaml, for any engine that sees ClientHellos first."""

import time

from cases.model import Mode
from cases.tls import GREETING
from cases.wire import Connection

LIMIT, BURST = 5, 40


def check_rate_limit(engine, client, other_client):
    def passes(address, port):
        frame = Connection(address, client_port=port).frame(True, GREETING)
        return engine.send(True, frame) == [frame]

    before, start = engine.counters()["rate_limited"], time.monotonic()
    passed = [passes(client, port) for port in range(1, BURST + 1)]
    most = LIMIT * (int(time.monotonic() - start) + 2)
    over = engine.counters()["rate_limited"] - before

    assert BURST - most <= over <= BURST - LIMIT
    assert all(passed[:LIMIT])
    assert passed.count(False) == (over if engine.mode is Mode.ENFORCING else 0)
    assert passes(other_client, 1)
