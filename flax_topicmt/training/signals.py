"""Ctrl-C and SIGTERM, as a request to save."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STANDARD_ERROR = 2


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Sets `stop` on a signal, and ends as the signal asked once the block has returned."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        stop.set()
        # Python could not leave before its threads do, and one of them may be compiling.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # The interrupted code may hold the lock of sys.stderr, and Ctrl-C also ends `| tee`.
        with suppress(OSError):
            os.write(_STANDARD_ERROR, b"\nSaving. Ctrl-C now quits without that.\n")

    handlers = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
