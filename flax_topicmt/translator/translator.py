"""Retrieve, fine-tune, search and vote."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, Self

from flax_topicmt.batch import Encoded
from flax_topicmt.config import DataConfig, DeviceConfig, Recipe, override
from flax_topicmt.corpus import Example
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble import selection
from flax_topicmt.ensemble.decoder import Decoder, Hypothesis, Job
from flax_topicmt.ensemble.members import Member
from flax_topicmt.ensemble.pool import Candidate, make_pool
from flax_topicmt.ensemble.recipes import DEFAULT_METHOD, make_recipe, retrieval_sets
from flax_topicmt.memory import Match, Memory
from flax_topicmt.model.seq2seq import Params
from flax_topicmt.run import Run
from flax_topicmt.text import segments
from flax_topicmt.text.symbols import UNKNOWN
from flax_topicmt.translator.lines import Line, as_examples, with_topics
from flax_topicmt.translator.retrieval import Retriever, open_memory
from flax_topicmt.translator.translation import Translation

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Advance = Callable[[float], object]

# A sentence a little longer than any in training still does better whole than in halves.
_LENGTH_SLACK = 1.25
# Lines in flight: the most, and about how many fine-tuning steps they may add up to.
_WINDOW, _WINDOW_STEPS = 2048, 20_000


class _Piece(NamedTuple):
    """Text that is translated in one go."""

    text: str
    jobs: list[tuple[Job, int]]  # Each with the number of retrieval sets that it stands for.
    similar: list[Match]
    stored: Example | None = None


class Translator:
    """Translates with one run and one recipe. Get one from `load`."""

    def __init__(
        self,
        run: Run,
        params: Mapping[Member, Params],
        recipe: Recipe,
        hardware: Hardware,
        memory: Memory | None = None,
    ) -> None:
        self.run, self.recipe, self.hardware = run, recipe, hardware
        self.members = list(params)
        self._sets = retrieval_sets(recipe.adapt)
        self._retriever = Retriever(run, memory) if self._sets or recipe.reuse else None
        architecture = run.architecture(hardware.dtype)
        self._decoder = Decoder(architecture, params, run.facts.length_ratio, hardware)
        self._longest = math.ceil(_LENGTH_SLACK * run.facts.longest_source)

    @classmethod
    def load(
        cls,
        workdir: str | os.PathLike[str],
        method: str = DEFAULT_METHOD,
        *,
        memory: Paths = (),
        step: int | str = "best",
        config: Mapping[str, Any] | None = None,
    ) -> Self:
        """Opens a run.

        Args:
            workdir: the run's directory.
            method: "base", "adapt", "armt" or "fast".
            memory: indexes or files of pairs, in place of the run's training set.
            step: the checkpoint: "best", "latest" or a step.
            config: settings by the names of `--config.NAME`, such as {"adapt.steps": 10}.
        """
        run = Run.open(workdir)
        device, reading, recipe = decoding_settings(run, method, config or {})
        hardware = Hardware(device)
        paths = [memory] if isinstance(memory, str | os.PathLike) else memory
        opened = open_memory(paths, reading) if paths else None
        params = {m: run.params(m, step) for m in run.trained_members(recipe.members)}
        return cls(run, params, recipe, hardware, opened)

    def translate(
        self, inputs: Iterable[str | Example], labels: Sequence[str] = ()
    ) -> list[Translation]:
        """One result for each input, in order.

        Strings are the sentences of a document, which a blank one ends. An `Example` has its own
        document and labels. `labels` apply to every input.
        """
        return list(self.stream(inputs, labels))

    def stream(
        self,
        inputs: Iterable[str | Example],
        labels: Sequence[str] = (),
        advance: Advance = lambda lines: None,
    ) -> Iterator[Translation]:
        """As `translate`, but as the results come. `advance` is told of each fraction of a line."""
        inputs = [inputs] if isinstance(inputs, str | Example) else inputs
        labels = [labels] if isinstance(labels, str) else labels
        self.run.topics.check(labels)
        lines = with_topics(as_examples(inputs, labels), self.run.topics, bool(labels))
        return self.translate_lines(lines, advance)

    def translate_lines(
        self, lines: Iterable[Line], advance: Advance = lambda lines: None
    ) -> Iterator[Translation]:
        """As `stream`, for lines whose topics are settled."""
        steps = len(self.members) * len(self._sets) * self.recipe.adapt.steps
        size = min(max(_WINDOW_STEPS // max(steps, 1), self.hardware.workers), _WINDOW)
        lines = iter(lines)
        while window := list(islice(lines, size)):
            yield from self._translate_window(window, advance)

    def _translate_window(self, lines: list[Line], advance: Advance) -> Iterator[Translation]:
        plans = [self._plan(line) for line in lines]
        jobs = [job for plan in plans for piece in plan for job, _ in piece.jobs]
        found = iter(self._decoder.decode(jobs, self.recipe, lambda x: advance(x * len(lines))))
        if not jobs:
            advance(len(lines))
        for line, plan in zip(lines, plans, strict=True):
            pieces = [self._choose(piece, list(islice(found, len(piece.jobs)))) for piece in plan]
            whole = pieces[0] if len(pieces) == 1 else self._join(line, pieces)
            notes = ("The labels were inferred.",) * line.inferred + whole.notes
            yield replace(whole, labels=line.labels, notes=notes)

    def _plan(self, line: Line) -> list[_Piece]:
        text = line.example.source
        if text and self._stored(text, line):
            return [self._piece(text, line)]
        pieces = segments.pieces(text, lambda p: len(self.run.source.encode(p)) <= self._longest)
        return [self._piece(piece, line) for piece in pieces]

    def _stored(self, text: str, line: Line) -> Example | None:
        if self._retriever and self.recipe.reuse:
            return self._retriever.memory.lookup(text, line.example.labels)
        return None

    def _piece(self, text: str, line: Line) -> _Piece:
        if stored := self._stored(text, line):
            return _Piece(text, [], [Match(stored, 1.0)], stored)
        sentence = Encoded(self.run.source.encode(text), (), line.topic)
        if not sentence.source:
            return _Piece(text, [], [])
        if not (self._retriever and self._sets):
            return _Piece(text, [(Job(sentence), 1)], [])
        sets, similar = self._retriever.retrieve(text, self._sets)
        jobs = [
            (Job(sentence, tuple(self._retriever.encode(pair, line) for pair in pairs)), count)
            for pairs, count in sets.items()
        ]
        return _Piece(text, jobs, similar)

    def _text(self, hypothesis: Hypothesis, source: str) -> str:
        def copy(position: int) -> str:
            return self.run.source.split(source)[hypothesis.origins[position]]

        return self.run.target.decode(hypothesis.ids, copy)

    def _choose(self, piece: _Piece, found: list[list[list[Hypothesis]]]) -> Translation:
        """`found` has the beams by job and member."""
        if piece.stored:
            text = self.run.target.normalize(piece.stored.target)
            pool = [Candidate(text, (0.0,))]
            return Translation(piece.text, text, 1, 1.0, pool, piece.similar, from_memory=True)

        beams, cut = [], set()
        for (_, count), by_member in zip(piece.jobs, found, strict=True):
            for beam in by_member:
                texts = [(self._text(hypothesis, piece.text), hypothesis) for hypothesis in beam]
                beams += [[(text, hypothesis.score) for text, hypothesis in texts]] * count
                cut |= {text for text, hypothesis in texts if hypothesis.cut}
        pool = make_pool(beams)
        if not pool:
            return self._without_candidates(piece)
        pool = selection.rank(pool, self.recipe.select)
        best = pool[0]
        notes = self._notes(piece)
        if best.text in cut:
            notes += ("The translation reached the length limit, and may be unfinished.",)
        if lost := sum(not beam for beam in beams):
            notes += (f"{lost} fine-tunes diverged and did not vote.",)
        share = best.votes / len(beams)
        return Translation(
            piece.text, best.text, best.votes, share, pool, piece.similar, notes=notes
        )

    def _without_candidates(self, piece: _Piece) -> Translation:
        if not any(job.pairs for job, _ in piece.jobs):
            note = "The model gave no translation, so the source is copied."
            return Translation(piece.text, " ".join(piece.text.split()), notes=(note,))
        job = Job(piece.jobs[0][0].sentence)
        found = self._decoder.decode([job], self.recipe, lambda share: None)
        result = self._choose(piece._replace(jobs=[(job, 1)]), found)
        return replace(result, notes=("Every fine-tune diverged, so the base members voted.",))

    def _notes(self, piece: _Piece) -> tuple[str, ...]:
        """Murakami's two causes of failure."""
        notes, unknown = [], []
        if self._retriever and self._sets:
            unknown = self._retriever.memory.unknown_words(piece.text)
            if not any(job.pairs for job, _ in piece.jobs):
                notes.append("No similar sentence was found, so the base members voted.")
        elif UNKNOWN in (ids := piece.jobs[0][0].sentence.source):
            words = self.run.source.split(piece.text)
            unknown = [word for word, id in zip(words, ids, strict=True) if id == UNKNOWN]
        return (*notes, f"Unknown words: {' '.join(unknown)}") if unknown else tuple(notes)

    def _join(self, line: Line, pieces: list[Translation]) -> Translation:
        """A line is as sure as its least sure piece."""
        if not pieces:
            return Translation(line.example.source)
        text = segments.join((piece.text for piece in pieces), self.run.target)
        weakest = min(pieces, key=lambda piece: piece.share)
        score = sum(piece.candidates[0].score for piece in pieces if piece.candidates)
        return Translation(
            line.example.source,
            text,
            weakest.votes,
            weakest.share,
            [Candidate(text, (score,) * weakest.votes)] if weakest.votes else [],
            sorted((m for piece in pieces for m in piece.similar), key=lambda match: -match.score),
            from_memory=all(piece.from_memory for piece in pieces),
            notes=tuple(dict.fromkeys(note for piece in pieces for note in piece.notes)),
            pieces=tuple(pieces),
        )


def decoding_settings(
    run: Run, method: str, overrides: Mapping[str, Any]
) -> tuple[DeviceConfig, DataConfig, Recipe]:
    """Sorts the overrides by section. Of how the run read its files, only the languages count."""
    device = {path: value for path, value in overrides.items() if path.startswith("device.")}
    data = {path: value for path, value in overrides.items() if path.startswith("data.")}
    rest = {path: value for path, value in overrides.items() if path not in device | data}
    languages = DataConfig(source=run.config.data.source, target=run.config.data.target)
    return (
        override(DeviceConfig(), device, "device"),
        override(languages, data, "data"),
        make_recipe(method, rest),
    )
