"""`audit` and `extract` against what tshark reads in other projects' captures."""

import csv
from pathlib import Path

import pytest
from capture_samples import choices, identities

CORPUS = Path(__file__).parents[4] / "shared" / "corpus"
CAPTURES = sorted(CORPUS.glob("captures/*/*"))
ENDS = ("transport", "client_ip", "client_port", "server_ip", "server_port")
# The hello's second segment is lost, so tshark reads none of it. The name is in the first.
NAMES_THAT_TSHARK_MISSES = {
    "ndpi/tls_missing_ch_frag.pcap": "r1---sn-5f5nxgvh5o-hjul.googlevideo.com"
}

pytestmark = pytest.mark.skipif(not CAPTURES, reason="../shared/corpus is not there")


def expected(capture):
    name = f"{capture.parent.name}/{capture.name}"
    with (CORPUS / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"] == name]
    for row in rows:
        row["sni"] = row["sni"] or NAMES_THAT_TSHARK_MISSES.get(name, "")
    values = ("version", "cipher_suite", "group", "dh_bits", "sni")
    return sorted([row[key] for key in ENDS + values] for row in rows)


def as_row(event):
    codes = (event[key] for key in ("version_id", "cipher_suite_id", "group_id"))
    return [
        *(str(event[key]) for key in ENDS),
        *("" if code is None else f"0x{code:04x}" for code in codes),
        str(event["dh_bits"] or ""),
        event["server_name"] or "",
    ]


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_audit_agrees_with_tshark(capture, audit):
    assert sorted(map(as_row, audit(capture))) == expected(capture)


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_a_dataset_holds_the_same_handshakes(capture, extract):
    assert sorted(map(as_row, extract(capture).events)) == expected(capture)


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_an_anonymized_dataset_holds_the_choices_and_no_name_or_address(capture, audit, extract):
    originals, dataset = audit(capture), extract(capture, "--anonymize")
    assert choices(dataset.events) == choices(originals)
    assert not [secret for secret in identities(originals) if secret in dataset.content]
    assert not [event for event in dataset.events if event["server_name"] or event["vlan"]]
