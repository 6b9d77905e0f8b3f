"""Mininet, made to leave the machine alone, so that many networks can run at once."""

import ctypes
import os
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from mininet.net import Mininet
from mininet.node import Host

from tlsgate.errors import TlsgateError
from topologies.lab.waiting import PATIENCE, wait_until

Argument = str | int | Path

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _enter(namespace: int) -> None:
    if _libc.setns(namespace, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


class Process:
    """A program in the background, with both of its outputs in one file."""

    def __init__(self, node: "Node", command: list[str]) -> None:
        self.name = Path(command[0]).name
        # The kernel ties this signal to the thread that forked, and only the main one lasts.
        if threading.current_thread() is threading.main_thread():
            command = ["setpriv", "--pdeathsig", "KILL", *command]
        log, path = tempfile.mkstemp(".log", f"{self.name}-", node.directory)
        self.log = Path(path)
        self.popen: subprocess.Popen[bytes] = node.popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log
        )
        os.close(log)

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def check(self) -> None:
        if not self.running:
            raise TlsgateError(f"{self.name} has ended: {self.output().strip()}")

    def wait_for_output(self, text: str) -> None:
        def printed() -> bool:
            self.check()
            return text in self.output()

        wait_until(printed, f"{self.name} to print {text!r}")

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        if self.running:
            # mnexec makes it the leader of a group, unless it has only just been forked.
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal_number)
            if signal_number == signal.SIGKILL:
                self.popen.kill()
        self.popen.communicate(timeout=PATIENCE)
        self.popen.stdin = None
        return self.popen.returncode

    def kill(self) -> int:
        return self.stop(signal.SIGKILL)


class Node(Host):
    """A network namespace. Unlike Mininet's `cmd`, these methods may be called from any thread."""

    def __init__(self, name: str, network: "Network", **params: Any) -> None:
        super().__init__(name, **params)
        self.directory: Path = network.directory
        self.cleanups: ExitStack = network.cleanups
        self.cleanups.callback(self.terminate)
        self.run("ip", "link", "set", "lo", "up")

    def run(
        self, *command: Argument, check: bool = True, input: str = "", timeout: float = PATIENCE
    ) -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in command]
        result = subprocess.run(
            ["mnexec", "-a", str(self.pid), *words],
            input=input,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
        if check and result.returncode:
            raise TlsgateError(f"{self.name}: {' '.join(words)}: {result.stderr.strip()}")
        return result

    def spawn(self, *command: Argument, listens_on: int | None = None) -> Process:
        """Starts a program that ends with the network, and waits for its TCP port if given."""
        process = Process(self, [str(word) for word in command])
        self.cleanups.callback(process.kill)

        def listening() -> bool:
            process.check()
            return bool(self.run("ss", "-Hltn", f"sport = {listens_on}").stdout)

        if listens_on:
            wait_until(listening, f"{process.name} to listen on port {listens_on}")
        return process

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", input="\n".join(commands))

    def sysctl(self, name: str, value: Argument) -> None:
        """For settings under `net`, which belong to the namespace."""
        with self.entered():
            Path("/proc/sys", *name.split(".")).write_text(str(value))

    def shorten_back_off(self) -> None:
        """Has TCP send again at least every second, on kernels that have the setting."""
        with suppress(FileNotFoundError):
            self.sysctl("net.ipv4.tcp_rto_max_ms", 1000)
            for tries in ("tcp_retries2", "tcp_syn_retries", "tcp_synack_retries"):
                self.sysctl(f"net.ipv4.{tries}", 100)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Moves the calling thread into this namespace. Sockets made meanwhile stay in it."""
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{self.pid}/ns/net") as here:
            try:
                _enter(here.fileno())
                yield
            finally:
                _enter(home.fileno())

    def socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0
    ) -> socket.socket:
        with self.entered():
            return socket.socket(family, kind, protocol)

    def statistic(self, interface: str, name: str) -> int:
        """One of an interface's counters, such as `tx_packets`."""
        return int(self.run("cat", f"/sys/class/net/{interface}/statistics/{name}").stdout)

    def accept_xdp_frames(self, interface: str) -> None:
        """A veth takes frames from its peer's XDP program only with GRO on. None are merged."""
        self.run("ethtool", "-K", interface, "gro", "on")
        self.ip(f"link set {interface} gro_max_size 0")


class Network(Mininet):
    """Every node has a namespace of its own, and every file is in one temporary directory."""

    def __init__(self) -> None:
        # Keeps Mininet from tuning the whole machine's sysctls.
        Mininet.inited = True
        super().__init__(controller=None, build=False)
        self.cleanups = ExitStack()
        self.directory = Path(
            self.cleanups.enter_context(tempfile.TemporaryDirectory(prefix="tlsgate-lab-"))
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Interfaces and their XDP programs go when their namespaces do."""
        self.cleanups.close()

    def add_node(self, name: str) -> Node:
        node: Node = self.addHost(name, cls=Node, network=self, ip=None)
        return node

    def wire(self, one: Node, one_end: str, other: Node, other_end: str, mtu: int = 1500) -> None:
        """A veth pair that carries what a cable would: whole frames, with checksums and tags."""
        self.addLink(one, other, intfName1=one_end, intfName2=other_end)
        offloads = ("tx", "rx", "tso", "gso", "gro", "rxvlan", "txvlan")
        for node, end in ((one, one_end), (other, other_end)):
            node.run("ethtool", "-K", end, *(word for each in offloads for word in (each, "off")))
            node.ip(f"link set {end} mtu {mtu}")

    def add_middlebox(self, name: str) -> Node:
        """A node that sends nothing of its own."""
        node = self.add_node(name)
        node.sysctl("net.ipv6.conf.default.disable_ipv6", 1)
        return node
