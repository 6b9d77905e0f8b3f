import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from tlsgate.cli import main
from tlsgate.native.judging import Judge
from tlsgate.policy.loading import load, shipped

STORED = str(Path(__file__).parent / "data/policy-format-1.yaml")
TLS10 = {"version_id": 0x0301, "cipher_suite_id": 0xC013}


@pytest.fixture
def tlsgate(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        assert main(["policy", *words]) == 0
        return capsys.readouterr().out

    return run


def rows(output):
    return [re.split(r"  +", line.strip()) for line in output.splitlines()]


def event(**changes):
    return {
        **{"time": "2027-01-02T08:00:00.000000Z", "client_ip": "10.0.0.1", "client_port": 4000},
        **{"server_ip": "192.0.2.1", "server_port": 443, "vlan": None, "server_name": "a.example"},
        **{"version_id": 0x0304, "cipher_suite_id": 0x1301, "group_id": 29, "resumed": False},
        **{"verdict": "compliant", "reasons": [], "action": "allowed", **changes},
    }


def record(policy, events):
    Path("p.yaml").write_text(policy)
    Path("log").write_text("".join(json.dumps(each) + "\n" for each in events))


def test_list_and_check(tlsgate):
    assert [row[0] for row in rows(tlsgate("list"))[1:]] == shipped()
    assert "acn is valid: it allows 1 version, 4 cipher suites" in tlsgate("check", "acn")
    assert json.loads(tlsgate("schema"))["type"] == "object"


def test_show_gives_the_origin_of_each_rule(tlsgate):
    shown = rows(tlsgate("show", STORED))
    assert ["TLS 1.0", "block", "baseline:6"] in shown
    assert ["TLS 1.2", "allow; report after 2190-12-31", f"{STORED}:9"] in shown
    assert ["undetermined", "report", f"{STORED}:28"] in shown
    scanner = ["10.9.9.9/32", "any", "any", "any", "all", "2175-01-01T10:00:00Z", "The scanner"]
    assert [*scanner, f"{STORED}:37"] in shown
    assert "2170-03-31 (expired)" in tlsgate("show", STORED, "--at", "2170-04-01")


def test_diff_prints_only_what_differs(tlsgate):
    assert rows(tlsgate("diff", "nist", "nist-tls13")) == [
        ["VERSION", "nist", "nist-tls13"],
        ["TLS 1.2", "allow", "block"],
    ]
    assert "alike" in tlsgate("diff", "bsi", "bsi")
    changes = tlsgate("diff", "baseline", STORED)
    assert ["handshakes_per_second", "off", "200"] in rows(changes) and "The scanner" in changes


def test_plan_lists_who_would_break_and_why(tlsgate):
    old = event(**TLS10, server_ip="2001:db8::1", server_name="old\x1b[2J", client_ip="fd00::2")
    record("extends: nist", [old, old, event(), event(group_id=23)])
    output = tlsgate("plan", "p.yaml", "log")
    assert "would block 3 of 4 handshakes" in output
    assert ["x25519", "3", "2", "2"] in rows(output)
    assert ["[2001:db8::1]:443", r"old\x1b[2J", "2", "1", "TLS 1.0, x25519"] in rows(output)
    assert ["10.0.0.1", "1", "1", "x25519"] in rows(output)
    shortened = tlsgate("plan", "p.yaml", "log", "--top", "1")
    assert "and 1 more" in shortened and "a.example" not in shortened


@pytest.mark.parametrize(
    "lenience",
    ["block: {versions: TLS 1.0}", "exceptions: {waive: group, reason: r, expires: 2199-01-01}"],
)
def test_plan_blames_only_what_blocks(tlsgate, lenience):
    record(f"extends: nist\n{lenience}", [event(**TLS10), event()])
    result = json.loads(tlsgate("plan", "p.yaml", "log", "--format", "json"))
    assert result["causes"] == [{"cause": "TLS 1.0", "blocked": 1, "servers": 1, "clients": 1}]
    later = json.loads(tlsgate("plan", "p.yaml", "log", "--format", "json", "--at", "2200-01-01"))
    assert later["blocked"] == (2 if "expires" in lenience else 1)


def test_plan_tells_what_a_log_cannot_settle(tlsgate):
    early = event(version_id=0x0303, cipher_suite_id=0xC02F, group_id=None, action="blocked")
    lost = event(version_id=None, cipher_suite_id=None, group_id=None, reasons=["timeout"])
    record("extends: nist\nhandshakes_per_second: 1", [early, lost])
    output = tlsgate("plan", "p.yaml", "log")
    assert "undetermined (timeout)" in output and "may yet be blocked: 1" in output
    assert "but not by this policy: 1" in output and ["10.0.0.1", "2"] in rows(output)
    record("extends: nist", [])
    assert "no event" in tlsgate("plan", "p.yaml", "log")


def test_plan_agrees_with_judging_every_event_by_itself(tlsgate):
    pick = random.Random(1).choice
    events = [
        event(
            client_ip=pick(
                [f"10.{pick(range(4))}.{pick(range(3))}.1"] * 3 + ["fd00::1", "fe00::1"]
            ),
            server_ip=pick(["192.0.2.1", "192.0.2.7", "192.0.2.200", "2001:db8::1", "2002::1"]),
            server_port=pick([443, 8443, 25]),
            vlan=pick([None, 20, 30, 40]),
            group_id=pick([23, 29]),
            **pick([{}, TLS10]),
        )
        for _ in range(3000)
    ]
    exceptions = [
        "server: 192.0.2.0/25, waive: group",
        "server: [192.0.2.7, '2001:db8::/32'], port: 8443",
        "client: 10.0.0.0/15, vlan: 20, waive: version",
        "client: [10.1.1.0/24, 'fd00::/8'], port: 25",
    ]
    policy = "extends: nist\nenforce_on: {clients: 10.0.0.0/15, vlans: 30}\nexceptions:\n"
    record(
        policy + "".join(f"- {{{e}, reason: r, expires: 2199-01-01}}\n" for e in exceptions), events
    )
    judge = Judge(load("p.yaml").compile())
    expected = Counter(each["client_ip"] for each in events if judge.judge(each).blocked)
    result = json.loads(tlsgate("plan", "p.yaml", "log", "--format", "json"))
    assert {row["client_ip"]: row["blocked"] for row in result["clients"]} == expected
    outcomes = [result[key] for key in ("blocked", "waived", "reported", "compliant")]
    assert all(outcomes) and sum(outcomes) == len(events)


@pytest.mark.parametrize(
    ("policy", "cause"), [("nsit", "did you mean nist?"), ("nist", "no gate is running at")]
)
def test_install_checks_the_policy_and_then_looks_for_the_gate(tmp_path, capsys, policy, cause):
    assert main(["policy", "install", policy, "--control", str(tmp_path / "none")]) == 2
    assert cause in capsys.readouterr().err
