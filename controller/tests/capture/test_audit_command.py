"""Files, pipes, output and exit status."""

import gzip
import json
import os
import pty
import signal
import subprocess
from itertools import cycle

import pytest
from capture_samples import NAME, SERVER, TLS13, conversation, ethernet, flights, pcapng

from bench import traffic
from bench.handshakes import Kind
from tlsgate.cli import main
from topologies.lab.prerequisites import TLSGATE

OLD = Kind("TLSv1", "P-256", "ECDHE+AES")


@pytest.fixture
def mixed(save):
    kinds = [TLS13, OLD, TLS13]
    return save(ethernet(p for n, k in enumerate(kinds) for p in conversation(flights(k), port=n)))


def test_the_summary_names_the_offender_and_why(mixed, capsys):
    assert main(["audit", str(mixed)]) == 0
    printed = capsys.readouterr().out
    assert "Policy baseline: 2 compliant, 1 violation, 0 undetermined" in printed
    rows = [" ".join(line.split()) for line in printed.splitlines() if NAME in line]
    assert rows == [
        f"1 {NAME}:443 TLS 1.0 TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA secp256r1 version",
        f"2 {NAME}:443 TLS 1.3 TLS_AES_256_GCM_SHA384 secp384r1",
    ]


def test_an_event_has_the_time_of_its_packet_and_blocks_nothing(mixed, audit):
    first, second, _ = audit(mixed)
    assert first["time"] == "2027-01-02T08:00:00.000080Z"
    assert (second["verdict"], second["action"], second["engine"]) == (
        "violation",
        "allowed",
        "capture",
    )


def test_strict_fails_on_a_violation_and_on_an_undetermined_handshake(mixed, save, audit):
    packets = ethernet(conversation(flights()))
    audit(save(packets), "--strict", status=0)
    audit(save(packets[:5]), "--strict", status=1)
    audit(mixed, "--strict", status=1)


def test_an_exception_holds_by_todays_date_and_passes_strict(save, audit, tmp_path):
    capture, policy = save(ethernet(conversation(flights(OLD))), start=1e9), tmp_path / "ours.yaml"
    text = "extends: baseline\nexceptions:\n- {server: %s, reason: old till, expires: %s}\n"
    policy.write_text(text % (SERVER, "2020-01-01"))
    assert audit(capture, "--policy", policy, "--strict", status=1)[0]["exception"] is None
    policy.write_text(text % (SERVER, "2099-01-01"))
    assert audit(capture, "--policy", policy, "--strict", status=0)[0]["exception"] == "old till"


def test_strict_fails_on_what_an_exception_leaves_and_on_what_could_not_be_seen(
    save, audit, tmp_path
):
    frames, policy = ethernet(conversation(flights(OLD))), tmp_path / "ours.yaml"
    exception = f"{{server: {SERVER}, waive: [version], reason: old, expires: 2099-01-01}}"
    policy.write_text(f"extends: baseline\ngroups: [x25519]\nexceptions: [{exception}]\n")
    (event,) = audit(save(frames), "--policy", policy, "--strict", status=1)
    assert event["exception"] == "old"
    assert audit(save(frames, snap_length=54), "--strict", status=1) == []


def test_a_hostile_name_stays_text(save, tmp_path, capsys):
    capture = save(ethernet(conversation(flights(OLD, "\x1b[2J<script>\x9b"))))
    assert main(["audit", str(capture), "--html", str(tmp_path / "page.html")]) == 0
    assert r"\x1b[2J<script>\x9b:443" in capsys.readouterr().out
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and capture.name in page


def test_the_page_never_replaces_a_capture(mixed, audit):
    content = mixed.read_bytes()
    audit("--html", mixed, mixed, status=2)
    assert mixed.read_bytes() == content


def test_gzip_is_known_by_content_and_may_have_several_members(mixed, audit, tmp_path):
    content, packed = mixed.read_bytes(), tmp_path / "packed"
    packed.write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    assert audit(packed) == audit(mixed)


