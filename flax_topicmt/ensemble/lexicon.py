"""Which target words a sentence's translation may need, going by the training pairs."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.model.search import Shortlist
from flax_topicmt.text.symbols import PAD, RESERVED

Ids = NDArray[np.int32]
Sparse = Any

# Every shortlist has the most frequent words: so many for each 8,192 words of the vocabulary.
_COMMON = 512
# And this many for all the others.
_SAMPLE = 64
# A sentence adds this many of its own for each token of its bucket.
_OWN_WORDS = 4
# What a source word keeps of the other target words.
_COMPANIONS = 32
# Source words whose counts are in memory at a time.
_SLICE = 1024
# A rank and an id share one integer, so that sorting it orders both.
_RANKS = 2047


def _sample(words: NDArray[np.intp], counts: NDArray[np.float32]) -> tuple[Ids, Any]:
    """Words at even steps through the ranks, drawn by the root of their counts, and corrections."""
    words = words[np.argsort(-counts[words], kind="stable")]
    weights = np.sqrt(counts[words] + 1)
    if not len(words):
        return words.astype(np.int32), weights
    stride = weights.sum() / _SAMPLE
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(_SAMPLE) + 0.5) * stride)
    return words[chosen].astype(np.int32), np.log(stride / weights[chosen])


@dataclass(frozen=True)
class Lexicon:
    # Sorted, and starting with the reserved ids.
    common: Ids
    # Some of the others, each of which stands for exp(correction) of them.
    sample: Ids
    correction: NDArray[np.float32]
    # A row for each source word: the other target words that most often share a pair with it,
    # and in what share of its pairs. PAD fills a row up.
    companions: Ids
    shares: NDArray[np.float32]

    @classmethod
    def learn(cls, source: Sparse, target: Sparse, parent: Self | None = None) -> Self:
        """From a sparse matrix of pairs by words for each side. A parent's words are kept."""
        counts = target.sum(axis=0)
        counts[:RESERVED] = np.inf
        size = _COMMON * math.ceil(len(counts) / 8192)
        common = np.sort(np.argsort(-counts, kind="stable")[:size]).astype(np.int32)
        common = parent.common if parent else common
        is_other = ~np.isin(np.arange(len(counts)), common)
        target = target.multiply(is_other).tocsr()
        target.eliminate_zeros()
        by_word = source.multiply(1 / (source.sum(axis=0) + 1)).T.tocsr()

        shape = by_word.shape[0], _COMPANIONS
        companions, shares = np.full(shape, PAD, np.int32), np.zeros(shape, np.float32)
        for start in range(0, shape[0], _SLICE):
            part = by_word[start : start + _SLICE] @ target
            rows = (np.split(array, part.indptr[1:-1]) for array in (part.indices, part.data))
            for word, (ids, values) in enumerate(zip(*rows, strict=True), start):
                best = np.argsort(-values, kind="stable")[:_COMPANIONS]
                companions[word, : len(best)], shares[word, : len(best)] = ids[best], values[best]
        if parent:
            companions = np.hstack([companions, parent.companions])
            shares = np.hstack([shares, parent.shares])
        return cls(common, *_sample(np.flatnonzero(is_other), counts), companions, shares)

    def shortlist(self, source: Ids, words: int) -> Shortlist | None:
        """For padded sentences. None if it would hold over half of the `words`."""
        size = _OWN_WORDS * source.shape[1]
        if 2 * (len(self.common) + size) > words:
            return None
        arrays: list[Any] = [
            self.common,
            self.own_words(source, size),
            self.sample,
            self.correction,
        ]
        return Shortlist(*arrays)

    def own_words(self, source: Ids, size: int) -> Ids:
        """For each padded sentence, its words' likeliest companions, each once; then PAD."""
        ids = self.companions[source].reshape(len(source), -1).astype(np.int64)
        ranks = (_RANKS * (1 - np.sqrt(self.shares[source]))).reshape(ids.shape).astype(np.int64)
        ids, ranks = np.divmod(np.sort(ids * (_RANKS + 1) + ranks), _RANKS + 1)
        is_spare = np.diff(ids, prepend=PAD) == 0
        keys = np.where(is_spare, (_RANKS + 1) << 32 | PAD, ranks << 32 | ids)
        return np.sort(keys)[:, :size].astype(np.int32)
