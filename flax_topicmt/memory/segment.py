"""A segment: an immutable set of pairs with an inverted index, one pair a row, shortest first."""

import itertools
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from flax_topicmt.corpus import Example
from flax_topicmt.memory.tokens import digests, tokenise

# A segment is built in memory, so its text is bounded. Its scores then fit the cache too.
SEGMENT_BYTES = 64 * 2**20

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]


class Arrays(NamedTuple):
    """A segment's file, in order. Item i of a ragged array lies from starts[i] to starts[i + 1]."""

    text: NDArray[np.uint8]  # by row: a line of JSON, [source, target, document, labels]
    text_starts: Integers
    order: Integers  # by row: its place in the order of entry
    lengths: Integers  # by row: the number of source tokens, ascending
    norms: Floats  # by row: the Euclidean norm of its word counts
    tokens: Integers  # by row: the source, as positions in `words`
    token_starts: Integers
    words: NDArray[np.uint64]  # the digests of the words, ascending
    postings: Integers  # by word: the rows that hold it, ascending
    counts: Integers  # by word: how often each of those rows holds it
    posting_starts: Integers
    sources: NDArray[np.uint64]  # the digests of the source texts, ascending
    source_rows: Integers  # the row of each


@dataclass(frozen=True, eq=False)
class Segment:
    """The arrays of one file, and the rows that were removed or replaced since it was written."""

    name: str
    arrays: Arrays
    removed: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.arrays.order) - len(self.removed)

    def __iter__(self) -> Iterator[Example]:
        rows = np.argsort(self.arrays.order)
        rows = rows[self.live[rows]]
        for start in range(0, len(rows), 4096):
            yield from self.examples(rows[start : start + 4096])

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        live = np.ones(len(self.arrays.order), bool)
        live[self.removed] = False
        return live

    def without(self, rows: ArrayLike) -> "Segment":
        return replace(self, removed=np.union1d(self.removed, np.asarray(rows, np.int64)))

    def examples(self, rows: Integers) -> list[Example]:
        text, starts = self.arrays.text.data, self.arrays.text_starts
        spans = zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True)
        records = json.loads(b"[" + b",".join([text[start:end] for start, end in spans]) + b"]")
        return [
            Example(source, target, document, tuple(labels))
            for source, target, document, labels in records
        ]

    def rows_of(self, wanted: NDArray[np.uint64]) -> Integers:
        """The live rows whose source has one of the ascending digests, by source and then age."""
        sources = self.arrays.sources
        start, end = sources.searchsorted(wanted[0]), sources.searchsorted(wanted[-1], "right")
        rows = self.arrays.source_rows[start:end][positions(wanted, sources[start:end]) >= 0]
        return rows[self.live[rows]]

    def tokens(self, rows: Integers) -> Integers:
        """The rows' sources as a matrix of positions in `words`, padded with len(words)."""
        lengths = self.arrays.lengths[rows, None]
        steps = np.arange(lengths.max(initial=1))
        tokens = self.arrays.tokens.take(self.arrays.token_starts[rows, None] + steps, mode="clip")
        return np.where(steps < lengths, tokens, len(self.arrays.words))

    def frequencies(self) -> Integers:
        """How many live rows hold each word."""
        arrays = self.arrays
        lengths = arrays.lengths[self.removed]
        starts = _starts(lengths.tolist())
        shifts = np.repeat(arrays.token_starts[self.removed] - starts[:-1], lengths)
        removed = arrays.tokens[np.arange(len(shifts)) + shifts]
        gone = _word_counts(removed, starts, len(arrays.words))
        return np.asarray(np.diff(arrays.posting_starts - gone.indptr))

    def weighted_norms(self, weights: Floats) -> Floats:
        """The norm of each row's word counts, once each word is multiplied by its weight."""
        arrays = self.arrays
        squares = np.square(arrays.counts, dtype=np.float64)
        rows = len(arrays.order)
        return np.sqrt(
            sum_by_row(arrays.postings, squares, arrays.posting_starts, weights**2, rows)
        )


def positions(ascending: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> Integers:
    """Where each wanted digest stands among the ascending ones, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    found = ascending.searchsorted(wanted)
    return np.where(ascending.take(found, mode="clip") == wanted, found, -1)


def sum_by_row(
    postings: Integers, values: Floats, starts: Integers, weights: Floats, rows: int
) -> Floats:
    """For each row, the sum over its postings of their value times their word's weight."""
    matrix = sparse.csc_array((values, postings, starts), shape=(rows, len(weights)))
    matrix.check_format()  # SciPy would follow a damaged file's indices out of bounds.
    return np.asarray(matrix @ weights)


def fits(text_bytes: float) -> bool:
    return text_bytes < SEGMENT_BYTES


def index_examples(examples: Iterable[Example], language: str) -> Iterator[Arrays]:
    """The arrays of as many segments as the stream fills."""
    stream = iter(examples)
    for first in stream:
        yield _fill_segment(itertools.chain([first], stream), language)


def _fill_segment(stream: Iterator[Example], language: str) -> Arrays:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    vocabulary: dict[str, int] = defaultdict(itertools.count().__next__)
    lines, sources, sentences, size = [], [], [], 0
    for example in stream:
        tokens = tokenise(example.source, language)
        sentences.append(array("i", map(vocabulary.__getitem__, tokens)))
        sources.append(example.source)
        lines.append(f"{encode(example)}\n".encode(errors="surrogatepass"))
        size += len(lines[-1])
        if not fits(size):
            break

    order = sorted(range(len(lines)), key=lambda entry: len(sentences[entry]))
    lines, sentences = [lines[entry] for entry in order], [sentences[entry] for entry in order]
    words, renumbered = np.unique(digests(vocabulary), return_inverse=True)
    ids = renumbered.astype(np.int32)[np.frombuffer(b"".join(sentences), np.int32)]
    token_starts = _starts(map(len, sentences))
    counts = _word_counts(ids, token_starts, len(words))
    source_digests = digests(sources)[order]
    source_rows = np.argsort(source_digests, kind="stable").astype(np.int32)
    return Arrays(
        text=np.frombuffer(b"".join(lines), np.uint8),
        text_starts=_starts(map(len, lines)),
        order=np.array(order, np.int32),
        lengths=np.diff(token_starts),
        norms=np.sqrt(np.bincount(counts.indices, counts.data**2, len(lines))),
        tokens=ids,
        token_starts=token_starts,
        words=words,
        postings=counts.indices,
        counts=counts.data.astype(np.min_scalar_type(int(counts.data.max(initial=0)))),
        posting_starts=counts.indptr,
        sources=source_digests[source_rows],
        source_rows=source_rows,
    )


def _starts(lengths: Iterable[int]) -> Integers:
    return np.cumsum([0, *lengths], dtype=np.int32)


def _word_counts(tokens: Integers, starts: Integers, words: int) -> Any:
    """How often each sentence holds each word, as a sparse matrix in columns."""
    shape = (len(starts) - 1, words)
    matrix = sparse.csr_array((np.ones(len(tokens)), tokens, starts), shape=shape)
    matrix.check_format()
    counts = matrix.tocsc()
    counts.sum_duplicates()
    return counts
