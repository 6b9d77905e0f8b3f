"""How a handshake can travel: in what frames, in what order, and amid what else."""

# ruff: noqa: F403, F405

from unittest.mock import ANY

from cases.model import *
from cases.tls import *
from cases.wire import *

GOOD, BAD = event(TLS13, AES_128, P256), event(TLS13, AES_128, X25519, "group")
GOOD_12, BAD_12 = event(TLS12, ECDHE, P384), event(TLS12, ECDHE, X25519, "group")
PASSING, REFUSED = server(tls13(P256)), server(tls13(X25519), ALERT)
NAMELESS = {"server_name": None}
# Flights whose key exchange is in the third segment of 1,400 bytes.
LONG_GOOD, LONG_BAD = tls12(P384, 3000), tls12(X25519, 3000)
OLD = legacy(ECDHE, curve(P256), version=TLS10, chain=3000)
HUGE_HELLO = record(hello(AES_128, share(ML_KEM_1024), selected()))
HUGE_DRAFT = record(hello(AES_128, share(ML_KEM_1024), selected(0x7F1C)))
LATE_NAME = greeting(b"n" * 250 + b".test")
# Where a certificate starts in a flight of TLS 1.2.
HELLO_END = len(record(hello(ECDHE, RENEGOTIATION)))
# A forbidden flight whose certificate holds the bytes of an allowed hello.
DECOY_AT = HELLO_END + 100
DECOY = LONG_BAD[:DECOY_AT] + tls13(P256) + LONG_BAD[DECOY_AT + len(tls13(P256)) :]
STALE = {"server_start": 0x66660000}


def piece(flight, number, fate=FORWARDED, **details):
    at = 1400 * number
    return server(flight[at : at + 1400], fate, at, **details)


def both_ways(what, over, on_switch=True):
    ending = client(fate=RESET, acks=len(HANDSHAKE_FAILURE), flags=ACK)
    late = [piece(LONG_BAD, 0), piece(LONG_BAD, 1), piece(LONG_BAD, 2, RESET)]
    details = {"over": over, "on_switch": on_switch}
    return [
        Case(f"an allowed hello passes {what}", [*ASK, PASSING], [GOOD], **details),
        Case(f"both ends are told of a refusal {what}", [*ASK, REFUSED, ending], [BAD], **details),
        Case(f"a late key exchange is reset {what}", [*ASK, *late], [BAD_12], over=over),
    ]


def fragmented(what, over):
    halves = [
        server(tls13(P256), ALERT, 0, fragment=slice(0, 64)),
        server(tls13(P256), at=0, fragment=slice(64, None)),
    ]
    unread = [event(None, None, None, "fragmented")]
    # Only a capture is reassembled.
    seen = {Mode.CAPTURE: [GOOD]}
    return [
        Case(f"a hello in {what} fragments is blocked", [*ASK, *halves], unread, seen, over),
        Case(f"reversed {what} fragments are blocked", [*ASK, *halves[::-1]], unread, seen, over),
        Case(
            f"plain {what} fragments pass and are counted",
            [*OPEN, *(server(noise(99), at=0, fragment=each.fragment) for each in halves)],
            [],
            over=over,
            counted="uninspected",
        ),
    ]


