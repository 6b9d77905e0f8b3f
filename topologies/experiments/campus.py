"""A campus goes from monitoring, by way of plans, to enforcing, and ends with the report.

two subnets ── east ──┐
                      ├── servers        one controller drives both gates
two subnets ── west ──┘
"""

import argparse
import json
import random
import shutil
from itertools import product
from typing import NamedTuple

from bench.handshakes import HAS_ML_KEM, Kind
from bench.traffic import PAPER_MIX
from topologies.experiments import results
from topologies.experiments.results import Row, column
from topologies.lab import clients
from topologies.lab.gate import Gate
from topologies.lab.network import Argument, Node
from topologies.lab.prerequisites import ML_KEM_OPENSSL, Deployment
from topologies.lab.script import run_script
from topologies.lab.servers import openssl_server
from topologies.lab.switch import Switch
from topologies.lab.topology import FALLBACK_HEADROOM, INTERNET, Lab

BUILDINGS = {"east": ("10.1.0", "10.2.0"), "west": ("10.3.0", "10.4.0")}
HOSTS_IN_A_SUBNET = 3
OPENSSL = ML_KEM_OPENSSL if HAS_ML_KEM else "openssl"
OWN_POLICY = "name: anssi-hybrid\nextends: anssi\ngroups: {add: [hybrid]}\n"


def add_building(lab: Lab, node: Node, name: str, with_switch: bool) -> tuple[Row, list[Node]]:
    """Returns its entry in the controller's configuration, and its hosts."""
    lan = lab.add_middlebox(name)
    hosts: list[Node] = []
    inside, outside, punt, fallback = (f"{name}-{end}" for end in ("in", "out", "punt", "xdp"))
    lab.wire(lan, "uplink", node, inside)
    lab.wire(node, outside, lab.server, name)
    lan.ip("link add br0 up type bridge", "link set uplink master br0")
    lab.server.ip(*(f"address add {subnet}.254/24 dev {name}" for subnet in BUILDINGS[name]))
    for subnet, number in product(BUILDINGS[name], range(1, HOSTS_IN_A_SUBNET + 1)):
        hosts.append(host := lab.add_node(f"{name}{len(hosts)}"))
        lab.wire(host, "eth0", lan, host.name)
        lan.ip(f"link set {host.name} master br0")
        host.ip(
            f"address add {subnet}.{number}/24 dev eth0", f"route add {INTERNET} via {subnet}.254"
        )
    if not with_switch:
        lan.accept_xdp_frames("uplink")
        lab.server.accept_xdp_frames(name)
        return {"name": name, "inside": inside, "outside": outside}, hosts
    lab.wire(node, punt, node, fallback, lab.mtu + FALLBACK_HEADROOM)
    node.accept_xdp_frames(punt)
    switch = Switch(node, {1: inside, 2: outside, 3: punt}, lab.new_port())
    switch.start()
    return {"name": name, "switch": switch.address, "fallback": fallback}, hosts


class Site(NamedTuple):
    address: str
    port: int
    options: list[Argument]

    def serves(self, lab: Lab, host: Node) -> bool:
        attempt = clients.openssl(
            lab, self.port, *self.options, address=self.address, node=host, program=OPENSSL
        )
        return attempt.outcome == "served"


def add_site(lab: Lab, kind: Kind) -> Site:
    options: list[Argument] = ["-min_protocol", "TLSv1", "-groups", kind.group]
    options += ["-cipher", f"{kind.ciphers}:@SECLEVEL=0"]
    chain = lab.certificates.long_chain
    own = ("-max_protocol", kind.version, "-cert_chain", chain)
    port = openssl_server(lab, *options, *own, program=OPENSSL, chain=chain)
    address = lab.new_address()
    options += ["-servername", f"{kind.group}.{kind.version}.test".lower()]
    if kind.resumed:
        session = lab.directory / f"{port}.session"
        Site(address, port, [*options, "-sess_out", session]).serves(lab, lab.server)
        options += ["-sess_in", session]
    return Site(address, port, options)


