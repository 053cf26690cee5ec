"""A run put to a test set: which lines count, their references, and their translations."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from flax_topicmt.config import DataConfig
from flax_topicmt.corpus import Example, read_input, read_lines
from flax_topicmt.errors import InputError
from flax_topicmt.experiments import saved
from flax_topicmt.experiments.systems import Benchmark, Record, System, check_lengths
from flax_topicmt.memory import Memory
from flax_topicmt.metrics import habits
from flax_topicmt.metrics.conventions import Conventions
from flax_topicmt.progress import progress_bar
from flax_topicmt.run import Run
from flax_topicmt.translator import Translator
from flax_topicmt.translator.lines import Line, with_topics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decoding:
    """The arguments of `Translator.load`, and a folder that keeps the details."""

    method: str = "base"
    settings: Mapping[str, Any] = field(default_factory=dict)
    step: str = "best"
    memory: Sequence[Path] = ()
    folder: Path | None = None

    @property
    def applied(self) -> dict[str, Any]:
        """The settings. With those of fine-tuning, base would be no baseline."""
        ignored = "adapt." if self.method == "base" else ()
        return {name: v for name, v in self.settings.items() if not name.startswith(ignored)}


class Decoded(NamedTuple):
    name: str
    records: list[Record]
    note: str  # How they were made.

    @property
    def system(self) -> System:
        return System.from_records(self.name, self.records)


@dataclass(frozen=True)
class Trial:
    run: Run
    name: str
    # The whole test set, from which document topics come.
    examples: Sequence[Example]
    targets: Sequence[Sequence[str]]
    # The lines that are translated and scored, and what chose them.
    kept: Sequence[int]
    limits: tuple[str, ...] = ()

    @classmethod
    def of_split(cls, run: Run, split: str) -> Self:
        examples = list(run.corpus.examples(split)) if run.corpus.has(split) else []
        if not examples:
            raise InputError(f"{run.path} has no {split} split. Try --split=dev.")
        targets = [example.target for example in examples]
        return cls(run, f"the {split} split", examples, [targets], range(len(examples)))

    @classmethod
    def of_files(cls, run: Run, source: str, references: Sequence[str], data: DataConfig) -> Self:
        examples = [e._replace(source=e.source.strip()) for e in read_input(source, data)]
        targets = {path: list(read_lines(path, data)) for path in references}
        check_lengths({source: examples, **targets})
        return cls(run, source, examples, list(targets.values()), range(len(examples)))

    def up_to_length(self, tokens: int | None) -> Self:
        if tokens is None:
            return self
        encode = self.run.source.encode
        kept = [line for line in self.kept if len(encode(self.examples[line].source)) <= tokens]
        if not kept:
            raise InputError(f"No source in {self.name} has at most {tokens} tokens. Allow more.")
        return replace(self, kept=kept, limits=(*self.limits, f"at most {tokens} source tokens"))

    def first(self, count: int | None) -> Self:
        if count is None or count >= len(self.kept):
            return self
        if count < 1:
            raise InputError(f"--lines takes a number from 1 up, not {count}.")
        return replace(self, kept=self.kept[:count], limits=(*self.limits, f"the first {count}"))

    @cached_property
    def references(self) -> list[list[str]]:
        normalize = self.run.target.normalize
        return [[normalize(targets[line]) for line in self.kept] for targets in self.targets]

    @cached_property
    def conventions(self) -> Conventions:
        return Conventions.choose(self.references[0], **self.run.scoring)

    def scope(self) -> str:
        if not self.limits:
            return f"All {len(self.kept):,} lines of {self.name}."
        counts = f"{len(self.kept):,} of the {len(self.examples):,} lines"
        return f"{counts} of {self.name}: {', then '.join(self.limits)}."

    def preprocessing(self) -> str:
        text = self.run.config.text
        form = "raw text" if text.tokenizer == "sentencepiece" else "tokenised"
        case = "lower-cased" if text.lowercase else "case kept"
        return f"References have the run's own preprocessing: {form}, {case}."

    def benchmark(self, memory: Memory, decoded: Sequence[Decoded]) -> Benchmark:
        """The kept lines, and which of their sources the training data or `memory` holds."""
        examples = [self.examples[line] for line in self.kept]
        sources = [example.source for example in examples]
        wanted = set(map(_bare, sources))
        found = wanted.intersection(_bare(e.source) for e in self.run.corpus.examples("train"))
        trained = [_bare(source) in found for source in sources]
        stored = [memory.lookup(source) is not None for source in sources]
        seen = list(map(max, trained, stored))
        overlap = (
            f"{sum(seen):,} of these sources were seen before: {sum(trained):,} occur in the "
            f"training data and {sum(stored):,} in the memory."
        )
        notes = [self.scope(), overlap, self.preprocessing(), *(one.note for one in decoded)]
        return Benchmark(self.references, sources, [e.labels for e in examples], seen, notes)

    def adopt(self, system: System) -> System:
        """Another system's translation of the whole test set or of the kept lines, as ours are."""
        count = len(system.translations)
        if count not in (len(self.examples), len(self.kept)):
            check_lengths({self.name: self.examples, system.name: system.translations})
        lines = self.kept if count == len(self.examples) else range(count)
        texts = [system.translations[line] for line in lines]
        if not habits.looks_tokenised(system.translations):  # Moses would split "'t" again.
            texts = list(map(self.run.target.normalize, texts))
        elif self.run.target.lowercase:
            texts = list(map(str.lower, texts))
        return System(system.name, texts, system.details and [system.details[n] for n in lines])

    def translate(self, name: str, decoding: Decoding) -> Decoded:
        """The kept lines. Those in the decoding's folder are not decoded again."""
        translator = Translator.load(
            self.run.path,
            decoding.method,
            memory=decoding.memory,
            step=decoding.step,
            config=decoding.applied,
        )

        def decode(numbers: Sequence[int]) -> Iterator[Record]:
            lines = [self._lines[number] for number in numbers]
            with progress_bar(desc=name, total=len(lines), unit="line", unit_scale=True) as bar:
                for translation in translator.translate_lines(lines, bar.update):
                    yield translation.details()

        facts = [
            " ".join(map(str, translator.members)),
            f"{decoding.step} checkpoint",
            *(f"{setting}={value}" for setting, value in decoding.applied.items()),
        ]
        note = f"{name}: method {decoding.method} with {', '.join(facts)}."
        if decoding.folder is None:
            return Decoded(name, list(decode(self.kept)), note)
        inputs = [example._replace(target="") for example in self.examples]
        digest = hashlib.sha256(repr((translator.fingerprint(), inputs)).encode()).hexdigest()
        path = decoding.folder / f"{name}.{digest[:12]}.jsonl"
        log.info("The details of %s are in %s", name, path)
        return Decoded(name, saved.complete(path, self.kept, decode), note)

    @cached_property
    def _lines(self) -> list[Line]:
        return list(with_topics(self.examples, self.run.topics, labelled=False))


def _bare(source: str) -> str:
    """Case and spacing do not make a sentence new to a model."""
    return "".join(source.casefold().split())
