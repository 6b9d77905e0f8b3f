"""The TNA program fits, and its P4Info is what the controller expects. Nothing here runs it."""

import shutil
import subprocess
from pathlib import Path

import finsy
import pytest

from p4src.tofino_report import harmful_warnings, resources
from tlsgate.native.gate import Decision
from tlsgate.policy.loading import load, load_text, shipped
from tlsgate.running.config import SwitchConfig
from tlsgate.switch import entries
from tlsgate.switch.pipeline import DIGEST, TALLIES, Pipeline
from topologies.lab.prerequisites import TLSGATE

ROOT = Path(__file__).parents[1]
EVERY_FEATURE = """
extends: nist
handshakes_per_second: 1000000
enforce_on: {clients: [10.0.0.0/8, "2001:db8::/32"], vlans: [4094]}
exceptions:
  - {server: [192.0.2.0/24, "2001:db8:1::1"], port: 65535, reason: a, expires: 2999-01-01}
  - {client: 10.1.0.0/16, vlan: 7, waive: group, reason: b, expires: 2999-01-01}
"""

pytestmark = [
    pytest.mark.skipif(
        not shutil.which("p4c-barefoot"),
        reason="the Tofino fit is NOT CHECKED: p4c-barefoot is not on PATH",
    ),
    pytest.mark.timeout(900),
]


@pytest.fixture(scope="module", params=["tofino", "tofino2"])
def built(request):
    result = subprocess.run(["make", "tofino"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return ROOT / "build" / request.param


@pytest.fixture(scope="module")
def schema(built):
    return Pipeline(built).schema


def test_it_leaves_a_third_of_the_stages_free(built):
    assert (built / f"pipe/{built.name}.bin").stat().st_size
    assert resources(built).stages <= {"tofino": 8, "tofino2": 13}[built.name]


def test_a_warning_that_something_was_dropped_is_an_error():
    dropped = "x.p4(9): [--Wwarn=unsupported] warning: Parser verify is currently unsupported"
    assert harmful_warnings(f"compiling\n{dropped}\n") == [dropped]


def test_there_are_65536_slots(schema):
    for name in ("owners", "states", "starts"):
        assert sum(bank.size for bank in schema.registers if bank.name.endswith(name)) == 65536


def test_every_entry_that_the_controller_writes_fits_the_p4info(schema):
    policies = [*map(load, shipped()), load_text(EVERY_FEATURE, "every.yaml")]
    config = SwitchConfig("127.0.0.1:9559", ports=("0:4",), cpu_port=64, fallback="eth3")
    items = [*entries.port_entries(config), entries.copy_session(64), entries.digest_entry()]
    for policy in (each.compile() for each in policies):
        items += entries.policy_entries(policy, 3, schema)
        items.append(entries.selector_entry(policy, 3, True, True, 510))
    # Encoding checks names, match kinds, widths and parameters.
    written = {item.encode(schema).table_entry.table_id for item in items} - {0}
    assert written == {table.id for table in schema.tables}


def test_the_digest_and_the_counters_are_those_that_the_controller_reads(schema):
    members = schema.digests[DIGEST].type_spec.members
    assert tuple(members) == Decision._fields
    assert [member.bitwidth for member in members.values()] == [128, 128, 16, 16, 12, *[16] * 4, 8]
    assert finsy.P4CounterEntry("tallies").encode(schema).counter_entry.counter_id
    assert schema.counters["tallies"].size > len(TALLIES)


def test_no_packet_header_is_declared_so_the_shim_reaches_the_inspector_whole(schema):
    assert not schema.p4info.controller_packet_metadata


def test_run_refuses_ports_in_two_pipes(built, tmp_path):
    options = f"--switch 127.0.0.1:1 --ports 4:132 --cpu-port 64 --control {tmp_path}/gate.sock"
    command = [TLSGATE, "run", "--policy", "baseline", "--pipeline", built, *options.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "132 is in pipe 1" in result.stderr
