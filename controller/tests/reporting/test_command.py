import stat

import pytest

from tlsgate.commands.report import SECTIONS
from tlsgate.reporting.report import Options, build_report


def test_every_section_can_be_asked_for(log, event):
    sections = build_report([log([event()])], Options()).sections
    assert tuple(section.name for section in sections) == SECTIONS


def test_a_help_desk_learns_why_a_client_was_blocked(report, log, event):
    old = {"client_ip": "192.0.2.17", "server_name": "bank.example"}
    path = log(
        [
            event(0x0301, 0xC013, time="2027-01-04T09:00:00Z", **old),
            event(0x0301, 0xC013, time="2027-01-04T09:05:00Z", **old),
            event(0x0303, 0x0005, None, time="2027-01-04T09:30:00Z", action="allowed", **old),
            event(0x0301, 0xC013, client_ip="192.0.2.170", server_name="other.example"),
            event(server_name="bank.example"),
        ]
    )
    status, out, _ = report(path, "--client", "192.0.2.17")
    assert status == 0
    assert (
        "192.0.2.17 to bank.example [blocked] [violation] "
        "When 2027-01-04 09:05:00 UTC, the last of 2 since 2027-01-04 09:00:00 UTC "
        "Why Policy baseline does not allow TLS 1.0. "
        "Remedy On the server, enable TLS 1.3. It also passed, last on 2027-01-04"
    ) in out
    assert out.index("[blocked]") < out.index("[let through]")
    assert "other.example" not in out
    assert "Guidelines" not in out
    assert "Guidelines" in report(path, "--client", "192.0.2.17", "--section", "all")[1]


def test_a_client_that_was_not_blocked_is_told_so(report, log, event):
    assert "none was blocked" in report(log([event()]), "--client", "192.0.2.0/24")[1]


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("--since 2027-01-02", 2),
        ("--until 2027-01-02", 1),
        ("--server 2001:DB8::/32 --server b.example", 2),
        ("--server example --client 192.0.2.1 --until 2027-01-03", 2),
    ],
)
def test_filters_combine(report, log, event, words, count):
    events = [
        event(time="2027-01-01T23:59:59.999999Z", server_name="a.example"),
        event(time="2027-01-02T00:00:00.000000Z", server_name="b.example"),
        event(time="2027-01-03T00:00:00.000000Z", server_ip="2001:db8::1", client_ip="2001:db8::2"),
    ]
    assert f"Handshakes {count} (" in report(log(events), *words.split())[1]


def test_no_events_are_not_called_compliant(report, log, event):
    status, out, _ = report(log([]))
    assert (status, "%" in out, "nothing to judge" in out) == (0, False, True)
    _, out, _ = report(log([event()]), "--server", "example.net")
    assert "No handshake matches. The source holds 1, from 2027-01-04 08:00:00 UTC" in out


def test_top_says_what_it_leaves_out(report, log, event):
    path = log([event(0x0301, 0xC013, server_name=f"{n}.example") for n in range(12)])
    assert "and 2 more" in report(path, "--section", "servers")[1]
    assert report(path, "--section", "servers", "--top", "all")[1].count("[insecure]") == 12


def test_text_from_the_wire_cannot_drive_the_terminal(report, log, event):
    text = "\x1b]0;x\x07\x9b\0'.example"
    _, out, _ = report(log([event(0x0301, server_name=text, exception=text, gate=text)]))
    assert out.isprintable()
    assert r"\x1b]0;x\x07\x9b\x00'.example" in out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.jsonl", "missing.jsonl: No such file"),
        (".", "is a directory"),
        ("--since 01/02/2027", "cannot read the time"),
        ("--since 2027-01-02 --until 2027-01-01", "earlier than"),
        ("--client laptop", "neither an IP address nor a prefix"),
        ("--timezone Rome", "unknown time zone"),
        ("--policy nsit", "nsit"),
        ("--html missing/page.html", "a directory that exists"),
    ],
)
def test_bad_input_gets_one_line(report, log, event, words, cause):
    status, out, err = report(log([event()]), *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_page_is_private_and_outlives_a_failed_run(report, log, event, tmp_path):
    page = tmp_path / "page.html"
    for _ in range(2):
        assert report(log([event()]), "--html", page)[0] == 0
        assert stat.S_IMODE(page.stat().st_mode) == 0o600
        page.chmod(0o644)
    written = page.read_bytes()
    assert report(log([{"no": "event"}]), "--html", page)[0] == 2
    assert page.read_bytes() == written
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.jsonl", "page.html"]


def test_a_page_never_replaces_a_log(report, log, event):
    first, second = log([event()], "1.jsonl"), log([event()], "2.jsonl")
    status, _, err = report("--html", first, second)
    assert (status, "not overwriting" in err) == (2, True)
    assert first.read_bytes() == second.read_bytes()
