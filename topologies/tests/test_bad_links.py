"""No way around the gate, and no harm from it, whatever a link does to real handshakes."""

from dataclasses import replace

import pytest

from topologies.lab import clients
from topologies.lab.clients import curl, gnutls, openssl
from topologies.lab.frames import SYN, Segment
from topologies.lab.impairment import Impairment
from topologies.lab.prerequisites import EXAMPLE_POLICY
from topologies.lab.servers import Server
from topologies.lab.topology import Lab
from topologies.lab.waiting import wait_until
from topologies.tests.trials import FULL, Peers, Trial, hold_to_promises, server_for

POLICY = f"extends: {EXAMPLE_POLICY}\ngroups: {{add: [SecP384r1MLKEM1024]}}\n"
SIGNATURE_SIZE = 11
CHACHA = "ECDHE-ECDSA-CHACHA20-POLY1305"


def usual(client, **settings):
    """Every client reaches P-384 in TLS 1.3 by a retry."""
    return [
        Peers(client, version, group, group == "P-384", long_chain=version == "1.2", **settings)
        for version in ("1.3", "1.2")
        for group in ("P-384", "X25519")
    ]


PEERS = [
    *usual(openssl),
    *usual(gnutls),
    *usual(curl),
    Peers(openssl, "1.3", "P-256", True, options=("-groups", "P-256")),
    Peers(openssl, "1.3", "P-521", False, options=("-groups", "P-256:P-521")),
    Peers(openssl, "1.2", "P-256", False, ciphers=CHACHA),
]
FLIGHTS = {
    "whole": Impairment(),
    "cut": Impairment(cut=37),
    "reversed": Impairment(cut=600, reverse=True),
    "repeated": Impairment(cut=600, repeat=True),
    "everything": Impairment(cut=50, lose=1, repeat=True, reverse=True),
}


def started(deployment, mode, **settings):
    with Lab(deployment, impaired=True, **settings) as lab:
        lab.server.shorten_back_off()
        if mode == "monitoring":
            lab.near.window.silence = lab.far.window.silence = 1
        lab.gate.start(lab.write("policy.yaml", POLICY), enforce=mode == "enforcing")
        yield lab


