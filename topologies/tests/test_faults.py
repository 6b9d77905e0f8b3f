"""The controller, the switch, a link or the disk fails while handshakes go on."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from topologies.lab import clients
from topologies.lab.prerequisites import EXAMPLE_POLICY, Deployment
from topologies.lab.topology import FALLBACK_HEADROOM
from topologies.lab.waiting import wait_until
from topologies.tests.operating import (
    REVERSED,
    WITH_SWITCH,
    Site,
    Traffic,
    crosses,
    device,
    error_of,
    logged_addresses,
    only,
    undisturbed,
    wait_for_device,
)


def assert_decided_by(lab, site, engine):
    for group, outcome in (("P-256", "served"), ("X25519", "refused")):
        attempt = site.visit("1.2", group)
        [event] = lab.gate.wait_for_events(server_ip=attempt.address)
        assert (attempt.outcome, event["engine"]) == (outcome, engine)


@only(Deployment.SWITCH_XDP, Deployment.XDP)
def test_a_killed_controller_leaves_no_gap(lab):
    lab.gate.start()
    site = Site(lab)
    with undisturbed(site) as traffic:
        lab.gate.kill()
        traffic.flow()
        meanwhile = [site.visit("1.2", group) for group in ("P-256", "X25519")]
        assert not lab.gate.events(server_ip=meanwhile[0].address)
        lab.gate.start()
    assert ("adopted the pipeline" in lab.gate.process.output()) == lab.deployment.has_switch
    for attempt, action in zip(meanwhile, ("allowed", "blocked"), strict=True):
        [event] = lab.gate.wait_for_events(server_ip=attempt.address)
        assert (event["action"], event["engine"], event["policy"]) == (action, "xdp", "example")


def test_every_event_of_an_outage_is_logged_or_counted(lab):
    # Clients send a share for x25519, so that needs no retry and a switch decides it alone.
    policy = lab.write("policy.yaml", REVERSED)
    lab.gate.start(policy)
    site = Site(lab)
    lab.gate.wait_for_events(server_ip=site.visit("1.3", "X25519").address)
    lab.gate.kill()
    for _ in range(7):
        assert site.visit("1.3", "X25519").outcome == "served"
    if lab.deployment is Deployment.SWITCH_CONTROLLER:
        for punted in (("1.2", "X25519"), ("1.3", "P-256")):
            assert clients.curl(lab, site.servers[punted].port, timeout=0.5).outcome == "hung"
    lab.gate.start(policy)
    lost = 7 if lab.deployment.has_switch else 0
    assert lab.gate.status()["events"]["lost"] == lost
    assert len(lab.gate.settled_events(version="TLS 1.3", verdict="compliant")) == 8 - lost
    assert site.allowed_groups() == {"X25519"}


@only(Deployment.SWITCH_XDP, Deployment.XDP)
def test_an_installed_policy_outlasts_a_crash_but_not_a_stop(lab):
    lab.gate.start()
    site = Site(lab)
    answer = lab.gate.tlsgate("policy", "install", lab.write("new.yaml", REVERSED)).stdout
    assert "after a stop or a reboot the gate starts with example" in answer
    (lab.directory / "new.yaml").unlink()
    with Traffic(site) as traffic:
        lab.gate.kill()
        lab.gate.start()
        traffic.flow()
    assert traffic.outcomes == {("P-256", "refused"), ("X25519", "served")}
    assert "reversed-policy, installed over example" in lab.gate.tlsgate("status").stdout

    assert lab.gate.stop() == 0
    assert site.allowed_groups() == {"X25519"}
    lab.gate.start()
    assert site.allowed_groups() == {"P-256"}


@only(*WITH_SWITCH)
def test_a_restarted_switch_is_programmed_again(lab):
    lab.gate.start(lab.write("first.yaml", REVERSED))
    lab.gate.install(EXAMPLE_POLICY)
    site = Site(lab)
    with Traffic(site) as traffic:
        lab.switch.kill()
        wait_for_device(lab, connected=False, policy=None)
        refusal = error_of(lab.gate.tlsgate("policy", "install", "baseline", check=False))
        assert refusal.endswith("is not connected; example stays in force")
        under_way = len(traffic.attempts)
        lab.switch.start()
        wait_for_device(lab, connected=True, policy="example", punts_to=lab.deployment.inspector)
        traffic.flow()
    # The switch may have died between sending a hello on and sending its copy to the inspector.
    del traffic.attempts[under_way]
    assert traffic.outcomes == {("P-256", "served"), ("X25519", "refused")}
    assert_decided_by(lab, site, lab.deployment.inspector)


@only(*WITH_SWITCH)
def test_handshakes_under_way_are_judged_after_the_switch_restarts(lab):
    lab.gate.start(lab.write("policy.yaml", REVERSED))
    site = Site(lab)
    for server in site.servers.values():
        server.awake.clear()
    with ThreadPoolExecutor(len(site.servers)) as pool:
        visits = {key: pool.submit(site.visit, *key) for key in site.servers}
        wait_until(lambda: device(lab)["tables"]["flows"]["used"] == len(visits), "the hellos")
        lab.switch.kill()
        wait_for_device(lab, connected=False)
        lab.switch.start()
        wait_for_device(lab, connected=True)
        for server in site.servers.values():
            server.awake.set()
    for (_, group), visit in visits.items():
        attempt = visit.result()
        assert attempt.outcome == ("served" if group == "X25519" else "refused")
        assert len(lab.gate.wait_for_events(server_ip=attempt.address)) == 1


@only(Deployment.SWITCH_XDP)
def test_punts_move_to_the_controller_and_back(lab):
    lab.gate.start()
    site = Site(lab)
    with Traffic(site) as traffic:
        for state, engine in (("down", "controller"), ("up", "xdp")):
            lab.gate.node.ip(f"link set fallback {state}")
            wait_for_device(lab, punts_to=engine)
            assert_decided_by(lab, site, engine)
            traffic.flow()
    assert traffic.outcomes == {("P-256", "served"), ("X25519", "refused")}
    lab.gate.node.ip("link set fallback xdp off")
    lab.gate.process.wait_for_output("put XDP on fallback again")
    assert_decided_by(lab, site, "xdp")


@only(Deployment.SWITCH_XDP)
def test_a_fallback_that_is_cabled_elsewhere_is_not_used(lab):
    node = lab.gate.node
    lab.wire(node, "stray", node, "nowhere", lab.mtu + FALLBACK_HEADROOM)
    lab.gate.device[-1] = "stray"
    lab.gate.start()
    assert "nothing sent from port 3 reaches stray" in lab.gate.process.output()
    assert_decided_by(lab, Site(lab), "controller")


@only(Deployment.XDP)
def test_an_interface_that_is_made_anew_is_taken_up_again(lab):
    lab.gate.start()
    site = Site(lab)
    lab.gate.node.ip("link del inside")
    lab.gate.process.wait_for_output("there is no interface named inside")
    assert not device(lab)["connected"]
    lab.gate.install(lab.write("new.yaml", REVERSED))

    lab.wire(lab.client, "eth1", lab.gate.node, "inside")
    lab.client.accept_xdp_frames("eth1")
    lab.client.ip("address add 10.0.0.2/16 dev eth1", "route add 198.18.0.0/16 via 10.0.1.1")
    wait_for_device(lab, connected=True)
    wait_until(lambda: crosses(lab), "a ping to cross")
    assert site.allowed_groups() == {"X25519"}


@pytest.fixture
def small_disk(lab):
    """Four pages, mounted for the gate's node alone. Returns the path there, and the path here."""
    folder = lab.directory / "disk"
    folder.mkdir()
    lab.gate.node.run("mount", "-t", "tmpfs", "-o", "size=16k", "tmpfs", folder)
    return folder, Path(f"/proc/{lab.gate.node.pid}/root{folder}")


