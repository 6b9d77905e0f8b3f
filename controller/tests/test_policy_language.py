import json
import re
from datetime import UTC, datetime
from ipaddress import ip_network
from pathlib import Path

import jsonschema
import pytest
import yaml

from tlsgate.errors import TlsgateError
from tlsgate.policy import loading, matchers, review
from tlsgate.policy.compiled import Check, Match, Ruling, Waiver
from tlsgate.policy.compiler import NO_CUSTOM_PRIME
from tlsgate.policy.loading import load, load_text
from tlsgate.policy.model import Policy
from tlsgate.resources import POLICIES

STORED = Path(__file__).parent / "data/policy-format-1.yaml"
ALLOW, REPORT, BLOCK = Ruling.ALLOW, Ruling.REPORT, Ruling.REPORT | Ruling.BLOCK
NEEDS_ETM = Ruling.REPORT_WITHOUT_ETM | Ruling.BLOCK_WITHOUT_ETM


def compiled(text, now=None):
    return load_text(text, "p.yaml").compile(now)


def at(*moment):
    return datetime(*moment, tzinfo=UTC)


def test_a_stored_policy_of_format_1_keeps_its_meaning():
    policy = load(str(STORED)).compile(at(2100, 1, 1))
    assert policy.name == "every-key"
    versions = {0x0304: ALLOW, 0x0303: ALLOW, 0x0301: BLOCK, 0xFB1A: BLOCK, 0x0101: REPORT}
    assert {code: policy.versions[code] for code in versions} == versions
    suites = {0xC02F: ALLOW, 0x009E: ALLOW, 0x009C: REPORT, 0xC013: REPORT, 0xC031: BLOCK}
    suites |= {0x0005: BLOCK} | dict.fromkeys((0x0067, 0xC014), Ruling.REPORT_WITHOUT_ETM)
    assert {code: policy.cipher_suites[code] for code in suites} == suites
    groups = dict.fromkeys((23, 29, 0x11EC, 0x0101, 0x4138), ALLOW)
    groups |= {24: REPORT, 0x0100: REPORT, 19: REPORT, 21: BLOCK, 16: BLOCK}
    assert {code: policy.groups[code] for code in groups} == groups
    assert (policy.report_dh_below, policy.block_dh_below) == (3072, 1024)
    assert (policy.block_undetermined, policy.handshakes_per_second) == (False, 200)
    assert policy.scopes == (Match(ip_network("10.1.0.0/16")), Match(vlan=20), Match(vlan=30))
    payroll = Check.VERSION | Check.CIPHER_SUITE, "Payroll, until its replacement", at(2170, 4, 1)
    assert policy.waivers == (
        *(
            Waiver(Match(ip_network(client), ip_network(server), port, 20), *payroll)
            for client, server in (("10.1.0.0/16", "192.0.2.7"), ("fd00::/8", "2001:db8::/32"))
            for port in (443, 8443)
        ),
        Waiver(Match(ip_network("10.9.9.9")), Check(63), "The scanner", at(2175, 1, 1, 10)),
    )


def test_rules_and_exceptions_lapse_in_turn():
    policy, now, steps = load(str(STORED)), at(2100, 1, 1), []
    while now := policy.compile(now).valid_until:
        then = policy.compile(now)
        steps.append((now, len(then.waivers), then.cipher_suites[0x009E], then.versions[0xFEFD]))
    assert steps == [
        (at(2170, 4, 1), 1, ALLOW, ALLOW),
        (at(2175, 1, 1, 10), 0, ALLOW, ALLOW),
        (at(2180, 7, 1), 0, REPORT, ALLOW),
        (at(2191, 1, 1), 0, REPORT, REPORT),
    ]


@pytest.mark.parametrize("reference", [str(STORED), *loading.shipped()])
def test_json_carries_the_whole_policy(reference):
    policy = load(reference)
    assert Policy.from_json(policy.to_json()) == policy


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1}'])
def test_other_json_is_refused(text):
    with pytest.raises(TlsgateError, match="not a policy"):
        Policy.from_json(text)


