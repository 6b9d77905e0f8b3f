import pytest

from tlsgate.errors import TlsgateError
from tlsgate.policy.compiled import MAX_SCOPES, MAX_WAIVERS
from tlsgate.policy.loading import load, load_text


def exception(line, **others):
    fields = {"reason": "why", "expires": "2199-01-01", "vlan": "7"} | others
    rest = [f"  {key}: {value}" for key, value in fields.items() if not line.startswith(key)]
    return "\n".join(["exceptions:", f"- {line}", *rest])


MISTAKES = [
    ("", 1, "the file is empty"),
    ("- TLS 1.2", 1, "a policy takes keys and values"),
    ("name: a\nversion: [1.2]", 2, "unknown key 'version'; did you mean versions?"),
    ("groups: [x25519]\nname: a\ngroups: [x448]", 3, "groups is given twice"),
    ("name: a\n---\nname: b", 2, "not valid YAML"),
    ("groups:\n\t- x25519", 2, "indent with spaces"),
    ("future: 1\nformat: 2", 2, "reads format 1, not format 2"),
    ("groups:\n- x25519\n- secp265r1", 3, "unknown group 'secp265r1'; did you mean secp256r1?"),
    ("groups: [aead]", 1, "aead belongs under cipher_suites"),
    ("versions: [1.10]", 1, "unknown version '1.10'"),
    ("versions: [DTLS 1.2]", 1, "DTLS 1.2 is judged as TLS 1.2"),
    ("cipher_suites: [0xC0,0x2F]", 1, "as four hex digits"),
    ("cipher_suites: [1301]", 1, "as four hex digits"),
    ("cipher_suites: [0x1C02F]", 1, "unknown cipher suite"),
    ("cipher_suites:\n- !RC4 AES128-SHA", 2, "as a tag"),
    ("cipher_suites: null", 1, "has no value"),
    ("cipher_suites: {remove: [NULL]}", 1, "put it in quotes"),
    ("name: a\ngroups:\nversions: [1.2]", 2, "groups has no value"),
    ("groups: {}", 1, "groups has no value"),
    ("groups: {add: [x25519]}", 1, "add does nothing"),
    ("cipher_suites: [{names: aead, needs: encrypt_then_mac}]", 1, "is for CBC suites"),
    ("name: a\nversions: []", 2, "allows nothing: no version"),
    ("versions: [1.3]\ncipher_suites: [0xC02F]", 2, "allows nothing: no allowed cipher suite"),
    ("cipher_suites: [0xC02F]\ngroups: [hybrid]", 2, "post-quantum groups need TLS 1.3"),
    ("name: a\nblock: {groups: all}", 2, "allows nothing: no group"),
    ("name: a\nblock:", 2, "block has no value"),
    ("block: [TLS 1.0]", 1, "block takes keys and values"),
    ("extends: nsit", 1, "did you mean nist?"),
    ("undetermined: yes", 1, "takes allow or block"),
    ("min_dh_bits: 2k", 1, "whole number"),
    ("handshakes_per_second: 1000001", 1, "from 0 to 1000000"),
    (f"name: {'é' * 32}", 1, "64 bytes long; the limit is 63"),
    ('name: "a\\e[2J"', 1, "control character"),
    ("enforce_on: {clients: []}", 1, "names no client and no VLAN"),
    (f"enforce_on: {{vlans: {list(range(1, MAX_SCOPES + 2))}}}", 1, "the limit is 256"),
    ("exceptions:\n- {port: 1, reason: a}", 2, "expires is missing"),
    ("exceptions:\n- {reason: a, expires: 2199-01-01}", 2, "everything for everybody"),
    (exception("server:"), 2, "server has no value"),
    (exception("server: []"), 2, "server is an empty list"),
    (exception("server: example.org"), 2, "takes an IP address"),
    (exception("server: 10.1.2.3/8"), 2, "did you mean 10.0.0.0/8 or 10.1.2.3?"),
    (exception("server: '::ffff:10.1.2.3'"), 2, "did you mean 10.1.2.3?"),
    (exception("server: 2001:db8::"), 2, "IPv6 address in quotes"),
    (exception("server: [2001:db8::]"), 2, "IPv6 address in quotes"),
    (exception("server: 192.0.2.1", client="fd00::1"), 2, "different IP versions"),
    (exception("port: 0443"), 2, "whole number"),
    (exception("vlan: 4095"), 2, "from 1 to 4094"),
    (exception("waive: []"), 2, "waive is an empty list"),
    (exception("waive: [cipher]"), 2, "did you mean cipher_suite?"),
    (exception("reason: see ticket #12"), 2, "put it in quotes"),
    (exception(f"reason: {'a' * 201}"), 2, "the limit is 200"),
    (exception("expires: 01/02/2030"), 2, "takes a date like"),
    (exception("expires: 2030-02-30"), 2, "is no date"),
    (exception("expires: 2030-01-01T10:00:00"), 2, "with its zone"),
    (exception(f"port: {list(range(1, 130))}", vlan=list(range(1, 130))), 2, "too many exceptions"),
]


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_gets_its_file_line_and_cause(text, line, cause):
    with pytest.raises(TlsgateError) as refusal:
        load_text(text, "p.yaml")
    message = str(refusal.value)
    assert message.startswith(f"p.yaml:{line}: ") and cause in message and "\n" not in message


@pytest.mark.parametrize("back", ["extends: a.yaml", "block: {extends: ./a.yaml}"])
def test_a_cycle_is_refused(tmp_path, back):
    (tmp_path / "a.yaml").write_text("extends: b.yaml")
    (tmp_path / "b.yaml").write_text(f"name: b\n{back}")
    with pytest.raises(TlsgateError, match=r"b.yaml:2: .* cycle: a.yaml -> b.yaml -> a.yaml"):
        load(str(tmp_path / "a.yaml"))


def test_text_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("name: a\ndescription: café au lait", "latin-1")
    with pytest.raises(TlsgateError, match=r"a.yaml:2: not UTF-8"):
        load(str(tmp_path / "a.yaml"))


def test_a_missing_file_gets_the_nearest_name(tmp_path):
    (tmp_path / "office.yaml").touch()
    with pytest.raises(TlsgateError, match=r"did you mean .*/office.yaml\?"):
        load(str(tmp_path / "ofice.yaml"))


def test_exceptions_fill_the_room_to_its_last_place():
    lines = [f"- {{port: {n + 1}, reason: r, expires: 2199-01-01}}" for n in range(MAX_WAIVERS)]
    lines.append("- {port: 1, reason: takes no room, expires: 2001-01-01}")
    policy = load_text("\n".join(["exceptions:", *lines]), "p.yaml")
    assert len(policy.compile().waivers) == MAX_WAIVERS
