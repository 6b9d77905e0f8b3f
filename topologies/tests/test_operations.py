"""Status, metrics, file modes, log rotation, systemd, starting, stopping and removing."""

import gzip
import json
import re
import socket
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from shutil import which

import pytest
from prometheus_client.parser import text_string_to_metric_families

from topologies.lab import clients
from topologies.lab.prerequisites import EXAMPLE_POLICY, ROOT, TLSGATE, Deployment
from topologies.lab.servers import Server
from topologies.lab.waiting import PATIENCE, wait_until
from topologies.tests.operating import (
    Site,
    crosses,
    device,
    error_of,
    files_of_gate,
    has_xdp,
    logged_addresses,
    only,
    undisturbed,
)

METRICS_PORT = 9464
UNIT = (ROOT / "deploy/tlsgate.service").read_text()


def scrape(lab):
    connection = HTTPConnection("127.0.0.1", METRICS_PORT)
    with lab.gate.node.entered():
        connection.request("GET", "/metrics")
    with connection.getresponse() as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = [sample for family in families for sample in family.samples]

    def total(name, **labels):
        chosen = [s for s in samples if s.name == name and labels.items() <= s.labels.items()]
        assert chosen, name
        return sum(sample.value for sample in chosen)

    return total


def test_a_gate_reports_what_it_did_and_exposes_nothing(lab):
    lab.gate.start(EXAMPLE_POLICY, "--metrics", METRICS_PORT)
    assert Site(lab).allowed_groups() == {"P-256"}
    wait_until(lambda: lab.gate.status()["events"]["written"] == 4, "four events")

    total = scrape(lab)
    assert total("tlsgate_handshakes_total", verdict="compliant", action="allowed") == 2
    assert total("tlsgate_handshakes_total", verdict="violation", action="blocked") == 2
    assert total("tlsgate_reasons_total") == total("tlsgate_reasons_total", reason="group") == 2
    assert (total("tlsgate_events_written_total"), total("tlsgate_events_lost_total")) == (4, 0)
    assert (total("tlsgate_punts_total") > 0) == lab.deployment.has_switch
    assert total("tlsgate_table_size", table="flows") == 65536
    assert total("tlsgate_table_used", table="flows") > 0
    assert total("tlsgate_device_up") == total("tlsgate_device_info", policy="example") == 1

    text = lab.gate.tlsgate("status").stdout
    assert text.startswith("Enforcing example. Events: 4 written, 0 lost.")
    assert re.search(r"^violation, blocked +2$", text, re.M)
    manual = (ROOT / "docs/operating.md").read_text()
    assert [name for name in device(lab)["counters"] if f"`{name}`" not in manual] == []

    modes = {stat.S_IMODE((lab.directory / name).stat().st_mode) for name in files_of_gate(lab)}
    assert modes == {0o600}
    assert stat.S_IMODE(lab.gate.event_log.stat().st_mode) == 0o640
    listeners = lab.gate.node.run("ss", "-Hlntu").stdout.splitlines()
    assert listeners and all("127.0.0.1" in line.split()[4] for line in listeners)


def test_a_stop_leaves_the_wire_at_work_and_remove_ends_that(lab):
    lab.gate.start()
    site = Site(lab)
    assert "stop it first" in error_of(lab.gate.tlsgate("remove", check=False))
    assert lab.gate.stop() == 0
    assert "no gate is running" in error_of(lab.gate.tlsgate("status", check=False))
    assert crosses(lab)
    if lab.deployment.inspector == "xdp":
        assert site.allowed_groups() == {"P-256"}

    lab.gate.tlsgate("remove")
    assert not crosses(lab)
    assert not re.search("xdp|PROMISC", lab.gate.node.run("ip", "link").stdout)
    assert files_of_gate(lab) == []
    lab.gate.start()
    wait_until(lambda: crosses(lab), "a ping to cross")
    assert site.allowed_groups() == {"P-256"}


