"""Ways to rank a pool of candidates."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flax_topicmt.ensemble.pool import Pool

# A key for each candidate; the largest wins.
Selector = Callable[[Pool], Sequence[Any]]

# Scripts without spaces count by character.
_TOKEN = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\S")
_ORDERS = 4
_RESCORING = 0.6


def _shared_ngrams(sentences: list[list[str]], order: int) -> Any:
    """Clipped matches between every two sentences, with a repeated n-gram as a new feature."""
    features: dict[tuple[Any, int], int] = {}
    rows = []
    for words in sentences:
        counts = Counter(zip(*(words[start:] for start in range(order)), strict=False))
        found = ((ngram, nth) for ngram, count in counts.items() for nth in range(count))
        rows.append([features.setdefault(feature, len(features)) for feature in found])
    has = np.zeros((len(sentences), len(features)), np.float32)
    for row, columns in zip(has, rows, strict=True):
        row[columns] = 1
    return has @ has.T


def pairwise_bleu(texts: Sequence[str]) -> Any:
    """Sentence BLEU from 0 to 1, hypotheses by references, with add-one smoothing from bigrams."""
    sentences = [_TOKEN.findall(text) for text in texts]
    lengths = np.array([max(len(words), 1) for words in sentences])
    precisions = np.ones((len(texts), len(texts)))
    for order in range(1, _ORDERS + 1):
        shared, smoothing = _shared_ngrams(sentences, order), order > 1
        precisions *= (shared + smoothing) / (np.diag(shared)[:, None] + smoothing).clip(1)
    brevity = np.exp(np.minimum(1 - lengths / lengths[:, None], 0))
    return brevity * precisions ** (1 / _ORDERS)


def expected_bleu(pool: Pool) -> list[float]:
    """Minimum Bayes risk: BLEU against the whole pool, weighted by summed likelihood.

    Where the pool was rescored, that is multiplied by a power of the likelihood a token.
    """
    summed = np.array([candidate.summed for candidate in pool])
    weights = np.exp(summed - summed.max())
    rescored = np.array([candidate.rescored or 0.0 for candidate in pool])
    expected = pairwise_bleu([candidate.text for candidate in pool]) @ weights
    return list(expected * np.exp(_RESCORING * rescored))


SELECTORS: dict[str, Selector] = {
    "vote": lambda pool: [(candidate.votes, candidate.summed) for candidate in pool],
    "sum": lambda pool: [candidate.summed for candidate in pool],
    "max": lambda pool: [candidate.score for candidate in pool],
    "mbr": expected_bleu,
}


def rank(pool: Pool, selector: str) -> Pool:
    """The pool with the winner first. Ties go by text, so the order of the beams never matters."""
    pool = sorted(pool, key=lambda candidate: candidate.text)
    keys = SELECTORS[selector](pool) if len(pool) > 1 else [0]
    return [pool[index] for index in sorted(range(len(pool)), key=keys.__getitem__, reverse=True)]
