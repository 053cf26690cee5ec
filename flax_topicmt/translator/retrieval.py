"""The pairs that a sentence is fine-tuned on."""

import logging
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from flax_topicmt.batch import Encoded
from flax_topicmt.config import DataConfig
from flax_topicmt.corpus import Example, read_pairs
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Match, Memory, is_memory
from flax_topicmt.run import Run
from flax_topicmt.text.markup import without_markup
from flax_topicmt.topics.bags import Dense
from flax_topicmt.translator.lines import Line

log = logging.getLogger(__name__)

# How many of each set's pairs a translation shows.
_SHOWN = 16


class Retrieved(NamedTuple):
    # The pairs of each distinct set, with how many sets came out so. Empty for one that found none.
    sets: Counter[tuple[Example, ...]]
    similar: list[Match]


def open_memory(paths: Sequence[str | os.PathLike[str]], data: DataConfig) -> Memory:
    """Indexes, or files of pairs, as one memory."""
    data = replace(data, format="")  # That is the input's. A memory's follows from its name.
    # The mappings of a temporary index outlive its files.
    with tempfile.TemporaryDirectory() as scratch:
        folders = []
        for number, path in enumerate(map(Path, paths)):
            folders.append(path if is_memory(path) else Path(scratch, str(number)))
            if not is_memory(path):
                left_out: Counter[str] = Counter()
                pairs = read_pairs(path, data, left_out)
                built = Memory.build(folders[-1], pairs, data.source, data.target)
                for reason, count in left_out.items():
                    log.info("Pairs left out of %s for %s: %d.", path, reason, count)
                if not len(built):
                    raise InputError(f"{path} has no pairs of {data.source} and {data.target}.")
        memory = Memory.open(*folders)
    memory.require_languages(data.source, data.target)
    return memory


def _merged(rankings: Iterable[list[Match]]) -> list[Match]:
    """Each pair once, with its best score, best first."""
    best: dict[Example, Match] = {}
    for match in sorted(chain(*rankings), key=lambda match: -match.score):
        best.setdefault(match.example, match)
    return list(best.values())


class Retriever:
    def __init__(self, run: Run, memory: Memory | None) -> None:
        self._run = run
        self._own = run.memory()
        self.memory = self._own if memory is None else memory
        self._ids = lru_cache(1 << 16)(
            lambda pair: (run.source.encode(pair.source), run.target.encode(pair.target))
        )

    def lookup(self, sentence: str, line: Line) -> Example | None:
        """Inferred labels choose among stored translations, but rule none out."""
        guessed = line.inferred and not line.example.labels
        found = self.memory.lookup(sentence, line.labels) if guessed else None
        return found or self.memory.lookup(sentence, line.example.labels)

    def unknown_words(self, sentence: str) -> list[str]:
        """Those that neither this memory nor the run's own holds."""
        words = self.memory.unknown_words(sentence)
        if words and self._own is not self.memory:
            elsewhere = self._own.unknown_words(sentence)
            return [word for word in words if word in elsewhere]
        return words

    def retrieve(self, sentence: str, sets: Sequence[tuple[str, int]]) -> Retrieved:
        # One search for each similarity, since a smaller set is the start of a larger one.
        largest = {name: size for name, size in sorted(sets) if size}
        found = {name: self._search(sentence, name, size) for name, size in largest.items()}
        chosen = (
            tuple(sorted(pair for pair, _ in found.get(name, [])[:size] if self._is_usable(pair)))
            for name, size in sets
        )
        return Retrieved(Counter(chosen), _merged(matches[:_SHOWN] for matches in found.values()))

    def _search(self, sentence: str, similarity: str, size: int) -> list[Match]:
        """The memory's sentences may have markup or not, and it changes their length."""
        queries = dict.fromkeys([sentence, without_markup(sentence)])
        return _merged(self.memory.search(query, similarity, size) for query in queries)[:size]

    def _is_usable(self, pair: Example) -> bool:
        return all(0 < len(ids) <= self._run.config.text.max_length for ids in self._ids(pair))

    @cached_property
    def _documents(self) -> dict[str, Dense]:
        if self.memory.fingerprint == self._run.facts.memory_fingerprint:
            return self._run.topics.training_vectors
        return self._run.topics.document_vectors(pair for pair in self.memory if pair.document)

    def encode(self, pair: Example, line: Line) -> Encoded:
        """A pair keeps its own labels and document, and takes the input's where it has none."""
        topics = self._run.topics
        labels = topics.known(pair.labels) or line.labels
        document = self._documents.get(pair.document, topics.document_part(line.topic))
        return Encoded(*self._ids(pair), topics.topic(labels, document))
