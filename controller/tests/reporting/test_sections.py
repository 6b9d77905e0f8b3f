import pytest

from tlsgate.reporting.document import Share
from tlsgate.reporting.guidelines import GUIDELINES

TLS10, TLS12, TLS13, FACEBOOK, DTLS12 = 0x0301, 0x0303, 0x0304, 0xFB1A, 0xFEFD
RC4, RSA, DHE, ECDHE, ECDSA, CHACHA = 0x0005, 0x009C, 0x009E, 0xC02F, 0xC02B, 0x1303
P256, X25519, HYBRID = 0x0017, 0x001D, 0x11EC


@pytest.mark.parametrize(
    ("part", "whole", "text"),
    [(0, 0, "-"), (0, 5, "0%"), (1, 10**6, "<0.1%"), (1, 3, "33.3%"), (9999, 10**4, ">99.9%")],
)
def test_rounding_hides_nothing(part, whole, text):
    assert str(Share(part, whole)) == text


def test_values_are_counted_and_a_missing_group_is_explained(blocks, event):
    events = [
        *[event()] * 4,
        event(TLS12, ECDHE, None, resumed=True),
        event(TLS12, RSA, None),
        event(TLS12, DHE, None, dh_bits=1024),
        event(TLS12, ECDHE, None, reasons=["timeout"]),
    ]
    versions, groups, suites = blocks("values", events)
    assert versions == {"TLS 1.3": ["4", "50.0%"], "TLS 1.2": ["4", "50.0%"]}
    assert suites["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"] == ["2", "25.0%"]
    once = ["none (resumed)", "none (RSA, static or PSK)", "1024-bit DH", "not seen"]
    assert groups == {"secp256r1": ["4", "50.0%"]} | {name: ["1", "12.5%"] for name in once}


def test_adoption_counts_only_handshakes_that_can_tell(blocks, event):
    old = {"server_name": "old.example.com"}
    events = [
        event(group=HYBRID),
        event(group=None, resumed=True),
        event(FACEBOOK),
        event(TLS12, ECDHE, ocsp_stapled=True, **old),
        event(TLS12, RSA, None, **old),
        event(TLS12, ECDHE, None, resumed=True, **old),
        event(TLS12, RC4, None, **old),
        event(None, None, None, reasons=["aborted"], server_name="gone.example.com"),
    ]
    assert blocks("adoption", events)[0] == {
        "TLS 1.3": ["28.6%", "7", "50.0%", "2"],
        "Forward secrecy": ["60.0%", "5", "100%", "2"],
        "Post-quantum key exchange": ["20.0%", "5", "50.0%", "2"],
        "OCSP stapling in TLS 1.2": ["50.0%", "2", "100%", "1"],
    }


def test_versions_are_ranged_by_age_and_not_by_code_point(blocks, event):
    seen = {"a.example": [TLS13, FACEBOOK], "b.example": [DTLS12, TLS13], "B.example.": [TLS10]}
    events = [event(each, server_name=name) for name, all_ in seen.items() for each in all_]
    assert list(blocks("ranges", events)[1].items()) == [
        ("b.example", ["TLS 1.0", "TLS 1.3", "3"]),
        ("a.example", ["TLS 1.3 Facebook draft 26", "TLS 1.3", "2"]),
    ]


def test_guidelines_stand_side_by_side(blocks, event):
    events = [
        *[event()] * 2,
        *[event(group=X25519)] * 4,
        *[event(group=HYBRID)] * 2,
        event(suite=CHACHA, group=X25519),
        event(TLS12, ECDHE),
    ]
    shares, values, _ = blocks("guidelines", events, policies=["post-quantum"])
    assert list(shares) == [*GUIDELINES, "post-quantum", "as logged"]
    assert shares["nist"] == ["7", "70.0%", "0%", "10.0%", "70.0%", "0"]
    assert shares["nist-tls13"][:3] == ["8", "80.0%", "10.0%"]
    assert shares["anssi"] == ["2", "20.0%", "0%", "0%", "20.0%", "0"]
    assert shares["as logged"][0] == "0"
    assert next(iter(values.items())) == ("x25519", ["group", "5", "5", "5", "-", "-", "5", "-"])


def test_a_group_that_the_gate_never_read_does_not_pass(blocks, event):
    refused_early = event(TLS12, ECDHE, None, policy="nist-tls13")
    shares, *_ = blocks("guidelines", [refused_early])
    assert (shares["nist"][0], shares["nist"][-1], shares["as logged"][0]) == ("0", "1", "1")


