"""Write tlsgate/data/registry.csv: `pip install cryptodatahub`, then run this file.

Cipher suites come from CryptoDataHub (Szilárd Pfeiffer, MPL-2.0) and the `openssl` command.
Stored policies use the names, aliases and classes, so none may ever be dropped.
"""

import csv
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

Row = tuple[str, int, str, list[str], list[str], str]

TABLE = Path(__file__).parent.parent / "tlsgate/data/registry.csv"

MORE_SUITES = {
    0x1306: "TLS_AEGIS_256_SHA512",
    0x1307: "TLS_AEGIS_128L_SHA256",
    0xC0B0: "TLS_ECCPWD_WITH_AES_128_GCM_SHA256",
    0xC0B1: "TLS_ECCPWD_WITH_AES_256_GCM_SHA384",
    0xC0B2: "TLS_ECCPWD_WITH_AES_128_CCM_SHA256",
    0xC0B3: "TLS_ECCPWD_WITH_AES_256_CCM_SHA384",
    0xC0B4: "TLS_SHA256_SHA256",
    0xC0B5: "TLS_SHA384_SHA384",
    0xE011: "ECDHE_SM4_CBC_SM3",
    0xE013: "ECC_SM4_CBC_SM3",
    0xE051: "ECDHE_SM4_GCM_SM3",
    0xE053: "ECC_SM4_GCM_SM3",
}

# The first pattern that a suite's name matches gives the layout of its ServerKeyExchange.
LAYOUTS = {
    "TLS13": r"^TLS_(AES|CHACHA20|SM4|AEGIS|SHA\d+)_|_MGM_",
    "UNKNOWN": r"CECPQ1|ECCPWD|FORTEZZA",
    "ECDHE_PSK": r"ECDHE_PSK",
    "DHE_PSK": r"DHE_PSK|PSK_DHE",
    "ECDHE": r"ECDHE_|ECDH_anon",
    "DHE": r"_DHE_|_DH_anon",
    "NONE": r"",
}

SUITE_CLASSES = {
    "aead": r"GCM|CCM|POLY1305|MGM|AEGIS|EAX",
    "cbc": r"CBC",
    "ecdhe": r"ECDHE_",
    "dhe": r"_DHE_",
    "static-dh": r"_(EC)?DH_(RSA|DSS|ECDSA)",
    "sha1": r"_SHA1?$",
    "unencrypted": r"WITH_NULL|^TLS_SHA\d+_SHA",
    "export": r"EXPORT",
    "anonymous": r"_anon_",
    "rc2": r"RC2",
    "rc4": r"RC4",
    "des": r"_DES(40)?_",
    "3des": r"3DES",
}
BROKEN = {"unencrypted", "export", "anonymous", "rc2", "rc4", "des", "3des"}

CURVES = """sect163k1 sect163r1 sect163r2 sect193r1 sect193r2 sect233k1 sect233r1 sect239k1
sect283k1 sect283r1 sect409k1 sect409r1 sect571k1 sect571r1 secp160k1 secp160r1 secp160r2 secp192k1
secp192r1 secp224k1 secp224r1 secp256k1 secp256r1 secp384r1 secp521r1 brainpoolP256r1
brainpoolP384r1 brainpoolP512r1 x25519 x448 brainpoolP256r1tls13 brainpoolP384r1tls13
brainpoolP512r1tls13 GC256A GC256B GC256C GC256D GC512A GC512B GC512C curveSM2"""

POST_QUANTUM = {
    0x0200: "MLKEM512",
    0x0201: "MLKEM768",
    0x0202: "MLKEM1024",
    0x11EB: "SecP256r1MLKEM768",
    0x11EC: "X25519MLKEM768",
    0x11ED: "SecP384r1MLKEM1024",
    0x6399: "X25519Kyber768Draft00",
    0x639A: "SecP256r1Kyber768Draft00",
}

GROUP_ALIASES = {
    "secp192r1": ["P-192", "prime192v1"],
    "secp224r1": ["P-224"],
    "secp256r1": ["P-256", "prime256v1", "nistp256"],
    "secp384r1": ["P-384", "nistp384"],
    "secp521r1": ["P-521", "nistp521"],
    "x25519": ["Curve25519"],
    "x448": ["Curve448"],
    "curveSM2": ["SM2"],
    **{f"sect{bits}k1": [f"K-{bits}"] for bits in (163, 233, 283, 409, 571)},
    **{f"sect{bits}r1": [f"B-{bits}"] for bits in (233, 283, 409, 571)},
}