def test_a_full_disk_loses_events_and_nothing_else(lab, small_disk):
    there, here = small_disk
    lab.gate.event_log = there / "events.jsonl"
    lab.gate.start()
    lab.gate.event_log = here / "events.jsonl"
    with undisturbed(Site(lab)) as traffic:
        lab.gate.process.wait_for_output("No space left on device")
        traffic.flow()
        lab.gate.node.run("mount", "-o", "remount,size=16m", "tmpfs", there)
        lab.gate.process.wait_for_output("writing events again")
    total = len(traffic.attempts)
    wait_until(lambda: sum(lab.gate.status()["events"].values()) == total, "all to be counted")
    counts = lab.gate.status()["events"]
    events = list(map(json.loads, lab.gate.event_log.read_text().splitlines()))
    assert counts["lost"] > 0 and counts["written"] == len(events)
    assert logged_addresses(events) <= traffic.addresses


@only(Deployment.XDP)
def test_a_fault_in_a_background_task_ends_the_controller_and_not_the_gate(lab):
    program = "from tlsgate import cli; from tlsgate.native.gate import Gate; del Gate.sweep; "
    options = ("--policy", EXAMPLE_POLICY, "--enforce", "--control", lab.gate.control)
    command = (sys.executable, "-c", program + "exit(cli.main())", "run", *options)
    result = lab.gate.node.run(*command, *lab.gate.device, check=False)
    assert result.returncode == os.EX_SOFTWARE and "AttributeError" in result.stderr
    assert Site(lab).allowed_groups() == {"P-256"}


@only(Deployment.SWITCH_CONTROLLER)
def test_status_answers_while_the_switch_hangs(lab):
    lab.gate.start()
    os.kill(lab.switch.process.popen.pid, signal.SIGSTOP)
    assert not device(lab)["connected"]
    os.kill(lab.switch.process.popen.pid, signal.SIGCONT)
    wait_for_device(lab, connected=True, policy="example")
