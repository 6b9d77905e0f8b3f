"""Reaches a TLS 1.0 server through k nested TLS tunnels, after MultiTLS."""

import argparse
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from tlsgate.errors import TlsgateError
from topologies.experiments import results
from topologies.experiments.results import Row, column
from topologies.lab import clients
from topologies.lab.certificates import SERVER_NAME
from topologies.lab.prerequisites import Deployment
from topologies.lab.script import run_script
from topologies.lab.servers import Server
from topologies.lab.topology import Lab

# Outermost first.
SUITES = (
    "ECDHE-ECDSA-CHACHA20-POLY1305",
    "AES128-CCM8",
    "DHE-DSS-CAMELLIA256-SHA256",
    "ECDHE-RSA-AES256-GCM-SHA384",
)
# It allows the first suite and the last.
POLICY = "mozilla-intermediate"
TRANSFERS = 5
# Debian's OpenSSL does not offer DSA unless asked to, and socat has no option for that.
_OPENSSL_CONF = """\
openssl_conf = start
[start]
ssl_conf = ssl
[ssl]
system_default = tunnels
[tunnels]
SignatureAlgorithms = ECDSA+SHA256:RSA+SHA256:DSA+SHA256
"""


class Tunnels:
    """Each layer is a pair of TUN devices, joined by socat over the layer around it."""

    def __init__(self, lab: Lab) -> None:
        self.lab, issued = lab, lab.certificates
        dsa, dh = lab.directory / "dsa-parameters.pem", lab.directory / "dh-parameters.pem"
        generate = ("openssl", "genpkey", "-genparam", "-algorithm")
        lab.server.run(*generate, "DSA", "-pkeyopt", "pbits:2048", "-out", dsa)
        lab.server.run(*generate, "DH", "-pkeyopt", "group:ffdhe2048", "-out", dh)
        chains = issued.short_chain, issued.long_chain, issued.chain_with_key("dsa", f"dsa:{dsa}")
        self._chains: dict[str, Path] = dict(zip(SUITES, (*chains, issued.long_chain), strict=True))
        settings = lab.write("openssl.cnf", _OPENSSL_CONF)
        self._socat = ("env", f"OPENSSL_CONF={settings}", "socat", "-d", "-d")
        self._options = f"cafile={issued.authority},dhparam={dh},max-version=TLS1.2,nodelay"

    @contextmanager
    def nested(self, suites: Sequence[str], address: str) -> Iterator[str | None]:
        """Yields the server's address in the innermost tunnel, or None if one is refused."""
        with ExitStack() as layers:
            inner: str | None = address
            for depth, suite in enumerate(suites, 1):
                inner = inner and self._open(layers, suite, inner, f"10.{100 + depth}.0")
            yield inner

    def _open(self, layers: ExitStack, suite: str, address: str, subnet: str) -> str | None:
        lab, port = self.lab, self.lab.new_port()
        # Both ends show a certificate, since a tunnel lets its peer into the network.
        tls = f"{self._options},cipher={suite},cert={self._chains[suite]}"
        socat, device = self._socat, "iff-up,iff-no-pi"
        far = lab.server.spawn(
            *socat, f"OPENSSL-LISTEN:{port},{tls}", f"TUN:{subnet}.1/24,{device}", listens_on=port
        )
        layers.callback(far.kill)
        target = f"OPENSSL:{address}:{port},{tls},commonname={SERVER_NAME}"
        near = lab.client.spawn(*socat, target, f"TUN:{subnet}.2/24,{device}")
        layers.callback(near.kill)
        try:
            for end in (near, far):
                end.wait_for_output("starting data transfer loop")
        except TlsgateError:
            if re.search("alert handshake failure|reset by peer", near.output()):
                return None
            raise
        if f"SSL connection using {suite}" not in near.output():
            raise TlsgateError(f"socat did not use {suite}: {near.output()}")
        return f"{subnet}.1"


