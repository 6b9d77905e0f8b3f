"""A throwaway certificate authority, and two chains for the lab's server."""

import subprocess
from functools import cached_property
from pathlib import Path

SERVER_NAME = "server.test"
_EC = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
_RSA = ("-newkey", "rsa:2048")


class Certificates:
    """Each chain is one PEM file that also holds its key, made when first asked for."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @cached_property
    def authority(self) -> Path:
        return self._issue("authority", _EC)

    @cached_property
    def short_chain(self) -> Path:
        """One ECDSA certificate, so that a server's whole first flight fits a segment."""
        return self._chain(self._issue("short", _EC, self.authority, [SERVER_NAME]))

    @cached_property
    def long_chain(self) -> Path:
        """Over 4 kB, with an RSA key: the key exchange comes three segments after the hello."""
        intermediate = self._issue("intermediate", _EC, self.authority)
        names = [SERVER_NAME, *(f"alias-{number:03}.{SERVER_NAME}" for number in range(150))]
        return self._chain(self._issue("long", _RSA, intermediate, names), intermediate)

    def chain_with_key(self, name: str, key: str) -> Path:
        """One certificate, whose key is given as to `openssl req -newkey`, such as "rsa:4096"."""
        return self._chain(self._issue(name, ("-newkey", key), self.authority, [SERVER_NAME]))

    def _issue(
        self,
        name: str,
        key: tuple[str, ...],
        issuer: Path | None = None,
        server_names: list[str] | None = None,
    ) -> Path:
        path = self._directory / f"{name}.crt"
        command: list[str | Path] = ["openssl", "req", "-x509", "-noenc", *key]
        command += ["-subj", f"/CN={name}", "-out", path, "-keyout", path.with_suffix(".key")]
        if issuer:
            command += ["-CA", issuer, "-CAkey", issuer.with_suffix(".key")]
        if server_names:
            command += ["-addext", "basicConstraints=CA:FALSE"]
            command += ["-addext", "subjectAltName=" + ",".join(f"DNS:{n}" for n in server_names)]
        subprocess.run(command, check=True, capture_output=True)
        return path

    @staticmethod
    def _chain(leaf: Path, *issuers: Path) -> Path:
        chain = leaf.with_suffix(".pem")
        parts = (leaf, *issuers, leaf.with_suffix(".key"))
        chain.write_text("".join(part.read_text() for part in parts))
        return chain
