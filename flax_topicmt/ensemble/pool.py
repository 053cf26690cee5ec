"""The candidates for one sentence."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    text: str
    # One for each beam that holds this text: its log-likelihood over the length penalty.
    scores: tuple[float, ...]
    # Its log-likelihood a token by the members that rescored it, if any did.
    rescored: float | None = None

    @property
    def votes(self) -> int:
        return len(self.scores)

    @property
    def score(self) -> float:
        return max(self.scores)

    @property
    def summed(self) -> float:
        """The logarithm of the summed likelihoods."""
        best = self.score
        return best + math.log(sum(math.exp(score - best) for score in self.scores))


Pool = list[Candidate]


def make_pool(beams: Iterable[Iterable[tuple[str, float]]]) -> Pool:
    """From beams of (text, score), best first. A beam votes once for a text, and never for none."""
    scores = defaultdict(list)
    for beam in beams:
        for text, score in dict(reversed(list(beam))).items():
            if text:
                scores[text].append(score)
    return [Candidate(text, tuple(found)) for text, found in scores.items()]
