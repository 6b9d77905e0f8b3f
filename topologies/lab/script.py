"""Runs a script so that its labs are taken down however it ends."""

import signal
import sys
from collections.abc import Callable

from tlsgate.errors import TlsgateError


def run_script(main: Callable[[], None]) -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except TlsgateError as error:
        print(f"lab: {error}", file=sys.stderr)
        sys.exit(2)
