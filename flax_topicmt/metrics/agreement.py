"""Statistics of people's judgements."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Agreement:
    observed: float  # The share of pairs of judges who gave a sentence the same answer.
    kappa: float | None  # Fleiss's. Undefined when all answers are the same.
    sentences: int


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value."""
    from scipy.stats import binomtest

    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def agreement(answers: Iterable[Sequence[str]]) -> Agreement | None:
    """From each sentence's answers. Sentences with fewer than two say nothing about it."""
    shared = [given for given in answers if len(given) > 1]
    if not shared:
        return None
    observed = sum(map(_share_of_equal_pairs, shared)) / len(shared)
    overall = Counter(answer for given in shared for answer in given)
    chance = sum((count / overall.total()) ** 2 for count in overall.values())
    kappa = (observed - chance) / (1 - chance) if len(overall) > 1 else None
    return Agreement(observed, kappa, len(shared))


def _share_of_equal_pairs(given: Sequence[str]) -> float:
    return sum(n * (n - 1) for n in Counter(given).values()) / (len(given) * (len(given) - 1))
