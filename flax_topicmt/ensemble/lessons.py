"""A job as arrays for the jitted core, in one of a few shapes."""

import math
import zlib
from itertools import chain
from typing import NamedTuple

import numpy as np

from flax_topicmt import batch
from flax_topicmt.batch import Encoded, HostArray, bucket
from flax_topicmt.config import AdaptConfig
from flax_topicmt.ensemble.finetune import Lesson
from flax_topicmt.ensemble.members import Member
from flax_topicmt.model.rows import Rows
from flax_topicmt.model.seq2seq import Architecture
from flax_topicmt.text.symbols import RESERVED

# The fewest rows in a shortlist. Spare ones go to the lowest ids.
_SHORTLIST = 512
# A fine-tune of more steps is worth more compilations, to spare it padding.
_FEW_STEPS = 10


class Job(NamedTuple):
    """A sentence, and the pairs to fine-tune on first, if any."""

    sentence: Encoded
    pairs: tuple[Encoded, ...] = ()
    shortlist: frozenset[int] = frozenset()  # Empty for the whole vocabulary.


class Shape(NamedTuple):
    """The sizes that decide a compilation. They depend on one job alone."""

    length: int
    pairs: int = 0
    rows: int = 0  # Of each embedding table.
    words: int = 0  # In the shortlist.
    tokens: int | None = None  # A bound on a step's target tokens.


def _schedule(job: Job, config: AdaptConfig) -> HostArray:
    """The pairs of each step: all of them if they fit a batch, or else shuffled epochs."""
    if len(job.pairs) <= config.batch:
        return np.tile(np.arange(len(job.pairs)), (config.steps, 1))
    random = np.random.default_rng(list(job.sentence.source))
    draws = config.steps * config.batch
    epochs = [random.permutation(len(job.pairs)) for _ in range(math.ceil(draws / len(job.pairs)))]
    return np.concatenate(epochs)[:draws].reshape(config.steps, config.batch)


def _source_words(job: Job) -> set[int]:
    sides = ((x.topic.before, x.source, x.topic.after) for x in (job.sentence, *job.pairs))
    return set().union(*chain.from_iterable(sides))


def shape_of(job: Job, config: AdaptConfig) -> Shape:
    if not job.pairs:
        return Shape(bucket(job.sentence.source_length, 16, halves=False))
    targets = np.array([pair.target_length for pair in job.pairs])
    longest = int(max(targets.max(), *(pair.source_length for pair in (job.sentence, *job.pairs))))
    is_brief = bool(job.shortlist) and config.steps <= _FEW_STEPS
    length = bucket(longest, 16 if is_brief else 12)
    pairs = bucket(len(job.pairs), 4, halves=False)
    if pairs >= config.batch and not is_brief:
        sixth = length // 6
        length = sixth * math.ceil(longest / sixth)
    distinct = max(len(_source_words(job)), len(set().union(*(pair.target for pair in job.pairs))))
    rows = min(RESERVED + (pairs + 1) * length, bucket(RESERVED + distinct, 2048, halves=False))
    words = bucket(RESERVED + len(job.shortlist), _SHORTLIST, not is_brief) if job.shortlist else 0
    if job.shortlist and pairs < config.batch:
        return Shape(length, pairs, rows, words)
    # Here the output layer is a large part of a step, so padding is left out of it.
    tokens = int(targets[_schedule(job, config)].sum(axis=1).max())
    grain = 12 * bucket(tokens, 64, halves=False) // 64  # XLA's CPU kernels take rows in twelves.
    return Shape(length, pairs, rows, words, max(math.ceil(tokens / grain), 3) * grain)


def make_lesson(
    job: Job, member: Member, shape: Shape, config: AdaptConfig, architecture: Architecture
) -> Lesson:
    pairs = batch.make_batch(job.pairs, member.direction, shape.pairs, shape.length, shape.length)
    source = batch.rows_of(list(_source_words(job)), architecture.source_words, shape.rows)
    if job.shortlist:
        target = batch.rows_of(list(job.shortlist), architecture.target_words, shape.words)
        rows = Rows(source, target, target)
    else:
        rows = Rows(source, batch.rows_of(pairs.target, architecture.target_words, shape.rows))
    # A step with room to spare takes the last row, which then is padding.
    schedule: HostArray = np.full((config.steps, min(shape.pairs, config.batch)), -1, np.int32)
    schedule[:, : len(job.pairs)] = _schedule(job, config)
    seed = zlib.crc32(np.array(job.sentence.source, "<i4").data, member.entropy)
    key: HostArray = np.uint32(seed)
    return Lesson(pairs, schedule, rows, key)
