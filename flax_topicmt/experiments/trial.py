"""A run put to a test set: which lines count, their references, and their translations."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.experiments import saved
from flax_topicmt.experiments.systems import Record
from flax_topicmt.metrics.conventions import Conventions
from flax_topicmt.progress import progress_bar
from flax_topicmt.run import Run
from flax_topicmt.translator import Translator
from flax_topicmt.translator.lines import Line, with_topics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decoding:
    """The arguments of `Translator.load`."""

    method: str = "base"
    settings: Mapping[str, Any] = field(default_factory=dict)
    step: str = "best"


@dataclass(frozen=True)
class Trial:
    run: Run
    name: str
    # The whole test set, from which document topics come, and the lines that are scored.
    examples: Sequence[Example]
    kept: Sequence[int]
    limits: tuple[str, ...] = ()

    @classmethod
    def of_split(cls, run: Run, split: str) -> Self:
        examples = list(run.corpus.examples(split)) if run.corpus.has(split) else []
        if not examples:
            raise InputError(f"{run.path} has no {split} split. Try --split=dev.")
        return cls(run, f"the {split} split", examples, range(len(examples)))

    def up_to_length(self, tokens: int | None) -> Self:
        if tokens is None:
            return self
        encode = self.run.source.encode
        kept = [line for line in self.kept if len(encode(self.examples[line].source)) <= tokens]
        if not kept:
            raise InputError(f"No source in {self.name} has at most {tokens} tokens. Allow more.")
        return replace(self, kept=kept, limits=(*self.limits, f"at most {tokens} source tokens"))

    @cached_property
    def references(self) -> list[str]:
        return [self.run.target.normalize(self.examples[line].target) for line in self.kept]

    @cached_property
    def conventions(self) -> Conventions:
        return Conventions.choose(self.references, **self.run.scoring)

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

    def translate(self, name: str, decoding: Decoding, folder: Path | None) -> list[Record]:
        """The details of each kept line. Those saved in `folder` are not decoded again."""
        translator = Translator.load(
            self.run.path, decoding.method, step=decoding.step, config=decoding.settings
        )

        def decode(numbers: Sequence[int]) -> Iterator[Record]:
            lines = [self._lines[number] for number in numbers]
            with progress_bar(desc=name, total=len(lines), unit="line", unit_scale=True) as bar:
                for translation in translator.translate_lines(lines, bar.update):
                    yield translation.details()

        if folder is None:
            return list(decode(self.kept))
        path = folder / f"{name}.{self._fingerprint(translator, decoding.step)}.jsonl"
        return saved.complete(path, self.kept, decode)

    @cached_property
    def _lines(self) -> list[Line]:
        return list(with_topics(self.examples, self.run.topics, labelled=False))

    def _fingerprint(self, translator: Translator, step: str) -> str:
        """Of all that the translations depend on."""
        inputs = [example._replace(target="") for example in self.examples]
        settings = translator.recipe, translator.hardware.dtype, self.run.memory().fingerprint
        state = hashlib.sha256(repr((inputs, settings)).encode())
        for member in translator.members:
            for leaf in jax.tree.leaves(self.run.params(member, step)):
                state.update(np.ascontiguousarray(leaf).data)
        return state.hexdigest()[:12]
