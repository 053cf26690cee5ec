"""A similarity: how much of the input a pair holds, with rare words counting for more.

    topicmt decode --plugin=examples/overlap_similarity.py --config.adapt.sets=overlap:4 \
        --workdir=RUN
"""

import numpy as np

from flax_topicmt.memory import SIMILARITIES, Window


def overlap(window: Window) -> np.ndarray:
    """A score from 0 to 1 for each pair of the window. Pairs that score 0 are never retrieved."""
    scores = np.zeros(len(window))
    for word, idf in enumerate(window.query.idf):
        scores[window.holding(word)] += idf
    return scores / window.query.idf.sum()


SIMILARITIES["overlap"] = overlap