def versions() -> Iterator[Row]:
    named = {
        0x0002: ("SSL 2.0", "SSLv2 SSL2 SSLv2.0"),
        0x0300: ("SSL 3.0", "SSLv3 SSL3 SSLv3.0"),
        0x0301: ("TLS 1.0", "TLSv1 TLS1 TLSv1.0 1.0"),
        0x0302: ("TLS 1.1", "TLSv1.1 1.1"),
        0x0303: ("TLS 1.2", "TLSv1.2 1.2"),
        0x0304: ("TLS 1.3", "TLSv1.3 1.3"),
        0x0101: ("TLCP", "TLCP1.1 GMTLS NTLS"),
        0x0100: ("DTLS 0.9", "DTLSv0.9"),
        0xFEFF: ("DTLS 1.0", "DTLSv1 DTLSv1.0"),
        0xFEFD: ("DTLS 1.2", "DTLSv1.2"),
        0xFEFC: ("DTLS 1.3", "DTLSv1.3"),
    }
    for code, (name, aliases) in named.items():
        yield "version", code, name, aliases.split(), [], ""
    drafts = {0x7F00 + number: f"draft {number}" for number in range(29)}
    drafts |= {0x7E00 + number: f"Google experiment {number}" for number in (1, 2, 3)}
    drafts |= {0xFB00 + number: f"Facebook draft {number}" for number in (23, 26)}
    for code, draft in drafts.items():
        yield "version", code, f"TLS 1.3 {draft}", [], ["drafts"], ""


def suites() -> Iterator[Row]:
    names, aliases = {}, defaultdict(set)
    known = json.loads((files("cryptodatahub.tls") / "cipher-suite.json").read_bytes())
    for key, suite in known.items():
        names[suite["code"]] = suite["iana_name"] or key
        # A superseded code point must not take the OpenSSL name of its successor.
        if suite["iana_name"]:
            aliases[suite["code"]] = {suite["iana_name"], suite["openssl_name"]}
    listing = ["openssl", "ciphers", "-V", "-stdname", "ALL:COMPLEMENTOFALL:@SECLEVEL=0"]
    for line in subprocess.check_output(listing, text=True).splitlines():
        pair, _, iana_name, _, openssl_name, *_ = line.split()
        code = int(pair.replace(",0x", ""), 16)
        names[code] = iana_name
        aliases[code].add(openssl_name)
    for code, name in (names | MORE_SUITES).items():
        layout = next(layout for layout, pattern in LAYOUTS.items() if re.search(pattern, name))
        classes = [label for label, pattern in SUITE_CLASSES.items() if re.search(pattern, name)]
        if layout not in ("NONE", "UNKNOWN"):
            classes.append("forward-secret")
        if BROKEN.intersection(classes):
            classes.append("broken")
        yield "cipher_suite", code, name, sorted(aliases[code] - {None, name}), classes, layout


def groups() -> Iterator[Row]:
    for code, name in enumerate(CURVES.split(), start=1):
        classes = ["classical", "small"] if re.match(r"sec[pt]1\d\d", name) else ["classical"]
        yield "group", code, name, GROUP_ALIASES.get(name, []), classes, ""
    for code, bits in enumerate((2048, 3072, 4096, 6144, 8192), start=0x0100):
        yield "group", code, f"ffdhe{bits}", [], ["classical", "ffdhe"], ""
    for code, name in POST_QUANTUM.items():
        classes = ["post-quantum", "hybrid"] if re.match(r".+MLKEM", name) else ["post-quantum"]
        yield "group", code, name, [], classes, ""


with TABLE.open("w", newline="") as table:
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["kind", "code", "name", "aliases", "classes", "key_exchange"])
    for kind, code, name, aliases, classes, layout in sorted([*versions(), *suites(), *groups()]):
        writer.writerow([kind, f"0x{code:04X}", name, " ".join(aliases), " ".join(classes), layout])
