"""The kernel, the privileges, and the files that a gate reads and writes."""

import os
import platform
import re
import shlex
import shutil
import stat
from pathlib import Path

from tlsgate.doctor.remarks import Remarks, fault, ok
from tlsgate.errors import TlsgateError
from tlsgate.native.gate import XdpGate
from tlsgate.policy.loading import load

_OLDEST_KERNEL = (5, 18)
# Finding a running program again takes CAP_SYS_ADMIN, which also covers loading one.
_CAPABILITIES = {"CAP_NET_ADMIN": 12, "CAP_NET_RAW": 13, "CAP_SYS_ADMIN": 21}
_LEAST_FREE_BYTES = 100 << 20


def check_kernel() -> Remarks:
    release = platform.release()
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    held = int(status["CapEff"], 16)
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < _OLDEST_KERNEL:
        yield fault(f"Linux {release} is too old for the XDP program", "boot Linux 5.18 or later")
    elif missing := [name for name, bit in _CAPABILITIES.items() if not held >> bit & 1]:
        yield fault(f"XDP needs privileges that are missing: {', '.join(missing)}", "run as root")
    else:
        try:
            for fallback in (False, True):
                XdpGate.load("doctor", 4, fallback=fallback).close()
            yield ok(f"Linux {release} takes the XDP programs")
        except TlsgateError as error:
            yield fault(str(error), "boot a later kernel, built with BPF and its JIT compiler")


def check_policy(name: str) -> Remarks:
    try:
        yield ok(f"the policy {load(name).name} is valid")
    except TlsgateError as error:
        yield fault(str(error), f"correct it, and try: tlsgate policy check {shlex.quote(name)}")


def check_private(path: Path) -> Remarks:
    if path.is_file() and path.stat().st_mode & stat.S_IROTH:
        yield fault(f"everyone can read {path}", shlex.join(["chmod", "o=", str(path)]))


def check_log(path: Path) -> Remarks:
    folder = path.parent
    if not folder.is_dir():
        yield fault(f"there is no folder {folder}", shlex.join(["mkdir", "-m750", str(folder)]))
    elif path.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        yield fault(f"events cannot be written to {path}", "run as root, or name another file")
    elif (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
        yield fault(f"only {free >> 20} MB are free for {path}", "make room, or log elsewhere")
    else:
        yield ok(f"events can be written to {path}")
    yield from check_private(path)
