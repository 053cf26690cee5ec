"""Retrieve, fine-tune, search and vote."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from flax_topicmt.config import DataConfig, DeviceConfig, Recipe, override
from flax_topicmt.corpus import Example
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble.decoder import Advance, Decoder, Hypothesis
from flax_topicmt.ensemble.lessons import Job
from flax_topicmt.ensemble.members import Member
from flax_topicmt.ensemble.recipes import DEFAULT_METHOD, make_recipe
from flax_topicmt.hosts import join
from flax_topicmt.memory import Memory
from flax_topicmt.model.seq2seq import Params
from flax_topicmt.run import Run
from flax_topicmt.text import segments
from flax_topicmt.translator.choosing import Chooser, Found
from flax_topicmt.translator.lines import Line, as_examples, with_topics
from flax_topicmt.translator.planning import Piece, Planner
from flax_topicmt.translator.retrieval import open_memory
from flax_topicmt.translator.translation import Translation, joined

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# Pieces in flight: the most, and about how many fine-tuning steps they may add up to.
_WINDOW, _WINDOW_STEPS = 2048, 3000
# Up to so many hidden units, decoding is made of small products.
_SMALL_MODEL = 256


class _Task(NamedTuple):
    line: Line
    piece: Piece
    # How many pieces the line has.
    pieces: int


class Translator:
    """Translates with one run and one recipe. Get one from `load`.

    On several hosts, every process makes the same calls and gets all the results.
    """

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
        # The most characters in a line that `stream` takes.
        self.line_limit = DataConfig.line_limit
        self._params = params
        self._planner = Planner(run, recipe, memory)
        self._chooser = Chooser(run, recipe)
        architecture = run.architecture(hardware.dtype)
        self._decoder = Decoder(architecture, params, run.facts.length_ratio, hardware, run.lexicon)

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
        hosts = join(device_settings(config or {}))
        with hosts.jointly("loading"):
            run = Run.open(workdir)
            device, reading, recipe = decoding_settings(run, method, config or {})
            hardware = Hardware(device, small_buffers=run.config.model.hidden <= _SMALL_MODEL)
            paths = [memory] if isinstance(memory, str | os.PathLike) else memory
            opened = open_memory(paths, reading) if paths else None
            params = {m: run.params(m, step) for m in run.trained_members(recipe.members)}
            self = cls(run, params, recipe, hardware, opened)
            self.line_limit = reading.line_limit
            if hosts.count > 1:
                hosts.gather(f"weights, memory and settings {self.fingerprint()[:8]}")
        return self

    def fingerprint(self) -> str:
        """Of the weights, the memory and the settings. It stays the same when the run moves."""
        memory = self._planner.retriever and self._planner.retriever.memory.fingerprint
        settings = self.run.facts, self.members, self.recipe, self.hardware.dtype, memory
        state = hashlib.sha256(repr(settings).encode())
        for leaf in jax.tree.leaves(list(self._params.values())):
            state.update(np.ascontiguousarray(leaf).data)
        return state.hexdigest()

    def translate(
        self, inputs: Iterable[str | Example], labels: Sequence[str] = ()
    ) -> list[Translation]:
        """One result for each input, in order.

        Strings are the lines of a document, which a blank one ends. An `Example` has its own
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
        rest = iter(inputs)
        first = list(islice(rest, 1))
        examples: Iterable[Example] = as_examples(chain(first, rest), labels, self.line_limit)
        examples = list(examples) if isinstance(inputs, Sequence) else examples
        plain_text = all(isinstance(item, str) for item in first)
        lines = with_topics(examples, self.run.topics, bool(labels), plain_text)
        return self.translate_lines(lines, advance, segmented=False)

    def translate_lines(
        self, lines: Iterable[Line], advance: Advance = lambda lines: None, segmented: bool = True
    ) -> Iterator[Translation]:
        """As `stream`, for lines whose topics are settled, and by default of one sentence each."""
        by_sentence = not segmented and self.run.config.text.tokenizer != "tokens"
        tasks = (
            _Task(line, *planned)
            for line in lines
            for planned in self._planner.plan(line, by_sentence)
        )
        steps = len(self.members) * len(self._planner.sets) * self.recipe.adapt.steps
        size = min(max(_WINDOW_STEPS // max(steps, 1), self._decoder.appetite), _WINDOW)
        pieces: list[Translation] = []
        with self.hardware.hosts.jointly("the input"):
            size = sum(self.hardware.hosts.gather("a new input", size))
            while window := list(islice(tasks, size)):
                for task, found in zip(window, self._search(window, advance), strict=True):
                    pieces.append(self._choose(task.piece, found))
                    if len(pieces) == task.pieces:
                        yield self._whole(task.line, pieces)
                        pieces = []

    def _search(self, window: list[_Task], advance: Advance) -> Iterator[Found]:
        """Each piece's beams. The pieces that have jobs are dealt out to the processes."""
        hosts, pieces = self.hardware.hosts, [task.piece for task in window]
        dealt = [piece for piece in pieces if piece.jobs][hosts.index :: hosts.count]
        jobs = [job for piece in dealt for job, _ in piece.jobs]
        lines = sum(1 / task.pieces for task in window)
        found = self._decoder.decode(jobs, self.recipe, lambda share: advance(share * lines))
        if not jobs:
            advance(lines)
        given = repr([(task.piece.text, task.line.labels) for task in window]).encode()
        shares = cycle(map(iter, hosts.gather(f"input {zlib.crc32(given):08x}", found)))
        for piece in pieces:
            own = islice(next(shares), len(piece.jobs)) if piece.jobs else ()
            yield [[list(map(Hypothesis._make, beam)) for beam in beams] for beams in own]

    def _choose(self, piece: Piece, found: Found) -> Translation:
        if any(chain(*found)) or not any(job.pairs for job, _ in piece.jobs):
            return self._chooser.choose(piece, found)
        job = Job(piece.jobs[0][0].sentence)
        found = self._decoder.decode([job], self.recipe, lambda share: None)
        result = self._chooser.choose(piece._replace(jobs=[(job, 1)]), found)
        note = "Every fine-tune diverged, so the base members voted."
        return replace(result, notes=(note, *result.notes))

    def _whole(self, line: Line, pieces: list[Translation]) -> Translation:
        whole = pieces[0]
        if len(pieces) > 1:
            text = segments.join((piece.text for piece in pieces), self.run.target)
            whole = joined(line.example.source, text, pieces)
        if not line.labels:
            return whole
        notes = ("The labels were inferred.",) * line.inferred + whole.notes
        return replace(whole, labels=line.labels, notes=notes)


def device_settings(overrides: Mapping[str, Any]) -> DeviceConfig:
    device = {path: value for path, value in overrides.items() if path.startswith("device.")}
    return override(DeviceConfig(), device, "device")


def decoding_settings(
    run: Run, method: str, overrides: Mapping[str, Any]
) -> tuple[DeviceConfig, DataConfig, Recipe]:
    """Sorts the overrides by section. Of how the run read its files, only the languages count."""
    data = {path: value for path, value in overrides.items() if path.startswith("data.")}
    rest = {path: v for path, v in overrides.items() if not path.startswith(("data.", "device."))}
    languages = DataConfig(source=run.config.data.source, target=run.config.data.target)
    return device_settings(overrides), override(languages, data, "data"), make_recipe(method, rest)