def measure(lab: Lab, with_switch: bool, count: int) -> tuple[list[Row], dict[str, bool]]:
    gate = Gate(lab.add_middlebox("gate"))
    buildings = [add_building(lab, gate.node, name, with_switch) for name in BUILDINGS]
    config = lab.write("campus.yaml", json.dumps({"devices": [entry for entry, _ in buildings]}))
    hosts = [host for _, its_hosts in buildings for host in its_hosts]
    # Each server gets its share of the visits, and at least one.
    total, visits, chance = sum(weight for weight, _ in PAPER_MIX), [], random.Random(0)
    for weight, kind in PAPER_MIX:
        site, share = add_site(lab, kind), max(1, round(count * weight / total))
        visits += [(site, host) for host in chance.choices(hosts, k=share)]
    chance.shuffle(visits)

    def browse(stage: str, planned: int | None) -> Row:
        results.progress(f"{stage}: {len(visits)} visits")
        earlier = len(gate.events())
        served = sum(site.serves(lab, host) for site, host in visits)
        gate.wait_for_events(earlier + len(visits))
        events = gate.settled_events()[earlier:]
        actions = column(events, "action")
        return {
            "stage": stage,
            "logged": len(events),
            "violations": column(events, "verdict").count("violation"),
            "plan: would block": planned,
            "blocked": actions.count("blocked"),
            "clients refused": len(visits) - served,
        } | {f"at {name}": column(events, "gate").count(name) for name in BUILDINGS}

    gate.start("anssi", "--config", config, enforce=False)
    monitored = browse("monitor anssi", None)
    policies = {
        "nist": "nist",
        "anssi": "anssi",
        "anssi-hybrid": str(lab.write("own.yaml", OWN_POLICY)),
    }
    plans = {
        name: json.loads(
            gate.tlsgate("policy", "plan", policy, gate.event_log, "--format", "json").stdout
        )
        for name, policy in policies.items()
    }
    print(gate.tlsgate("policy", "plan", policies["anssi-hybrid"], gate.event_log).stdout)
    gate.stop()
    gate.start("anssi", "--config", config)
    enforced = []
    for name, policy in policies.items():
        gate.install(policy)
        enforced.append(browse(f"enforce {name}", plans[name]["blocked"]))

    shutil.copy(gate.event_log, results.output("campus.jsonl"))
    gate.tlsgate("report", results.output("campus.jsonl"), "--html", results.output("campus.html"))
    rows, page = [monitored, *enforced], results.output("campus.html").read_text()
    subnets = {address.rpartition(".")[0] for address in column(gate.events(), "client_ip")}
    return rows, {
        "each visit, from every subnet, leaves one event": (
            set(column(rows, "logged")) == {len(visits)}
            and subnets == {subnet for own in BUILDINGS.values() for subnet in own}
        ),
        "monitoring finds violations and refuses nobody": (
            monitored["violations"] > 0 == monitored["clients refused"] == monitored["blocked"]
        ),
        "each policy, once enforced, refuses just as many clients as its plan said": all(
            row["plan: would block"] == row["blocked"] == row["clients refused"] > 0
            for row in enforced
        ),
        "the report counts every handshake": f"{len(rows) * len(visits):,}" in page,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--visits", type=int, default=500, help="in each stage, roughly (500)")
    count = parser.parse_args().visits
    with_switch = bool(results.runnable(Deployment.SWITCH_XDP))
    if not HAS_ML_KEM:
        results.progress("No OpenSSL with ML-KEM in .tools/openssl: x25519 takes its share.")
    with Lab(Deployment.BARE) as lab:
        rows, claims = measure(lab, with_switch, count)
    results.write_csv("campus", rows)
    results.print_table(rows)
    with results.plot("campus") as [[axes]]:
        stages = column(rows, "stage")
        shares = {
            k: [100 * (r[k] or 0) / r["logged"] for r in rows]
            for k in ("violations", "plan: would block", "clients refused")
        }
        for offset, (label, values) in zip((-0.27, 0, 0.27), shares.items(), strict=True):
            bars = axes.bar([n + offset for n in range(len(rows))], values, 0.27, label=label)
            axes.bar_label(bars, fmt=lambda share: f"{share:.1f}" if share else "", fontsize=8)
        axes.set(xticks=range(len(rows)), xticklabels=stages, ylabel="% of handshakes")
    results.conclude(claims)


if __name__ == "__main__":
    run_script(main)
