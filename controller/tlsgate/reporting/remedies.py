"""Why a handshake failed, in words, and what would mend it."""

from collections import Counter
from collections.abc import Iterable

from tlsgate.reporting.kinds import LABELS, PARAMETER_OF, Kind

# Why a handshake could not be judged, and what to try.
OBSTACLES = {
    "malformed": (
        "The server's answer was not well-formed TLS",
        "Look for a faulty server or middlebox in a capture.",
    ),
    "fragmented": (
        "The handshake came in IP fragments",
        "Mend the MTU of the path, or clamp the MSS.",
    ),
    "timeout": (
        "The server did not finish its answer in time",
        "Check that the server is up, and that its replies cross the gate.",
    ),
    "gap": (
        "Part of the answer was lost or out of order",
        "Check for loss on the path or the mirror port.",
    ),
    "truncated": (
        "The capture ends, or its packets are cut, before the answer does",
        "Capture whole packets, and for longer.",
    ),
    "aborted": (
        "The connection was closed or refused in mid-handshake",
        "Check that the client and the server have a version and a suite in common.",
    ),
    "unknown_key_exchange": (
        "The suite's key exchange is unknown to the gate",
        "Have the server prefer a standard suite.",
    ),
    "unsupported_version": (
        "The gate cannot read this version of the protocol",
        "Have the server prefer a standard version.",
    ),
}


def causes(kinds: Iterable[Kind]) -> str:
    """The values that each policy refused, and what hid the rest."""
    refused: dict[str | None, dict[str, None]] = {}
    obstacles: dict[str, None] = {}
    for kind in kinds:
        for check in kind.failed_checks:
            parameter = PARAMETER_OF[check]
            label = "" if check in ("version", "dh_bits") else f"{LABELS[parameter].lower()} "
            value = label + kind.failed_value(check)
            if label and (weaknesses := kind.weaknesses(parameter)):
                value += f" ({', '.join(weaknesses)})"
            refused.setdefault(kind.policy, {})[value] = None
        for reason in kind.obstacles:
            obstacles[f"{OBSTACLES[reason][0]}." if reason in OBSTACLES else f"{reason}."] = None
    sentences = [
        f"Policy {name} does not allow {' or '.join(why)}." for name, why in refused.items()
    ]
    return " ".join([*sentences, *obstacles]) or "The log gives no reason."


class Remedies:
    """Suggests only values that the same policy was seen to accept, the commonest first."""

    def __init__(self, everything: Counter[Kind]) -> None:
        self._passed = [kind for kind, _ in everything.most_common() if kind.verdict == "compliant"]

    def advise(self, kinds: Iterable[Kind], hint: str) -> str:
        """The hint follows a change to the server, if there is one to make."""
        steps: dict[str, str] = {}
        advice: dict[str, None] = {}
        for kind in kinds:
            for check in kind.failed_checks:
                # Nobody should be told to give up a standard post-quantum group.
                if check == "group" and kind.post_quantum and "Draft" not in kind.value("group"):
                    advice[f"{kind.value(check)} is post-quantum: consider allowing it."] = None
                elif check not in steps:
                    steps[check] = self._step(kind, check)
            advice |= {OBSTACLES[why][1]: None for why in kind.obstacles if why in OBSTACLES}
        change = [f"On the server, {'; '.join(steps.values())}.{hint}"] if steps else []
        return " ".join([*change, *advice])

    def _step(self, kind: Kind, check: str) -> str:
        if check == "encrypt_then_mac":
            return "prefer an AEAD suite, or turn on encrypt-then-MAC"
        parameter = PARAMETER_OF[check]
        if check == "dh_bits":
            return "prefer ECDHE suites, or use a larger DH group"
        if value := self._alternative(kind, parameter):
            return f"enable {value}" if parameter == "version" else f"prefer {value}"
        if check == "version" and not kind.tls13:
            return "enable a version that the policy allows, as a rule TLS 1.3"
        return f"prefer a {LABELS[parameter].lower()} that the policy allows"

    def _alternative(self, kind: Kind, parameter: str) -> str | None:
        def fit(other: Kind) -> tuple[bool, bool]:
            # A suite before TLS 1.3 is tied to the kind of key in the server's certificate.
            keys = {"ECDSA" in each.value("cipher_suite") for each in (kind, other)}
            return other.transport == kind.transport, bool(other.tls13) or len(keys) == 1

        passed = [
            other
            for other in self._passed
            if other.policy == kind.policy
            and (other.transport == "dtls") == (kind.transport == "dtls")
            and other.code_point(parameter) not in (None, kind.code_point(parameter))
            and ("version" in kind.reasons or other.version_id == kind.version_id)
            and not other.insecure
        ]
        return max(passed, key=fit).value(parameter) if passed else None
