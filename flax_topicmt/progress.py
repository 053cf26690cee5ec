"""Progress bars, on standard error."""

import logging
import sys
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):  # type: ignore[type-arg]
    def update(self, n: float = 1) -> bool | None:
        """Never past the total, as a sum of fractions may be; tqdm would warn."""
        return super().update(min(n, self.total - self.n) if self.total else n)


def progress_bar(**options: Any) -> Any:
    """Shown when the package logs at INFO, as its commands do. A log file gets few updates."""
    shown = logging.getLogger(__package__).isEnabledFor(logging.INFO)
    interval = 0.2 if sys.stderr.isatty() else 30
    return _Bar(disable=not shown, mininterval=interval, maxinterval=60, miniters=0, **options)