def fetch(lab: Lab, server: Server, address: str) -> float | None:
    """Seconds to connect and download the server's page, or None if the client is refused."""
    page, start = lab.directory / "page", time.monotonic()
    old_tls = ("--tlsv1.0", "--ciphers", "DEFAULT:@SECLEVEL=0", "--output", page)
    if clients.curl(lab, server.port, *old_tls, address=address).outcome == "refused":
        return None
    took = time.monotonic() - start
    if page.read_bytes() != server.body:
        raise TlsgateError(f"the page from {address} did not arrive whole")
    page.unlink()
    return took


def visit(tunnels: Tunnels, server: Server, suites: Sequence[str], transfers: int = 1) -> Row:
    """What the client got through these layers, and all that the gate logged meanwhile."""
    lab = tunnels.lab
    earlier = len(lab.gate.events())
    with tunnels.nested(suites, lab.new_address()) as address:
        times = [fetch(lab, server, address) for _ in range(transfers)] if address else [None]
    lab.gate.wait_for_events(earlier + 1)
    events = lab.gate.settled_events()[earlier:]
    seen = (f"{e['version']}, {e['cipher_suite']}: {e['action']}" for e in events)
    return {
        "deployment": lab.deployment,
        "layers": " ".join(str(SUITES.index(suite) + 1) for suite in suites) or "none",
        "client": "refused" if None in times else "served",
        "events": len(events),
        "logged": "; ".join(dict.fromkeys(seen)),
        "ms": None if None in times else 1e3 * median(filter(None, times)),
    }


def measure(lab: Lab, size: int) -> tuple[list[Row], dict[str, bool]]:
    tunnels, server = Tunnels(lab), Server(lab, "1.0", body=bytes(size))
    lab.gate.start(lab.write("anything.yaml", "versions: [all]\n"))
    unguarded = visit(tunnels, server, [], TRANSFERS) | {"layers": "none, TLS 1.0 allowed"}
    lab.gate.install(POLICY)
    direct = visit(tunnels, server, [])
    nested = [visit(tunnels, server, SUITES[:k], TRANSFERS) for k in (1, 2, 3, 4)]
    turned = [visit(tunnels, server, [inner, SUITES[0]]) for inner in SUITES[1:3]]
    name, outermost = lab.deployment, "TLS 1.2, TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"
    return [unguarded, direct, *nested, *turned], {
        f"{name}: the TLS 1.0 server is refused directly": (
            (unguarded["client"], direct["client"]) == ("served", "refused")
        ),
        f"{name}: its page arrives whole through 1 to 4 tunnels": all(r["ms"] for r in nested),
        f"{name}: the gate logs the outermost layer alone": all(
            (row["events"], row["logged"]) == (1, f"{outermost}: allowed") for row in nested
        ),
        f"{name}: suites that passed inside are blocked when outermost": all(
            row["client"] == "refused" and row["logged"].endswith("blocked") for row in turned
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=4, help="of the page (4)")
    megabytes = parser.parse_args().megabytes
    rows: list[Row] = []
    claims: dict[str, bool] = {}
    deployments = results.runnable(Deployment.XDP, Deployment.SWITCH_XDP)
    for deployment in deployments:
        results.progress(f"Tunnelling through {deployment}")
        with Lab(deployment) as lab:
            its_rows, its_claims = measure(lab, megabytes * 10**6)
        rows += its_rows
        claims |= its_claims
    results.write_csv("tunnels", rows)
    results.print_table(
        [
            {key: row[key] for key in ("layers", "client", "logged")}
            | {
                f"{d} ms": column(rows, "ms", deployment=d, layers=row["layers"])[0]
                for d in deployments
            }
            for row in results.select(rows, deployment=Deployment.XDP)
        ]
    )
    with results.plot("tunnels", columns=len(deployments)) as [panels]:
        for axes, deployment in zip(panels, deployments, strict=True):
            direct, _, *nested = (ms or 0 for ms in column(rows, "ms", deployment=deployment)[:6])
            axes.bar(0, direct, color="C7", label="direct, if TLS 1.0 were allowed")
            axes.bar(range(1, 5), nested, label="tunnelled")
            axes.set(title=deployment, xlabel="tunnels", xticks=range(5))
        panels[0].set_ylabel(f"ms to fetch {megabytes} MB")
    results.conclude(claims)


if __name__ == "__main__":
    run_script(main)
