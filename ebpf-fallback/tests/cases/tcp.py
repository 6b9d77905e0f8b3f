"""A model TCP receiver, and the ways in which a flight can be cut up on its way there."""

from itertools import pairwise

from cases.model import CHOICES
from cases.tls import HANDSHAKE_FAILURE, record
from cases.wire import ACK, RST, SYN, Connection


class Receiver:
    """The worst client for a gate: it keeps all that comes early, and no reset stops it."""

    def __init__(self, connection):
        self._connection, self._bytes = connection, {}
        self._tcp = len(connection.frame(False)) - 20
        self.stream, self.was_reset = b"", False

    def take(self, frame):
        tcp = frame[self._tcp :]
        at = (int.from_bytes(tcp[4:8]) - self._connection.server_start) % 2**32
        if tcp[13] & RST:
            self.was_reset |= at == len(self.stream)
        elif at <= len(self.stream) and not self._bytes:
            self.stream += tcp[20 + len(self.stream) - at :]
        else:
            self._bytes = dict(enumerate(tcp[20:], at)) | self._bytes
            end = len(self.stream)
            while end in self._bytes:
                end += 1
            self.stream += bytes(map(self._bytes.get, range(len(self.stream), end)))

    @property
    def was_refused(self):
        return self.was_reset or self.stream.endswith(HANDSHAKE_FAILURE)


def in_other_records(answer, random):
    """The same handshake messages, with records joined and cut anew."""
    runs = []
    while len(answer) > 5 and answer[0] in range(20, 24):
        end = 5 + int.from_bytes(answer[3:5])
        kind, body, answer = answer[0], answer[5:end], answer[end:]
        if kind == 22 and runs and runs[-1][0] == 22:
            body = runs.pop()[1] + body
        runs.append((kind, body))
    longest = random.choice([1, 3, 40, 4000])
    return (
        b"".join(
            record(body[start:end], kind=kind)
            for kind, body in runs
            for start, end in pieces(len(body), longest if kind == 22 else None, random)
        )
        + answer
    )


def pieces(size, longest, random):
    cuts = [0]
    while cuts[-1] < size:
        cuts.append(min(size, cuts[-1] + (random.randint(1, longest) if longest else size)))
    return list(pairwise(cuts))


def disorder(size, random, most=12):
    """Pieces of a stream: some lost, some repeated or overlapping, all in any order."""
    planned = pieces(size, size // random.randint(1, most) + 1, random)
    starts = [random.randrange(size) for _ in range(3)]
    again = [(start, random.randint(start + 1, size)) for start in starts]
    chosen = [piece for piece in planned + again if random.random() < 0.8]
    return random.sample(chosen, len(chosen))


def connection_for(number, answer, random):
    """Every other one has its sequence numbers wrap inside the answer."""
    start = 2**32 - random.randint(1, len(answer)) if number % 2 else random.getrandbits(32)
    return Connection(
        client=f"10.1.{number >> 15}.2", client_port=1 + number % 2**15, server_start=start
    )


def opening(connection, greeting):
    return [
        (True, connection.frame(True, flags=SYN)),
        (False, connection.frame(False, flags=SYN | ACK)),
        (True, connection.frame(True, greeting)),
    ]


def deliver(engine, connection, flight, schedule):
    """Sends those pieces, and then, as TCP would, whatever the client still lacks."""
    client, answer, asked = Receiver(connection), flight.answer, len(flight.greeting)

    def send(start, end):
        frame = connection.frame(False, answer[start:end], start, asked)
        out = engine.send(False, frame)
        assert flight.blocked or out in ([frame], []), "an allowed segment was changed"
        for each in out:
            client.take(each)

    for from_client, frame in opening(connection, flight.greeting):
        assert engine.send(from_client, frame) == [frame]
    for piece in schedule:
        send(*piece)
    for _ in range(4):
        if not client.was_refused and len(client.stream) < len(answer):
            send(len(client.stream), None)
    if flight.blocked:
        assert client.was_refused, "the client was left waiting"
        send(0, None)
        assert not client.stream.startswith(answer), "a forbidden flight became whole"
    else:
        assert client.stream == answer, "an allowed flight did not become whole"
    engine.send(True, connection.frame(True, at=asked, flags=RST))


def check_enforced(event, flight):
    """A gate that blocks at the hello has not read on. What it has read must be right."""
    assert event["action"] == ("blocked" if flight.blocked else "allowed")
    assert event["verdict"] == flight.event["verdict"]
    if event["verdict"] != "violation":
        assert flight.event.items() <= event.items()
    assert {*event["reasons"]} <= {*flight.event["reasons"]}
    assert all(event[key] in (flight.event[key], None) for key in CHOICES)
