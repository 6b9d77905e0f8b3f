"""Reads TLSRef's JSON, the successor of Mozilla's server-side TLS guide."""

import json
from pathlib import Path

from tlsgate.errors import TlsgateError
from tlsgate.policy.exchange.writing import Condition, Draft
from tlsgate.policy.parameters import CIPHER_SUITES, GROUPS, VERSIONS


def read(path: Path) -> list[Draft]:
    drafts = []
    try:
        guide = json.loads(path.read_bytes())
        source = f"TLSRef guidelines {guide['version']} (github.com/tlsref/data, MPL-2.0)"
        for level, settings in guide["configurations"].items():
            if not level.isalnum():
                raise ValueError(f"{level!r} cannot name a policy")
            names = {
                VERSIONS: settings["tls_versions"],
                CIPHER_SUITES: settings["ciphersuites"] + settings["ciphers"]["iana"],
                GROUPS: settings["tls_curves"],
            }
            allowed = {
                parameter: {code: Condition() for word in words for code in parameter.resolve(word)}
                for parameter, words in names.items()
            }
            description = f"TLSRef's {level} configuration."
            bits = settings["dh_param_size"]
            drafts.append(Draft(f"tlsref-{level}", description, source, allowed, bits))
    except KeyError as error:
        raise TlsgateError(f"{path}: not a TLSRef guideline: {error} is missing") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise TlsgateError(f"{path}: cannot read it as a TLSRef guideline: {error}") from None
    return drafts
