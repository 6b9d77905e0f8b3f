"""The shipped policies, and their conversion from and to other forms."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tlsgate.cli import main
from tlsgate.policy.compiled import Ruling
from tlsgate.policy.loading import load, shipped
from tlsgate.resources import POLICIES

GUIDELINES = Path(__file__).parents[3] / "shared/guidelines"
needs_guidelines = pytest.mark.skipif(not GUIDELINES.is_dir(), reason="no ../shared/guidelines")
NATIONAL = ("nist", "bsi", "anssi", "acn")

# Table III of the paper, and its total.
GROUP_COUNTS = {29: 25_858_638, 24: 13_591_931, 0x11EC: 6_845_778, 23: 2_843_606, 25: 279_376}
GROUP_COUNTS |= {0x6399: 45_658, 41: 110, 0xFE00: 44, 30: 32}
HANDSHAKES = 50_744_009


def test_baseline_rejects_only_what_is_broken():
    policy = load("baseline").compile()
    for rulings, broken, sound in (
        (policy.versions, (2, 0x0300, 0x0301, 0x0302, 0xFEFF), (0x0303, 0x0304, 0xFB1A, 0xFEFD)),
        (policy.cipher_suites, (0, 2, 3, 5, 9, 10, 0x34, 0xC018, 0xC0B4), (0x2F, 0xC013, 0x1303)),
        (policy.groups, (1, 16, 19), (23, 29, 0x0100, 0x11EC, 0x6399, 0x11FF)),
    ):
        assert all(Ruling.BLOCK in rulings[code] for code in broken)
        assert not any(rulings[code] for code in sound)


def test_the_papers_findings():
    policies = {name: load(name).compile() for name in NATIONAL}
    assert [name for name in NATIONAL if policies[name].groups[29]] == ["nist", "bsi"]
    assert policies["nist"].cipher_suites[0x1303]
    commonest = {0x1302: 0x0304, 0x1301: 0x0304, 0xC030: 0x0303, 0xC02F: 0x0303, 0xC02B: 0x0303}
    for policy in policies.values():
        assert policy.groups[0x11EC]
        for suite, version in commonest.items():
            assert policy.versions[version] or not policy.cipher_suites[suite]
    failing = sum(count for code, count in GROUP_COUNTS.items() if policies["anssi"].groups[code])
    assert round(100 * failing / HANDSHAKES) == 14
    assert load("nist-tls13").compile().versions[0x0303] and not policies["nist"].versions[0x0303]


def test_a_guideline_tells_what_it_rejects_from_what_it_never_mentions():
    groups = load("nist").rules.selections["groups"].listed
    assert not groups[29].allowed and 0x11EC not in groups


def test_the_datasets_conditions_are_honoured():
    bsi = load("bsi")
    assert not bsi.compile(datetime(2022, 12, 31, 23, tzinfo=UTC)).groups[0x0100]
    assert bsi.compile(datetime(2023, 1, 1, tzinfo=UTC)).groups[0x0100]
    needs_etm = Ruling.REPORT_WITHOUT_ETM | Ruling.BLOCK_WITHOUT_ETM
    assert load("acn-compatibility").compile().cipher_suites[0xC027] == needs_etm
    assert load("mozilla-old").compile().block_dh_below == 1024


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_policy_says_what_it_is(name):
    policy = load(name)
    assert policy.name == name and policy.description and policy.source


@needs_guidelines
def test_the_shipped_guidelines_are_what_import_writes(tmp_path):
    for source in ("tls-compliance-dataset", "tlsref-6.0.json"):
        assert main(["policy", "import", str(GUIDELINES / source), "-o", str(tmp_path)]) == 0
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert len(written) == 14
    assert written == {name: (POLICIES / name).read_text() for name in written}


@needs_guidelines
def test_a_new_edition_does_not_claim_to_be_the_old(tmp_path, capsys):
    shutil.copytree(
        GUIDELINES / "tls-compliance-dataset",
        tmp_path,
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    path = tmp_path / "supported-groups.md"
    path.write_text(path.read_text().replace("YEAR 2022", "YEAR 2040"))
    assert main(["policy", "import", str(tmp_path), "--profile", "BSI"]) == 0
    text = capsys.readouterr().out
    assert "until: 2040-12-31" in text and "2022" not in text


def anssi_tables(folder, groups):
    header = "| Name | IANA | ('ANSSI', '') [^3] |\n|--|--|--|\n"
    (folder / "protocols.md").write_text(header + "| TLS 1.2 | 0x03,0x03 | recommedned |")
    (folder / "cipher-suites.md").write_text(header + "| TLS_NEW | xC0, 2F | optional [^1] |")
    (folder / "supported-groups.md").write_text(header + groups)
    return ["policy", "import", str(folder), "--profile", "anssi", "-o", str(folder / "out.yaml")]


def test_import_reads_tables_as_people_type_them(tmp_path):
    assert main(anssi_tables(tmp_path, "| new | 4660 | Must |\n| x448 | 30 | must nots |")) == 0
    policy = load(str(tmp_path / "out.yaml")).compile()
    assert (set(policy.cipher_suites.listed), set(policy.groups.listed)) == ({0xC02F}, {0x1234})


def test_import_names_every_cell_that_it_cannot_read(tmp_path, capsys):
    rows = "| x448 | 30 | unrecommended |\n| x25519 | 23 | must |\n| a | ? | must |\n| b | 1 |"
    assert main(anssi_tables(tmp_path, rows)) == 2
    errors = capsys.readouterr().err
    assert "supported-groups.md:3: x448: column ANSSI/: unknown level 'unrecommended'" in errors
    assert ":4: x25519: column IANA: 23 is secp256r1" in errors
    assert ":5: a: column IANA: '?' is no code point" in errors
    assert ":6: b: 2 cells under 3 headings" in errors
    assert not (tmp_path / "out.yaml").exists()


def test_the_binary_form(tmp_path, capsysbinary):
    path = tmp_path / "p.yaml"
    path.write_text("versions: [1.2, 1.3]\ncipher_suites: [0x1301, 0xC02F]\ngroups: [0x4138, 23]")
    assert main(["policy", "export", str(path)]) == 0
    expected = bytes.fromhex("01 0004 0303 0304  02 0002 c02f  03 0002 1301  04 0004 0017 4138")
    assert capsysbinary.readouterr() == (expected, b"")


@pytest.mark.parametrize("name", NATIONAL)
def test_the_binary_form_reads_back(tmp_path, name):
    binary, text = str(tmp_path / f"{name}.bin"), str(tmp_path / "back.yaml")
    assert main(["policy", "export", name, "-o", binary]) == 0
    assert main(["policy", "import", binary, "-o", text]) == 0
    assert load(text).compile() == load(name).compile()


def test_export_says_what_it_leaves_out_and_replaces_no_file(tmp_path, capsys):
    path = tmp_path / "out.bin"
    path.write_text("precious")
    command = ["policy", "export", "bsi-2026", "-o", str(path)]
    assert main(command) == 2
    assert path.read_text() == "precious"
    assert main([*command, "--force"]) == 0
    assert "leaves out: the need for encrypt-then-MAC" in capsys.readouterr().err


@pytest.mark.parametrize(
    "data", ["", "01", "01 0003 030303", "01 0004 0303", "05 0000", "010000" * 2]
)
def test_a_damaged_binary_is_refused(tmp_path, capsys, data):
    (tmp_path / "p.bin").write_bytes(bytes.fromhex(data))
    assert main(["policy", "import", str(tmp_path / "p.bin")]) == 2
    out, errors = capsys.readouterr()
    assert not out and "p.bin" in errors and errors.count("\n") == 1
