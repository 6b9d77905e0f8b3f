"""The tunnels' verdicts, in short, and that a false claim fails its experiment."""

from pathlib import Path

import pytest

from topologies.experiments import results
from topologies.experiments.tunnels import POLICY, SUITES, Tunnels, visit
from topologies.lab.servers import Server


@pytest.mark.skipif(not Path("/dev/net/tun").exists(), reason="the machine has no TUN devices")
def test_the_gate_judges_only_the_outermost_of_four_tunnels(lab):
    lab.gate.start(POLICY)
    tunnels, server = Tunnels(lab), Server(lab, "1.0", body=bytes(100_000))
    direct, nested, turned = (visit(tunnels, server, each) for each in ([], SUITES, SUITES[1::-1]))
    assert direct["client"] == turned["client"] == "refused"
    assert direct["logged"].startswith("TLS 1.0") and direct["logged"].endswith("blocked")
    assert turned["logged"] == "TLS 1.2, TLS_RSA_WITH_AES_128_CCM_8: blocked"
    assert (nested["client"], nested["events"]) == ("served", 1)
    assert nested["logged"] == "TLS 1.2, TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256: allowed"


def test_one_false_claim_fails_an_experiment(capsys):
    with pytest.raises(SystemExit, match="1"):
        results.conclude({"this": True, "that": False})
    assert capsys.readouterr().out.startswith("holds: this\nFAILS: that\n")
