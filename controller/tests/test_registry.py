import subprocess

import pytest

from tlsgate.policy import parameters
from tlsgate.registry import CIPHER_SUITES, GROUPS, VERSIONS, KeyExchange, name_of


def test_names_are_those_of_events():
    assert [VERSIONS[code].name for code in (2, 0x0101, 0xFEFD)] == ["SSL 2.0", "TLCP", "DTLS 1.2"]
    assert [name_of(GROUPS, code) for code in (23, 29, 33, 41, 0x11EC, 0x4138)] == [
        *("secp256r1", "x25519", "brainpoolP512r1tls13", "curveSM2", "X25519MLKEM768", "0x4138")
    ]
    assert GROUPS[0x6399].post_quantum and not GROUPS[29].post_quantum


def test_suites_agree_with_openssl():
    layouts = {
        "any": "TLS13",
        "ECDH": "ECDHE",
        "DH": "DHE",
        "ECDHEPSK": "ECDHE_PSK",
        "DHEPSK": "DHE_PSK",
    }
    listing = ["openssl", "ciphers", "-V", "ALL:COMPLEMENTOFALL:@SECLEVEL=0"]
    lines = subprocess.check_output(listing, text=True).splitlines()
    assert len(lines) > 100
    for line in lines:
        pair, _, name, _, exchange, authentication, cipher, mac = line.split()
        (code,) = parameters.CIPHER_SUITES.resolve(name)
        suite = CIPHER_SUITES[code]
        assert {code} == parameters.CIPHER_SUITES.resolve(pair)
        assert suite.key_exchange.name == layouts.get(exchange[3:], "NONE"), name
        assert suite.forward_secret == (exchange[3:] in layouts), name
        assert suite.aead == (mac == "Mac=AEAD"), name
        if authentication == "Au=None" or cipher == "Enc=None":
            assert "broken" in suite.classes, name


@pytest.mark.parametrize(
    ("code", "layout"),
    [(0x0003, "NONE"), (0x0014, "DHE"), (0xC031, "NONE"), (0xE011, "ECDHE"), (0xE053, "NONE")],
)
def test_layouts_of_suites_that_openssl_lacks(code, layout):
    assert CIPHER_SUITES[code].key_exchange is KeyExchange[layout]


@pytest.mark.parametrize("parameter", parameters.PARAMETERS, ids=lambda each: each.key)
def test_no_spelling_has_two_meanings(parameter):
    for code, entry in parameter.table.items():
        for spelling in (entry.name, *entry.aliases):
            assert parameter.resolve(spelling) == {code}, spelling
