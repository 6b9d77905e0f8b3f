"""nginx on the lab's server, and the load on it."""

import json
import os
import sys
from pathlib import Path

from tlsgate.errors import TlsgateError
from topologies.lab.network import Node, Process
from topologies.lab.topology import Lab

_NGINX = """\
daemon off; master_process off; pid {files}.pid;
events {{ worker_connections 1000; }}
http {{
    access_log off;
    client_body_temp_path {files}; proxy_temp_path {files}; fastcgi_temp_path {files};
    uwsgi_temp_path {files}; scgi_temp_path {files};
    server {{
        listen {port} ssl;
        ssl_protocols TLSv{version}; ssl_ecdh_curve prime256v1; ssl_session_tickets off;
        ssl_certificate {chain}; ssl_certificate_key {chain};
        return 204;
    }}
}}
"""


class Nginx:
    """One process, which speaks one version of TLS on P-256."""

    def __init__(self, lab: Lab, version: str, chain: Path) -> None:
        self.port = lab.new_port()
        name = f"nginx-{self.port}"
        text = _NGINX.format(
            files=lab.directory / name, port=self.port, version=version, chain=chain
        )
        command = ("nginx", "-e", "stderr", "-c", lab.write(f"{name}.conf", text))
        self._process = lab.server.spawn(*command, listens_on=self.port)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.popen.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


class Load:
    """Starts one of the clients of load.py, which keeps so many connections going."""

    def __init__(
        self,
        node: Node,
        kind: str,
        server: tuple[str, int],
        seconds: float,
        connections: int = 1,
        pause: float = 0,
    ) -> None:
        program = (sys.executable, "-m", "topologies.experiments.load")
        self._process = node.spawn(*program, kind, *server, str(seconds), connections, str(pause))

    def attempts(self) -> list[tuple[float, float | None]]:
        """Waits for the end. See `load.repeat`."""
        attempts: list[tuple[float, float | None]] = json.loads(finish(self._process))
        return attempts


def finish(process: Process) -> str:
    """Waits for a program to end well, and returns what it printed."""
    if process.popen.wait():
        raise TlsgateError(f"{process.name} failed: {process.output().strip()}")
    return process.output()
