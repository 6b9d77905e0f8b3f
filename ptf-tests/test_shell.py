"""`tlsgate shell`, and the tables as p4runtime-shell reads them: a client that shares no code with
the controller."""

import json
import subprocess
import sys

import pytest
from cases.model import POLICIES

from topologies.lab.prerequisites import TLSGATE

READ = (
    "import json; number = lambda value: int.from_bytes(value, 'big'); "
    "rows = lambda table: [["
    "[number(m.exact.value or m.lpm.value or m.ternary.value) for m in e.msg().match], "
    "e.action.action_name, [number(p.value) for p in e.action.msg().params]"
    "] for e in table_entry[table].read()]"
)
INTRUDE = "e = table_entry['ports'](action='inspector'); e.match['port'] = '6'; e.insert()"


def shell(gate, commands, *options):
    home = f"IPYTHONDIR={gate.node.directory / 'ipython'}"
    command = ("env", home, TLSGATE, "shell", "--control", gate.control, *options)
    return gate.node.run(*command, input="\n".join([*commands, ""]), check=False)


def read(gate, *tables, options=(), first=()):
    show = f"print('ROWS', json.dumps([rows(table) for table in {tables}]))"
    result = shell(gate, [*first, READ, show], *options)
    assert result.returncode == 0 and "ROWS [" in result.stdout, result.stdout + result.stderr
    return json.loads(result.stdout.partition("ROWS ")[2].splitlines()[0])


def test_the_tables_read_back_as_the_policy_says(gate):
    gate.start(POLICIES / "staged.yaml", "--ports", "1:2", "--ports", "4:5")
    generation = gate.status()["devices"][0]["generation"]
    tables = "versions", "cipher_suites", "groups", "server_classes", "scopes", "ports"
    versions, suites, groups, servers, scopes, ports = read(gate, *tables)

    def allowed(rows):
        assert {key[0] for key, _, _ in rows} == {generation}
        return {key[1] for key, _, arguments in rows if not arguments[0]}

    assert allowed(versions) == {0x0303, 0x0304, 0xFEFD, 0xFEFC}
    assert allowed(suites) == {0x1301}
    assert allowed(groups) == {23, 24, 0x11EC, 0x0202, 256, 258}
    assert [[generation, 29], "rule_group", [1]] in [[k, a.split(".")[-1], p] for k, a, p in groups]
    addresses = {key[1] for key, _, _ in servers}
    assert {0xFFFF_C6336400, 0xFFFF_CB007101, 0x20010DB8000E << 80} <= addresses
    assert 0xFFFF_CB007102 not in addresses, "a lapsed exception is in the switch"
    assert len(scopes) == 3
    assert {key[0]: (action, arguments[1:]) for key, action, arguments in ports} == {
        1: ("inside", [2]),
        2: ("outside", [1]),
        4: ("inside", [5]),
        5: ("outside", [4]),
        255: ("inspector", []),
    }


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_the_shell_cannot_write_and_leaves_the_switch_to_the_gate(gate, switch, running):
    gate.start(POLICIES / "strict.yaml")
    if not running:
        gate.stop()
    [ports] = read(gate, "ports", options=["--switch", switch.address], first=[INTRUDE])
    assert sorted(key[0] for key, _, _ in ports) == [1, 2, 255]
    if not running:
        gate.start(POLICIES / "strict.yaml")
    gate.install("baseline")
    assert "trying again" not in gate.process.output()
    assert gate.process.output().count("pushed the pipeline") == running


def test_the_shell_uses_the_gates_certificates(gate, switch):
    folder = gate.node.directory
    cert, key = folder / "both.crt", folder / "both.key"
    gate.node.run(
        *("openssl", "req", "-x509", "-noenc", "-newkey", "rsa:2048", "-subj", "/CN=switch"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key),
    )
    switch.kill()
    switch.start(
        *("--grpc-server-ssl", "--grpc-server-with-client-auth", "--grpc-server-cacert", cert),
        *("--grpc-server-cert", cert, "--grpc-server-key", key),
    )
    gate.start("baseline", "--ca", cert, "--cert", cert, "--key", key)
    assert len(read(gate, "ports")[0]) == 3


def test_an_empty_or_absent_switch_gets_one_line(gate, switch):
    empty = shell(gate, [], "--switch", switch.address)
    switch.kill()
    absent = shell(gate, [], "--switch", switch.address)
    for result, cause in ((empty, "has no pipeline"), (absent, "cannot be reached")):
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert cause in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "no gate is on record"),
        (["--inside", "a", "--outside", "b"], "has no switch"),
        (["--switch", "127.0.0.1:9", "--python", sys.executable], "pip install p4runtime-shell"),
        (["--switch", "127.0.0.1:9", "--python", "absent"], "pip install p4runtime-shell"),
    ],
)
def test_a_shell_that_cannot_start_says_why(tmp_path, options, cause):
    command = [TLSGATE, "shell", "--control", tmp_path / "control.sock", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
