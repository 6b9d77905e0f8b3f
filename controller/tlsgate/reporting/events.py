"""Read event logs with DuckDB, in one pass, and account for every line."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from tlsgate.errors import TlsgateError
from tlsgate.terminal import safe

Connection = duckdb.DuckDBPyConnection
Paths = Iterable[str | os.PathLike[str]]

FORMAT = 1
COLUMNS = {
    "time": "TIMESTAMP",
    "transport": "VARCHAR",
    "client_ip": "VARCHAR",
    "client_port": "USMALLINT",
    "server_ip": "VARCHAR",
    "server_port": "USMALLINT",
    "vlan": "USMALLINT",
    "server_name": "VARCHAR",
    "version": "VARCHAR",
    "cipher_suite": "VARCHAR",
    "group": "VARCHAR",
    "version_id": "USMALLINT",
    "cipher_suite_id": "USMALLINT",
    "group_id": "USMALLINT",
    "dh_bits": "UINTEGER",
    "resumed": "BOOLEAN",
    "verdict": "VARCHAR",
    "reasons": "VARCHAR[]",
    "action": "VARCHAR",
    "policy": "VARCHAR",
    "engine": "VARCHAR",
    "format": "USMALLINT",
    "retried": "BOOLEAN",
    "encrypt_then_mac": "BOOLEAN",
    "ocsp_stapled": "BOOLEAN",
    "explicit_curve": "BOOLEAN",
    "exception": "VARCHAR",
    "gate": "VARCHAR",
}

# `log` numbers the files. A line that is not JSON comes from DuckDB as a row of nulls.
_LINES = f"""
SELECT * EXCLUDE (filename) REPLACE (make_timestamp(epoch_us(time)) AS time),
    parse_filename(filename, true)::INTEGER AS log,
    CASE WHEN format > {FORMAT} THEN 'newer'
        WHEN time IS NULL OR verdict IS NULL OR client_ip IS NULL OR server_ip IS NULL THEN 'broken'
        ELSE 'event' END AS state
FROM read_json($logs, format = 'newline_delimited', columns = {COLUMNS | {"time": "TIMESTAMPTZ"}},
    ignore_errors = true, filename = true, hive_partitioning = false)
"""
_EMPTY_ZSTD_BYTES = 13
_NOT_A_LOG = "not an event log (expected JSON Lines from tlsgate, plain or as .gz or .zst)"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn DuckDB's words for Ctrl-C, and for a lack of memory or disk, into the command's."""
    try:
        yield
    except duckdb.OperationalError as error:
        raise TlsgateError(safe(str(error).splitlines()[0])) from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


@plain_errors()
def open_events(paths: Paths) -> Connection:
    """A database whose table `events` holds the logs, with COLUMNS and times in UTC.

    Lines that are not events are skipped, and told on standard error.
    """
    logs = distinct_logs(paths)
    database = scan(logs, "SELECT * FROM lines")
    account(logs, database.execute("SELECT log, state, count(*) FROM scan GROUP BY ALL").fetchall())
    database.execute(
        "CREATE VIEW events AS SELECT * EXCLUDE (log, state) FROM scan WHERE state = 'event'"
    )
    return database


def distinct_logs(paths: Paths) -> list[Path]:
    """The files in order, so that one named twice by overlapping patterns counts once."""
    logs: dict[tuple[int, int], Path] = {}
    for path in map(Path, paths):
        status = path.stat()
        if path.is_dir():
            raise TlsgateError(f"{safe(str(path))}: is a directory; name the logs in it")
        if not os.access(path, os.R_OK):
            raise TlsgateError(f"{safe(str(path))}: Permission denied")
        logs.setdefault((status.st_dev, status.st_ino), path)
    if not logs:
        raise TlsgateError("no event log was given")
    return list(logs.values())


def scan(
    logs: Sequence[Path], query: str, parameters: Mapping[str, object] | None = None
) -> Connection:
    """Run a query over `lines`, which has COLUMNS, `log` and `state`, into the table `scan`."""
    scratch = tempfile.mkdtemp(prefix="tlsgate-")
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": "1200MB",
            # Each thread needs buffers of its own, which must fit within the limit.
            "threads": min(len(os.sched_getaffinity(0)), 4),
            "preserve_insertion_order": False,
            "temp_directory": f"{scratch}/spill",
        }
    )
    weakref.finalize(database, shutil.rmtree, scratch, ignore_errors=True)
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    # DuckDB takes a name for a pattern or a URL, so it is given links with plain names.
    links = []
    for number, log in enumerate(logs):
        suffix = log.suffix.lower() if log.suffix.lower() in (".gz", ".zst") else ".jsonl"
        links.append(f"{scratch}/{number}{suffix}")
        os.symlink(log.absolute(), links[-1])
    try:
        database.execute(
            f"CREATE TABLE scan AS WITH lines AS NOT MATERIALIZED ({_LINES}) FROM ({query})",
            {"logs": links, **(parameters or {})},
        )
    except (duckdb.IOException, duckdb.InvalidInputException) as error:
        cause = str(error).splitlines()[0].partition("Error: ")[2]
        for link, log in zip(links, logs, strict=True):
            if link in cause:
                detail = _NOT_A_LOG if "maximum_object_size" in cause else cause
                cause = f"{log}: {detail.replace(f': {link}', '').replace(link, str(log))}"
        raise TlsgateError(safe(cause)) from None
    return database


def account(logs: Sequence[Path], counts: Iterable[tuple[int, str, int]]) -> int:
    """Given lines by log and state, refuse what is no log; tell and count the skipped lines."""
    lines = {(log, state): count for log, state, count in counts}
    skipped = 0
    for number, log in enumerate(logs):
        name, broken = safe(str(log)), lines.get((number, "broken"), 0)
        if (number, "newer") in lines:
            raise TlsgateError(f"{name}: written in a format after {FORMAT}; upgrade tlsgate")
        # DuckDB takes a Zstandard stream that stops within its first block for an empty one.
        unread = not broken and (number, "event") not in lines
        if unread and log.suffix.lower() == ".zst" and log.stat().st_size > _EMPTY_ZSTD_BYTES:
            raise TlsgateError(f"{name}: the compressed stream is cut off")
        if broken and (number, "event") not in lines and not (broken == 1 and _is_cut_off(log)):
            raise TlsgateError(f"{name}: {_NOT_A_LOG}")
        if broken:
            what = "1 line that is" if broken == 1 else f"{broken:,} lines that are"
            print(f"tlsgate: {name}: skipped {what} cut off or damaged", file=sys.stderr)
        skipped += broken
    return skipped


def _is_cut_off(log: Path) -> bool:
    """Whether the only line is the start of an event, as when the disk fills after a rotation."""
    if not log.is_file():
        return False
    with log.open("rb") as file:
        line = file.readline(4096)
    return b'{"time":'.startswith(line[:8]) and b"}" not in line
