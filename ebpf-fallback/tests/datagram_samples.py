"""Hand-made handshake messages, in DTLS records and in QUIC packets that aioquic seals."""

import os

from aioquic.buffer import Buffer, encode_uint_var
from aioquic.quic.crypto import CryptoPair
from aioquic.quic.packet import pull_quic_header

from topologies.lab.datagram_peers import V1, V2

RETRY_RANDOM = bytes.fromhex("cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c")
CLIENT_HELLO, SERVER_HELLO, CERTIFICATE, KEY_EXCHANGE, HELLO_DONE = 1, 2, 11, 12, 14
ACK, CLOSE = bytes.fromhex("02 00 00 00 00"), bytes.fromhex("1c 00 00 00")


def vector(size, data):
    return len(data).to_bytes(size) + data


def extension(kind, data):
    return kind.to_bytes(2) + vector(2, data)


def client_hello(name=b"server.test", dtls=False):
    """The name comes last."""
    extensions = extension(21, bytes(100)) + extension(0, vector(2, b"\0" + vector(2, name)))
    start = b"\x03\x03" + os.urandom(32) + bytes(2 if dtls else 1)
    return start + vector(2, b"\x13\x01") + vector(1, b"\0") + vector(2, extensions)


def server_hello(suite, version=0x0303, extensions=b"", random=None):
    start = version.to_bytes(2) + (random or os.urandom(32))
    return start + b"\0" + suite.to_bytes(2) + b"\0" + vector(2, extensions)


def tls13_hello(group, dtls=False, retry=False):
    """The group comes last but for the version, so that all of the hello has to be read."""
    share = group.to_bytes(2) + (b"" if retry else vector(2, bytes(32)))
    extensions = extension(51, share) + extension(43, b"\xfe\xfc" if dtls else b"\x03\x04")
    return server_hello(0x1301, 0xFEFD if dtls else 0x0303, extensions, retry and RETRY_RANDOM)


def key_exchange(group):
    return b"\x03" + group.to_bytes(2) + vector(1, bytes(65))


def message(kind, body):
    return bytes([kind]) + vector(3, body)


def crypto(data, start=0, end=None):
    piece = data[start:end]
    return b"\x06" + encode_uint_var(start) + encode_uint_var(len(piece)) + piece


class Initials:
    """Both ends of one QUIC connection."""

    def __init__(self, version=V1):
        self.version, self.number = version, 0
        self.first_id, self.client_id, self.server_id = (os.urandom(8) for _ in range(3))

    def from_client(self, frames):
        return self._seal(True, self.first_id, self.client_id, frames.ljust(1200, b"\0"))

    def from_server(self, frames):
        return self._seal(False, self.client_id, self.server_id, frames.ljust(4, b"\0"))

    def hello(self):
        return self.from_client(crypto(message(CLIENT_HELLO, client_hello())))

    def answer(self, group):
        return self.from_server(crypto(message(SERVER_HELLO, tls13_hello(group))))

    def open_as_client(self, packet):
        """The packet number and the frames."""
        buffer = Buffer(data=packet)
        assert pull_quic_header(buffer, 8).destination_cid == self.client_id
        _, frames, number = self._keys(True).decrypt_packet(packet, buffer.tell(), self.number)
        return number, frames

    def _keys(self, is_client):
        keys = CryptoPair()
        keys.setup_initial(self.first_id, is_client, self.version)
        return keys

    def _seal(self, is_client, destination, source, frames):
        self.number += 1
        header = long_header(
            self.version, destination, source, 0xD0 if self.version == V2 else 0xC0
        )
        header += b"\0" + encode_uint_var(1 + len(frames) + 16) + bytes([self.number % 256])
        return self._keys(is_client).encrypt_packet(header, frames, self.number)


def long_header(version, destination, source, first=0xC0):
    return bytes([first]) + version.to_bytes(4) + vector(1, destination) + vector(1, source)


def record(kind, body, number=0, epoch=0):
    return bytes([kind]) + b"\xfe\xfd" + epoch.to_bytes(2) + number.to_bytes(6) + vector(2, body)


def fragment(kind, number, body, start=0, end=None):
    """A DTLS record with that part of the message."""
    header = bytes([kind]) + len(body).to_bytes(3) + number.to_bytes(2) + start.to_bytes(3)
    return record(22, header + vector(3, body[start:end]), number)
