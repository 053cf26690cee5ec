"""Paired bootstrap resampling (Koehn 2004): intervals, and p-values against a baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
SEED = 12345
FEW = 100  # Under about this many sentences, resamples vary less than new test sets would.


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval, and the same for its difference from the baseline's."""

    score: float
    interval: tuple[float, float]
    gain: float
    gain_interval: tuple[float, float]
    p: float  # Two-sided. A system that equals the baseline has 1.

    @property
    def margin(self) -> float:
        """Half of the interval's width."""
        return (self.interval[1] - self.interval[0]) / 2


def compare(
    systems: Sequence[NDArray[np.float64]], score: Callable[[list[float]], float]
) -> list[Estimate]:
    """Each system is an array of statistics, a row for each sentence. The first is the baseline."""
    sentences = len(systems[0])
    random = np.random.default_rng(SEED)
    resampled = np.empty((RESAMPLES, len(systems)))
    for resample in resampled:
        drawn = np.bincount(random.integers(sentences, size=sentences), minlength=sentences)
        weights = drawn.astype(float)
        resample[:] = [score((weights @ rows).tolist()) for rows in systems]

    scores = [score(rows.sum(axis=0).tolist()) for rows in systems]
    estimates = []
    for value, samples in zip(scores, resampled.T, strict=True):
        gain, gains = value - scores[0], samples - resampled[:, 0]
        # Moved to a mean of zero, the gains are what chance alone would give.
        as_large = np.count_nonzero(np.abs(gains - gains.mean()) >= abs(gain))
        p = (int(as_large) + 1) / (RESAMPLES + 1)
        estimates.append(Estimate(value, _interval(samples), gain, _interval(gains), p))
    return estimates


def _interval(samples: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)
