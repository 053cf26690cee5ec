"""The similarities. Each gives one score for every pair of a window, and 0 for no match."""

from collections.abc import Callable

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from flax_topicmt.memory.ranking import kth_best
from flax_topicmt.memory.segment import Floats, Integers
from flax_topicmt.memory.window import Window

Similarity = Callable[[Window], Floats]


def tf(window: Window) -> Floats:
    """The cosine of word counts."""
    counts = window.query.counts
    return window.dot(counts / np.linalg.norm(counts)) / window.tf_norms


def tfidf(window: Window) -> Floats:
    """The cosine of word counts, each times its inverse document frequency."""
    weights = window.query.counts * window.query.idf
    return window.dot(weights / np.linalg.norm(weights) * window.query.idf) / window.tfidf_norms


def levenshtein(window: Window) -> Floats:
    """1 - (tokens inserted, deleted or replaced) / (tokens of the longer sentence)."""

    def exact(pairs: Integers) -> Floats:
        query, sources = window.spell(pairs)
        scorer = Levenshtein.normalized_similarity
        return np.asarray(cdist([query], sources, scorer=scorer, dtype=np.float64)[0])

    # An alignment keeps no more tokens than the two share, which rules out most pairs unseen.
    longer = np.maximum(window.lengths, len(window.query.tokens))
    bounds = window.hide_removed(window.overlap() / longer)
    scores = np.zeros(len(window))
    likely = np.flatnonzero(bounds >= kth_best(bounds, 8 * window.wanted))
    scores[likely] = exact(likely)
    bounds[likely] = 0
    possible = np.flatnonzero(bounds >= kth_best(scores[likely], window.wanted))
    scores[possible] = exact(possible)
    return scores


SIMILARITIES: dict[str, Similarity] = {"tf": tf, "tfidf": tfidf, "levenshtein": levenshtein}
