"""The table of cases through XDP, the controller and `audit`. ptf-tests/ takes it to the switch."""

from functools import cache

import pytest
from cases import CASES
from cases.model import Mode
from engines import audit, image_of
from scapy.layers.inet import IP, TCP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

every_case = pytest.mark.parametrize("port", CASES, ids=lambda port: CASES[port].name)


@pytest.mark.parametrize("mode", [Mode.ENFORCING, Mode.MONITORING], ids=str)
@every_case
def test_live(engine, port, mode):
    case, port = CASES[port], port + 1000 * (mode is Mode.MONITORING)
    engine.set_up(mode, image_of(case.policy), case.one_way)
    before = engine.counters()
    case.check_frames(engine, port)
    events = engine.take_events()
    case.check_events(mode, port, events)
    assert all(event["engine"] == engine.name for event in events)
    if case.counted:
        counter = case.counted if mode is Mode.ENFORCING else "uninspected"
        assert engine.counters()[counter] > before[counter]


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    @cache
    def events_under(policy):
        cases = {port: case for port, case in CASES.items() if case.policy == policy}
        frames = (frame for port, case in cases.items() for _, frame, _ in case.frames(port))
        return audit(frames, policy, tmp_path_factory.mktemp("capture"))

    return events_under


@every_case
def test_capture(audited, port):
    case = CASES[port]
    events = [e for e in audited(case.policy) if port in (e["client_port"], e["server_port"])]
    case.check_events(Mode.CAPTURE, port, events)
    assert all(event["engine"] == "capture" for event in events)


def test_scapy_agrees_with_the_lengths_and_checksums_that_refusals_are_held_to():
    refusals = [
        out
        for port, case in CASES.items()
        for _, frame, enforced in case.frames(port)
        for out in enforced
        if out != frame
    ]
    assert len(refusals) > 100
    for refusal in refusals:
        packet = Ether(refusal)
        del packet[TCP].chksum
        if IP in packet:
            del packet[IP].len, packet[IP].chksum
        else:
            del packet[IPv6].plen
        assert bytes(packet) == refusal
