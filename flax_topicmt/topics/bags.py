"""Documents as bags of words, and what is learned from them before training."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from flax_topicmt.corpus import Example

Bags: TypeAlias = sparse.csr_array  # Documents by words.
Dense = NDArray[np.float32]


def document_key(example: Example) -> str:
    """A sentence outside any document is a document of its own."""
    return example.document or "\n" + example.source


def count_words(
    examples: Iterable[Example], encode: Callable[[str], Sequence[int]], words: int
) -> tuple[dict[str, int], Bags]:
    """The row of each document, and its counts. A document's sentences need not be adjacent."""
    rows: dict[str, int] = {}
    bags = Bags((0, words), dtype=np.float32)
    stream = iter(examples)
    while block := list(islice(stream, 100_000)):
        ids = [encode(example.source) for example in block]
        owners = [rows.setdefault(document_key(example), len(rows)) for example in block]
        places = np.repeat(owners, list(map(len, ids))), np.fromiter(chain(*ids), np.int64)
        bags.resize((len(rows), words))
        bags += Bags((np.ones(len(places[0]), np.float32), places), shape=bags.shape)
    return rows, bags


def _scale_rows(bags: Bags, divisors: Dense) -> Bags:
    return Bags(sparse.diags_array(1 / np.maximum(divisors, 1e-9)) @ bags)


def frequencies(bags: Bags) -> Bags:
    return _scale_rows(bags, bags.sum(axis=1))


def inverse_document_frequency(bags: Bags) -> Dense:
    holders = np.bincount(bags.indices, minlength=bags.shape[1])
    return np.asarray(np.log((1 + bags.shape[0]) / (0.5 + holders), dtype=np.float32))


def tf_idf(bags: Bags, idf: Dense) -> Bags:
    """Rows of length 1, with counts damped by a logarithm."""
    weighted = Bags(bags.log1p() * idf)
    return _scale_rows(weighted, np.sqrt(weighted.power(2).sum(axis=1)))


def latent_axes(weighted: Bags, size: int) -> Dense:
    """Latent semantic analysis: the words' coordinates on the main axes of the documents.

    A randomised SVD (Halko et al., 2011), which also serves corpora of fewer documents than axes.
    """
    axes = np.random.default_rng(0).standard_normal((weighted.shape[1], 2 * size), np.float32)
    for _ in range(3):
        axes, _ = np.linalg.qr(weighted.T @ (weighted @ axes))
    projected = weighted @ axes
    _, rotation = np.linalg.eigh(projected.T @ projected)
    main = np.flip(rotation, axis=1)[:, : min(size, weighted.shape[0])]
    return np.asarray(axes @ main, np.float32)


def label_centroids(weighted: Bags, membership: Bags) -> Dense:
    """Words by labels: the direction of each label's documents."""
    sums = (weighted.T @ membership).toarray()
    return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=0), 1e-9), np.float32)
