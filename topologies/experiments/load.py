"""Clients that load a TLS server. Each runs as a process, and prints a JSON list as it ends.

python -m topologies.experiments.load handshakes|flood ADDRESS PORT SECONDS CONNECTIONS PAUSE
"""

import json
import socket
import ssl
import struct
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from topologies.lab.groups import set_groups
from topologies.lab.waiting import PATIENCE

Endpoint = tuple[str, int]

# Less than TCP's shortest retransmission timeout, so that each hello is sent once.
FLOOD_PATIENCE = 0.15

_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_CONTEXT.check_hostname, _CONTEXT.verify_mode = False, ssl.CERT_NONE
set_groups(_CONTEXT, "P-256")


def client_hello() -> bytes:
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        _CONTEXT.wrap_bio(ssl.MemoryBIO(), sent).do_handshake()
    return sent.read()


def _connect(server: Endpoint, timeout: float) -> socket.socket:
    """It closes with a reset, so that no port waits in TIME_WAIT."""
    connection = socket.create_connection(server, timeout)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return connection


def handshake(server: Endpoint) -> bool:
    with _CONTEXT.wrap_socket(_connect(server, PATIENCE)):
        return True


def hello_alone(server: Endpoint, hello: bytes = client_hello()) -> bool:
    """Makes the server sign, and computes nothing itself."""
    with _connect(server, FLOOD_PATIENCE) as connection:
        connection.sendall(hello)
        return bool(connection.recv(1))


def repeat(
    attempt: Callable[[Endpoint], bool], server: Endpoint, seconds: float, count: int, pause: float
) -> list[tuple[float, float | None]]:
    """When each attempt began, and how long it took to succeed or else None, in seconds."""
    start, results = time.monotonic(), []

    def keep_trying(number: int) -> None:
        time.sleep(FLOOD_PATIENCE * number / count)
        while (began := time.monotonic()) < start + seconds:
            took = None
            with suppress(OSError):
                took = time.monotonic() - began if attempt(server) else None
            results.append((began - start, took))
            time.sleep(pause)

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(keep_trying, range(count)))
    return results


if __name__ == "__main__":
    _, kind, address, port, seconds, count, pause = sys.argv
    chosen: Callable[[Endpoint], bool] = hello_alone if kind == "flood" else handshake
    json.dump(
        repeat(chosen, (address, int(port)), float(seconds), int(count), float(pause)), sys.stdout
    )
