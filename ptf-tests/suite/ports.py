"""What every PTF test here starts from: the switch's ports."""

from itertools import count

import ptf
from cases.wire import ROUTER_ALERT, Connection
from ptf import testutils
from ptf.base_tests import BaseTest

INSIDE, OUTSIDE, FALLBACK = 1, 2, 3
_MARKER = b"end of marker"
_serial = count(1)


class PortTest(BaseTest):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.dataplane = ptf.dataplane_instance
        self.dataplane.flush()
        self.parameters = testutils.test_params_get()

    def marker(self, punted, from_client=False):
        """A frame of no flow under test. What was sent before it comes out before it."""
        options = ROUTER_ALERT if punted else b""
        connection = Connection("10.1.255.255", client_port=9, ip_options=options)
        return connection.frame(from_client, next(_serial).to_bytes(8) + _MARKER)

    def frames_before(self, marker, port):
        frames = []
        while True:
            result = testutils.dp_poll(self, port_number=port, timeout=ptf.ptfutils.default_timeout)
            self.assertIsNotNone(result.packet, f"nothing more comes out of port {port}")
            if result.packet.endswith(marker):
                return frames
            if not result.packet.endswith(_MARKER):
                frames.append(result.packet)
