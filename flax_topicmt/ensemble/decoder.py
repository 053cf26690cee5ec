"""The host loop that feeds padded chunks of members and sentences to the jitted core."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from flax_topicmt import batch
from flax_topicmt.batch import Encoded, HostArray, Ids, bucket
from flax_topicmt.config import AdaptConfig, Recipe
from flax_topicmt.devices import Device, Hardware, shrinking
from flax_topicmt.ensemble.finetune import Lesson, adapt_and_search, search_members
from flax_topicmt.ensemble.lexicon import Lexicon
from flax_topicmt.ensemble.members import Member, stack
from flax_topicmt.model.rows import Rows
from flax_topicmt.model.search import Beams, Shortlist
from flax_topicmt.model.seq2seq import Architecture, Params
from flax_topicmt.text.symbols import RESERVED

Item = TypeVar("Item")
Advance = Callable[[float], object]

# Each member's sentences in one search without fine-tuning.
_SEARCH_BATCH = 64
# A search's shortlist has this many words of the sentence's own for each token of its bucket.
_OWN_WORDS = 4
# A fine-tuned model with its gradients, moments and activations, in copies of its parameters.
_WORKING_COPIES = 6
# The fewest rows in a shortlist. Spare ones go to the lowest ids.
_SHORTLIST = 512


class Job(NamedTuple):
    """A sentence, and the pairs to fine-tune on first, if any."""

    sentence: Encoded
    pairs: tuple[Encoded, ...] = ()
    shortlist: frozenset[int] = frozenset()  # Empty for the whole vocabulary.


class Hypothesis(NamedTuple):
    ids: Ids
    origins: Ids  # The source token that each id attended to most.
    score: float
    cut: bool  # Whether it ran into the length limit.


Beam = list[Hypothesis]


class Shape(NamedTuple):
    """The sizes that decide a compilation. They depend on one job alone."""

    length: int
    pairs: int = 0
    tokens: int | None = None
    words: int = 0


def slices(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _schedule(job: Job, config: AdaptConfig) -> HostArray:
    """The pairs of each step: all of them if they fit a batch, or else shuffled epochs."""
    if len(job.pairs) <= config.batch:
        return np.tile(np.arange(len(job.pairs)), (config.steps, 1))
    random = np.random.default_rng(list(job.sentence.source))
    draws = config.steps * config.batch
    epochs = [random.permutation(len(job.pairs)) for _ in range(math.ceil(draws / len(job.pairs)))]
    return np.concatenate(epochs)[:draws].reshape(config.steps, config.batch)


def _shortlisted(job: Job, beams: list[Beam]) -> Job:
    found = (hypothesis.ids for beam in beams for hypothesis in beam)
    return job._replace(shortlist=frozenset().union(*found, *(pair.target for pair in job.pairs)))


def _shape(job: Job, config: AdaptConfig) -> Shape:
    if not job.pairs:
        return Shape(bucket(job.sentence.source_length, 16, halves=False))
    targets = np.array([pair.target_length for pair in job.pairs])
    longest = int(max(targets.max(), *(pair.source_length for pair in (job.sentence, *job.pairs))))
    pairs = bucket(len(job.pairs), 4, halves=False)
    if job.shortlist:
        words = bucket(RESERVED + len(job.shortlist), _SHORTLIST, halves=False)
        return Shape(bucket(longest, 16), pairs, words=words)
    # The full output layer is half of a step, so it is worth more shapes to spare it padding.
    tokens = int(targets[_schedule(job, config)].sum(axis=1).max())
    grain = 12 * bucket(tokens, 64, halves=False) // 64  # XLA's CPU kernels take rows in twelves.
    return Shape(bucket(longest, 12), pairs, max(math.ceil(tokens / grain), 3) * grain)


class Decoder:
    """Every member's n best translations for each job."""

    def __init__(
        self,
        architecture: Architecture,
        params: Mapping[Member, Params],
        length_ratio: float,
        hardware: Hardware,
        lexicon: Lexicon | None = None,
    ) -> None:
        self.architecture = architecture
        self.members = list(params)
        self._params = dict(params)
        self._ratio = length_ratio
        self._hardware = hardware
        self._lexicon = lexicon
        self._placed: dict[tuple[Device, tuple[Member, ...]], Params] = {}
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(params[self.members[0]]))
        self._chunk = hardware.capacity(_WORKING_COPIES * size)

    @property
    def appetite(self) -> int:
        """How many sentences it takes to keep every device's chunks full, whatever their shapes."""
        return self._hardware.workers * max(8 * (self._chunk // len(self.members)), 1)

    def decode(self, jobs: Sequence[Job], recipe: Recipe, advance: Advance) -> list[list[Beam]]:
        """Beams by job and member. `advance` is told each share of the work as it is done."""
        if not recipe.adapt.shortlist or not any(job.pairs for job in jobs):
            return self._decode(jobs, recipe, advance)
        # One search of each sentence gives its shortlists, and serves its job without pairs.
        plain = {id(job.sentence): Job(job.sentence) for job in jobs}
        first = dict(zip(plain, self._decode([*plain.values()], recipe), strict=True))
        shortlisted = [_shortlisted(job, first[id(job.sentence)]) for job in jobs if job.pairs]
        tuned = iter(self._decode(shortlisted, recipe, advance))
        return [next(tuned) if job.pairs else first[id(job.sentence)] for job in jobs]

    def _decode(
        self, jobs: Sequence[Job], recipe: Recipe, advance: Advance = lambda share: None
    ) -> list[list[Beam]]:
        by_shape = defaultdict(list)
        for index in sorted(range(len(jobs)), key=lambda index: len(jobs[index].sentence.source)):
            by_shape[_shape(jobs[index], recipe.adapt)].append(index)
        beams: list[dict[Member, Beam]] = [{} for _ in jobs]

        def work(device: Device, call: tuple[Shape, tuple[Member, ...], Sequence[int], int]) -> int:
            shape, members, indices, most = call
            chosen = [jobs[index] for index in indices]
            # Few sizes of chunk, so that a short input is not padded to a long one's.
            rows = most if len(chosen) > most // 16 else most // 16
            rows = min(bucket(len(chosen), 1, halves=False), most) if shape.pairs else rows
            found = self._call(device, members, chosen, shape, rows, recipe)
            for member, *arrays in zip(members, *found, strict=True):
                for index, *beam in zip(indices, *arrays, strict=False):
                    beams[index][member] = self._read(jobs[index].sentence, member, *beam)
            return len(members) * len(indices)

        def attempt(chunk: int) -> None:
            if chunk != self._chunk:
                self._placed.clear()
            calls = []
            for shape, indices in by_shape.items():
                for members in map(tuple, slices(self.members, chunk)):
                    most = chunk // len(members) if shape.pairs else _SEARCH_BATCH
                    todo = [i for i in indices if any(m not in beams[i] for m in members)]
                    calls += [(shape, members, part, most) for part in slices(todo, most)]
            for done in self._hardware.map(work, calls):
                advance(done / (len(jobs) * len(self.members)))

        _, self._chunk = shrinking(attempt, self._chunk)
        return [[by_member[member] for member in self.members] for by_member in beams]

    def _call(
        self,
        device: Device,
        members: tuple[Member, ...],
        jobs: list[Job],
        shape: Shape,
        rows: int,
        recipe: Recipe,
    ) -> Beams:
        params = self._place(device, members)
        length = batch.output_limit(shape.length, self._ratio)

        def query(jobs: list[Job], member: Member, rows: int) -> Any:
            sentences = [job.sentence for job in jobs]
            return batch.make_query(sentences, member.direction, rows, shape.length, self._ratio)

        if shape.pairs:
            jobs = jobs + jobs[-1:] * (rows - len(jobs))
            lessons, queries = stack(
                [
                    stack(
                        [
                            (
                                self._lesson(job, member, shape, recipe.adapt),
                                query([job], member, 1),
                            )
                            for job in jobs
                        ]
                    )
                    for member in members
                ]
            )
            settings = self.architecture, recipe.adapt, recipe.search, shape.tokens, length
            found = adapt_and_search(*settings, params, lessons, queries)
        else:
            shortlist = self._shortlist(jobs, rows, shape) if recipe.search.shortlist else None
            queries = stack([query(jobs, m, rows)._replace(shortlist=shortlist) for m in members])
            found = search_members(self.architecture, recipe.search, length, params, queries)
        return Beams(*(leaf.tolist() for leaf in jax.device_get(found)))

    def _shortlist(self, jobs: list[Job], rows: int, shape: Shape) -> Shortlist | None:
        lexicon, size = self._lexicon, _OWN_WORDS * shape.length
        if not lexicon or 2 * (len(lexicon.common) + size) > self.architecture.target_words:
            return None
        source = batch.pad((job.sentence.source for job in jobs), rows, shape.length)
        own: HostArray = lexicon.own_words(source, size)
        return Shortlist(lexicon.common, own, lexicon.sample, lexicon.correction)

    def _place(self, device: Device, members: tuple[Member, ...]) -> Params:
        if (device, members) not in self._placed:
            stacked = stack([self._params[member] for member in members])
            self._placed[device, members] = jax.device_put(stacked, device)
        return self._placed[device, members]

    def _lesson(self, job: Job, member: Member, shape: Shape, config: AdaptConfig) -> Lesson:
        pairs = batch.make_batch(job.pairs, member.direction, shape.pairs, *[shape.length] * 2)
        sentence, words = job.sentence, self.architecture.target_words
        sources = np.append(
            pairs.source, [*sentence.topic.before, *sentence.source, *sentence.topic.after]
        )
        size = RESERVED + (shape.pairs + 1) * shape.length
        source = batch.rows_of(sources, self.architecture.source_words, size)
        if job.shortlist:
            target = batch.rows_of(list(job.shortlist), words, shape.words)
            rows = Rows(source, target, 0 * target.astype(np.float32))
        else:
            rows = Rows(source, batch.rows_of(pairs.target, words, size))
        # A step with room to spare takes the last row, which then is padding.
        schedule: HostArray = np.full((config.steps, min(shape.pairs, config.batch)), -1, np.int32)
        schedule[:, : len(job.pairs)] = _schedule(job, config)
        seed: HostArray = np.uint32(
            zlib.crc32(np.array(sentence.source, "<i4").data, member.entropy)
        )
        return Lesson(pairs, schedule, rows, seed)

    def _read(self, sentence: Encoded, member: Member, *beam: Any) -> Beam:
        limit = batch.output_limit(len(sentence.source), self._ratio)
        hypotheses = []
        for tokens, attended, score in zip(*beam, strict=True):
            # An empty slot, or a fine-tune that diverged, has no finite score.
            if math.isfinite(score):
                ids, origins = batch.read_hypothesis(tokens, attended, sentence, member.direction)
                hypotheses.append(Hypothesis(ids, origins, score, len(ids) + 1 == limit))
        return hypotheses
