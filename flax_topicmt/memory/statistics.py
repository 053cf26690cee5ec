"""Inverse document frequencies, shared by all the segments that are searched as one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.memory.segment import Floats, Integers, Segment, positions


class Statistics:
    """Every change to a memory changes these, so they are computed on first use, never stored."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = segments
        self._pairs = sum(map(len, segments))
        self._norms: dict[Segment, Floats] = {}

    def frequencies(self, words: NDArray[np.uint64]) -> Integers:
        """How many live sources hold each word."""
        frequencies = np.zeros(len(words), np.int64)
        known, counts = self._table
        found = positions(known, words)
        frequencies[found >= 0] = counts[found[found >= 0]]
        return frequencies

    def idf(self, words: NDArray[np.uint64]) -> Floats:
        """Smoothed as in scikit-learn, so that it is positive, and finite for an unknown word."""
        return np.log((1 + self._pairs) / (1 + self.frequencies(words))) + 1

    def norms(self, segment: Segment) -> Floats:
        """The norm of each row's TF-IDF vector."""
        if segment not in self._norms:
            self._norms[segment] = segment.weighted_norms(self.idf(segment.arrays.words))
        return self._norms[segment]

    @cached_property
    def _table(self) -> tuple[NDArray[np.uint64], Integers]:
        if not self.segments:
            return np.zeros(0, np.uint64), np.zeros(0, np.int64)
        vocabularies = np.concatenate([segment.arrays.words for segment in self.segments])
        frequencies = np.concatenate([segment.frequencies() for segment in self.segments])
        words, places = np.unique(vocabularies, return_inverse=True)
        return words, np.bincount(places, frequencies).astype(np.int64)
