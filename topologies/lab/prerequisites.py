"""The deployments, and what each needs of the machine."""

import os
import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from tlsgate.resources import BUILT

ROOT = Path(__file__).parents[2]
TLSGATE = Path(sys.executable).with_name("tlsgate")
ML_KEM_OPENSSL = ROOT / ".tools/openssl/bin/openssl"
EXAMPLE_POLICY = ROOT / "topologies/example.yaml"


class Deployment(StrEnum):
    SWITCH_XDP = "switch-xdp"
    SWITCH_CONTROLLER = "switch-controller"
    XDP = "xdp"
    BARE = "bare"

    @property
    def has_switch(self) -> bool:
        return self in (Deployment.SWITCH_XDP, Deployment.SWITCH_CONTROLLER)

    @property
    def inspector(self) -> str:
        """The engine that decides what a switch cannot."""
        return "controller" if self is Deployment.SWITCH_CONTROLLER else "xdp"

    def lacks(self) -> str | None:
        """Why this deployment cannot run here, if it cannot."""
        if os.geteuid() != 0:
            return "the lab needs root"
        if not (find_spec("mininet") and which("mnexec")):
            return "Mininet is missing (make lab-tools installs it)"
        if self.has_switch and not which("simple_switch_grpc"):
            return "BMv2 (simple_switch_grpc) is missing"
        if self.has_switch and not (BUILT / "bmv2/tlsgate.json").exists():
            return "the pipeline is not built, for which make needs p4c (p4c-bm2-ss)"
        return None


GATED = (Deployment.SWITCH_XDP, Deployment.SWITCH_CONTROLLER, Deployment.XDP)
