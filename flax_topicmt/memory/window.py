"""What a similarity sees: one sentence, and the pairs of one segment that are of like length."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from flax_topicmt.corpus import Example
from flax_topicmt.memory.segment import Floats, Integers, Segment, positions, sum_by_row
from flax_topicmt.memory.statistics import Statistics
from flax_topicmt.memory.tokens import digests


class Query:
    """A sentence's tokens, its distinct words, and how often it holds each."""

    def __init__(self, tokens: Sequence[str], statistics: Statistics) -> None:
        counts = Counter(tokens)
        self.tokens = tokens
        self.words = list(counts)
        self.counts = np.array(list(counts.values()), np.float64)
        self.digests = digests(counts)
        self.statistics = statistics

    @cached_property
    def idf(self) -> Floats:
        return self.statistics.idf(self.digests)


class Window:
    """The pairs whose source has 2/3 to 3/2 as many tokens as the query, numbered from 0.

    A segment is sorted by length, so they are a range of its rows and of each word's postings.
    """

    def __init__(self, query: Query, segment: Segment, wanted: int) -> None:
        self.query = query
        self.segment = segment
        self.wanted = wanted  # A pair that cannot be among this many best may be scored 0.
        length, arrays = len(query.tokens), segment.arrays
        limits = np.array([(2 * length + 2) // 3, 3 * length // 2 + 1], np.int32)
        bounds = arrays.lengths.searchsorted(limits).astype(np.int32)
        self.rows = slice(*bounds.tolist())
        self.lengths = arrays.lengths[self.rows]
        self._positions = positions(arrays.words, query.digests)
        self._spans = [self._span(word, bounds) for word in self._positions.tolist()]

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def tf_norms(self) -> Floats:
        return self.segment.arrays.norms[self.rows]

    @property
    def tfidf_norms(self) -> Floats:
        return self.query.statistics.norms(self.segment)[self.rows]

    def dot(self, weights: Floats) -> Floats:
        """For each pair, the sum over the query's words of their weight times its count of them."""
        return self._sum([self.segment.arrays.counts[span] for span in self._spans], weights)

    def overlap(self) -> Floats:
        """How many tokens each pair shares with the query, in any order."""
        words = zip(self._spans, self.query.counts, strict=True)
        shared = [np.minimum(self.segment.arrays.counts[span], count) for span, count in words]
        return self._sum(shared, np.ones(len(shared)))

    def holding(self, word: int) -> Integers:
        """The pairs that hold the query's word with this number."""
        return self.segment.arrays.postings[self._spans[word]] - int(self.rows.start)

    def spell(self, pairs: Integers) -> tuple[str, list[str]]:
        """The query and the pairs' sources with one character a token, for string metrics.

        All the words that the query lacks share one character.
        """
        letters = {word: number for number, word in enumerate(self.query.words, 2)}
        alphabet = np.ones(len(self.segment.arrays.words) + 1, np.uint32)
        alphabet[self._positions] = list(letters.values())
        alphabet[-1] = 0  # The padding, which NumPy strips from the end of a string.
        codes = alphabet[self.segment.tokens(pairs + self.rows.start)]
        query = "".join(chr(letters[token]) for token in self.query.tokens)
        return query, codes.view(f"U{codes.shape[1]}").ravel().tolist()

    def examples(self, pairs: Integers) -> list[Example]:
        return self.segment.examples(pairs + self.rows.start)

    def hide_removed(self, scores: Floats) -> Floats:
        """Sets the scores of removed pairs to 0, in place."""
        removed = self.segment.removed
        start, end = removed.searchsorted([self.rows.start, self.rows.stop])
        scores[removed[start:end] - self.rows.start] = 0
        return scores

    def _span(self, word: int, bounds: Integers) -> slice:
        if word < 0:
            return slice(0, 0)
        first, last = self.segment.arrays.posting_starts[word : word + 2].tolist()
        start, end = self.segment.arrays.postings[first:last].searchsorted(bounds).tolist()
        return slice(first + start, first + end)

    def _sum(self, values: Sequence[Integers | Floats], weights: Floats) -> Floats:
        postings = np.concatenate([self.segment.arrays.postings[span] for span in self._spans])
        starts = np.cumsum([0, *map(len, values)], dtype=np.int32)
        joined = np.concatenate(values, dtype=np.float64)
        return sum_by_row(postings, joined, starts, weights, self.rows.stop)[self.rows]
