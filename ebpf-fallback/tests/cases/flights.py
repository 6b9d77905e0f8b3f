"""What a server's answer can look like, and its right reading under policies/strict.yaml."""

# ruff: noqa: F403, F405

from typing import NamedTuple

from datagram_samples import RETRY_RANDOM, SERVER_HELLO, extension, message, vector

from cases.model import ALERT, ASK, FORWARDED, OPEN, Case, client, event, server
from cases.tls import *

STATIC_ECDH, PLAIN_PSK, DHE_PSK, ECDHE_PSK = 0xC031, 0xA8, 0xAA, 0xD001
RSA_EXPORT, DH_ANON, ECDH_ANON, RSA_CBC, UNKNOWN_SUITE = 3, 0xA6, 0xC018, 0x2F, 0x4138
HINT = vector(2, b"\x03\x00\x17 is no curve")
WARNING, USER_CANCELED = alert(1, 112), alert(2, 90)
# Read as plaintext, this would be a ServerKeyExchange for x25519.
FINISHED = CHANGE_CIPHER_SPEC + record(key_exchange(curve(X25519)))
_PIECES = hello(ECDHE) + certificate() + key_exchange(curve(X25519)) + DONE


class Flight(NamedTuple):
    name: str
    answer: bytes
    event: dict
    on_switch: bool = False
    greeting: bytes = GREETING

    @property
    def blocked(self):
        return self.event["verdict"] != "compliant" and self.event["reasons"] != ["aborted"]

    def case(self):
        asking = ASK if self.greeting is GREETING else (*OPEN, client(self.greeting))
        steps = [*asking, server(self.answer, ALERT if self.blocked else FORWARDED)]
        return Case(self.name, steps, [self.event], on_switch=self.on_switch)


def _tls13(group, /, *reasons, **values):
    return event(TLS13, AES_128, group, *reasons, **values)


def _tls12(group, /, *reasons, **values):
    return event(TLS12, ECDHE, group, *reasons, **values)


def _dhe(group, bits, *reasons):
    return event(TLS12, DHE, group, *reasons, dh_bits=bits)


def _draft(version, kind):
    answer = record(hello(AES_128, selected(version), share(P256, kind)))
    name = f"{version:#x} is a version of its own, with its key share in {kind}"
    return Flight(name, answer, event(version, AES_128, P256, "version"))


def _malformed(name, answer, *values, **traits):
    return Flight(f"{name} is blocked as malformed", answer, event(*values, "malformed", **traits))


