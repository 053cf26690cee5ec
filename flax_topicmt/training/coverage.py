"""An outside corpus: a run's memory, and the source of pairs that cover what it will translate."""

import hashlib
import json
import logging
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from flax_topicmt.config import Config, DataConfig
from flax_topicmt.corpus import Example, read_input, read_pairs
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Memory, cover, is_memory
from flax_topicmt.run import Run, files
from flax_topicmt.training.data import Survey

log = logging.getLogger(__name__)

_WORDS_SHOWN = 50


class Outside:
    """What `config.coverage` names, which may be nothing. Opening it finds a missing file."""

    def __init__(self, config: Config) -> None:
        self._config, data = config.coverage, config.data
        if self._config.input and not self._config.corpus:
            raise InputError("coverage.input needs pairs to choose from: --config.coverage.corpus.")
        # The base corpus's format and columns say nothing about these files.
        shared = ("source", "target", "encoding", "skip_broken", "line_limit")
        reading = DataConfig(**{name: getattr(data, name) for name in shared})
        lines = read_input(self._config.input, reading) if self._config.input else ()
        self._sentences = [line.source for line in lines if line.source]
        if self._config.input and not self._sentences:
            raise InputError(f"{self._config.input} has no sentences. Check coverage.input.")

        self.left_out: Counter[str] = Counter()
        self._digest = hashlib.sha256(json.dumps(self._sentences).encode())
        self._index: Path | None = Path(self._config.corpus).expanduser()
        self._pairs: Iterator[Example] = iter(())
        if self._config.corpus and is_memory(self._index):
            memory = Memory.open(self._index)
            memory.require_languages(data.source, data.target)
            self._digest.update(memory.fingerprint.encode())
        elif self._config.corpus:
            self._index = None
            self._pairs = self._digesting(read_pairs(self._config.corpus, reading, self.left_out))

    def fingerprint(self) -> str:
        deque(self._pairs, maxlen=0)
        return self._digest.hexdigest() if self._config.corpus else ""

    def add_to(self, run: Run, survey: Survey) -> None:
        """Makes the run's memory, without the dev sentences, and extends its training set."""
        if self._index:
            files.share(self._index, run.path / "memory")
        else:
            data = run.config.data
            Memory.build(run.path / "memory", self._pairs, data.source, data.target)
        memory = run.memory()
        removed = memory.remove(example.source for example in run.corpus.examples("dev")).removed
        self.left_out["a source that is in dev"] = removed
        if not len(memory):
            raise InputError(f"{self._config.corpus} has no pairs to use. Check coverage.corpus.")
        log.info("The memory is the outside corpus, with %d pairs.", len(memory))
        if self._sentences:
            pairs = survey.noting(_covering(run, memory, self._sentences))
            run.corpus.write_examples("train", chain(run.corpus.examples("train"), pairs))

    def _digesting(self, pairs: Iterator[Example]) -> Iterator[Example]:
        numbers: dict[str, int] = {}
        for pair in pairs:
            document = numbers.setdefault(pair.document, len(numbers))
            self._digest.update(repr((*pair[:2], document, pair.labels)).encode())
            yield pair


def _covering(run: Run, memory: Memory, sentences: list[str]) -> list[Example]:
    """The covering pairs that training lacks. It reports the words that neither has."""
    config = run.config.coverage
    pairs, words = cover(memory, sentences, config.per_sentence, config.per_word)
    new, uncovered = {pair[:2]: pair for pair in pairs}, dict.fromkeys(words)
    for example in run.corpus.examples("train"):
        new.pop(example[:2], None)
        for word in memory.tokenise(example.source) if uncovered else ():
            uncovered.pop(word, None)
    log.info("Coverage of %d sentences adds %d training pairs.", len(sentences), len(new))
    listing = run.corpus.folder / "uncovered.txt"
    listing.write_text("".join(f"{word}\n" for word in uncovered), encoding="utf-8")
    if uncovered:
        shown = json.dumps(list(uncovered)[:_WORDS_SHOWN], ensure_ascii=False)
        log.info("Words that no pair covers (%d, all in %s): %s", len(uncovered), listing, shown)
    # The two corpora may use the same ids for their documents.
    return [e._replace(document=e.document and f"coverage:{e.document}") for e in new.values()]
