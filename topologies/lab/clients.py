"""Real TLS clients. Each verifies the server, asks for its page and tells how far it got.

Unless given an address, each connects to a new one, which then identifies its event.
"""

import socket
import ssl
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from topologies.lab.certificates import SERVER_NAME
from topologies.lab.groups import set_groups
from topologies.lab.network import Argument, Node
from topologies.lab.topology import Lab
from topologies.lab.waiting import PATIENCE

REQUEST = "GET / HTTP/1.0\r\n\r\n"
ALLOW_OLD_TLS = ("-min_protocol", "TLSv1", "-cipher", "DEFAULT:@SECLEVEL=0")
_ANSWER = "HTTP/1.0 200"
# Every client offers these, and a key share for the first; GnuTLS also one for the second.
GROUPS = "X25519:P-256:P-384"
_GNUTLS_GROUPS = "NORMAL:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1:+GROUP-SECP384R1"


class Attempt(NamedTuple):
    address: str
    completed: bool  # the handshake, in the client's eyes
    answered: bool
    output: str
    hung: bool = False

    @property
    def outcome(self) -> str:
        if self.hung:
            return "hung"
        return "served" if self.answered else "cut off" if self.completed else "refused"


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def openssl(
    lab: Lab,
    port: int,
    *options: Argument,
    address: str | None = None,
    node: Node | None = None,
    preamble: str | None = None,
    program: Argument = "openssl",
) -> Attempt:
    address = address or lab.new_address()
    target = endpoint(address, port)
    route = {
        None: ["-connect", target],
        "smtp": ["-connect", target, "-starttls", "smtp"],
        "connect": ["-proxy", target, "-connect", f"{SERVER_NAME}:443"],
    }[preamble]
    command = [program, "s_client", "-brief", "-ign_eof", "-servername", SERVER_NAME, *route]
    command += ["-groups", GROUPS]
    command += ["-CAfile", lab.certificates.authority, "-verify_return_error", *options]
    return _attempt(node or lab.client, address, command, "CONNECTION ESTABLISHED")


def gnutls(
    lab: Lab,
    port: int,
    *options: Argument,
    address: str | None = None,
    node: Node | None = None,
    preamble: str | None = None,
) -> Attempt:
    address = address or lab.new_address()
    command: list[Argument] = ["gnutls-cli", "--x509cafile", lab.certificates.authority]
    command += ["--priority", _GNUTLS_GROUPS]
    command += ["--sni-hostname", SERVER_NAME, "--verify-hostname", SERVER_NAME, *options]
    command += ["--starttls-proto", preamble] if preamble else []
    command += ["--port", port, address]
    return _attempt(node or lab.client, address, command, "Handshake was completed")


def curl(
    lab: Lab,
    port: int,
    *options: Argument,
    address: str | None = None,
    node: Node | None = None,
    preamble: str | None = None,
    timeout: float = PATIENCE,
) -> Attempt:
    address = address or lab.new_address()
    target = endpoint(address, port)
    route = {
        None: ["--proxy", "", "--connect-to", f"::{target}"],
        "connect": ["--proxy", target, "--noproxy", ""],
    }[preamble]
    command: list[Argument] = ["curl", "--disable", "--verbose", "--silent", "--curves", GROUPS]
    command += [*route, *options]
    command += ["--cacert", lab.certificates.authority, f"https://{SERVER_NAME}/"]
    return _attempt(node or lab.client, address, command, "SSL connection using", timeout)


def python(lab: Lab, port: int, *, address: str | None = None, node: Node | None = None) -> Attempt:
    """Runs in this process, and so makes hundreds of handshakes a second."""
    address = address or lab.new_address()
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    plain = (node or lab.client).socket(family)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    plain.settimeout(PATIENCE)
    context, completed = _trusting(lab.certificates.authority), False
    with context.wrap_socket(plain, server_hostname=SERVER_NAME) as connection:
        try:
            connection.connect((address, port))
            completed = True
            connection.sendall(REQUEST.encode())
            answer = connection.recv(4096).decode(errors="replace")
        except OSError as error:
            return Attempt(address, completed, False, str(error), isinstance(error, TimeoutError))
    return Attempt(address, completed, _ANSWER in answer, answer)


@cache
def _trusting(authority: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authority)
    set_groups(context, GROUPS)
    return context


def _attempt(
    node: Node, address: str, command: list[Argument], completion: str, timeout: float = PATIENCE
) -> Attempt:
    try:
        result = node.run(*command, input=REQUEST, check=False, timeout=timeout)
    except subprocess.TimeoutExpired as expired:
        output = ((expired.stderr or b"") + (expired.stdout or b"")).decode(errors="replace")
        return Attempt(address, completion in output, False, output, hung=True)
    output = result.stderr + result.stdout
    return Attempt(address, completion in output, _ANSWER in output, output)