# fmt: off
FLIGHTS = [
    Flight("TLS 1.3 on P-256 passes", tls13(P256),
           _tls13(P256, version="TLS 1.3", cipher_suite="TLS_AES_128_GCM_SHA256"), True),
    Flight("TLS 1.3 on x25519 is blocked", tls13(X25519), _tls13(X25519, "group"), True),
    Flight("TLS 1.3 on X25519MLKEM768 passes", tls13(HYBRID), _tls13(HYBRID), True),
    Flight("TLS 1.3 on ML-KEM-1024 passes", tls13(ML_KEM_1024), _tls13(ML_KEM_1024)),
    Flight("TLS 1.3 on an unknown group is blocked", tls13(0x4138), _tls13(0x4138, "group")),
    Flight("both failed checks are named", tls13(X448, CHACHA),
           event(TLS13, CHACHA, X448, "cipher_suite", "group"), True),
    Flight("a version after the key share passes",
           record(hello(AES_128, share(P384), selected())), _tls13(P384), True),
    Flight("a version after a forbidden key share is blocked",
           record(hello(AES_128, share(X25519), selected(), session=0)),
           _tls13(X25519, "group"), True),
    Flight("an odd session id and an unknown extension hide no group",
           record(hello(AES_128, selected(), extension(0xABCD, share(P256)), share(X25519),
                        session=7)), _tls13(X25519, "group")),
    Flight("resumed TLS 1.3 is judged by its group",
           record(hello(AES_128, PSK, share(X25519), selected())),
           _tls13(X25519, "group", resumed=True), True),
    Flight("PSK-only TLS 1.3 passes without a group",
           record(hello(AES_128, selected(), PSK)), _tls13(None, resumed=True)),
    Flight("a random that only starts like a retry's is no retry",
           record(hello(AES_128, selected(), share(P256), random=RETRY_RANDOM[:31] + b"\0")),
           _tls13(P256)),
    _draft(0x7F16, 40), _draft(0x7F17, 51), _draft(0x7E01, 40), _draft(0xFB1A, 51),
    Flight("draft 18 is read without a session id", early_draft(0x7F12, X25519),
           event(0x7F12, AES_128, X25519, "version", "group")),
    Flight("draft 21 is read without a session id", early_draft(0x7F15, P256),
           event(0x7F15, AES_128, P256, "version")),
    Flight("extension 40 is no key share in TLS 1.3",
           record(hello(AES_128, selected(), share(X25519), share(P256, 40))),
           _tls13(X25519, "group")),

    Flight("a retry and its hello are one handshake", retry(P256) + tls13(P256),
           _tls13(P256, retried=True)),
    Flight("a retry does not vouch for the second hello",
           retry(P256) + CHANGE_CIPHER_SPEC + tls13(X25519), _tls13(X25519, "group", retried=True)),
    Flight("a cancelling alert, which TLS 1.3 clients may ignore, ends nothing",
           retry(None) + USER_CANCELED + tls13(X25519), _tls13(X25519, "group", retried=True)),

    Flight("TLS 1.2 on P-384 passes", tls12(P384), _tls12(P384, group="secp384r1")),
    Flight("TLS 1.2 on x25519 is blocked", tls12(X25519), _tls12(X25519, "group")),
    Flight("several messages in a record are read", record(_PIECES), _tls12(X25519, "group")),
    Flight("a message over several records is read",
           records(*(_PIECES[at : at + 9] for at in range(0, len(_PIECES), 9))),
           _tls12(X25519, "group")),
    Flight("a warning alert first hides nothing", WARNING + tls12(X25519), _tls12(X25519, "group")),
    Flight("a warning alert first does no harm", WARNING + tls12(P256), _tls12(P256)),
    Flight("an empty record and a HelloRequest first hide nothing",
           records(b"", message(0, b"")) + tls12(X25519), _tls12(X25519, "group")),
    Flight("a key share in TLS 1.2 is not the group",
           legacy(ECDHE, curve(X25519), share(P256)), _tls12(X25519, "group")),
    Flight("a stapled status is passed over",
           records(hello(ECDHE), certificate(), message(22, noise(30)), key_exchange(curve(P256)),
                   DONE), _tls12(P256, ocsp_stapled=True)),
    Flight("an explicit curve is a group violation", legacy(ECDHE, b"\x01" + vector(1, noise(32))),
           _tls12(None, "group", explicit_curve=True)),
    Flight("resumed TLS 1.2 passes, and its encrypted record is not parsed",
           record(hello(ECDHE)) + FINISHED, _tls12(None, resumed=True)),
    Flight("resumption with a new ticket passes",
           records(hello(ECDHE), message(4, noise(40))) + FINISHED, _tls12(None, resumed=True)),
    Flight("RSA key transport passes without a group", legacy(RSA), event(TLS12, RSA)),
    Flight("static ECDH passes without a group", legacy(STATIC_ECDH), event(TLS12, STATIC_ECDH)),
    Flight("a PSK hint is no group", legacy(PLAIN_PSK, HINT, chain=0), event(TLS12, PLAIN_PSK)),
    Flight("the curve behind a PSK hint is judged",
           legacy(ECDHE_PSK, HINT + curve(X25519), chain=0),
           event(TLS12, ECDHE_PSK, X25519, "group")),
    Flight("the prime behind a PSK hint is judged", legacy(DHE_PSK, HINT + prime(2**1023), chain=0),
           event(TLS12, DHE_PSK, None, "dh_bits", dh_bits=1024)),
    Flight("an export key is no group", legacy(RSA_EXPORT, vector(2, noise(64)) + vector(2, b"\3")),
           event(TLS12, RSA_EXPORT, None, "cipher_suite")),
    Flight("anonymous DH is blocked", legacy(DH_ANON, prime(2**2047), chain=0),
           event(TLS12, DH_ANON, None, "cipher_suite", dh_bits=2048)),
    Flight("anonymous ECDH is blocked", legacy(ECDH_ANON, curve(P256), chain=0),
           event(TLS12, ECDH_ANON, P256, "cipher_suite")),
    Flight("the prime of ffdhe2048 is that group", legacy(DHE, prime(ffdhe(2048))),
           _dhe(256, 2048)),
    Flight("the prime of ffdhe3072 is blocked as that group", legacy(DHE, prime(ffdhe(3072))),
           _dhe(257, 3072, "group")),
    Flight("a prime one bit off ffdhe2048 passes by its size",
           legacy(DHE, prime(ffdhe(2048) ^ 1 << 999)), _dhe(None, 2048)),
    Flight("a prime of 2047 bits is blocked", legacy(DHE, prime(2**2046 + 1)),
           _dhe(None, 2047, "dh_bits")),
    Flight("leading zeros do not make a prime large", legacy(DHE, prime(2**1023, padding=128)),
           _dhe(None, 1024, "dh_bits")),
    Flight("CBC passes with encrypt-then-MAC", legacy(ECDHE_CBC, curve(P256), ENCRYPT_THEN_MAC),
           event(TLS12, ECDHE_CBC, P256, encrypt_then_mac=True)),
    Flight("CBC is blocked without encrypt-then-MAC", legacy(ECDHE_CBC, curve(P256)),
           event(TLS12, ECDHE_CBC, P256, "encrypt_then_mac")),
    Flight("the key exchange of an unknown suite is not guessed",
           legacy(UNKNOWN_SUITE, curve(P256)),
           event(TLS12, UNKNOWN_SUITE, None, "unknown_key_exchange", cipher_suite="0x4138")),

    Flight("TLS 1.1 is blocked", legacy(ECDHE, curve(P256), version=TLS11),
           event(TLS11, ECDHE, P256, "version"), True),
    Flight("TLS 1.0 is blocked", legacy(RSA, version=TLS10), event(TLS10, RSA, None, "version")),
    Flight("SSL 3.0 is blocked after an SSL 2.0 greeting", legacy(RSA_CBC, version=SSL3),
           event(SSL3, RSA_CBC, None, "version", "cipher_suite", server_name=None),
           greeting=SSL2_GREETING),
    Flight("TLCP is blocked", legacy(0xE013, vector(2, noise(70)), version=TLCP),
           event(TLCP, 0xE013, None, "version", "cipher_suite", version="TLCP"),
           greeting=b"\x16\x01\x01" + GREETING[3:9] + b"\x01\x01" + GREETING[11:]),

    Flight("the server's own fatal alert goes through", record(hello(ECDHE)) + alert(2, 80),
           _tls12(None, "aborted")),
    _malformed("a second key share", record(hello(AES_128, selected(), share(P256), share(X25519))),
               TLS13, AES_128, P256),
    _malformed("a second version",
               record(hello(AES_128, selected(), share(P256), selected(TLS10))),
               TLS13, AES_128, P256),
    _malformed("TLS 1.3 with neither key share nor PSK", record(hello(AES_128, selected())),
               TLS13, AES_128, None),
    _malformed("TLS 1.3 with a TLS 1.2 suite", tls13(P256, ECDHE), TLS13, ECDHE, P256),
    _malformed("an extension that overruns its hello",
               record(hello(AES_128, selected(), share(P256)[:-1])) + ENCRYPTED,
               TLS13, AES_128, P256),
    _malformed("a session id of 33 bytes", record(hello(ECDHE, session=33)), None, None, None),
    _malformed("a hello that ends in its random",
               record(message(SERVER_HELLO, b"\3\3" + noise(20))),
               None, None, None),
    _malformed("a second retry", retry(P256) + retry(P384), TLS13, AES_128, P384, retried=True),
    _malformed("ECDHE without a key exchange", legacy(ECDHE), TLS12, ECDHE, None),
    _malformed("an unknown curve type", legacy(ECDHE, b"\x04\x00\x17"), TLS12, ECDHE, None),
    _malformed("a prime of zero", legacy(DHE, vector(2, bytes(4))), TLS12, DHE, None),
    _malformed("a resumption after a certificate", records(hello(ECDHE), certificate()) + FINISHED,
               TLS12, ECDHE, None),
    _malformed("text after the hello", record(hello(ECDHE)) + b"HTTP/1.1 200 OK\r\n",
               TLS12, ECDHE, None),
]
# fmt: on