def test_the_schema_accepts_every_policy_and_has_the_readers_keys():
    schema = json.loads((POLICIES / "policy.schema.json").read_text())
    validator = jsonschema.Draft7Validator(schema)
    for path in (STORED, *POLICIES.glob("*.yaml")):
        as_json = json.dumps(yaml.safe_load(path.read_text()), default=str)
        validator.validate(json.loads(as_json))
    assert not validator.is_valid({"groups": {"ad": ["x25519"]}})
    assert set(schema["properties"]) == set(loading.KEYS) == set(yaml.safe_load(STORED.read_text()))
    assert set(schema["definitions"]["exception"]["properties"]) == set(matchers.EXCEPTION_KEYS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "saved.yaml"
    path.write_text(STORED.read_text(), encoding, newline="\r\n")
    assert load(str(path)).compile() == load(str(STORED)).compile()


@pytest.mark.parametrize(
    ("key", "spellings", "code"),
    [
        ("versions", ["TLS 1.2", "tlsv1.2", "1.2", "'1.2'", "TLS1_2", "0x0303", "771"], 0x0303),
        ("groups", ["secp256r1", "P-256", "p256", "PRIME256V1", "23", "0x17", "0x0017"], 23),
        ("cipher_suites", ["ecdhe-rsa-aes128-gcm-sha256", "0xc02f", "'0xC0,0x2F'"], 0xC02F),
    ],
)
def test_usual_spellings(key, spellings, code):
    for spelling in spellings:
        rulings = getattr(compiled(f"{key}: [{spelling}]"), key)
        assert rulings.default == BLOCK
        assert set(rulings.listed) - {0xFEFD} == {code}, spelling


def test_dtls_follows_tls():
    versions = compiled("versions: [TLS 1.1, TLS 1.3]").versions
    assert [versions[code] for code in (0x0100, 0xFEFF, 0xFEFD, 0xFEFC)] == [0, 0, BLOCK, 0]


def test_nist_plus_hybrids_plus_tls_12():
    policy = compiled("extends: nist-tls13\nversions: {add: TLS 1.2}\ngroups: {add: hybrids}")
    assert policy.versions[0x0303] == policy.cipher_suites[0xC02F] == policy.groups[0x11EC] == ALLOW
    assert policy.groups[29] == policy.groups[0x6399] == BLOCK


def test_report_all_of_nist_and_block_only_tls_10():
    policy = compiled("extends: nist\nblock: {versions: [TLS 1.0]}")
    assert [policy.versions[code] for code in (0x0301, 0x0302, 0x0303)] == [BLOCK, REPORT, ALLOW]
    assert policy.groups[29] == policy.cipher_suites[0x1303] == policy.explicit_curves == REPORT
    assert (policy.report_dh_below, policy.block_dh_below) == (2048, 0)


def test_what_is_blocked_is_reported_too():
    policy = compiled(
        "block: {groups: x448, cipher_suites: [{names: cbc, unless: encrypt_then_mac}]}"
    )
    assert (policy.groups[30], policy.groups[29]) == (BLOCK, ALLOW)
    assert (policy.cipher_suites[0xC013], policy.cipher_suites[0xC02F]) == (NEEDS_ETM, ALLOW)


@pytest.mark.parametrize("rule", ["[aead]", "{require: [aead, forward_secrecy]}"])
def test_a_property_lets_no_broken_suite_in(rule):
    suites = compiled(f"cipher_suites: {rule}").cipher_suites
    anonymous_gcm, cbc, unknown = 0x00A6, 0xC013, 0xABCD
    assert suites[0xC02F] == suites[0x1301] == ALLOW
    assert suites[anonymous_gcm] == suites[cbc] == suites[unknown] == BLOCK


def test_a_conditional_removal_never_loosens():
    text = "extends: baseline\ncipher_suites: {remove: {names: cbc, unless: encrypt_then_mac}}"
    assert compiled(text).cipher_suites[0x000A] == BLOCK


@pytest.mark.parametrize(
    ("text", "bits"),
    [
        ("name: open", 0),
        ("extends: baseline", 2048),
        ("groups: [P-256, ffdhe4096]", 4096),
        ("extends: baseline\ngroups: [P-256]", NO_CUSTOM_PRIME),
        ("groups: [P-256]\nmin_dh_bits: 2048", 2048),
        ("extends: bsi\nblock: {extends: bsi}", 3072),
    ],
)
def test_custom_primes_follow_the_named_groups(text, bits):
    assert compiled(text).block_dh_below == bits


def test_min_dh_bits_holds_for_named_primes_too():
    groups = compiled("extends: baseline\nmin_dh_bits: 3072").groups
    assert (groups[0x0100], groups[0x0101]) == (BLOCK, ALLOW)


def test_extends_is_relative_to_its_file_and_inherits_every_setting(tmp_path):
    (tmp_path / "base.yaml").write_text(STORED.read_text())
    (tmp_path / "lab.yaml").write_text(
        "extends: base.yaml\nexceptions: {port: 25, reason: mail, expires: 9999-12-31}"
    )
    (tmp_path / "all.yaml").write_text(
        "extends: lab.yaml\nblock: violations\nenforce_on: all\nhandshakes_per_second: off"
    )
    lab, everywhere = (load(str(tmp_path / name)).compile() for name in ("lab.yaml", "all.yaml"))
    assert (lab.name, len(lab.waivers), len(lab.scopes), lab.groups[24]) == ("lab", 6, 3, REPORT)
    assert (everywhere.scopes, everywhere.handshakes_per_second) == (None, 0)
    assert everywhere.groups[24] == BLOCK


def test_an_ipv6_address_that_yaml_takes_for_a_number():
    text = "exceptions:\n- server: 1:2:3:4:5:6:7:8\n  reason: no\n  expires: 2199-01-01"
    (waiver,) = compiled(text).waivers
    assert (waiver.match.server, waiver.reason) == (ip_network("1:2:3:4:5:6:7:8"), "no")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("versions: [1.2, 1.3]\ncipher_suites: [0xC02F]", "TLS 1.3 is allowed, but none of its"),
        ("versions: [1.2]", "broken cipher suites are allowed"),
        ("extends: baseline\ngroups: [hybrid]", "get round the post-quantum rule"),
        (
            "versions: [{names: 1.3, until: 2190-12-31}]",
            "from 2191-01-01 the policy allows nothing",
        ),
        ("exceptions: {port: 1, reason: a, expires: 2099-12-31}", "exception 'a' has expired"),
        ("exceptions: {port: 1, reason: a, expires: 2100-01-05}", "expires within 14 days"),
    ],
)
def test_warnings(text, warning):
    assert warning in "\n".join(review.warnings(load_text(text, "p.yaml"), at(2100, 1, 1)))


def test_the_manuals_examples_load_without_a_warning():
    manual = (Path(__file__).parents[2] / "docs/policies.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples and all(f"`{name}`" in manual for name in loading.shipped())
    for example in examples:
        assert not list(review.warnings(load_text(example, "p.yaml"), at(2027, 1, 1)))