def test_pcapng_may_mix_link_types_snap_lengths_and_byte_orders(audit, tmp_path):
    def section(port, order):
        packets = zip(cycle([1, 101]), conversation(flights(TLS13), port=port))
        return pcapng([(t, ethernet([p])[0] if t == 1 else bytes(p)) for t, p in packets], order)

    (tmp_path / "mixed.pcapng").write_bytes(section(1, "<") + section(2, ">"))
    events = audit(tmp_path / "mixed.pcapng")
    assert [event["time"] for event in events] == ["2027-01-02T00:00:00.004000Z"] * 2


@pytest.mark.parametrize("form", ["pcap", "gzip", "pcapng"])
def test_a_cut_off_file_gives_its_handshakes_and_says_where_it_ends(form, save, audit, tmp_path):
    frames = ethernet(conversation(flights()))
    content = pcapng([(1, f) for f in frames]) if form == "pcapng" else save(frames).read_bytes()
    content = (gzip.compress(content) if form == "gzip" else content)[:-40]
    (tmp_path / "cut").write_bytes(content)
    assert [event["verdict"] for event in audit(tmp_path / "cut", status=2)] == ["compliant"]
    assert f"cut off after packet {len(frames) - 1}, at byte {len(content):,}" in audit.said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"name: baseline\n" * 9, "not a capture"),
        (b"\nname: baseline\n" * 9, "not a capture"),
        (gzip.compress(b"no capture" * 9, mtime=0), "not a capture"),
    ],
    ids=["empty", "text", "text that starts like pcapng", "gzip of text"],
)
def test_a_file_that_is_no_capture_is_named_and_the_rest_are_read(
    content, cause, mixed, audit, tmp_path
):
    (tmp_path / "notes").write_bytes(content)
    assert len(audit(tmp_path / "notes", mixed, status=2)) == 3
    assert audit.said.count("\n") == 1 and f"notes: {cause}" in audit.said


def test_a_missing_file_or_a_directory_is_refused_before_any_work(mixed, audit, tmp_path):
    for bad, cause in (tmp_path / "absent", "No such file"), (tmp_path, "is a directory"):
        assert audit(mixed, bad, status=2) == []
        assert cause in audit.said


def test_a_handshake_goes_on_into_the_next_rotated_file_but_not_into_a_copy(save, audit):
    frames = ethernet(conversation(flights()))
    (event,) = audit(save(frames[:5], start=100), save(frames[5:], start=101))
    assert (event["server_name"], event["group"]) == (NAME, "secp521r1")
    assert len(audit(save(frames), save(frames))) == 2


def test_a_pipe_gets_events_at_once_and_a_summary_on_interrupt(mixed):
    for form, wanted in ("jsonl", b"violation"), ("table", b"3 handshakes"):
        # A shell starts its background jobs, and so perhaps these tests, with SIGINT ignored.
        command = ["env", "--default-signal=INT", TLSGATE, "audit", "-", "--format", form]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            # More than a pipe holds, so that the write ends only when the command is reading.
            process.stdin.write(mixed.read_bytes() + bytes(16) * 20_000)
            process.stdin.flush()
            if form == "jsonl":
                assert json.loads(process.stdout.readline())["server_name"] == NAME
            process.send_signal(signal.SIGINT)
            assert wanted in process.stdout.read()
            assert process.wait() == 128 + signal.SIGINT


def test_a_terminal_is_shown_progress(mixed, monkeypatch, audit):
    main_end, terminal = pty.openpty()
    monkeypatch.setattr("tlsgate.capture.progress._FIRST_AFTER_SECONDS", 0)
    mixed.write_bytes(mixed.read_bytes() + bytes(16) * 20_000)
    with open(terminal, "w") as screen, open(main_end, "rb"), monkeypatch.context() as patch:
        patch.setattr("sys.stderr", screen)
        audit(mixed)
        assert b"%), 3 handshakes" in os.read(main_end, 999)


def test_many_connections_at_once_are_each_counted(save, capsys):
    pool = [flights(TLS13, f"site-{n}.example")[:2] for n in range(3)] + [flights(OLD)[:2]]
    frames = traffic.interleaved(traffic.connections(pool, 4000), at_once=3000)
    assert main(["audit", str(save(frame for _, frame in frames)), "--top", "2"]) == 0
    printed = capsys.readouterr().out
    assert "3,000 compliant, 1,000 violations, 0 undetermined" in printed
    assert "1,000  site-1.example:443" in printed and "and 1,000 more handshakes" in printed
