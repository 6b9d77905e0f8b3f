"""Real QUIC and DTLS endpoints, aioquic's and OpenSSL's, without sockets of their own."""

import os
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from aioquic.buffer import Buffer
from aioquic.quic import events, packet
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL

from topologies.lab.certificates import SERVER_NAME, Certificates

V1, V2 = 0x00000001, 0x6B3343CF
P256, P384, P521, X25519, X25519MLKEM768 = 0x0017, 0x0018, 0x0019, 0x001D, 0x11EC
DTLS10, DTLS12 = 0xFEFF, 0xFEFD
_CURVES = {P256: ec.SECP256R1(), P384: ec.SECP384R1(), P521: ec.SECP521R1()}
_PEER = ("192.0.2.1", 443)
_DTLS_HEADER = 13


class Peer(Protocol):
    completed: bool
    failure: str | None

    def receive(self, datagram: bytes, now: float) -> None: ...

    def send(self, now: float) -> list[bytes]:
        """What is due, retransmissions included."""


class _Connection(QuicConnection):
    groups: Sequence[int]

    # aioquic has no setting for groups.
    def _initialize(self, peer_cid: bytes) -> None:
        super()._initialize(peer_cid)
        self.tls._supported_groups = list(self.groups)


class _QuicPeer:
    connection: _Connection | None = None
    completed = False
    failure: str | None = None

    def receive(self, datagram: bytes, now: float) -> None:
        if self.connection:
            self.connection.receive_datagram(datagram, _PEER, now)

    def send(self, now: float) -> list[bytes]:
        if not self.connection or self.failure:
            return []
        timer = self.connection.get_timer()
        if timer is not None and timer <= now:
            self.connection.handle_timer(now)
        while event := self.connection.next_event():
            self.completed |= isinstance(event, events.HandshakeCompleted)
            if isinstance(event, events.ConnectionTerminated):
                self.failure = f"{event.error_code:#x} {event.reason_phrase}"
        return [datagram for datagram, _ in self.connection.datagrams_to_send(now)]


class QuicClient(_QuicPeer):
    """Sends key shares for its first two groups. `settings` are those of QuicConfiguration."""

    def __init__(
        self,
        groups: Sequence[int] = (X25519MLKEM768, X25519, P256, P384),
        **settings: Any,
    ) -> None:
        settings |= {"server_name": SERVER_NAME, "verify_mode": ssl.CERT_NONE}
        self.connection = _Connection(
            configuration=QuicConfiguration(alpn_protocols=["h3"], **settings)
        )
        self.connection.groups = groups
        self._started = False

    def send(self, now: float) -> list[bytes]:
        if self.connection and not self._started:
            self.connection.connect(_PEER, now)
            self._started = True
        return super().send(now)


class QuicServer(_QuicPeer):
    """Accepts one connection, after a Retry if asked to."""

    def __init__(
        self, certificates: Certificates, group: int, retry: bool = False, **settings: Any
    ) -> None:
        self._configuration = QuicConfiguration(is_client=False, alpn_protocols=["h3"], **settings)
        self._configuration.load_cert_chain(certificates.short_chain)
        self._group, self._retry = group, retry
        self._stateless: list[bytes] = []

    def receive(self, datagram: bytes, now: float) -> None:
        if not self.connection:
            self._accept(packet.pull_quic_header(Buffer(data=datagram), host_cid_length=8))
        super().receive(datagram, now)

    def send(self, now: float) -> list[bytes]:
        answers, self._stateless = self._stateless, []
        return answers + super().send(now)

    def _accept(self, header: packet.QuicHeader) -> None:
        versions = self._configuration.supported_versions
        theirs, ours = header.source_cid, header.destination_cid
        if header.version is None or header.version not in versions:
            self._stateless.append(packet.encode_quic_version_negotiation(ours, theirs, versions))
        elif self._retry and not header.token:
            retry = packet.encode_quic_retry(header.version, os.urandom(8), theirs, ours, ours)
            self._stateless.append(retry)
        else:
            self.connection = _Connection(
                configuration=self._configuration,
                original_destination_connection_id=header.token or ours,
                retry_source_connection_id=ours if header.token else None,
            )
            self.connection.groups = [self._group]


def dtls_records(data: bytes) -> Iterator[bytes]:
    while data:
        end = _DTLS_HEADER + int.from_bytes(data[_DTLS_HEADER - 2 : _DTLS_HEADER])
        yield data[:end]
        data = data[end:]


class _DtlsPeer:
    """Sends each record as a datagram. OpenSSL retransmits by the real clock, after a second."""

    completed = False
    failure: str | None = None

    def __init__(self, context: SSL.Context, mtu: int) -> None:
        self.context, self.connection = context, SSL.Connection(context)
        self.connection.set_ciphertext_mtu(mtu)

    def receive(self, datagram: bytes, now: float) -> None:
        self.connection.bio_write(datagram)
        self._advance()

    def send(self, now: float) -> list[bytes]:
        self._advance()
        with suppress(SSL.WantReadError):
            return list(dtls_records(self.connection.bio_read(1 << 16)))
        return []

    def _advance(self) -> None:
        if self.failure:
            return
        try:
            self.connection.do_handshake()
            self.completed = True
            self.connection.recv(1)
        except SSL.WantReadError:
            pass
        except SSL.Error as error:
            self.failure = str(error)


def _dtls_context(version: int, ciphers: str) -> SSL.Context:
    context = SSL.Context(SSL.DTLS_METHOD)
    context.set_cipher_list(f"{ciphers}:@SECLEVEL=0".encode())
    context.set_max_proto_version(version)
    context.set_options(SSL.OP_NO_QUERY_MTU)
    return context


class DtlsClient(_DtlsPeer):
    def __init__(
        self, certificates: Certificates, mtu: int = 1200, resume: "DtlsClient | None" = None
    ) -> None:
        context = resume.context if resume else _dtls_context(DTLS12, "DEFAULT")
        if not resume:
            context.load_verify_locations(certificates.authority)
            context.set_verify(SSL.VERIFY_PEER)
        super().__init__(context, mtu)
        self.connection.set_tlsext_host_name(SERVER_NAME.encode())
        if resume and (session := resume.connection.get_session()):
            self.connection.set_session(session)
        self.connection.set_connect_state()


class DtlsServer(_DtlsPeer):
    def __init__(
        self,
        chain: Path,
        group: int = P256,
        *,
        version: int = DTLS12,
        ciphers: str = "DEFAULT",
        cookie: bool = False,
        mtu: int = 1200,
        resume: "DtlsServer | None" = None,
    ) -> None:
        context = resume.context if resume else _dtls_context(version, ciphers)
        if not resume:
            context.use_certificate_chain_file(chain)
            context.use_privatekey_file(chain)
            context.set_tmp_ecdh(_CURVES[group])
        if cookie:
            context.set_options(SSL.OP_COOKIE_EXCHANGE or 0)
            context.set_cookie_generate_callback(lambda _: b"cookie")
            context.set_cookie_verify_callback(lambda _, given: given == b"cookie")
        super().__init__(context, mtu)
        self.connection.set_accept_state()
