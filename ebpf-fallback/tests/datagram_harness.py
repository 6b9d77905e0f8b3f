"""The QUIC and DTLS code as a gate without a network, and a bad link to put it on."""

import ctypes
import json
import random
import subprocess
import tempfile
import weakref
from ctypes import c_bool, c_char_p, c_int, c_uint16, c_uint32, c_uint64, c_void_p
from datetime import UTC, datetime
from enum import IntEnum
from functools import cache
from pathlib import Path

from tlsgate.native.policy_image import PolicyImage
from tlsgate.policy.compiler import compile_policy
from tlsgate.policy.loading import load_text
from topologies.lab.certificates import Certificates

POLICY = """
name: test
versions: [TLS 1.2, TLS 1.3]
cipher_suites: [TLS_AES_128_GCM_SHA256, TLS_AES_256_GCM_SHA384, 0xC02C, 0xC030, 0x009D]
groups: [secp256r1, X25519MLKEM768]
"""
LENIENT = POLICY + "undetermined: allow\n"
TIMEOUT = 60
FRAGMENTED, TRUNCATED = 2, 5
_SOURCES = Path(__file__).parents[1]
_TAKE_LINE = ctypes.CFUNCTYPE(None, c_char_p)
_SCRATCH = tempfile.TemporaryDirectory(prefix="tlsgate-datagrams-")
CERTIFICATES = Certificates(Path(_SCRATCH.name))


class Fate(IntEnum):
    FORWARD = 0
    UNINSPECTED = 1
    DROP = 2
    NO_ROOM = 3
    REFUSE = 4


class _Refusal(ctypes.Structure):
    _fields_ = (("payload", ctypes.c_ubyte * 1200), ("length", c_uint32))


@cache
def _library():
    built = Path(_SCRATCH.name, "harness.so")
    sources = [Path(__file__).with_suffix(".c"), _SOURCES / "host/event_json.c"]
    options = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{_SOURCES}", "-o", built, "-lcrypto"]
    subprocess.run(["clang-16", *sources, *_SOURCES.glob("datagram/*.c"), *options], check=True)
    library = ctypes.CDLL(str(built))
    library.harness_new.argtypes = c_void_p, c_uint32, c_uint64, _TAKE_LINE
    library.harness_new.restype = c_void_p
    library.harness_free.argtypes = (c_void_p,)
    library.harness_expire.argtypes = c_void_p, c_uint64
    library.harness_inspect.argtypes = (
        *(c_void_p, c_uint16, c_uint16, c_bool, c_bool, c_bool, c_int),
        *(c_char_p, c_uint32, c_uint64, c_void_p),
    )
    return library


@cache
def _image(policy):
    return PolicyImage(compile_policy(load_text(policy, "test"), datetime.now(UTC)))


class Gate:
    def __init__(self, policy=POLICY, enforcing=True, flows=64, one_way=False):
        self.enforcing, self.one_way = enforcing, one_way
        self.now, self.refusal = 0.0, b""
        events = self.events = []
        self.fates = []
        self._take_line = _TAKE_LINE(lambda line: events.append(json.loads(line)))
        self._harness = _library().harness_new(
            _image(policy).pointer, flows, TIMEOUT * 10**9, self._take_line
        )
        weakref.finalize(self, _library().harness_free, self._harness)

    def inspect(self, datagram, from_inside, ports=(50000, 443), cut=0):
        refusal, flags = _Refusal(), (from_inside, self.enforcing, self.one_way, cut)
        fate = _library().harness_inspect(
            *(self._harness, *ports, *flags, datagram, len(datagram)),
            *(int(self.now * 1e9), ctypes.byref(refusal)),
        )
        self.refusal = ctypes.string_at(refusal.payload, refusal.length)
        self.fates.append(Fate(fate))
        return Fate(fate)

    def outbound(self, datagram, **options):
        return self.inspect(datagram, True, **options)

    def inbound(self, datagram, **options):
        return self.inspect(datagram, False, **options)

    def carry(self, datagrams, from_inside):
        """What comes out on the other side."""
        for datagram in datagrams:
            fate = self.inspect(datagram, from_inside)
            if fate == Fate.REFUSE:
                assert not from_inside
                yield self.refusal
            elif fate <= Fate.UNINSPECTED:
                yield datagram

    def wait(self, seconds):
        self.now += seconds
        _library().harness_expire(self._harness, int(self.now * 1e9))

    def only_event(self, *keys):
        """Of all that the gate will ever report."""
        self.wait(TIMEOUT + 1)
        [event] = self.events
        return tuple(event[key] for key in keys)


class BadLink:
    """Loses, repeats, delays and shuffles datagrams."""

    def __init__(self, seed):
        self._random, self._delayed = random.Random(seed), []

    def __call__(self, datagrams):
        copies = [each for each in datagrams for _ in range(self._random.choice((0, 1, 1, 1, 2)))]
        pool = self._delayed + copies
        self._random.shuffle(pool)
        held = self._random.randint(0, len(pool) // 2)
        self._delayed = pool[:held]
        return pool[held:]


def converse(gate, inside, outside, seed=None, seconds=50):
    """Runs two peers until both have completed or one has failed. A seed makes the links bad."""
    links = [list if seed is None else BadLink(4 * seed + number) for number in range(4)]
    deadline = gate.now + seconds
    while gate.now < deadline:
        for datagram in links[0](list(gate.carry(links[1](inside.send(gate.now)), True))):
            outside.receive(datagram, gate.now)
        for datagram in links[2](list(gate.carry(links[3](outside.send(gate.now)), False))):
            inside.receive(datagram, gate.now)
        if (inside.completed and outside.completed) or inside.failure or outside.failure:
            return
        gate.wait(0.05)
