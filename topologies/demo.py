"""Shows real OpenSSL clients being let through and refused: make demo."""

import re

from tlsgate.errors import TlsgateError
from topologies.lab import clients
from topologies.lab.prerequisites import EXAMPLE_POLICY, ROOT, Deployment
from topologies.lab.script import run_script
from topologies.lab.servers import Server
from topologies.lab.topology import Lab

_ROW = "  {:<29} {:<24} {:<31} {}"


def main() -> None:
    lack = Deployment.SWITCH_XDP.lacks()
    with Lab(Deployment.XDP if lack else Deployment.SWITCH_XDP) as lab:
        if lack:
            print(f"Running XDP alone: {lack}.\n\n  client ── XDP gate ── server\n")
        else:
            print("  client ── P4 switch (BMv2) with XDP fallback ── server\n")
        lab.gate.start(EXAMPLE_POLICY)
        print(f"Enforcing {EXAMPLE_POLICY.relative_to(ROOT)}:", end=" ")
        print("TLS 1.2 and 1.3 with AES-GCM, on P-256 or P-384.\n")
        print(_ROW.format("The server chooses", "openssl s_client", "The gate", "Decided by"))
        x25519, long_chain = Server(lab, "1.3", "X25519"), lab.certificates.long_chain
        _show(lab, "TLS 1.3, x25519", x25519, "refused")
        _show(lab, "TLS 1.3, P-256 after a retry", Server(lab, "1.3", "P-256"), "served")
        for group, outcome in (("x25519", "refused"), ("P-384", "served")):
            server = Server(lab, "1.2", group.upper(), chain=long_chain)
            _show(lab, f"TLS 1.2, {group}, 4 kB chain", server, outcome)
        _show(lab, "TLS 1.0", Server(lab, "1.0"), "refused")

        print("\n$ tlsgate policy install baseline    # rejects only what is broken; no restart\n")
        lab.gate.install("baseline")
        _show(lab, "TLS 1.3, x25519", x25519, "served")

        print("\nEach handshake left one line in the event log. The first:\n")
        print(lab.gate.event_log.read_text().splitlines()[0])
        print(f"\nFor a prompt on this network: .venv/bin/python -m topologies {lab.deployment}")


def _show(lab: Lab, choice: str, server: Server, expected: str) -> None:
    attempt = clients.openssl(lab, server.port, *clients.ALLOW_OLD_TLS)
    event, *_ = lab.gate.wait_for_events(server_ip=attempt.address)
    action = f"{event['action']} {', '.join(event['reasons'])}".strip().replace(" ", ": ", 1)
    print(_ROW.format(choice, _summary(attempt), action, event["engine"]), flush=True)
    if attempt.outcome != expected:
        raise TlsgateError(f"that client should have been {expected}: {attempt.output}")


def _summary(attempt: clients.Attempt) -> str:
    if attempt.answered:
        return "connected"
    if alert := re.search(r"alert [a-z ]+", attempt.output):
        return alert[0]
    return "connection reset" if "errno=104" in attempt.output else attempt.outcome


if __name__ == "__main__":
    run_script(main)
