"""The batch of each member at each step, as a function of nothing else."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flax_topicmt import batch
from flax_topicmt.batch import Encoded
from flax_topicmt.ensemble.members import Member, stack
from flax_topicmt.model.loss import Batch
from flax_topicmt.model.rows import Rows
from flax_topicmt.run import Run
from flax_topicmt.topics import NO_TOPIC, Method

Indices = NDArray[np.intp]

# Another bucket is another compilation. It has to spare an epoch this many padding tokens, and
# this share of all tokens. Less will do beyond so many hidden units, where a token costs more.
_WORTH_TOKENS, _WORTH_SHARE, _SMALL_MODEL = 25_000, 0.02, 256
# The sampled softmax draws about this many words beyond a batch's own.
_SAMPLED_WORDS = 512
# Tables are cut to a multiple of this many rows.
_ROWS = 32


class Bucket(NamedTuple):
    pairs: Indices
    source_length: int
    target_length: int


def _best_split(pairs: Indices, lengths: Indices) -> tuple[int, Indices, Indices]:
    """The cut by source or target length that saves the most padding: saving, left, right."""
    cuts = []
    for side in lengths:
        order = pairs[np.argsort(side[pairs], kind="stable")]
        rising = np.maximum.accumulate(lengths[:, order], axis=1).sum(axis=0)
        falling = np.maximum.accumulate(lengths[:, order[::-1]], axis=1).sum(axis=0)
        counts = np.arange(1, len(order) + 1)
        areas = rising * counts + np.append((falling * counts)[-2::-1], 0)
        cut = int(areas.argmin())
        cuts.append((int(areas[-1] - areas[cut]), order[: cut + 1], order[cut + 1 :]))
    return max(cuts, key=lambda cut: cut[0])


def make_buckets(pairs: Indices, lengths: Indices, hidden: int = 0) -> list[Bucket]:
    """Few groups of pairs with little padding. `lengths` has a row for each side."""
    worth = max(_WORTH_TOKENS, _WORTH_SHARE * lengths[:, pairs].sum())
    worth /= max(hidden / _SMALL_MODEL, 1)

    def split(pairs: Indices) -> list[Bucket]:
        saving, left, right = _best_split(pairs, lengths)
        if saving < worth:
            return [Bucket(pairs, *lengths[:, pairs].max(axis=1).tolist())]
        return split(left) + split(right)

    return split(pairs)


class Batches:
    """All members meet the same bucket at a step, so they can be stacked; its pairs differ."""

    def __init__(self, run: Run) -> None:
        self._size = run.config.train.batch
        self._source, self._target = run.corpus.ids("source"), run.corpus.ids("target")
        self._topics, self._topic_of = [NO_TOPIC], np.zeros(len(self._source.lengths), np.int32)
        if run.topics.method != Method():
            self._topics, self._topic_of[:] = run.topics.of_training_set(
                run.corpus.examples("train")
            )
        tags = np.array([len(topic.before) + len(topic.after) for topic in self._topics])
        lengths = np.stack([self._source.lengths + tags[self._topic_of], self._target.lengths + 1])
        usable = run.corpus.usable(run.config.text.max_length)
        self.buckets = make_buckets(usable, lengths, run.config.model.hidden)
        self._epoch = [
            (number, start)
            for number, bucket in enumerate(self.buckets)
            for start in range(0, len(bucket.pairs), self._size)
        ]

        self._words = run.architecture().source_words, run.target.size
        self._sampled = run.config.train.softmax == "sampled"
        self._weights = (np.bincount(self._target.ids, minlength=run.target.size) + 1) ** 0.75
        self._order = lru_cache(4)(self._shuffle_epoch)
        self._pairs = lru_cache(len(run.members) * len(self.buckets))(self._shuffle_bucket)
        # One number of rows for each bucket, so that it compiles once.
        self._rows = [self._usual_rows(number) for number in range(len(self.buckets))]

    def _shuffle_epoch(self, epoch: int) -> Indices:
        return np.random.default_rng(epoch).permutation(len(self._epoch))

    def _shuffle_bucket(self, member: Member, epoch: int, number: int) -> Indices:
        random = np.random.default_rng([member.entropy, epoch, number])
        return random.permutation(self.buckets[number].pairs)

    def _batch(self, member: Member, epoch: int, number: int, start: int) -> Batch:
        pairs = [
            Encoded(self._source[pair], self._target[pair], self._topics[self._topic_of[pair]])
            for pair in self._pairs(member, epoch, number)[start : start + self._size].tolist()
        ]
        return batch.make_batch(pairs, member.direction, self._size, *self.buckets[number][1:])

    def _usual_rows(self, number: int) -> Indices:
        trials = (self._batch(Member("ff", seed), 0, number, 0) for seed in range(4))
        words = np.max([batch.distinct_words(pairs) for pairs in trials], axis=0)
        sizes = _ROWS * np.ceil((1.05 * words + 2 * np.sqrt(words)) / _ROWS)
        return np.array(sizes, np.intp)

    def at(self, step: int, members: Sequence[Member]) -> tuple[Batch, Rows]:
        epoch, place = divmod(step, len(self._epoch))
        number, start = self._epoch[self._order(epoch)[place]]
        batches = [self._batch(member, epoch, number, start) for member in members]
        sizes, needed = self._rows[number], np.max([*map(batch.distinct_words, batches)], axis=0)
        while any(sizes < needed):
            sizes = 2 * sizes

        def rows(member: Member, pairs: Batch) -> Rows:
            exact = batch.exact_rows(pairs, self._words, sizes.tolist())
            if not self._sampled:
                return exact
            random = np.random.default_rng([member.entropy, step])
            return batch.with_sample(exact, pairs, self._weights, sizes[1] + _SAMPLED_WORDS, random)

        return stack(batches), stack(list(map(rows, members, batches)))
