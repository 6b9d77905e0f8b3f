"""What a case is made of, and how it is held against an engine."""

from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from pathlib import Path

from cases.tls import GREETING, HANDSHAKE_FAILURE
from cases.wire import ACK, PSH, RST, SYN, Connection

POLICIES = Path(__file__).parent / "policies"
CHOICES = ("version_id", "cipher_suite_id", "group_id", "dh_bits")
TRAITS = ("resumed", "retried", "encrypt_then_mac", "ocsp_stapled", "explicit_curve")
_CHECKS = {"version", "cipher_suite", "group", "dh_bits", "encrypt_then_mac"}


class Mode(StrEnum):
    ENFORCING = auto()
    MONITORING = auto()
    CAPTURE = auto()


class Fate(Enum):
    """What an enforcing gate makes of a segment. A monitoring one forwards them all."""

    FORWARDED = auto()
    DROPPED = auto()
    ALERT = auto()
    RESET = auto()


FORWARDED, DROPPED, ALERT, RESET = Fate


@dataclass(frozen=True)
class Step:
    """A segment. By default it follows its sender's last, and acknowledges all that came."""

    from_client: bool
    payload: bytes = b""
    fate: Fate = FORWARDED
    at: int | None = None
    acks: int | None = None
    flags: int = PSH | ACK
    fragment: slice | None = None
    # Fields of the Connection that are otherwise for this segment alone.
    but: dict = field(default_factory=dict)
    # Whether it is sent only when the inspector has answered the frames before it.
    unhurried: bool = False

    @property
    def opens(self):
        return self.from_client and self.flags & SYN


def client(*arguments, **details):
    return Step(True, *arguments, **details)


def server(*arguments, **details):
    return Step(False, *arguments, **details)


OPEN = (client(flags=SYN), server(flags=SYN | ACK))
ASK = (*OPEN, client(GREETING))


def event(version, suite, group=None, /, *reasons, **values):
    verdict = "violation" if _CHECKS & {*reasons} else "undetermined" if reasons else "compliant"
    return {
        **dict(zip(CHOICES, (version, suite, group, None), strict=True)),
        **dict.fromkeys(TRAITS, False),
        "transport": "tcp",
        "server_name": "server.test",
        "verdict": verdict,
        "reasons": list(reasons),
        "exception": None,
        **values,
    }


@dataclass(frozen=True)
class Case:
    """A SYN from the client opens a new connection between the same ports."""

    name: str
    steps: list
    events: list
    # The events of the modes that, by design, see something else.
    except_when: dict = field(default_factory=dict)
    over: dict = field(default_factory=dict)
    policy: str = "strict"
    one_way: bool = False
    # Whether a switch must decide it without an inspector.
    on_switch: bool = False
    # The counter that must rise.
    counted: str | None = None

    def frames(self, port):
        """Yields who sends each frame, the frame, and what an enforcing gate lets out."""
        connection = Connection(client_port=port, **self.over)
        sent, through = [0, 0], [0, 0]
        for number, step in enumerate(self.steps):
            side = step.from_client
            if number and step.opens:
                sent, through = [0, 0], [0, 0]
                connection = replace(
                    connection,
                    client_start=connection.client_start + 0x3141592,
                    server_start=connection.server_start + 0x2718281,
                )
            at = sent[side] if step.at is None else step.at
            acks = through[not side] if step.acks is None else step.acks
            link = replace(connection, **step.but)
            frame = link.frame(side, step.payload, at, acks, step.flags, step.fragment)
            sent[side] = max(sent[side], at + len(step.payload))
            if step.fate is FORWARDED:
                if not step.fragment:
                    through[side] = max(through[side], at + len(step.payload))
                yield side, frame, [frame]
            else:
                yield side, frame, _refusal(link, step, at if side else through[side], acks)

    def expected_events(self, mode, port):
        ends = Connection(**self.over)
        refused = any(step.fate in (ALERT, RESET) for step in self.steps)
        common = {
            "client_ip": ends.client,
            "client_port": port,
            "server_ip": ends.server,
            "server_port": ends.server_port,
            "vlan": ends.vlans[-1] if ends.vlans else None,
            "policy": self.policy,
        }
        return [
            common
            | each
            | {"action": "blocked" if blocked and mode is Mode.ENFORCING else "allowed"}
            for each in self.except_when.get(mode, self.events)
            for blocked in [refused and each["verdict"] != "compliant"]
        ]

    def check_frames(self, engine, port):
        for number, (from_client, frame, enforced) in enumerate(self.frames(port)):
            if number and self.steps[number].opens and len(self.events) > 1:
                engine.await_event(port)
            if self.steps[number].unhurried:
                engine.await_inspector()
            wanted = enforced if engine.mode is Mode.ENFORCING else [frame]
            out = engine.send(from_client, frame)
            assert out == wanted, f"step {number}: {_show(out)} instead of {_show(wanted)}"

    def check_events(self, mode, port, events):
        wanted = self.expected_events(mode, port)
        assert len(events) == len(wanted), f"{len(wanted)} events were due: {events}"
        for found, due in zip(events, wanted, strict=True):
            wrong = {key: (found[key], value) for key, value in due.items() if found[key] != value}
            assert not wrong, f"found and due: {wrong}"


def _refusal(link, step, at, acks):
    """The very frame, so its lengths and checksums are checked too."""
    if step.fate is DROPPED:
        return []
    link = replace(link, trailer=b"", states_length=True)
    whole = step.fragment and slice(0, None)
    if step.fate is ALERT:
        flags = SYN | ACK if step.flags & SYN else PSH | ACK
        return [link.frame(False, HANDSHAKE_FAILURE, at, acks, flags, whole)]
    if not step.from_client:
        return [link.frame(False, b"", at, acks, RST | ACK, whole)]
    return [link.frame(True, b"", at, acks, RST)]


def _show(frames):
    return [f"{frame[12:100].hex()} ({len(frame)} bytes)" for frame in frames]
