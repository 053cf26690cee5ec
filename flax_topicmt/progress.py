"""Progress bars, on standard error."""

import logging
import sys
from typing import Any

from tqdm import tqdm


def progress_bar(**options: Any) -> Any:
    """Shown when the package logs at INFO, as its commands do. A log file gets few updates."""
    shown = logging.getLogger(__package__).isEnabledFor(logging.INFO)
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(disable=not shown, mininterval=interval, maxinterval=60, miniters=0, **options)
