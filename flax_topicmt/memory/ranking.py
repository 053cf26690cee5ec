"""The best pairs across segments, with ties going to the newest."""

from typing import NamedTuple

import numpy as np

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.memory.segment import Floats, Integers
from flax_topicmt.memory.window import Window

# Scores are rounded, since equal cosines differ in their last bits with the order of the sum.
_DECIMALS = 9
_STEP = 10.0**-_DECIMALS


class Match(NamedTuple):
    """A retrieved pair, and the similarity of its source to the sentence."""

    example: Example
    score: float


def kth_best(scores: Floats, k: int) -> float:
    """A positive floor that keeps the k best scores above 0, and those that round to the same."""
    if len(scores) > 64 * k:  # A sample's floor leaves far fewer to partition.
        scores = scores[scores >= kth_best(scores[::32], k)]
    kth = np.partition(scores, -k)[-k] if len(scores) >= k else 0.0
    return max(float(kth) - _STEP, _STEP)


class Ranking:
    """Keeps the `size` best of the pairs that it is offered, window by window from the oldest."""

    def __init__(self, size: int) -> None:
        if size < 1:
            raise InputError(f"Cannot retrieve {size} pairs. Ask for at least 1.")
        self._size = size
        self._windows: list[Window] = []
        self._scores: Floats = np.zeros(0)
        self._places = np.zeros((0, 2), np.int64)  # window and pair, best first

    def offer(self, window: Window, scores: Floats, pairs: Integers | None = None) -> None:
        """Takes the scores of the given pairs of the window, or of all."""
        full = len(self._scores) == self._size
        kept = np.flatnonzero(scores >= kth_best(self._scores if full else scores, self._size))
        scores, pairs = scores[kept], kept if pairs is None else pairs[kept]
        newest = np.argsort(-window.segment.arrays.order[window.rows][pairs])
        places = np.column_stack([np.full(len(pairs), len(self._windows)), pairs[newest]])
        scores = np.concatenate([scores[newest].round(_DECIMALS), self._scores])
        best = np.argsort(-scores, kind="stable")[: self._size]
        self._scores, self._places = scores[best], np.concatenate([places, self._places])[best]
        self._windows.append(window)

    def matches(self) -> list[Match]:
        numbers, pairs = self._places.T
        examples = [
            iter(window.examples(pairs[numbers == number]))
            for number, window in enumerate(self._windows)
        ]
        ranked = zip(numbers.tolist(), self._scores.tolist(), strict=True)
        return [Match(next(examples[number]), score) for number, score in ranked]
