"""TLS servers on the lab's server node. Each answers at all of the node's addresses."""

import socket
import ssl
import threading
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from topologies.lab.groups import set_groups
from topologies.lab.network import Argument, Node
from topologies.lab.topology import Lab

_VERSIONS = {"1.0": "TLSv1", "1.1": "TLSv1_1", "1.2": "TLSv1_2", "1.3": "TLSv1_3"}
# What the server says first, and its answer to each line that ends a client's turn.
_PREAMBLES = {
    "smtp": (
        b"220 server.test ESMTP\r\n",
        {b"EHLO": b"250-server.test\r\n250 STARTTLS\r\n", b"STARTTLS": b"220 Go ahead\r\n"},
    ),
    "connect": (b"", {b"\r\n": b"HTTP/1.1 200 Connection established\r\n\r\n"}),
}


@dataclass
class Visit:
    """One connection, as the server saw it."""

    address: str
    completed: bool = False
    ended: bool = False


class Server:
    """Serves `body` over HTTPS to many clients at once, with the system's OpenSSL library.

    `version` None is plain HTTP. `preamble` is "smtp" for STARTTLS, or "connect" to pose as a
    proxy. A visit has no timeout, so a server that is left hanging stays so.
    """

    def __init__(
        self,
        lab: Lab,
        version: str | None = "1.3",
        group: str = "P-256",
        *,
        ciphers: str = "DEFAULT",
        chain: Path | None = None,
        preamble: str | None = None,
        body: bytes = b"Hello from the lab.\n",
        node: Node | None = None,
        port: int | None = None,
    ) -> None:
        self.port, self.body, self.preamble = port or lab.new_port(), body, preamble
        self.visits: list[Visit] = []
        # While this is cleared, the server accepts connections but says nothing.
        self.awake = threading.Event()
        self.awake.set()
        chain = chain or lab.certificates.short_chain
        self._context = _context(version, group, ciphers, chain) if version else None
        with (node or lab.server).entered():
            self._listener = socket.create_server(
                ("::", self.port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=1024
            )
        self._open = {self._listener}
        lab.cleanups.callback(self.stop)
        threading.Thread(target=self._accept, daemon=True).start()

    def visits_at(self, address: str) -> list[Visit]:
        return [visit for visit in self.visits if visit.address == address]

    def stop(self) -> None:
        self.awake.set()
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                visit = Visit(connection.getsockname()[0].removeprefix("::ffff:"))
                self.visits.append(visit)
                threading.Thread(target=self._attend, args=(connection, visit), daemon=True).start()

    def _attend(self, connection: socket.socket, visit: Visit) -> None:
        # A second handle, because TLS takes over the first.
        with connection, connection.dup() as handle, suppress(OSError):
            self._open.add(handle)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.awake.wait()
            if self.preamble:
                _talk(connection, *_PREAMBLES[self.preamble])
            if self._context:
                connection = self._context.wrap_socket(connection, server_side=True)
            visit.completed = True
            with connection:
                head = f"HTTP/1.0 200 OK\r\nContent-Length: {len(self.body)}\r\n\r\n"
                _talk(connection, b"", {b"\r\n": head.encode() + self.body})
                if isinstance(connection, ssl.SSLSocket):
                    connection.unwrap()
        self._open.discard(handle)
        visit.ended = True


def _context(version: str, group: str, ciphers: str, chain: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        context.minimum_version = context.maximum_version = ssl.TLSVersion[_VERSIONS[version]]
    context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
    set_groups(context, group)
    context.load_cert_chain(chain)
    context.num_tickets = 0
    return context


def _talk(connection: socket.socket, greeting: bytes, answers: dict[bytes, bytes]) -> None:
    connection.sendall(greeting)
    with connection.makefile("rb") as lines:
        for cue, answer in answers.items():
            if not any(line.startswith(cue) for line in lines):
                raise ConnectionAbortedError
            connection.sendall(answer)


def openssl_server(
    lab: Lab, *options: Argument, program: Argument = "openssl", chain: Path | None = None
) -> int:
    """Starts `openssl s_server`, which takes one client at a time, and returns its port."""
    port, chain = lab.new_port(), chain or lab.certificates.short_chain
    command = (program, "s_server", "-www", "-accept", port, "-cert", chain, *options)
    lab.server.spawn(*command, listens_on=port)
    return port


def gnutls_server(lab: Lab, priority: str) -> int:
    """Starts `gnutls-serv`, which puts key_share before supported_versions. Returns its port."""
    port, chain = lab.new_port(), lab.certificates.short_chain
    lab.server.spawn(
        *("gnutls-serv", "--http", "--disable-client-cert", "--port", port, "--priority", priority),
        *("--x509certfile", chain, "--x509keyfile", chain),
        listens_on=port,
    )
    return port
