"""Exceptions, scopes, and what is only reported: see policies/."""

# ruff: noqa: F403, F405

from cases.model import *
from cases.tls import *
from cases.wire import IPV6

GROUP = tls13(X25519), event(TLS13, AES_128, X25519, "group")
SUITE = tls13(P256, CHACHA), event(TLS13, CHACHA, P256, "cipher_suite")
BOTH = tls13(X25519, CHACHA), event(TLS13, CHACHA, X25519, "cipher_suite", "group")
LATE = tls12(X25519), event(TLS12, ECDHE, X25519, "group")
VERSION = legacy(RSA, version=TLS10), event(TLS10, RSA, None, "version")
BROKEN = legacy(ECDHE), event(TLS12, ECDHE, None, "malformed")
FINE = tls13(P256), event(TLS13, AES_128, P256)


def ruled(name, sample, fate, exception=None, policy="strict", **over):
    answer, reading = sample
    return Case(
        name,
        [*ASK, server(answer, fate)],
        [reading | {"exception": exception}],
        over=over,
        policy=policy,
        on_switch=sample in (GROUP, SUITE, FINE),
    )


# fmt: off
RULES = [
    ruled("a server's exception waives its rule", GROUP, FORWARDED, "wide", server="198.51.100.0"),
    ruled("it waives a late key exchange too", LATE, FORWARDED, "wide", server="198.51.100.127"),
    ruled("it waives no other rule", SUITE, ALERT, server="198.51.100.1"),
    ruled("half a waiver is not enough", BOTH, ALERT, "wide", server="198.51.100.1"),
    ruled("the address after a prefix is blocked", GROUP, ALERT, server="198.51.101.0"),
    ruled("the address before a prefix is blocked", GROUP, ALERT, server="198.51.99.255"),
    ruled("a nested prefix waives its own rule", SUITE, FORWARDED, "nested",
          server="198.51.100.255"),
    ruled("a nested prefix keeps the outer waiver", GROUP, FORWARDED, "wide",
          server="198.51.100.128"),
    ruled("nested waivers add up", BOTH, FORWARDED, "nested", server="198.51.100.200"),
    ruled("an IPv6 server's exception holds", GROUP, FORWARDED, "wide",
          client=IPV6["client"], server="2001:db8:e:ffff::1"),
    ruled("an exception for all rules waives the version", VERSION, FORWARDED, "everything",
          server="203.0.113.1"),
    ruled("a compliant handshake names no exception", FINE, FORWARDED, server="203.0.113.1"),
    ruled("a lapsed exception waives nothing", GROUP, ALERT, server="203.0.113.2"),
    ruled("an exception holds when all of it matches", GROUP, FORWARDED, "all three",
          server="203.0.113.3", client="10.8.0.1", server_port=993),
    ruled("it does not hold on another port", GROUP, ALERT, server="203.0.113.3",
          client="10.8.0.1"),
    ruled("it does not hold for another client", GROUP, ALERT, server="203.0.113.3",
          server_port=993),
    ruled("what cannot be judged can be waived", BROKEN, FORWARDED, "odd server",
          server="203.0.113.4"),
    ruled("that waives no violation", GROUP, ALERT, server="203.0.113.4"),
    ruled("a client's exception holds", GROUP, FORWARDED, "client", client="10.9.255.255"),
    ruled("an IPv6 client's exception holds", LATE, FORWARDED, "client",
          client="2001:db8:9::1", server=IPV6["server"]),
    ruled("a client's exception is no server's", GROUP, ALERT, server="10.9.0.1"),
    ruled("a port's exception holds", GROUP, FORWARDED, "port", server_port=8443),
    ruled("a VLAN's exception holds", GROUP, FORWARDED, "vlan", vlans=(99,)),
    ruled("it holds for the inner of two tags", LATE, FORWARDED, "vlan", vlans=(5, 99)),

    ruled("a client in scope is blocked", GROUP, ALERT, policy="staged"),
    ruled("an IPv6 client in scope is blocked", LATE, ALERT, policy="staged", **IPV6),
    ruled("a VLAN in scope is blocked", GROUP, ALERT, policy="staged", client="10.2.0.0",
          vlans=(20,)),
    ruled("a client out of scope is only logged", GROUP, FORWARDED, policy="staged",
          client="10.2.0.0"),
    ruled("a VLAN out of scope is only logged", LATE, FORWARDED, policy="staged",
          client="10.2.0.0", vlans=(21,)),
    ruled("an exception holds within a scope", GROUP, FORWARDED, "port", "staged",
          server_port=8443),
    Case("nothing is held back out of scope",
         [*ASK, server(LATE[0][99:], at=99), server(LATE[0], at=0)], [LATE[1]],
         over={"client": "10.2.0.0"}, policy="staged"),

    ruled("what block does not name is only reported", GROUP, FORWARDED, policy="lenient"),
    ruled("so is a late key exchange", LATE, FORWARDED, policy="lenient"),
    ruled("a version that block names is blocked", VERSION, ALERT, policy="lenient"),
    ruled("a reported suite does not end the watch for a blocked group",
          (legacy(ECDHE_CBC, curve(X448)),
           event(TLS12, ECDHE_CBC, X448, "group", "encrypt_then_mac")),
          ALERT, policy="lenient"),
    ruled("what cannot be judged passes if the policy says so", BROKEN, FORWARDED,
          policy="lenient"),

    ruled("TLS 1.3 is not taken for TLS 1.2 when its version comes last",
          (record(hello(AES_128, share(ML_KEM_1024), selected())),
           event(TLS13, AES_128, ML_KEM_1024)),
          FORWARDED, policy="modern"),
    ruled("TLS 1.2 is blocked where only TLS 1.3 is allowed",
          (tls12(P256), event(TLS12, ECDHE, P256, "version")), ALERT, policy="modern"),
]
# fmt: on
