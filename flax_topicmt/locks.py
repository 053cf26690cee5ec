"""File locks, which the system releases when the process ends, however it ends."""

import fcntl
from typing import IO


def try_to_lock(file: IO[str]) -> bool:
    """Locks the file until it is closed, unless another holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
