"""Which columns of the TLS Compliance Dataset make up each policy."""

from typing import NamedTuple

CREDIT = (
    "TLS Compliance Dataset by Riccardo Germenia, Salvatore Manfredi and Alessandro Tomasi "
    "(github.com/stfbk/tls-compliance-dataset, CC BY 4.0)"
)
# The editions below are true of these tables alone, which are known by their digest.
KNOWN_DIGEST = "b5b06ba92170"
KNOWN_COMMIT = "branch ACN, commit dfc842b, May 2025"


class Profile(NamedTuple):
    """For each table: the column of levels, then the column of its conditions, if any."""

    description: str
    edition: str
    versions: list[str]
    cipher_suites: list[str]
    groups: list[str]


_NIST = ["NIST/Requirement", "NIST/Condition"], ["NIST/", "NIST/condition"]


def _mozilla(level: str) -> list[list[str]]:
    return [[f"MOZILLA (+AgID)/{level}"]] * 2


PROFILES = {
    "nist": Profile(
        "NIST SP 800-52 (United States), with TLS 1.2 beside TLS 1.3.",
        "SP 800-52 Rev. 2",
        ["NIST/Customer-facing"],
        *_NIST,
    ),
    "nist-tls13": Profile(
        "NIST SP 800-52, read as TLS 1.3 only from 2024.",
        "SP 800-52 Rev. 2",
        ["NIST (from 1/1/2024)/Customer-facing"],
        *_NIST,
    ),
    "bsi": Profile(
        "BSI TR-02102-2 (Germany), for customer-facing services.",
        "TR-02102-2, version 2022-01",
        ["BSI/Customer-facing", "BSI/Customer-facing conditions"],
        ["BSI/Requirement"],
        ["BSI/Customer-facing", "BSI/Conditions"],
    ),
    "bsi-federal": Profile(
        "BSI TR-03116-4 (Germany), for federal applications.",
        "TR-03116-4 of 24 January 2022",
        ["BSI/Federal applications"],
        ["BSI/Federal req.", "BSI/Condition [3]"],
        ["BSI/Federal applications", "BSI/Conditions"],
    ),
    "anssi": Profile(
        "ANSSI's recommendations for TLS (France).",
        "Recommandations de sécurité relatives à TLS, v1.2",
        ["ANSSI/"],
        ["ANSSI/"],
        ["ANSSI/"],
    ),
    "acn": Profile(
        "ACN's recommended profile (Italy).",
        "Linee guida funzioni crittografiche: TLS, February 2025",
        ["ACN/Recommended"],
        ["ACN/Recommended"],
        ["ACN/Recommended"],
    ),
    "acn-compatibility": Profile(
        "ACN's compatibility profile (Italy), with TLS 1.2.",
        "Linee guida funzioni crittografiche: TLS, February 2025",
        ["ACN/Compatibility"],
        ["ACN/Compatibility", "ACN/Condition [2]"],
        ["ACN/Legacy"],
    ),
    "enisa": Profile(
        "ENISA's recommended mechanisms (European Union).",
        "ENISA's guideline (edition not stated)",
        ["ENISA/"],
        ["ENISA/", "ENISA/Condition"],
        ["ENISA/", "ENISA/Condition"],
    ),
    "agid": Profile(
        "AgID (Italy), with Mozilla's intermediate suites and groups.",
        "AgID-RACCSECTLS-01",
        ["AgID/", "AgID/conditions"],
        *_mozilla("Intermediate"),
    ),
    **{
        f"mozilla-{level.lower()}": Profile(
            f"Mozilla's {level.lower()} configuration, from before TLSRef.",
            "Mozilla's recommended configurations 5.7",
            [f"MOZILLA/{level}"],
            *_mozilla(level),
        )
        for level in ("Modern", "Intermediate", "Old")
    },
}