def test_unmentioned_values_are_sorted_into_kinds(blocks, event):
    events = [
        event(group=X25519),
        event(DTLS12, ECDHE, transport="dtls"),
        event(TLS10, 0xC013),
        event(FACEBOOK, group=HYBRID),
        event(group=0x0029),
        event(group=0x4138),
        event(TLS12, 0xC015),
    ]
    unmentioned = blocks("guidelines", events)[2]
    assert {value: cells[1] for value, cells in unmentioned.items()} == {
        "X25519MLKEM768": "post-quantum",
        "TLS 1.3 Facebook draft 26": "draft or vendor version",
        "curveSM2": "Chinese national standard",
        "0x4138": "unknown or private code point",
        "TLS_ECDH_anon_WITH_NULL_SHA": "insecure: no encryption, no authentication",
    }


def test_broken_servers_come_before_merely_frequent_ones(blocks, event):
    events = [
        event(policy="nist"),
        *[event(group=X25519, policy="nist", server_name="busy.example")] * 5,
        *[event(TLS10, 0xC013, policy="nist", server_name=None, client_ip="192.0.2.9")] * 2,
        event(TLS10, 0xC013, policy="nist", server_name=None),
    ]
    worst, most = blocks("servers", events)
    broken, busy = worst.cases
    assert (broken.title, broken.tags) == ("198.51.100.1", ["insecure", "blocked"])
    assert dict(broken.facts) == {
        "Violations": "3 of 3 handshakes, 3 blocked",
        "Why": "Policy nist does not allow TLS 1.0.",
        "Remedy": "On the server, enable TLS 1.3.",
        "Clients": "192.0.2.9, 192.0.2.1",
        "Addresses": "198.51.100.1:443",
    }
    assert dict(busy.facts)["Remedy"] == "On the server, prefer secp256r1."
    assert list(most) == ["busy.example", "198.51.100.1"]


def test_a_suggested_suite_fits_the_version_the_key_and_the_policy(blocks, event):
    events = [
        *[event()] * 4,
        *[event(TLS12, ECDSA)] * 3,
        *[event(TLS12, 0xC030, policy="nist")] * 2,
        event(TLS12, ECDHE),
        event(TLS12, RC4, None, server_name="old.example"),
    ]
    (case,) = blocks("servers", events)[0].cases
    assert dict(case.facts)["Remedy"].endswith("prefer TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256.")


def test_a_post_quantum_server_is_not_told_to_step_back(blocks, event):
    (case,) = blocks("servers", [event(policy="nist"), event(group=HYBRID, policy="nist")])[0].cases
    assert dict(case.facts)["Remedy"] == "X25519MLKEM768 is post-quantum: consider allowing it."


def test_hours_follow_the_zone_and_keep_weekends_apart(blocks, event):
    times = ["01T03:40"] * 3 + ["02T03:40"] * 5 + ["04T03:40", "04T04:20"]
    events = [event(time=f"2027-01-{time}:00Z") for time in times]
    timeline, hours = blocks("traffic", events, zone="Asia/Kolkata")
    assert hours["09:00"] == ["2.5", "5.0"]
    assert timeline["Fri 2027-01-01 06:00"] == ["3", "3", "0", "0"]
    assert timeline["Sun 2027-01-03 06:00"] == ["0", "0", "0", "0"]


@pytest.mark.parametrize("first", ["2027-01-04T07:59", "2026-10-25T00:30", "1970-01-01T00:00"])
def test_a_timeline_of_any_length_holds_every_handshake(blocks, event, first):
    timeline, _ = blocks("traffic", [event(time=f"{first}:00Z"), event()], zone="Europe/Rome")
    assert len(timeline) <= 16
    assert sum(int(cells[0]) for cells in timeline.values()) == 2


def test_what_was_not_seen_is_counted(blocks, event):
    events = [
        event(),
        event(server_name=None),
        event(TLS10, 0xC013, None, reasons=["gap"]),
        event(None, None, None, reasons=["aborted"]),
    ]
    reasons, missing = blocks("unseen", events)
    assert {why: cells[1:] for why, cells in reasons.items()} == {
        "gap": ["1", "25.0%", "1"],
        "aborted": ["1", "25.0%", "0"],
    }
    assert [cells[0] for cells in missing.values()] == ["1", "1", "2"]
