"""The lab itself: its clients, servers and links work with no gate, and it leaves nothing."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from topologies.lab import clients
from topologies.lab.impairment import Impairment
from topologies.lab.prerequisites import ROOT
from topologies.lab.servers import Server
from topologies.lab.topology import Lab
from topologies.lab.waiting import wait_until

pytestmark = pytest.mark.parametrize("deployment", ["bare"], indirect=True)

IDLE_LAB = """
import signal
from topologies.lab.script import run_script
from topologies.lab.topology import Lab

def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Lab("bare") as lab:
        sleeper = lab.server.spawn("sh", "-c", "echo asleep; exec sleep 600")
        sleeper.wait_for_output("asleep")
        print(lab.directory, sleeper.popen.pid, lab.client.pid, lab.server.pid, flush=True)
        signal.pause()

run_script(main)
"""


def test_every_client_is_served_across_impairing_links(deployment):
    with Lab(deployment, clients=2, impaired=True) as lab:
        server = Server(lab, "1.2", "X25519", chain=lab.certificates.long_chain)
        mess = Impairment(cut=500, lose=1, repeat=True, reverse=True)
        for number, client in enumerate(
            [clients.openssl, clients.gnutls, clients.curl, clients.python]
        ):
            address = lab.new_address(ipv6=number < 2)
            near = lab.near.impair(address, vlans=(7, 8))
            far = lab.far.impair(address, to_client=mess, vlans=(7, 8))
            attempt = client(lab, server.port, address=address, node=lab.clients[number % 2])
            assert attempt.completed and attempt.answered, attempt.output
            assert all(far.to_client.done[each] for each in ("cut", "lost", "repeated", "reversed"))
            assert near.out_of_gate[0] == far.into_gate[0]
            assert near.out_of_gate[0][12:20] == bytes.fromhex("88a8 0007 8100 0008")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_no_process_outlives_a_lab(deployment, ending, tmp_path):
    command, environment = [sys.executable, "-c", IDLE_LAB], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as script:
        directory, *pids = script.stdout.readline().decode().split()
        script.send_signal(ending)
    wait_until(lambda: not any(Path(f"/proc/{pid}/ns/net").exists() for pid in pids), "their end")
    assert Path(directory).exists() == (ending == signal.SIGKILL)
