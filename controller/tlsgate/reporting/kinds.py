"""A kind of handshake: all that an event says, except who spoke and when.

Millions of events are of a few hundred kinds, so whatever needs Python is asked once for each.
"""

from dataclasses import dataclass, fields

from tlsgate.registry import CIPHER_SUITES, GROUPS, TLS_OF_DTLS, VERSIONS, KeyExchange, name_of

TLS_1_1, TLS_1_2, TLS_1_3, TLCP = 0x0302, 0x0303, 0x0304, 0x0101
WEAK_DH_BELOW = 2048
REGISTRIES = {"version": VERSIONS, "cipher_suite": CIPHER_SUITES, "group": GROUPS}
# Each check, and the parameter that fails it.
PARAMETER_OF = {
    "version": "version",
    "cipher_suite": "cipher_suite",
    "encrypt_then_mac": "cipher_suite",
    "group": "group",
    "dh_bits": "group",
}
LABELS = {"version": "Version", "cipher_suite": "Cipher suite", "group": "Group"}
NOT_SEEN = "not seen"
_WEAK_CLASSES = {
    "unencrypted": "no encryption",
    "anonymous": "no authentication",
    "export": "export grade",
    "rc4": "RC4",
    "rc2": "RC2",
    "des": "DES",
    "3des": "3DES",
    "idea": "IDEA",
    "small": "small curve",
}


@dataclass(frozen=True)
class Kind:
    transport: str | None
    version_id: int | None
    cipher_suite_id: int | None
    group_id: int | None
    dh_bits: int | None
    resumed: bool | None
    encrypt_then_mac: bool | None
    ocsp_stapled: bool | None
    explicit_curve: bool | None
    verdict: str
    reasons: tuple[str, ...]
    action: str | None
    policy: str | None
    exception: str | None
    gate: str | None

    def code_point(self, parameter: str) -> int | None:
        code: int | None = getattr(self, f"{parameter}_id")
        return code

    def value(self, parameter: str) -> str:
        """What the server chose, in words."""
        if (code := self.code_point(parameter)) is not None:
            return name_of(REGISTRIES[parameter], code)
        if parameter != "group":
            return NOT_SEEN
        if self.dh_bits:
            return f"{self.dh_bits}-bit DH"
        if self.explicit_curve:
            return "explicit curve"
        if self.resumed and not self.obstacles:
            return "none (resumed)"
        return "none (RSA, static or PSK)" if self.key_exchange_seen else NOT_SEEN

    def failed_value(self, check: str) -> str:
        suffix = " without encrypt-then-MAC" if check == "encrypt_then_mac" else ""
        if check == "dh_bits" and self.dh_bits:
            return f"{self.dh_bits}-bit DH"
        return self.value(PARAMETER_OF[check]) + suffix

    @property
    def failed_checks(self) -> list[str]:
        return [reason for reason in self.reasons if reason in PARAMETER_OF]

    @property
    def obstacles(self) -> list[str]:
        """Why the gate could not judge all of the handshake."""
        return [reason for reason in self.reasons if reason not in PARAMETER_OF]

    @property
    def tls_version(self) -> int | None:
        return self.version_id and TLS_OF_DTLS.get(self.version_id, self.version_id)

    @property
    def version_rank(self) -> float | None:
        """Orders versions by age. TLCP derives from TLS 1.1, and drafts come before TLS 1.3."""
        version = self.tls_version
        if version is None or version not in VERSIONS:
            return None
        if "drafts" in VERSIONS[version].classes:
            return TLS_1_2 + 0.5 + (version & 0xFF) / 1000
        return TLS_1_1 + 0.5 if version == TLCP else version

    @property
    def ephemeral(self) -> bool:
        return self.group_id is not None or bool(self.dh_bits or self.explicit_curve)

    @property
    def key_exchange_seen(self) -> bool:
        """Whether a new key was agreed, and the gate saw how."""
        suite = CIPHER_SUITES.get(self.cipher_suite_id or -1)
        static = suite is not None and suite.key_exchange == KeyExchange.NONE
        return self.ephemeral or (static and not self.resumed)

    # Each of the next four is None for a handshake that cannot answer the question.

    @property
    def tls13(self) -> bool | None:
        return None if self.version_id is None else self.tls_version == TLS_1_3

    @property
    def forward_secret(self) -> bool | None:
        if self.ephemeral:
            return True
        suite = CIPHER_SUITES.get(self.cipher_suite_id or -1)
        if suite is None or self.resumed or suite.key_exchange == KeyExchange.TLS13:
            return None
        return None if suite.key_exchange == KeyExchange.UNKNOWN else suite.forward_secret

    @property
    def post_quantum(self) -> bool | None:
        if self.group_id is not None:
            return GROUPS[self.group_id].post_quantum if self.group_id in GROUPS else None
        return None if self.forward_secret is None else False

    @property
    def stapled(self) -> bool | None:
        if self.tls_version != TLS_1_2 or self.resumed:
            return None
        # A staple follows the certificates, and a verdict on the hello alone comes before them.
        read_on = self.ephemeral or (self.key_exchange_seen and self.verdict == "compliant")
        return True if self.ocsp_stapled else self.ocsp_stapled if read_on else None

    def weaknesses(self, parameter: str) -> list[str]:
        """What is broken about a value, whatever any policy says."""
        entry = REGISTRIES[parameter].get(self.code_point(parameter) or -1)
        found = [words for name, words in _WEAK_CLASSES.items() if entry and name in entry.classes]
        if parameter == "version" and self.version_rank and self.version_rank <= TLS_1_1:
            found.append("obsolete version")
        if parameter == "group" and self.dh_bits and self.dh_bits < WEAK_DH_BELOW:
            found.append("small DH group")
        return found

    @property
    def insecure(self) -> bool:
        return any(map(self.weaknesses, REGISTRIES))


FIELDS = [field.name for field in fields(Kind)]
