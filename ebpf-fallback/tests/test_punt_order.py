"""A switch queues the copy of a hello apart from what it diverts, so either may arrive first."""

import pytest
from cases import tls
from cases.model import Mode
from cases.wire import COPY, FROM_INSIDE, MARKED, PUNT, Connection, Shim
from engines import Controller, Fallback, image_of

ENGINES = (Fallback, Controller)
PROXY_REPLY = b"HTTP/1.1 200 Connection established\r\n\r\n"


@pytest.mark.parametrize(
    ("hello", "name"),
    [(tls.GREETING, "server.test"), (tls.SSL2_GREETING, None)],
    ids=["TLS", "SSL 2.0"],
)
@pytest.mark.parametrize(("group", "action"), [(tls.P256, "allowed"), (tls.X25519, "blocked")])
def test_a_repeated_proxy_reply_overtakes_the_hello(engine, hello, name, group, action):
    engine.set_up(Mode.ENFORCING, image_of("strict"))
    connection, start = Connection(client_port=len(hello), server_port=group), len(PROXY_REPLY)
    for flags, frame in [
        (0, connection.frame(False, PROXY_REPLY)),
        (FROM_INSIDE | COPY, connection.frame(True, hello, acks=start)),
        (0, connection.frame(False, tls.tls13(group), start, acks=len(hello))),
    ]:
        shim = Shim(PUNT, flags | MARKED, 0, 1, 2, mark=connection.server_start + start)
        engine.inspect(shim.pack() + frame)
    [event] = engine.take_events()
    assert (event["server_name"], event["action"]) == (name, action)
