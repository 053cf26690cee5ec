"""The only place where sentences become arrays: direction, tags, buckets and padding."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.model.loss import Batch
from flax_topicmt.model.rows import Rows
from flax_topicmt.model.search import Query
from flax_topicmt.text.symbols import END, PAD, RESERVED
from flax_topicmt.topics import Topic

Item = TypeVar("Item")
Ids = Sequence[int]
# NumPy arrays, which a jitted function takes wherever it names JAX's.
HostArray = Any


class Encoded(NamedTuple):
    """A sentence or a pair, in reading order and without tags or END."""

    source: Ids
    target: Ids
    topic: Topic

    @property
    def source_length(self) -> int:
        return len(self.topic.before) + len(self.source) + len(self.topic.after)

    @property
    def target_length(self) -> int:
        return len(self.target) + 1


def bucket(size: int, smallest: int, halves: bool = True) -> int:
    """The next of 8, 12, 16, 24, 32, ..., or of the powers of two. Few sizes compile few times."""
    power = 1 << (max(size, smallest) - 1).bit_length()
    return power * 3 // 4 if halves and max(size, smallest) <= power * 3 // 4 else power


def slices(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _read(ids: Ids, way: str) -> Ids:
    return ids[::-1] if way == "r" else ids


def pad(sequences: Iterable[Ids], rows: int, length: int) -> HostArray:
    padded = np.full((rows, length), PAD, np.int32)
    for row, ids in zip(padded, sequences, strict=False):
        row[: len(ids)] = ids
    return padded


def _sources(
    sentences: Sequence[Encoded], direction: str, rows: int, length: int
) -> tuple[HostArray, HostArray]:
    """Ids and topic vectors. Tags are added after any reversal."""
    ids = ([*s.topic.before, *_read(s.source, direction[0]), *s.topic.after] for s in sentences)
    vectors = np.zeros((rows, len(sentences[0].topic.vector)), np.float32)
    vectors[: len(sentences)] = [sentence.topic.vector for sentence in sentences]
    return pad(ids, rows, length), vectors


def make_batch(
    pairs: Sequence[Encoded], direction: str, rows: int, source_length: int, target_length: int
) -> Batch:
    source, topic = _sources(pairs, direction, rows, source_length)
    targets = ([*_read(pair.target, direction[1]), END] for pair in pairs)
    return Batch(source, pad(targets, rows, target_length), topic)


def output_limit(source_length: int, ratio: float) -> int:
    """Room for a translation, where targets are `ratio` times as long as sources on average."""
    return math.ceil(2 * ratio * source_length) + 12


def make_query(
    sentences: Sequence[Encoded], direction: str, rows: int, length: int, ratio: float
) -> Query:
    source, topic = _sources(sentences, direction, rows, length)
    words = ([0] * len(s.topic.before) + [1] * len(s.source) for s in sentences)
    limits = ([output_limit(len(sentence.source), ratio)] for sentence in sentences)
    return Query(source, topic, pad(words, rows, length) == 1, pad(limits, rows, 1)[:, 0])


def read_hypothesis(
    tokens: list[int], attended: list[int], sentence: Encoded, direction: str
) -> tuple[Ids, Ids]:
    """Undoes the direction: the target ids, and the source token that each attended to."""
    end, tags = tokens.index(END), len(sentence.topic.before)
    places = _read(range(len(sentence.source)), direction[0])
    origins = [places[position - tags] for position in attended[:end]]
    return _read(tokens[:end], direction[1]), _read(origins, direction[1])


def distinct_words(batch: Batch) -> tuple[int, int]:
    """Numbers of rows that hold the source words and the target words."""
    return RESERVED + len(np.unique(batch.source)), RESERVED + len(np.unique(batch.target))


def _needed(ids: HostArray, words: int) -> NDArray[np.bool_]:
    needed = np.zeros(words, bool)
    needed[:RESERVED] = needed[ids] = True
    return needed


def rows_of(ids: HostArray, words: int, size: int) -> HostArray:
    """The ids and the reserved ones, filled up to `size` with others."""
    return np.sort(np.argsort(~_needed(ids, words), kind="stable")[:size]).astype(np.int32)


def exact_rows(batch: Batch, words: Sequence[int], sizes: Sequence[int]) -> Rows:
    """`words` and `sizes` are the vocabularies' and the rows' numbers, source first."""
    source, target = map(rows_of, (batch.source, batch.target), words, sizes)
    return Rows(source, target)


def with_sample(
    rows: Rows, batch: Batch, weights: NDArray[np.floating], size: int, random: np.random.Generator
) -> Rows:
    """For a sampled softmax: over the batch's target words, and others drawn by weight.

    This is priority sampling (Duffield et al., 2007): it draws a fixed number without replacement,
    and a sum weighted by exp(correction) is unbiased.
    """
    if size >= len(weights):
        return rows
    weights = np.where(_needed(batch.target, len(weights)), np.inf, weights)
    priorities = weights / (1 - random.random(len(weights)))
    order = np.argpartition(-priorities, size)
    output: HostArray = np.sort(order[:size]).astype(np.int32)
    chances = np.minimum(weights[output] / priorities[order[size]], 1)
    correction: HostArray = -np.log(chances, dtype=np.float32)
    return rows._replace(output=output, correction=correction)
