"""A small table under churn, where a flow that lost its mark would pass unread."""

import os
from contextlib import closing
from random import Random

import pytest
from cases import tls
from cases.model import Mode
from cases.wire import RST, Connection
from engines import Xdp, image_of


@pytest.mark.skipif(os.geteuid(), reason="loading the XDP program needs root")
@pytest.mark.parametrize("flows", [4, 64, 256])
def test_every_waiting_flow_stays_watched_while_others_come_and_go(flows):
    engine, chance, waiting, evictions = Xdp(flows), Random(flows), {}, 0
    with closing(engine.gate):
        engine.set_up(Mode.ENFORCING, image_of("strict"))
        for number in range(10_000):
            port = chance.randrange(1, 4 * flows)
            if not (connection := waiting.pop(port, None)):
                start = number << 16
                connection = Connection(client_port=port, client_start=start, server_start=start)
                before = engine.gate.tally().flows_watched
                if engine.send(True, connection.frame(True, tls.GREETING)):
                    waiting[port] = connection
                    evictions += engine.gate.tally().flows_watched == before
            elif chance.random() < 0.5:
                [out] = engine.send(False, connection.frame(False, tls.tls13(tls.X25519)))
                assert out.endswith(tls.HANDSHAKE_FAILURE)
                engine.send(True, connection.frame(True, flags=RST))
            else:
                before = engine.gate.tally().flows_watched
                engine.send(False, connection.frame(False, tls.tls13(tls.P256)))
                assert engine.gate.tally().flows_watched == before - 1
            assert len(waiting) <= engine.gate.tally().flows_watched <= flows
        assert evictions > 100 and engine.counters()["no_room"] > 100
