"""What a refusal looks like on the wire."""

import pytest

from topologies.lab.clients import openssl
from topologies.lab.frames import RST
from topologies.tests.trials import Peers, Trial, hold_to_promises

FATAL_HANDSHAKE_FAILURE = bytes.fromhex("15 0303 0002 02 28")


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_a_client_between_records_gets_the_alert_and_nothing_else(impaired_lab, ipv6):
    [trial] = hold_to_promises(
        impaired_lab, [Trial(Peers(openssl, "1.3", "X25519", False), ipv6=ipv6)]
    )
    syn_ack, *later = trial.segments_to_client()
    data = {(each.sequence - syn_ack.sequence, each.payload) for each in later if each.payload}
    assert data == {(1, FATAL_HANDSHAKE_FAILURE)}


def test_a_client_in_mid_record_gets_a_reset_at_its_next_byte(impaired_lab):
    peers = Peers(openssl, "1.2", "X25519", False, long_chain=True)
    [trial] = hold_to_promises(impaired_lab, [Trial(peers)])
    segments = trial.segments_to_client()
    last = [each for each in segments if each.payload][-1]
    reset = next(each for each in segments if each.flags & RST)
    assert reset.sequence == (last.sequence + len(last.payload)) % 2**32
