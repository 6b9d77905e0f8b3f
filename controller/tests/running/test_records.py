"""What a controller leaves for the next one, and the log."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tlsgate import cli
from tlsgate.errors import TlsgateError
from tlsgate.policy.loading import load
from tlsgate.running import footprint
from tlsgate.running.config import SwitchConfig, XdpConfig
from tlsgate.running.digest_ledger import DigestLedger
from tlsgate.running.event_log import EventLog
from tlsgate.running.installed import InstalledPolicy


def test_the_lock_has_one_holder_and_leaves_nothing(tmp_path):
    control = tmp_path / "run/control.sock"
    with footprint.lock(control):
        for _ in range(2):
            with pytest.raises(TlsgateError, match="is running"), footprint.lock(control):
                pass
    assert list(tmp_path.iterdir()) == []


def test_devices_stay_on_record_until_each_is_erased(tmp_path):
    control = tmp_path / "control.sock"
    old, new = XdpConfig("a", "b"), SwitchConfig("[::1]:1", ports=("4:5",), pipeline=tmp_path)
    footprint.record(control, [old])
    footprint.record(control, [new])
    assert footprint.recorded(control) == [new, old]
    footprint.erase(control, [old])
    assert footprint.recorded(control) == [new]
    footprint.erase(control, [new])
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_mistaken_for_the_socket_is_spared(tmp_path, capsys):
    path = tmp_path / "notes"
    path.write_text("mine")
    assert cli.main(["remove", "--control", str(path)]) == 0
    assert "nothing is on record" in capsys.readouterr().out
    assert path.read_text() == "mine"


def test_an_installed_policy_yields_to_a_changed_configuration(tmp_path):
    control, installed = tmp_path / "control.sock", load("nist")
    InstalledPolicy(control, load("baseline")).remember(installed)
    assert InstalledPolicy(control, load("baseline")).to_start_with() == installed
    edited = replace(load("baseline"), block_undetermined=False)
    assert InstalledPolicy(control, edited).to_start_with() is edited


def test_lost_digests_add_up_over_crashes_and_restarts_of_the_switch(tmp_path):
    first = DigestLedger(tmp_path / "ledger")
    first.connected(100, same_run=True)
    first.received(5)
    second = DigestLedger(tmp_path / "ledger")
    second.connected(112, same_run=True)
    assert second.lost == 7
    second.connected(0, same_run=False)
    second.sampled(3)
    assert second.lost == 7
    second.received(2)
    second.sampled(3)
    assert second.lost == 8


def test_half_a_line_from_a_crash_does_not_swallow_the_next(tmp_path):
    path = tmp_path / "events"
    path.write_bytes(b'{"a":1}\n{"b"')
    with closing(EventLog(path)) as log:
        log.append(b'{"c":3}\n')
    assert path.read_bytes() == b'{"a":1}\n{"b"\n{"c":3}\n'


def test_events_that_cannot_be_written_are_counted_and_mentioned_once(caplog):
    with closing(EventLog(Path("/dev/full"))) as log:
        log.append(b"1\n2\n")
        log.append(b"3\n")
    assert (log.written, log.lost, len(caplog.records)) == (0, 3, 1)
