"""Keeping a server up until it is told to stop."""

import signal
import time
from contextlib import suppress


def wait_for_stop(ready: str) -> None:
    """Print `ready`, then return on Ctrl-C or SIGTERM. Call it after Ray has started, which sets its own handler."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(ready, flush=True)
        while True:
            time.sleep(60)
