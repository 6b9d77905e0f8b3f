"""An interface as ip and ethtool describe it, in this network namespace or another."""

import json
import shlex
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tlsgate.doctor import netlink
from tlsgate.errors import TlsgateError


class Link:
    def __init__(self, index: int, namespace: Path | None = None) -> None:
        self._enter = ["nsenter", f"--net={namespace}"] if namespace else []
        self._links = self._read("ip", "-json", "-details", "link", "show")
        [self.facts] = (link for link in self._links if link["ifindex"] == index)
        self.name: str = self.facts["ifname"]
        self.mtu: int = self.facts["mtu"]

    def _read(self, *command: str) -> Any:
        try:
            result = subprocess.run([*self._enter, *command], capture_output=True, text=True)
        except FileNotFoundError as error:
            raise TlsgateError(
                f"doctor needs {error.filename}: install iproute2, ethtool and util-linux"
            ) from None
        if result.returncode:
            raise TlsgateError(f"{self.command(*command)}: {' '.join(result.stderr.split())}")
        return json.loads(result.stdout)

    def command(self, *words: str) -> str:
        """As the operator would type it here."""
        return shlex.join([*self._enter, *words])

    def set(self, *words: str) -> str:
        return self.command("ip", "link", "set", "dev", self.name, *words)

    @cached_property
    def offloads(self) -> dict[str, dict[str, bool]]:
        [offloads] = self._read("ethtool", "--json", "--show-offload", self.name)
        return dict(offloads)

    @property
    def addresses(self) -> list[str]:
        found = self._read("ip", "-json", "address", "show", "dev", self.name, "scope", "global")
        return [a["local"] for link in found for a in link.get("addr_info", []) if "local" in a]

    @property
    def is_veth(self) -> bool:
        return bool(self.facts.get("linkinfo", {}).get("info_kind") == "veth")

    def peer(self) -> Self | None:
        """The other end of a veth, unless its namespace is out of sight."""
        if "link_netnsid" not in self.facts:
            [peer] = (link for link in self._links if link["ifname"] == self.facts["link"])
            return type(self)(peer["ifindex"])
        namespace = netlink.namespace_path(self.facts["link_netnsid"])
        return type(self)(self.facts["link_index"], namespace) if namespace else None
