"""`doctor` finds what is wrong, its advice mends it, and it changes nothing itself."""

import re
from shutil import copytree

from tlsgate.resources import BUILT
from topologies.lab.prerequisites import TLSGATE, Deployment
from topologies.tests.operating import Site, device, files_of_gate, only, undisturbed

FOREIGN_PROGRAM = 'int __attribute__((section("xdp"))) stranger(void *frame) { return 2; }'


def doctor(lab, *options):
    """The faults, each with its mend."""
    result = lab.gate.tlsgate("doctor", *options, check=False)
    faults = dict(re.findall(r"^FAULT +(.+)\n +mend: (.+)$", result.stdout, re.M))
    assert (result.returncode, result.stderr) == (int(bool(faults)), ""), result
    assert result.stdout.count("FAULT") == len(faults)
    return faults


def assert_mends(lab, faults, *symptoms):
    assert len(faults) == len(symptoms), faults
    for (text, mend), symptom in zip(faults.items(), symptoms, strict=True):
        assert symptom in text
        lab.gate.node.run("sh", "-c", mend.partition(", and")[0])


def settings(node):
    offloads = [node.run("ethtool", "-k", name).stdout for name in node.intfNames()]
    return node.run("ip", "-details", "link").stdout, offloads


def test_a_sound_network_passes_before_and_beside_a_gate(lab):
    options = ("--policy", "baseline", "--enforce", "--events", lab.gate.event_log)
    before = settings(lab.gate.node)
    assert doctor(lab, *options, *lab.gate.device) == {}
    assert settings(lab.gate.node) == before
    assert not files_of_gate(lab) and not lab.gate.event_log.exists()

    lab.gate.start()
    before, log = (settings(lab.gate.node), device(lab)["generation"]), lab.gate.process.output()
    with undisturbed(Site(lab)):
        output = lab.gate.tlsgate("doctor").stdout
    assert "a gate is running" in output
    assert ("runs this pipeline" in output) == lab.deployment.has_switch
    assert (settings(lab.gate.node), device(lab)["generation"]) == before
    assert lab.gate.process.output() == log


@only(Deployment.XDP)
def test_its_advice_makes_plain_veths_work(lab):
    node, program = lab.gate.node, lab.directory / "stranger.o"
    node.run(
        "clang-16", "-O2", "-target", "bpf", "-xc", "-c", "-", "-o", program, input=FOREIGN_PROGRAM
    )
    node.ip(
        f"link set inside xdpgeneric object {program} section xdp", "link set outside down mtu 1400"
    )
    lab.client.run("ethtool", "-K", "eth0", "gro", "off", "tx", "on", "tso", "on")
    assert_mends(
        lab,
        doctor(lab, *lab.gate.device),
        "inside has another XDP program (stranger)",
        "eth0, the other end of inside, takes no frames",
        "eth0, the other end of inside, leaves checksums",
        "outside is down",
        "outside has an MTU of 1400",
    )
    lab.gate.start()
    assert Site(lab).allowed_groups() == {"P-256"}
    node.run("ethtool", "-K", "inside", "rxvlan", "on")
    lab.gate.event_log.chmod(0o644)
    faults = doctor(lab, "--events", lab.gate.event_log)
    assert_mends(lab, faults, "everyone can read", "inside alters frames")
    assert doctor(lab, "--events", lab.gate.event_log) == {}


@only(Deployment.XDP)
def test_interfaces_and_privileges_that_will_not_do(lab):
    lab.gate.node.ip("link add br0 up type bridge", "address add 192.0.2.1/24 dev br0")
    faults = "\n".join(doctor(lab, "--inside", "br0", "--outside", "absent0", "--policy", "nost"))
    for symptom in ("br0 has no native XDP", "192.0.2.1", "no interface named absent0", "nost"):
        assert symptom in faults
    lab.gate.start()
    powerless = ("setpriv", "--bounding-set=-all,+dac_read_search", TLSGATE, "doctor")
    result = lab.gate.node.run(
        *powerless, "--control", lab.gate.control, *lab.gate.device, check=False
    )
    assert result.returncode == 1 and "CAP_NET_ADMIN" in result.stdout
    assert result.stdout.count("FAULT") == 1


@only(Deployment.SWITCH_XDP)
def test_the_fallback_link_and_the_switch(lab):
    [fault] = doctor(lab, *lab.gate.device, "--mtu", "9000")
    assert "need 9062" in fault
    for end, symptom in (("fallback", "need 1562"), ("punt", "the other end of fallback")):
        lab.gate.node.ip(f"link set {end} mtu 1561")
        assert_mends(lab, doctor(lab, *lab.gate.device), symptom)

    lab.gate.start("baseline", "--fallback-port", "4")
    [fault] = doctor(lab)
    assert "punts to the controller" in fault

    other = lab.directory / "other-pipeline"
    copytree(BUILT / "bmv2", other)
    with (other / "tlsgate.json").open("a") as program:
        program.write("\n")
    [fault] = doctor(lab, "--switch", lab.switch.address, "--pipeline", other)
    assert "runs another pipeline" in fault
    lab.switch.kill()
    [fault] = doctor(lab, "--switch", lab.switch.address)
    assert "cannot be reached" in fault
