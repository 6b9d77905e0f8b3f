"""BMv2 in a network namespace of its own, with a cable to each port."""

from importlib.util import find_spec

import pytest

from topologies.lab.prerequisites import Deployment

if find_spec("mininet"):
    from topologies.lab.gate import Gate
    from topologies.lab.network import Network
    from topologies.lab.switch import Switch

PORTS = range(1, 7)
MTU = 9000


@pytest.fixture
def switch():
    """Port N is cabled to the interface `cableN`."""
    if lack := Deployment.SWITCH_CONTROLLER.lacks():
        pytest.skip(f"the PTF tests and `tlsgate shell` are not tested: {lack}")
    with Network() as network:
        node = network.add_middlebox("ptf")
        for port in PORTS:
            network.wire(node, f"port{port}", node, f"cable{port}", MTU + 62 * (port == 3))
        node.accept_xdp_frames("port3")
        switch = Switch(node, {port: f"port{port}" for port in PORTS})
        switch.start()
        yield switch


@pytest.fixture
def gate(switch):
    """Not started yet."""
    return Gate(switch.node, ["--switch", switch.address])