@pytest.fixture(scope="module", params=["enforcing", "monitoring"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def lab(deployment, mode):
    yield from started(deployment, mode)


@pytest.fixture
def jumbo_lab(deployment, mode):
    yield from started(deployment, mode, mtu=9000)


@pytest.fixture
def ml_kem_peers(ml_kem_openssl):
    """Each ClientHello spans two segments, and so does a ServerHello with ML-KEM-1024."""
    return [
        Peers(openssl, "1.3", group, allowed, options=("-groups", group), program=ml_kem_openssl)
        for group, allowed in [
            ("SecP384r1MLKEM1024", True),
            ("X25519MLKEM768", False),
            ("MLKEM1024", False),
        ]
    ]


def from_server(peers, impairment, **settings):
    return Trial(peers, far={"to_client": impairment}, **settings)


def flights(all_peers, names=FLIGHTS, **settings):
    return [from_server(peers, FLIGHTS[name], **settings) for peers in all_peers for name in names]


def lose_each_in_turn(lab, places):
    """Each place is the peers, a link, a direction, and a size to cut to or 0."""

    def trial(lose, peers, link, direction, cut):
        return Trial(peers, **{link: {direction: Impairment(cut=cut, lose=lose)}})

    rehearsals = hold_to_promises(lab, [trial(None, *place) for place in places])
    trials = []
    for place, rehearsal in zip(places, rehearsals, strict=True):
        _, link, direction, _ = place
        pieces = getattr(getattr(rehearsal, f"{link}_side"), direction).done["pieces"]
        trials += [trial(lose, *place) for lose in range(pieces)]
    hold_to_promises(lab, trials)
    # The last pieces of a rehearsal are not always there again.
    assert sum(each.did("lost") for each in trials) >= max(len(places), len(trials) / 2)


def test_a_flight_that_is_cut_reversed_and_repeated(lab):
    trials = hold_to_promises(lab, flights(PEERS))
    for trial in trials:
        if trial.far["to_client"] == FLIGHTS["everything"]:
            assert all(trial.did(each) for each in ("cut", "lost", "repeated", "reversed"))


def test_a_flight_in_single_bytes(lab):
    short = [replace(peers, long_chain=False) for peers in PEERS]
    trials = [from_server(peers, Impairment(cut=1)) for peers in short]
    trials += [from_server(peers, Impairment(cut=1, reverse=True)) for peers in short[:4]]
    if FULL or not lab.deployment.has_switch:
        trials += [from_server(peers, Impairment(cut=1)) for peers in usual(openssl)[2:]]
    for trial in hold_to_promises(lab, trials, at_once=2):
        assert trial.did("pieces") > 90


def test_each_segment_lost_in_turn_on_either_side_of_the_gate(lab):
    places = [(peers, "far", "to_server", 0) for peers in usual(openssl)]
    places += [(peers, link, "to_client", 0) for link in ("near", "far") for peers in PEERS]
    places += [(replace(peers, long_chain=False), "far", "to_client", 99) for peers in PEERS[:4]]
    lose_each_in_turn(lab, places)


def test_ml_kem(lab, ml_kem_peers):
    trials = flights(ml_kem_peers)
    trials += [
        Trial(peers, near={"to_server": hello}, name_is_readable=False)
        for peers in ml_kem_peers
        for hello in (Impairment(reverse=True), Impairment(lose=0), Impairment(lose=1))
    ]
    hold_to_promises(lab, trials)
    hold_to_promises(lab, [from_server(peers, Impairment(cut=1)) for peers in ml_kem_peers[:2]], 1)
    lose_each_in_turn(lab, [(peers, "far", "to_client", 0) for peers in ml_kem_peers])


def key_share_first(flight):
    """Swaps a ServerHello's two extensions, as BoringSSL orders them."""
    start = 44 + flight[43] + 5
    end = start + int.from_bytes(flight[start - 2 : start])
    assert flight[start : start + 2] == b"\x00\x2b"
    return flight[:start] + flight[start + 6 : end] + flight[start : start + 6] + flight[end:]


@pytest.mark.parametrize("rewrite", [None, key_share_first])
def test_one_segment_decides_x25519mlkem768_in_either_order(lab, mode, ml_kem_peers, rewrite):
    trial = from_server(ml_kem_peers[1], Impairment(rewrite=rewrite))
    trial.run(lab, server_for(lab, trial.peers, {}))
    [event] = lab.gate.wait_for_events(server_ip=trial.address)
    assert trial.did("rewritten") == bool(rewrite)
    assert (event["group"], event["verdict"]) == ("X25519MLKEM768", "violation")
    assert event["engine"] == ("switch" if lab.deployment.has_switch else "xdp")
    assert ("alert handshake failure" in trial.attempt.output) == (mode == "enforcing")


def test_a_client_hello_cut_anywhere_after_its_signature(lab):
    [whole] = hold_to_promises(lab, [Trial(usual(clients.python)[0])])
    hello = next(s.payload for s in map(Segment.of, whole.near_side.into_gate) if s.payload)
    rotation = [replace(peers, long_chain=False) for peers in usual(clients.python)]
    step = 1 if FULL or not lab.deployment.has_switch else 5
    cases = [(rotation[split % 4], split) for split in range(SIGNATURE_SIZE, len(hello), step)]
    cases += [(peers, split) for peers in PEERS[:12] for split in (SIGNATURE_SIZE, 150)]
    trials = [Trial(peers, near={"to_server": Impairment(split=split)}) for peers, split in cases]
    assert all(trial.did("cut") for trial in hold_to_promises(lab, trials))


def test_a_client_hello_in_pieces_that_are_reversed_lost_or_repeated(lab):
    hellos = [
        Impairment(cut=SIGNATURE_SIZE),
        Impairment(split=100, reverse=True),
        Impairment(split=100, lose=0),
        Impairment(split=100, repeat=True),
    ]
    trials = [
        Trial(peers, near={"to_server": hello}, name_is_readable=False)
        for peers in usual(openssl)
        for hello in hellos
    ]
    hold_to_promises(lab, trials)


def test_starttls_and_connect(lab):
    all_peers = usual(openssl, preamble="smtp") + usual(gnutls, preamble="smtp")
    all_peers += usual(openssl, preamble="connect") + usual(curl, preamble="connect")
    hold_to_promises(lab, flights(all_peers, ["whole", "everything"]))


def test_fast_open(lab):
    trials = flights(usual(curl, options=("--tcp-fastopen",)))
    trials += flights(usual(curl, options=("--tcp-fastopen",)), ["whole"], ipv6=True)
    for trial in hold_to_promises(lab, trials):
        syn = Segment.of(trial.near_side.into_gate[0])
        assert syn.flags == SYN and syn.payload.startswith(b"\x16\x03")


def test_ipv6_and_vlan_tags(lab):
    trials = []
    for ipv6, vlans in [(True, ()), (False, (7,)), (False, (100, 7)), (True, (100, 7))]:
        trials += flights(PEERS[:4] + PEERS[-3:], ["whole", "everything"], ipv6=ipv6, vlans=vlans)
    hold_to_promises(lab, trials)


def test_jumbo_frames(jumbo_lab):
    trials = flights(PEERS[:12], ["whole"])
    trials += flights(usual(openssl), ["whole"], ipv6=True, vlans=(100, 7))
    trials += [
        from_server(peers, Impairment(cut=4000, reverse=True, repeat=True)) for peers in PEERS[:4]
    ]
    hold_to_promises(jumbo_lab, trials)
    assert max(len(frame) for trial in trials for frame in trial.far_side.into_gate) > 4096


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_a_reused_port_pair_is_judged_afresh(lab, mode, version):
    server, address = Server(lab, version, "X25519:P-256"), lab.new_address()
    source, turns = f"{lab.client.IP()}:{lab.new_port()}", [True, False, False, True, True, False]
    for allowed in turns:
        offer = ("-groups", "P-256" if allowed else "X25519:P-256", "-bind", source)
        attempt = openssl(lab, server.port, *offer, address=address)
        passes = allowed or mode == "monitoring"
        assert attempt.outcome == ("served" if passes else "refused"), attempt.output
        wait_until(lambda: all(visit.ended for visit in server.visits), "the server to be done")
    lab.gate.wait_for_events(len(turns), server_ip=address)
    events = lab.gate.settled_events(server_ip=address)
    # A switch sends its digests in batches, so they may be logged after later events.
    assert sorted(event["verdict"] == "compliant" for event in events) == sorted(turns)
    assert len({event["client_port"] for event in events}) == 1
