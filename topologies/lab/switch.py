"""BMv2, with its P4Runtime server on the loopback of its own namespace."""

from collections.abc import Mapping

from topologies.lab.network import Argument, Node, Process

CPU_PORT = 255
# BMv2 has a sending thread for each port number modulo 4. These share the CPU port's, so that
# copies cannot fall behind the frames that go on, and overflow their queue.
ONE_THREAD_PORTS = (3, 7, 11)


class Switch:
    def __init__(self, node: Node, ports: Mapping[int, str], grpc_port: int = 9559) -> None:
        self.node, self.ports, self.grpc_port = node, ports, grpc_port
        self.address = f"127.0.0.1:{grpc_port}"
        self.process: Process

    def start(self, *grpc_options: Argument) -> None:
        """It forwards nothing until a gate has given it a pipeline."""
        ports = (word for port, name in self.ports.items() for word in ("-i", f"{port}@{name}"))
        # With GRO on when it opens a port, libpcap makes room for only 32 frames.
        with_gro = [name for name in self.ports.values() if self._has_gro(name)]
        for name in with_gro:
            self.node.run("ethtool", "-K", name, "gro", "off")
        self.process = self.node.spawn(
            *("simple_switch_grpc", "--no-p4", *ports, "--"),
            *("--grpc-server-addr", self.address, "--cpu-port", CPU_PORT, *grpc_options),
            listens_on=self.grpc_port,
        )
        for name in with_gro:
            self.node.accept_xdp_frames(name)

    def _has_gro(self, interface: str) -> bool:
        return "generic-receive-offload: on" in self.node.run("ethtool", "-k", interface).stdout

    def kill(self) -> None:
        self.process.kill()
