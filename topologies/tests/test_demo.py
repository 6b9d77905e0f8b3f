"""`make demo` tells its story with whatever the machine has."""

import os
import subprocess
import sys

import pytest

from topologies.lab.prerequisites import ROOT


@pytest.mark.parametrize("deployment", ["switch-xdp", "xdp"], indirect=True)
def test_the_demo_lets_clients_through_and_refuses_them(deployment, tmp_path):
    environment = dict(os.environ)
    if not deployment.has_switch:
        for directory in os.get_exec_path()[::-1]:
            for program in os.listdir(directory) if os.path.isdir(directory) else ():
                (tmp_path / program).unlink(missing_ok=True)
                (tmp_path / program).symlink_to(os.path.join(directory, program))
        (tmp_path / "simple_switch_grpc").unlink(missing_ok=True)
        environment["PATH"] = str(tmp_path)
    command = [sys.executable, "-m", "topologies.demo"]
    demo = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.startswith("Running XDP alone: BMv2") != deployment.has_switch
    assert demo.stdout.count(" connected ") == demo.stdout.count(" blocked: ") == 3
    assert "alert handshake failure" in demo.stdout
