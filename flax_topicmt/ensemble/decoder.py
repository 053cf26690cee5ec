"""The host loop that feeds padded chunks of members and sentences to the jitted core."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import jax

from flax_topicmt import batch
from flax_topicmt.batch import Encoded, Ids, bucket, slices
from flax_topicmt.config import Recipe
from flax_topicmt.devices import Device, Hardware, shrinking
from flax_topicmt.ensemble import rescoring
from flax_topicmt.ensemble.finetune import adapt_and_search, search_members
from flax_topicmt.ensemble.lessons import Job, Shape, make_lesson, shape_of
from flax_topicmt.ensemble.lexicon import Lexicon
from flax_topicmt.ensemble.members import Member, stack
from flax_topicmt.ensemble.rescoring import Group, Scored, Tokens
from flax_topicmt.model.search import Beams, Query
from flax_topicmt.model.seq2seq import Architecture, Params

Advance = Callable[[float], object]

# Each member's sentences in one search without fine-tuning, on a CPU and elsewhere, and in the
# search of a short input.
_CPU_BATCH, _ACCELERATOR_BATCH, _SHORT_BATCH = 24, 128, 4
# Each member's groups of candidates in a call that rescores, for each model that a chunk holds.
_RESCORING_BATCH = 6
# A fine-tune's memory: copies of the weights, and bytes for each logit of a step.
_WORKING_COPIES, _LOGIT_BYTES = 3, 10
# The share of a device's memory in which weights wait for later calls.
_RESIDENT_SHARE = 1 / 3


class Hypothesis(NamedTuple):
    ids: Ids
    origins: Ids  # The source token that each id attended to most.
    score: float
    cut: bool  # Whether it ran into the length limit.
    rescored: float | None = None


Beam = list[Hypothesis]


def _shortlisted(job: Job, beams: list[Beam]) -> Job:
    found = (hypothesis.ids for beam in beams for hypothesis in beam)
    return job._replace(shortlist=frozenset().union(*found, *(pair.target for pair in job.pairs)))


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
        self._batch = _CPU_BATCH if hardware.on_cpu else _ACCELERATOR_BATCH
        self._placed: dict[Device, dict[tuple[Member, ...], Params]] = defaultdict(dict)
        self._size = sum(leaf.nbytes for leaf in jax.tree.leaves(params[self.members[0]]))
        # The most models in a call. It falls when memory runs out.
        self._chunk = self._capacity(logits=0)

    def _capacity(self, logits: int) -> int:
        each = _WORKING_COPIES * self._size + _LOGIT_BYTES * logits
        return self._hardware.capacity(each / (1 - _RESIDENT_SHARE))

    @property
    def appetite(self) -> int:
        """How many sentences it takes to keep every device's chunks full, whatever their shapes."""
        return self._hardware.workers * max(8 * (self._chunk // len(self.members)), 1)

    def decode(self, jobs: Sequence[Job], recipe: Recipe, advance: Advance) -> list[list[Beam]]:
        """Beams by job and member. `advance` is told each share of the work as it is done."""
        beams = self._find(jobs, recipe, advance)
        return self._rescore(jobs, beams, recipe) if recipe.rescore else beams

    def _find(self, jobs: Sequence[Job], recipe: Recipe, advance: Advance) -> list[list[Beam]]:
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
        # The longest go first, so that the workers finish together.
        for index in sorted(range(len(jobs)), key=lambda index: -len(jobs[index].sentence.source)):
            by_shape[shape_of(jobs[index], recipe.adapt)].append(index)
        beams: list[dict[Member, Beam]] = [{} for _ in jobs]

        def work(device: Device, call: tuple[Shape, tuple[Member, ...], Sequence[int], int]) -> int:
            shape, members, indices, most = call
            chosen = [jobs[index] for index in indices]
            # Few sizes of chunk, so that a short input is not padded to a long one's.
            rows = most if len(chosen) > _SHORT_BATCH else _SHORT_BATCH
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
                tokens = shape.tokens or shape.pairs * shape.length
                words = shape.words or self.architecture.target_words
                models = min(chunk, self._capacity(tokens * words))
                for members in map(tuple, slices(self.members, models)):
                    most = models // len(members) if shape.pairs else self._batch
                    todo = [i for i in indices if any(m not in beams[i] for m in members)]
                    calls += [(shape, members, part, most) for part in slices(todo, most)]
            calls.sort(key=lambda call: call[1])  # So that weights seldom change places.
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
        params, adapt = self._place(device, members), recipe.adapt
        length = batch.output_limit(shape.length, self._ratio)

        if shape.pairs:
            jobs = jobs + jobs[-1:] * (rows - len(jobs))
            lesson = partial(make_lesson, shape=shape, config=adapt, architecture=self.architecture)
            lessons = stack([stack([lesson(job, member) for job in jobs]) for member in members])
            queries = self._queries([job.sentence for job in jobs], members, rows, shape.length)
            queries = jax.tree.map(lambda leaf: leaf[:, :, None], queries)
            settings = self.architecture, adapt, recipe.search, shape.tokens, length
            found = adapt_and_search(*settings, params, lessons, queries)
        else:
            sentences = [job.sentence for job in jobs]
            queries = self._queries(sentences, members, rows, shape.length, recipe.search.shortlist)
            found = search_members(self.architecture, recipe.search, length, params, queries)
        return Beams(*(leaf.tolist() for leaf in jax.device_get(found)))

    def _rescore(
        self, jobs: Sequence[Job], beams: list[list[Beam]], recipe: Recipe
    ) -> list[list[Beam]]:
        groups = rescoring.groups_of(jobs, ([h.ids for h in chain(*own)] for own in beams))
        judges, shortlisted = self.members[: rescoring.JUDGES], recipe.search.shortlist

        def work(device: Device, call: tuple[tuple[Member, ...], Sequence[Group], int]) -> Scored:
            members, part, rows = call
            padded = [*part, *[part[-1]] * (rows - len(part))]
            sentences = [group.sentence for group in padded]
            queries = self._queries(sentences, members, rows, part[0].length, shortlisted)
            params = self._place(device, members)
            return rescoring.judge(self.architecture, members, params, queries, padded, len(part))

        def attempt(chunk: int) -> list[Scored]:
            rows = min(_RESCORING_BATCH * chunk, self._batch)
            by_length = groupby(groups, key=lambda group: group.length)
            parts = [part for _, alike in by_length for part in slices(list(alike), rows)]
            calls = [(tuple(members), p, rows) for members in slices(judges, chunk) for p in parts]
            return list(self._hardware.map(work, calls))

        results, self._chunk = shrinking(attempt, self._chunk)
        means: dict[tuple[int, Tokens], float] = defaultdict(float)
        for group, ids, score in chain(*results):
            means[id(group.sentence), ids] += score / len(judges)

        def rescored(job: Job, beam: Beam) -> Beam:
            return [h._replace(rescored=means[id(job.sentence), tuple(h.ids)]) for h in beam]

        return [[rescored(job, beam) for beam in own] for job, own in zip(jobs, beams, strict=True)]

    def _queries(
        self,
        sentences: list[Encoded],
        members: tuple[Member, ...],
        rows: int,
        length: int,
        shortlisted: bool = False,
    ) -> Query:
        shortlist = None
        if shortlisted and self._lexicon:
            source = batch.pad((sentence.source for sentence in sentences), rows, length)
            shortlist = self._lexicon.shortlist(source, self.architecture.target_words)
        queries = (
            batch.make_query(sentences, m.direction, rows, length, self._ratio) for m in members
        )
        return stack([query._replace(shortlist=shortlist) for query in queries])

    def _place(self, device: Device, members: tuple[Member, ...]) -> Params:
        """The members' stacked weights. Those that came first make room for them."""
        placed = self._placed[device]
        if members not in placed:
            room = _RESIDENT_SHARE * self._hardware.memory / self._size - len(members)
            while placed and sum(map(len, list(placed))) > room:
                del placed[next(iter(placed))]
            placed[members] = jax.device_put(stack([self._params[m] for m in members]), device)
        return placed[members]

    def _read(self, sentence: Encoded, member: Member, *beam: Any) -> Beam:
        limit = batch.output_limit(len(sentence.source), self._ratio)
        hypotheses = []
        for tokens, attended, score in zip(*beam, strict=True):
            # An empty slot, or a fine-tune that diverged, has no finite score.
            if math.isfinite(score):
                ids, origins = batch.read_hypothesis(tokens, attended, sentence, member.direction)
                hypotheses.append(Hypothesis(ids, origins, score, len(ids) + 1 == limit))
        return hypotheses
