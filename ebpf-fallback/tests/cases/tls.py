"""Hand-made TLS records."""

import random
from math import factorial

from datagram_samples import (
    CERTIFICATE,
    CLIENT_HELLO,
    HELLO_DONE,
    KEY_EXCHANGE,
    RETRY_RANDOM,
    SERVER_HELLO,
    client_hello,
    extension,
    message,
    vector,
)

SSL2, TLCP, SSL3, TLS10, TLS11, TLS12, TLS13 = 2, 0x101, 0x300, 0x301, 0x302, 0x303, 0x304
AES_128, CHACHA, ECDHE, DHE, RSA, ECDHE_CBC = 0x1301, 0x1303, 0xC02F, 0x9E, 0x9C, 0xC027
P256, P384, P521, X25519, X448, HYBRID, ML_KEM_1024 = 23, 24, 25, 29, 30, 0x11EC, 0x202
KEY_SIZES = {P256: 65, P384: 97, P521: 133, X25519: 32, X448: 56, HYBRID: 1120, ML_KEM_1024: 1568}
PSK, ENCRYPT_THEN_MAC = extension(41, bytes(2)), extension(22, b"")
RENEGOTIATION = extension(0xFF01, b"\0")
DONE = message(HELLO_DONE, b"")


def noise(size):
    return random.Random(size).randbytes(size)


def record(*messages, kind=22, version=TLS12):
    return bytes([kind]) + version.to_bytes(2) + vector(2, b"".join(messages))


def records(*messages, version=TLS12):
    return b"".join(record(each, version=version) for each in messages)


def alert(level, description):
    return record(bytes([level, description]), kind=21)


def hello(suite, *extensions, version=TLS12, session=32, random=None):
    start = version.to_bytes(2) + (random or noise(32)) + vector(1, bytes(session))
    listed = vector(2, b"".join(extensions)) if extensions else b""
    return message(SERVER_HELLO, start + suite.to_bytes(2) + b"\0" + listed)


def selected(version=TLS13):
    return extension(43, version.to_bytes(2))


def share(group, kind=51):
    return extension(kind, group.to_bytes(2) + vector(2, noise(KEY_SIZES.get(group, 32))))


def tls13(group, suite=AES_128):
    return record(hello(suite, selected(), share(group)))


def retry(group, suite=AES_128):
    asked = extension(51, group.to_bytes(2)) if group else extension(44, vector(2, b"cookie"))
    return record(hello(suite, selected(), asked, random=RETRY_RANDOM))


def early_draft(version, group):
    body = version.to_bytes(2) + noise(32) + AES_128.to_bytes(2) + vector(2, share(group, 40))
    return record(message(SERVER_HELLO, body), version=TLS10)


def certificate(size=60):
    return message(CERTIFICATE, vector(3, vector(3, noise(size))))


def key_exchange(*parts):
    return message(KEY_EXCHANGE, b"".join(parts))


def curve(group):
    return b"\x03" + group.to_bytes(2) + vector(1, noise(33))


def prime(number, padding=0):
    digits = bytes(padding) + number.to_bytes((number.bit_length() + 7) // 8)
    return vector(2, digits) + vector(2, b"\2") + vector(2, noise(16))


def ffdhe(bits):
    """The prime of RFC 7919, by its formula."""
    offset = {2048: 560316, 3072: 2625351, 4096: 5736041, 6144: 15705020, 8192: 10965728}[bits]
    scaled_e = sum((1 << bits) // factorial(k) for k in range(1000)) >> 130
    return 2**bits - 2 ** (bits - 64) + (scaled_e + offset) * 2**64 - 1


def legacy(suite, parameters=None, *extensions, version=TLS12, chain=60):
    """A full flight of TLS 1.2 or before. A `chain` of 0 leaves the certificate out."""
    messages = [hello(suite, *extensions, version=version)]
    messages += [certificate(chain)] if chain else []
    messages += [key_exchange(parameters, noise(20))] if parameters else []
    return records(*messages, DONE, version=version)


def tls12(group, chain=60):
    return legacy(ECDHE, curve(group), RENEGOTIATION, chain=chain)


def greeting(name=b"server.test"):
    return record(message(CLIENT_HELLO, client_hello(name)), version=TLS10)


GREETING = greeting()
CHANGE_CIPHER_SPEC = record(b"\1", kind=20)
ENCRYPTED = record(noise(200), kind=23)
HANDSHAKE_FAILURE = alert(2, 40)
SSL2_GREETING = bytes.fromhex("801c 01 0002 0003 0000 0010 010080") + noise(16)
SSL2_HELLO = bytes.fromhex("8046 04 00 01 0002 0028 0003 0010") + noise(59)