# fmt: off
TRANSPORT = [
    *both_ways("over IPv4", {}),
    *both_ways("over IPv6", IPV6),
    *both_ways("on port 25", {"server_port": 25}),
    *both_ways("with TCP options", {"tcp_options": TIMESTAMPS}),
    *both_ways("with a VLAN tag", {"vlans": (7,)}),
    *both_ways("with two VLAN tags", {"vlans": (99, 8), "tcp_options": TIMESTAMPS, **IPV6}),
    *both_ways("with Ethernet padding", {"trailer": bytes(6)}),
    *both_ways("across a sequence wrap", {"server_start": 2**32 - 5, "client_start": 2**32 - 50}),
    *both_ways("with IPv4 options", {"ip_options": ROUTER_ALERT}, False),
    *both_ways("with IPv4 length 0", {"states_length": False}, False),
    *both_ways("with IPv6 extension headers",
               {"extensions": (HOP_BY_HOP, ROUTING, DESTINATION), **IPV6}, False),
    *fragmented("IPv4", {}),
    *fragmented("IPv6", IPV6),
    Case("IPv4 options on the answer alone hide nothing",
         [*ASK, server(tls13(X25519), ALERT, but={"ip_options": ROUTER_ALERT})], [BAD]),
    # A monitoring switch holds nothing, so it misses an answer that outruns the inspector's claim.
    Case("IPv4 options on the ClientHello alone hide nothing",
         [*OPEN, client(GREETING, but={"ip_options": ROUTER_ALERT}),
          server(tls13(X25519), ALERT, unhurried=True)], [BAD]),
    Case("an allowed hello in the padding is not payload",
         [*ASK, server(flags=ACK, but={"trailer": tls13(P256)}),
          server(tls13(X25519)[:5], but={"trailer": tls13(P256)[5:]}),
          server(tls13(X25519)[5:], RESET)], [BAD]),
    Case("a first fragment that splits the TCP header is dropped",
         [*ASK, server(tls13(X25519), DROPPED, fragment=slice(0, 8))], [],
         counted="unreadable_dropped"),
    Case("a third VLAN tag is counted as not inspected", [*ASK, server(tls13(X25519))], [],
         {Mode.CAPTURE: [BAD]}, {"vlans": (1, 2, 3)}, counted="uninspected"),
    Case("a key exchange deep in a jumbo frame is judged",
         [*ASK, server(tls12(X25519, 8000), ALERT)], [BAD_12]),
    Case("a jumbo frame passes whole", [*ASK, server(tls12(P384, 8000))], [GOOD_12]),
    Case("urgent data in a hello is blocked", [*ASK, server(tls13(P256), ALERT, flags=URG | ACK)],
         [event(None, None, None, "malformed")], {Mode.CAPTURE: [GOOD]}),

    Case("a late key exchange passes", [*ASK, *(piece(LONG_GOOD, n) for n in range(3))], [GOOD_12]),
    Case("a client between records gets the alert",
         [*ASK, server(LONG_BAD[:HELLO_END]), server(LONG_BAD[HELLO_END:], ALERT)], [BAD_12]),
    Case("a gate that blocks at the hello has not seen the group",
         [*ASK, *(piece(OLD, n, ALERT) for n in range(3))],
         [event(TLS10, ECDHE, P256, "version")],
         {Mode.ENFORCING: [event(TLS10, ECDHE, None, "version")]}),
    Case("a hello over two segments passes", [*ASK, piece(HUGE_HELLO, 0), piece(HUGE_HELLO, 1)],
         [event(TLS13, AES_128, ML_KEM_1024)]),
    Case("a version in a hello's second segment is judged",
         [*ASK, piece(HUGE_DRAFT, 0), piece(HUGE_DRAFT, 1, RESET)],
         [event(0x7F1C, AES_128, ML_KEM_1024, "version")]),
    Case("a key exchange that overtakes its hello is held back",
         [*ASK, piece(LONG_BAD, 2, DROPPED), piece(LONG_BAD, 0), piece(LONG_BAD, 1),
          piece(LONG_BAD, 2, RESET)], [BAD_12]),
    Case("an allowed key exchange passes once it is in order",
         [*ASK, piece(LONG_GOOD, 2, DROPPED), *(piece(LONG_GOOD, n) for n in range(3))], [GOOD_12]),
    Case("a lost piece of certificate holds nothing up",
         [*ASK, piece(LONG_GOOD, 0), piece(LONG_GOOD, 2), piece(LONG_GOOD, 1)], [GOOD_12]),
    Case("what went by out of order is not guessed at",
         [*ASK, server(tls13(P256)[50:], DROPPED, 50), server(tls13(P256)[:50], at=0),
          client(CHANGE_CIPHER_SPEC, acks=len(tls13(P256))), server(tls13(P256)[50:], at=50)],
         [GOOD],
         {Mode.MONITORING: [event(None, None, None, "gap")]}),
    Case("a retransmission is refused again, without another event",
         [*ASK, REFUSED, server(ENCRYPTED, ALERT), server(tls13(X25519), ALERT, 0)], [BAD]),
    Case("SSL 2.0, which has no alerts, is reset",
         [*OPEN, client(SSL2_GREETING), server(SSL2_HELLO, RESET)],
         [event(SSL2, None, None, "version", **NAMELESS)]),

    Case("a retry, a second ClientHello and its answer are one handshake",
         [*ASK, server(retry(P256)), server(CHANGE_CIPHER_SPEC), client(GREETING), PASSING],
         [GOOD | {"retried": True}]),
    Case("the answer to a second ClientHello is judged",
         [*ASK, server(retry(None)), client(GREETING), REFUSED], [BAD | {"retried": True}]),
    Case("a ClientHello behind a ChangeCipherSpec changes nothing",
         [*ASK, server(retry(None)), client(CHANGE_CIPHER_SPEC + GREETING), REFUSED],
         [BAD | {"retried": True}]),
    Case("a forbidden retry is blocked at once",
         [*ASK, server(retry(X25519), ALERT), server(tls13(X25519), ALERT)],
         [BAD | {"retried": True}]),

    Case("a repeated ClientHello does not reopen a passed flow",
         [*ASK, PASSING, client(GREETING, at=0, acks=0), server(tls13(P256), at=0),
          server(ENCRYPTED)], [GOOD]),
    Case("a repeated ClientHello does not clear a blocked flow",
         [*ASK, REFUSED, client(GREETING, at=0, acks=0), server(ENCRYPTED, ALERT)], [BAD]),
    Case("a ClientHello repeated with a later ACK does not move the answer's start",
         [*ASK, piece(LONG_BAD, 0, acks=0), client(GREETING, at=0), piece(LONG_BAD, 1),
          piece(LONG_BAD, 2, RESET)], [BAD_12]),
    Case("a ClientHello repeated with a later ACK does not clear a blocked flow",
         [*ASK, server(LONG_BAD[:HELLO_END], acks=0), server(LONG_BAD[HELLO_END:], ALERT, acks=0),
          client(GREETING, at=0), server(LONG_BAD[HELLO_END:], ALERT, HELLO_END)], [BAD_12]),
    Case("a ClientHello repeated with a later ACK makes no decoy in a certificate the answer",
         [*ASK, server(DECOY[:DECOY_AT], acks=0), client(GREETING, at=0),
          server(DECOY[DECOY_AT:], RESET)], [BAD_12]),
    Case("a passed port pair is judged again", [*ASK, PASSING, *ASK, REFUSED], [GOOD, BAD]),
    Case("a blocked port pair is judged again", [*ASK, REFUSED, *ASK, PASSING], [BAD, GOOD]),
    Case("an unanswered port pair is judged again", [*ASK, *ASK, REFUSED], [BAD]),
    Case("a blocked port pair carries plain traffic again",
         [*ASK, REFUSED, *OPEN, server(b"220 mail.test\r\n"), client(b"QUIT\r\n")], [BAD]),
    Case("an abandoned port pair carries plain traffic again",
         [*ASK, client(flags=RST), *OPEN, server(b"220 mail.test\r\n")], []),

    Case("Fast Open passes", [client(GREETING, flags=SYN), OPEN[1], PASSING], [GOOD]),
    Case("Fast Open is judged", [client(GREETING, flags=SYN), OPEN[1], REFUSED], [BAD]),
    Case("a hello in the SYN-ACK is judged",
         [client(GREETING, flags=SYN), server(tls13(X25519), ALERT, flags=SYN | ACK)], [BAD]),
    Case("an answer that overtakes its SYN-ACK is held back",
         [client(GREETING, flags=SYN), server(tls13(X25519), DROPPED),
          server(at=0, flags=SYN | ACK), server(tls13(X25519), ALERT, 0)], [BAD]),
    Case("declined Fast Open is one handshake",
         [client(GREETING, flags=SYN), server(acks=0, flags=SYN | ACK), client(GREETING, at=0),
          REFUSED], [BAD]),
    Case("a SYN-ACK of an earlier connection does not move the answer's start",
         [client(GREETING, flags=SYN), server(acks=-99999, flags=SYN | ACK, but=STALE), OPEN[1],
          REFUSED], [BAD]),
    Case("STARTTLS is judged",
         [*OPEN, server(b"220 mail.test\r\n"), client(b"STARTTLS\r\n"), server(b"220 go\r\n"),
          client(GREETING), REFUSED], [BAD], on_switch=True),
    Case("CONNECT is judged",
         [*OPEN, client(b"CONNECT server.test:443 HTTP/1.1\r\n\r\n"),
          server(b"HTTP/1.1 200 OK\r\n\r\n"), client(GREETING), REFUSED], [BAD], on_switch=True),
    Case("early data does not end the watch",
         [*ASK, client(CHANGE_CIPHER_SPEC + ENCRYPTED), REFUSED],
         [BAD]),
    Case("a name in a ClientHello's second segment is logged",
         [*OPEN, client(LATE_NAME[:11]), client(LATE_NAME[11:]), PASSING],
         [GOOD | {"server_name": "n" * 250 + ".test"}]),
    Case("a name of any bytes stays text", [*OPEN, client(greeting(b'"\\\n\x1b\xff')), PASSING],
         [GOOD | {"server_name": '"\\\n\x1b\xff'}]),

    Case("a downloaded hello is only data",
         [*OPEN, client(b"GET /hello.bin HTTP/1.1\r\nHost: server.test\r\n\r\n"),
          server(tls13(X25519))], []),
    Case("an uploaded ClientHello is only data",
         [*ASK, server(b"HTTP/1.1 400 Bad Request\r\n\r\n"), server(tls13(X25519))], []),
    Case("an upload that goes on from a ClientHello holds nothing back",
         [*ASK, client(b"and more text"), server(b"second", at=6), server(b"first ", at=0)], []),
    Case("a server's refusal to shake hands goes through", [*ASK, server(HANDSHAKE_FAILURE)], []),
    Case("a hello after the verdict is only data", [*ASK, PASSING, server(tls13(X25519))], [GOOD]),
    # A capture has no inside.
    Case("a server on the inside is left alone", [*OPEN, server(GREETING), client(tls13(X25519))],
         [],
         {Mode.CAPTURE: [BAD | {"client_ip": "192.0.2.1", "server_ip": "10.1.0.1",
                                "client_port": 443, "server_port": ANY}]}),

    Case("one way, an allowed hello passes", [PASSING], [GOOD | NAMELESS], one_way=True,
         on_switch=True),
    Case("one way, a forbidden hello is refused each time",
         [REFUSED, server(tls13(X25519), ALERT, 0)], [BAD | NAMELESS], one_way=True),
    Case("one way, a repeated hello has one event", [PASSING, server(tls13(P256), at=0)],
         [GOOD | NAMELESS], one_way=True),
    Case("one way, a late key exchange is reset",
         [piece(LONG_BAD, 0), piece(LONG_BAD, 1), piece(LONG_BAD, 2, RESET)], [BAD_12 | NAMELESS],
         one_way=True),
    Case("one way, a retry and its hello are one handshake", [server(retry(None)), REFUSED],
         [BAD | NAMELESS | {"retried": True}], one_way=True),
    Case("one way, IPv4 options hide nothing", [REFUSED], [BAD | NAMELESS],
         over={"ip_options": ROUTER_ALERT}, one_way=True),
    Case("one way, other traffic passes", [server(ENCRYPTED), server(b"\x16\x03\x03" + noise(99))],
         [], one_way=True),
]
# fmt: on
