"""Ways to turn a document into a vector."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flax_topicmt.topics import bags
from flax_topicmt.topics.bags import Bags, Dense

# What a run saves of its topic model. It always has "idf" [V].
Arrays = dict[str, Dense]

LATENT_SIZE = 128


@dataclass(frozen=True)
class DocumentEncoder:
    """Both functions take word counts, documents by source ids."""

    # From the training documents to the arrays that the run should save. The second argument has
    # "idf", and "embeddings" [V E] if `needs_base`.
    learn: Callable[[Bags, Arrays], Arrays]
    # From documents and the saved arrays to a vector for each document.
    encode: Callable[[Bags, Arrays], Dense]
    nouns_only: bool = False
    # Whether a model without topics is trained first, for its source embeddings.
    needs_base: bool = False


def _standardise_embeddings(counts: Bags, given: Arrays) -> Arrays:
    """Shifts and scales them so that the training documents' means have mean 0 and variance 1.

    W and b can undo that, so the model is the paper's. Raw means are so alike that it barely
    learns from their differences.
    """
    means = bags.frequencies(counts) @ given["embeddings"]
    spread = np.linalg.norm(means.std(axis=0))
    return {"axes": (given["embeddings"] - means.mean(axis=0)) / (spread if spread > 1e-4 else 1)}


def _mean_embedding(counts: Bags, saved: Arrays) -> Dense:
    """Equation 2 of Takada et al. With no words to average it is zero."""
    return np.asarray(bags.frequencies(counts) @ saved["axes"])


def _learn_axes(counts: Bags, given: Arrays) -> Arrays:
    return {"axes": bags.latent_axes(bags.tf_idf(counts, given["idf"]), LATENT_SIZE)}


def _direction_on_axes(counts: Bags, saved: Arrays) -> Dense:
    vectors = bags.tf_idf(counts, saved["idf"]) @ saved["axes"]
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))


WORD_MEAN = DocumentEncoder(_standardise_embeddings, _mean_embedding, needs_base=True)
NOUN_MEAN = DocumentEncoder(
    _standardise_embeddings, _mean_embedding, nouns_only=True, needs_base=True
)
LATENT = DocumentEncoder(_learn_axes, _direction_on_axes)
