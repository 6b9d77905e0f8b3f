"""Remembers the policy that `policy install` put in, so that a crash does not undo it."""

import hashlib
import logging
from pathlib import Path

from tlsgate.policy.model import Policy
from tlsgate.running import footprint

LOGGER = logging.getLogger(__name__)


def forget(control: Path) -> None:
    footprint.beside(control, "policy").unlink(missing_ok=True)


def _fingerprint(policy: Policy) -> str:
    return hashlib.sha256(policy.to_json().encode()).hexdigest()


class InstalledPolicy:
    def __init__(self, control: Path, configured: Policy) -> None:
        self.configured = configured
        self._path = footprint.beside(control, "policy")

    def to_start_with(self) -> Policy:
        """The installed one, unless the configured one has changed since: that is newer still."""
        saved = footprint.restore(self._path)
        if saved and saved["over"] == _fingerprint(self.configured):
            return Policy.from_json(saved["policy"])
        return self.configured

    def remember(self, policy: Policy) -> None:
        try:
            if policy is self.configured:
                self._path.unlink(missing_ok=True)
            else:
                saved = {"over": _fingerprint(self.configured), "policy": policy.to_json()}
                footprint.save(self._path, saved)
        except OSError as error:
            LOGGER.warning("%s will not outlast a crash: %s", policy.name, error)
