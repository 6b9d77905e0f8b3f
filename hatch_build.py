"""Compiles the library, the XDP program and the pipeline, for pip and for `make wheel`."""

import os
import subprocess
import sys
import sysconfig
from shutil import which
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGES = "make clang-16 libbpf-dev libpcap-dev libssl-dev zlib1g-dev"
HEADERS = ("bpf/libbpf.h", "pcap/pcap.h", "openssl/evp.h", "zlib.h")


def _missing() -> list[str]:
    clang = which(os.environ.get("CLANG", "clang-16")) or which("clang")
    if not (clang and which("make")):
        return ["make"] * (not which("make")) + ["clang"] * (not clang)

    def lacks(header: str) -> bool:
        command = [clang, "-E", "-include", header, "-xc", os.devnull]
        return bool(subprocess.run(command, capture_output=True).returncode)

    return list(filter(lacks, HEADERS))


class NativeParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            sys.exit("tlsgate runs on Linux alone")
        if missing := _missing():
            sys.exit(
                f"tlsgate cannot be built without {', '.join(missing)}. "
                f"On Debian: apt-get install {PACKAGES}"
            )
        if not which("p4c-bm2-ss"):
            self.app.display_warning("No p4c-bm2-ss: `run --switch` will need --pipeline.")
        # A later compiler's new warnings are no reason to fail an install.
        make = ["make", "--silent", f"--jobs={os.cpu_count()}", "WARNINGS=-Wall"]
        for recipe in ("ebpf-fallback/build.mk", "p4src/build.mk"):
            if subprocess.run([*make, "-f", recipe], cwd=self.root).returncode:
                sys.exit(f"tlsgate cannot be built: {recipe} failed, as shown above")
        # The library is loaded through ctypes, so it suits any Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
