"""A mistake gets one line that names its cause, and changes nothing that is running."""

import re

import pytest

from tlsgate.resources import BUILT
from topologies.lab import clients
from topologies.lab.prerequisites import TLSGATE, Deployment
from topologies.lab.servers import Server

TYPO = "name: typo\ngroups: [x25519, secp256r2]\n"
# May read the checkout wherever it is, and nothing more.
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
NOBODY += ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")


@pytest.fixture
def lab(enforcing_lab):
    lab, before = enforcing_lab, installed(enforcing_lab)
    yield lab
    assert installed(lab) == before
    for group, outcome in (("X25519", "refused"), ("P-256", "served")):
        attempt = clients.python(lab, Server(lab, "1.2", group).port)
        assert attempt.outcome == outcome
        assert lab.gate.wait_for_events(server_ip=attempt.address, policy="example")


def installed(lab):
    [device] = lab.gate.status()["devices"]
    return device["policy"], device["generation"], device["connected"], device["punts_to"]


def assert_error(lab, command, cause):
    result = lab.gate.node.run(*command, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert re.search(cause, line), line


def second_run(lab, policy, *device):
    return TLSGATE, "run", "--control", lab.directory / "second.sock", "--policy", policy, *device


def install(lab, policy):
    return TLSGATE, "policy", "install", "--control", lab.gate.control, policy


def test_a_policy_with_a_typo(lab):
    policy = lab.write("typo.yaml", TYPO)
    for command in (install(lab, policy), second_run(lab, policy, *lab.gate.device)):
        assert_error(lab, command, r"typo\.yaml:2.*secp256r2.*secp256r1")


@pytest.mark.skipif(not (BUILT / "bmv2").exists(), reason="no pipeline: p4c-bm2-ss is missing")
def test_an_unreachable_switch(lab):
    assert_error(lab, second_run(lab, "baseline", "--switch", "127.0.0.1:9"), r"127\.0\.0\.1:9\b")


def test_a_missing_interface(lab):
    if lab.deployment.has_switch:
        device = ("--switch", lab.switch.address, "--fallback", "absent0")
    else:
        device = ("--inside", "inside", "--outside", "absent0")
    assert_error(lab, second_run(lab, "baseline", *device), "absent0")


def test_a_missing_privilege(lab):
    cause = "(?i)root|permission|privilege"
    assert_error(lab, (*NOBODY, *install(lab, "baseline")), cause)
    if lab.deployment is not Deployment.SWITCH_CONTROLLER:
        powerless_root = ("setpriv", "--bounding-set=-all,+dac_read_search")
        assert_error(lab, (*powerless_root, *second_run(lab, "baseline", *lab.gate.device)), cause)
