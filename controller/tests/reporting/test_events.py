import gzip
import json
import lzma
from datetime import datetime
from pathlib import Path

import duckdb
import pytest

from tlsgate.errors import TlsgateError
from tlsgate.reporting.events import COLUMNS, open_events

# Written once, and never changed: every later release must read it whole.
FORMAT_1 = Path(__file__).with_name("format-1.jsonl")
STORED = FORMAT_1.read_bytes()
LINE = STORED.splitlines(keepends=True)[0]
COUNT = STORED.count(b"\n")


def count(*paths):
    return open_events(paths).execute("SELECT count(*) FROM events").fetchall()[0][0]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="events.jsonl"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture
def zstd(tmp_path):
    path = tmp_path / "events.jsonl.zst"
    duckdb.execute(f"COPY (FROM read_json('{FORMAT_1}')) TO '{path}' (FORMAT json)")
    return path


def test_a_format_1_log_opens_whole(capsys):
    stored = [json.loads(line) for line in STORED.splitlines()]
    for event in stored:
        event["time"] = datetime.fromisoformat(event["time"]).replace(tzinfo=None)
    read = open_events([FORMAT_1]).sql("FROM events ORDER BY time")
    rows = [dict(zip(read.columns, row, strict=True)) for row in read.fetchall()]
    assert [{key: row[key] for key in stored[0]} for row in rows] == stored
    assert capsys.readouterr().err == ""


def test_a_format_1_log_is_reported(report):
    status, out, _ = report(FORMAT_1)
    assert status == 0
    assert "Handshakes 12 (4 clients, 11 servers) Violations 5 (41.7%, 1 excepted) Blocked 5" in out


def test_a_time_with_an_offset_is_the_same_moment(saved):
    read = open_events([saved(LINE.replace(b"08:00:00.123456Z", b"13:30:00+05:30"))])
    assert read.execute("SELECT time FROM events").fetchall() == [(datetime(2027, 1, 2, 8),)]


def test_an_empty_log_has_the_same_columns(saved):
    read = open_events([saved(b"")]).sql("FROM events")
    assert dict(zip(read.columns, map(str, read.types), strict=True)) == COLUMNS
    assert read.fetchall() == []


def test_plain_and_compressed_logs_are_read_together(saved, zstd):
    assert zstd.read_bytes().startswith(b"\x28\xb5\x2f\xfd")
    rotated = saved(STORED, "events.jsonl.1"), saved(gzip.compress(STORED), "events.jsonl.2.gz")
    assert count(*rotated, zstd) == 3 * COUNT


def test_a_log_named_twice_counts_once(tmp_path):
    (tmp_path / "link").symlink_to(FORMAT_1)
    assert count(FORMAT_1, FORMAT_1, tmp_path / "link") == COUNT


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + STORED,
        STORED.replace(b"\n", b"\r\n"),
        STORED.replace(b"\n", b"\n\n"),
        STORED.rstrip(),
        STORED.replace(b'"format":1', b'"format":1,"later":{"key":[1]}'),
    ],
    ids=["bom", "crlf", "blank lines", "no final newline", "added key"],
)
def test_harmless_differences_lose_nothing(saved, capsys, content):
    assert count(saved(content)) == COUNT
    assert capsys.readouterr().err == ""


def test_a_line_cut_at_any_byte_is_told_and_takes_no_other_with_it(saved, capsys):
    cuts = range(1, len(LINE) - 1)
    path = saved(b"".join(LINE[:cut] + b"\n" + LINE for cut in cuts))
    assert count(path) == len(cuts)
    assert f"{path}: skipped {len(cuts)} lines that are cut off" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "events"),
    [(STORED + LINE[:99], COUNT), (LINE[:99] + LINE + STORED, COUNT), (LINE[:99], 0)],
    ids=["last", "run into the next", "only"],
)
def test_a_cut_off_line_is_told(saved, capsys, content, events):
    assert count(saved(content)) == events
    assert "skipped 1 line that is cut off" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["*.jsonl", "[a].jsonl", "?", 'it\'s "x"\\', "format=2", "~"])
def test_a_file_name_is_only_a_name(saved, monkeypatch, name):
    saved(STORED, "a.jsonl")
    monkeypatch.chdir(saved(LINE, name).parent)
    assert count(name) == 1


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"time,client\n1,2\n", "a.csv", "not an event log"),
        (b'{"time":"2027-01-02T08:00:00Z","message":"hello"}\n', "a.jsonl", "not an event log"),
        (b"\xd4\xc3\xb2\xa1" + bytes(100), "a.pcap", "not an event log"),
        (STORED.replace(b"\n", b"\r"), "a.jsonl", "not an event log"),
        (lzma.compress(STORED), "a.xz", "not an event log"),
        (gzip.compress(STORED)[:-50], "a.gz", "GZIP"),
        (STORED + LINE.replace(b'"format":1', b'"format":2'), "a.jsonl", "upgrade tlsgate"),
    ],
    ids=["csv", "other json", "capture", "cr", "xz", "cut gzip", "newer"],
)
def test_what_is_no_log_is_refused_by_name(saved, content, name, cause):
    path = saved(content, name)
    with pytest.raises(TlsgateError, match=f"^{path}: .*{cause}"):
        count(FORMAT_1, path)


def test_a_cut_off_zstd_stream_is_not_taken_for_an_empty_log(zstd):
    zstd.write_bytes(zstd.read_bytes()[:-50])
    with pytest.raises(TlsgateError, match="cut off"):
        count(zstd)


def test_extensions_are_never_fetched():
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known_extensions'"
    assert open_events([FORMAT_1]).execute(query).fetchall() == [("false",), ("false",)]


def test_nothing_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert count(FORMAT_1) == COUNT
    assert list(tmp_path.iterdir()) == []