@only(Deployment.SWITCH_CONTROLLER)
def test_a_switch_outlives_a_remove_while_it_sends_digests(lab):
    lab.gate.start("baseline")
    server, removed = Server(lab, "1.3", "X25519"), threading.Event()
    lab.gate.stop()

    def visit():
        while not removed.is_set():
            clients.curl(lab, server.port, timeout=0.5)

    with ThreadPoolExecutor() as pool:
        pool.submit(visit)
        try:
            wait_until(lambda: any(each.completed for each in server.visits), "a handshake")
            lab.gate.tlsgate("remove")
        finally:
            removed.set()
    lab.gate.start("baseline")
    attempt = clients.python(lab, server.port)
    [event] = lab.gate.wait_for_events(server_ip=attempt.address)
    assert event["engine"] == "switch"


@only(Deployment.SWITCH_XDP)
def test_a_start_that_fails_half_way_leaves_things_as_they_were(lab):
    lab.gate.node.ip("link add br0 up type bridge", "link add spare type veth peer name other")
    switch = {"switch": lab.switch.address, "fallback": "fallback"}

    def failure(*devices):
        config = {"policy": str(EXAMPLE_POLICY), "enforce": True, "devices": devices}
        path = lab.write("gate.yaml", json.dumps(config | {"events": "log", "control": "run/sock"}))
        result = lab.gate.tlsgate("run", "--config", path, check=False)
        assert result.returncode == 2 and not has_xdp(lab.gate.node, "spare")
        return result.stderr

    unfit = {"inside": "spare", "outside": "br0"}
    assert "device id" in failure(switch | {"device_id": 7})
    assert "br0 does not take a native XDP program" in failure(switch, unfit)
    assert not (lab.directory / "log").exists() and not (lab.directory / "run").exists()
    assert not has_xdp(lab.gate.node, "fallback") and not crosses(lab)

    lab.gate.start()
    lab.gate.stop()
    failure(switch, unfit)
    wait_until(lambda: crosses(lab), "a ping to cross")
    assert Site(lab).allowed_groups() == {"P-256"}


@only(Deployment.XDP)
def test_logrotate_loses_no_event(lab):
    log = lab.gate.event_log
    shipped = (ROOT / "deploy/tlsgate.logrotate").read_text()
    # A name for each day would allow only one rotation.
    rules = shipped.replace("/var/log/tlsgate/events.jsonl", str(log)).replace("dateext", "")
    command = [
        "logrotate",
        "--force",
        "--state",
        lab.directory / "state",
        lab.write("rules", rules),
    ]
    lab.gate.start()
    with undisturbed(Site(lab)) as traffic:
        for _ in range(3):
            wait_until(lambda: log.exists() and log.stat().st_size, "a new log")
            subprocess.run(command, check=True)
    lab.gate.stop()
    files = sorted(lab.directory.glob(f"{log.name}*"))
    assert [path.suffix for path in files] == [".jsonl", ".1", ".gz", ".gz"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o640}
    texts = [(gzip.open if path.suffix == ".gz" else open)(path, "rt").read() for path in files]
    assert logged_addresses(map(json.loads, "".join(texts).splitlines())) == traffic.addresses


def test_systemd_accepts_the_unit(tmp_path):
    if not which("systemd-analyze"):
        pytest.skip("no systemd-analyze")
    unit = tmp_path / "tlsgate.service"
    unit.write_text(UNIT.replace("/opt/tlsgate/bin/tlsgate", str(TLSGATE)))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0 and "tlsgate" not in result.stdout + result.stderr


@only(Deployment.XDP)
def test_the_units_capabilities_suffice_and_readiness_is_announced(lab):
    [names] = re.findall("^CapabilityBoundingSet=(.*)", UNIT, re.M)
    # The last is only to read the checkout, wherever it is.
    kept = [*names.lower().replace("cap_", "").split(), "dac_read_search"]
    confined = ("setpriv", "--no-new-privs", f"--bounding-set=-all,+{',+'.join(kept)}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(PATIENCE)
        manager.bind(address := str(lab.directory / "notify"))
        for policy, allowed in (("baseline", "served"), (EXAMPLE_POLICY, "refused")):
            gate = lab.gate.node.spawn(
                *(*confined, "env", f"NOTIFY_SOCKET={address}", TLSGATE, "run", "--enforce"),
                *("--control", lab.gate.control, "--policy", policy, *lab.gate.device),
            )
            assert b"READY=1" in manager.recv(100)
            assert Site(lab).visit("1.2", "X25519").outcome == allowed
            gate.wait_for_output('"group":"x25519"')
            gate.kill()
