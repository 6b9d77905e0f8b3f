"""A wheel, and an install from git, each work on their own outside the checkout."""

import json
import subprocess
import sys
import venv
from os import environ
from shutil import rmtree, which

import pytest

from tlsgate import __version__
from topologies.lab.prerequisites import ROOT, Deployment
from topologies.lab.topology import Lab
from topologies.lab.waiting import wait_until
from topologies.tests.operating import Site

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet")


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, cwd="/", **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def tlsgate(request, tmp_path_factory):
    """The command, in an environment that has nothing but the package and what it declares."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        output(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        [source] = folder.glob("tlsgate-*-py3-none-linux_*.whl")
    elif (ROOT / ".git").exists():
        source = f"git+file://{ROOT}"
    else:
        pytest.skip("the checkout is no git repository")
    venv.create(folder / "venv", symlinks=True)
    output(*PIP, "--python", folder / "venv/bin/python", "install", "--no-compile", source)
    yield folder / "venv/bin/tlsgate"
    rmtree(folder)


def test_it_has_its_policies_and_the_files_to_deploy_it(tlsgate):
    assert output(tlsgate, "--version") == f"tlsgate {__version__}\n"
    listed = output(tlsgate, "policy", "list").split()
    assert {path.stem for path in ROOT.glob("policies/*.yaml")} <= set(listed)
    shared = tlsgate.parents[1] / "share/tlsgate"
    assert {path.name for path in shared.iterdir()} == {p.name for p in ROOT.glob("deploy/*")}


@pytest.mark.parametrize("deployment", [Deployment.XDP, Deployment.SWITCH_XDP], ids=str)
def test_it_runs_a_gate_and_audits_what_crossed_it(tlsgate, deployment):
    if lack := deployment.lacks():
        pytest.skip(lack)
    with Lab(deployment) as lab:
        capture, node = lab.directory / "server.pcap", lab.gate.node
        options = ("--policy", "nist", "--enforce", "--control", lab.gate.control)
        gate = node.spawn("env", "-C", "/", tlsgate, "run", *options, *lab.gate.device)
        gate.wait_for_output("tlsgate: ready")
        tcpdump = lab.server.spawn(
            "tcpdump", "-Z", "root", "--immediate-mode", "-Uw", capture, "-ieth0"
        )
        tcpdump.wait_for_output("listening")
        assert Site(lab, ["1.3"]).allowed_groups() == {"P-256"}

        def verdicts():
            lines = output(tlsgate, "audit", capture, "--policy", "nist", "--format", "jsonl")
            return [json.loads(line)["verdict"] for line in lines.splitlines()]

        wait_until(lambda: verdicts() == ["compliant", "violation"], "both to be captured")


def test_missing_build_tools_are_named(tmp_path):
    (tmp_path / "make").symlink_to(which("make"))
    command = [*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    result = subprocess.run(
        command, capture_output=True, text=True, env=environ | {"PATH": str(tmp_path)}
    )
    assert result.returncode and "cannot be built without clang. On Debian" in result.stderr
