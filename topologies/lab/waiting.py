"""Waits for a condition, and says how long its absence takes to show."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, because it only runs out when something is wrong.
PATIENCE = 30.0
# Events reach the log within 0.1 s, after BMv2 has held their digests for up to 0.2 s. Only their
# absence has to be waited out.
EVENT_DELAY, SWITCH_EVENT_DELAY = 0.15, 0.35


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return value
