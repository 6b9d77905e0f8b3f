"""Opens the Mininet prompt on a lab: python -m topologies DEPLOYMENT."""

import argparse

from mininet.cli import CLI

from topologies.lab.prerequisites import EXAMPLE_POLICY, Deployment
from topologies.lab.script import run_script
from topologies.lab.servers import Server
from topologies.lab.topology import Lab

_SERVERS = {4431: ("1.3", "X25519"), 4432: ("1.3", "P-256")}
_SERVERS |= {4433: ("1.2", "X25519"), 4434: ("1.2", "P-384"), 4435: ("1.0", "P-256")}
_HINTS = """Try:
  client openssl s_client -brief -connect 10.0.1.1:4431 </dev/null
  gate tlsgate status
  gate tlsgate policy install baseline
  gate tail $EVENTS"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m topologies", description=__doc__)
    parser.add_argument("deployment", choices=[str(each) for each in Deployment])
    parser.add_argument("--policy", default=EXAMPLE_POLICY, help="a shipped policy or a file")
    parser.add_argument("--monitor", action="store_true", help="log, but block nothing")
    parser.add_argument("--clients", type=int, choices=range(1, 255), default=1, metavar="N")
    parser.add_argument("--mtu", type=int, default=1500)
    arguments = parser.parse_args()
    with Lab(arguments.deployment, clients=arguments.clients, mtu=arguments.mtu) as lab:
        if lab.deployment is not Deployment.BARE:
            lab.gate.start(arguments.policy, enforce=not arguments.monitor)
        for port, (version, group) in _SERVERS.items():
            Server(lab, version, group, chain=lab.certificates.long_chain, port=port)
            print(f"{lab.server.IP()}:{port} serves TLS {version} with {group}")
        print(_HINTS)
        CLI(lab)


if __name__ == "__main__":
    run_script(main)
