"""Reading a corpus once: into a new run, or to see that it is the one that a run has."""

import hashlib
import heapq
import logging
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from flax_topicmt.config import DataConfig
from flax_topicmt.corpus import Example, has_split, read_split
from flax_topicmt.errors import InputError
from flax_topicmt.run import CorpusFacts
from flax_topicmt.run.corpus import StoredCorpus

log = logging.getLogger(__name__)

# A held-out dev set takes at most one pair in this many.
_PAIRS_PER_DEV_PAIR = 20


@dataclass
class Survey:
    """What sizes a run and chooses its topic method."""

    pairs: int = 0
    characters: set[str] = field(default_factory=set)
    documents: Counter[str] = field(default_factory=Counter)
    has_labels: bool = False

    def noting(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            self.pairs += 1
            self.characters.update(example.source, example.target)
            self.has_labels |= bool(example.labels)
            if example.document:
                self.documents[example.document] += 1
            yield example


class Intake:
    """Opening it finds a missing file. Either `copy` or `matches` then reads the training set."""

    def __init__(self, data: DataConfig) -> None:
        self._languages = f"{data.source} and {data.target}"
        self.left_out: dict[str, Counter[str]] = {s: Counter() for s in ("train", "dev", "test")}
        self._given = {
            split: list(read_split(data, split, self.left_out[split]))
            for split in ("dev", "test")
            if has_split(data, split)
        }
        if self._given.get("dev") == []:
            raise InputError(f"The dev data has no pairs of {self._languages}. Check data.dev.")
        self._train = read_split(data, "train", self.left_out["train"])
        self._text, self._documents = hashlib.sha256(), hashlib.sha256()

    def copy(self, corpus: StoredCorpus, dev_size: int) -> tuple[CorpusFacts, Survey]:
        """Writes every split. Without a dev set, it holds one out."""
        survey = Survey()
        corpus.write_examples("train", survey.noting(self._digesting("train", self._train)))
        if not survey.pairs:
            raise InputError(
                f"The training data has no pairs of {self._languages}. Check data.train."
            )
        for split, examples in self._given.items():
            corpus.write_examples(split, examples)
        if "dev" not in self._given:
            size = min(dev_size, max(survey.pairs // _PAIRS_PER_DEV_PAIR, 1))
            self.left_out["train"]["a source that is in dev"] = _hold_out(corpus, survey, size)
        return self._facts(), survey

    def matches(self, saved: CorpusFacts) -> bool:
        deque(self._digesting("train", self._train), maxlen=0)
        facts = self._facts()
        same_documents = saved.documents_fingerprint in ("", facts.documents_fingerprint)
        return facts.fingerprint == saved.fingerprint and same_documents

    def update_test(self, corpus: StoredCorpus) -> None:
        """Training never sees the test set, so a run may get another."""
        test = self._given.get("test")
        if test and not (corpus.has("test") and list(corpus.examples("test")) == test):
            corpus.write_examples("test", test)

    def _digesting(self, split: str, examples: Iterable[Example]) -> Iterator[Example]:
        """A document's id may hold a file's name, so only which pairs share one counts."""
        self._text.update(split.encode())
        numbers: dict[str, int] = {}
        for example in examples:
            source, target, document, labels = example
            self._text.update(repr(Example(source, target, document and "1", labels)).encode())
            self._documents.update(b"%d " % numbers.setdefault(document, len(numbers)))
            yield example

    def _facts(self) -> CorpusFacts:
        deque(self._digesting("dev", self._given.get("dev", ())), maxlen=0)
        text, documents = self._text.hexdigest(), self._documents.hexdigest()
        return CorpusFacts(text, documents_fingerprint=documents)


def _shuffled(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode()), text


def _hold_out(corpus: StoredCorpus, survey: Survey, size: int) -> int:
    """Takes whole documents if they are small enough. Gives how many other pairs had to go."""
    documents, room = set(), size
    # By number, since an id may hold a file's name.
    for _, document in sorted(enumerate(survey.documents), key=lambda x: _shuffled(str(x[0]))):
        if survey.documents[document] <= min(room, size // 2):
            documents.add(document)
            room -= survey.documents[document]
    if room <= size // 2:
        dev = [example for example in corpus.examples("train") if example.document in documents]
    else:
        drawn = heapq.nsmallest(size, corpus.examples("train"), lambda e: _shuffled(e.source))
        dev = list({example.source: example for example in drawn}.values())
    sources, others, survey.pairs = {example.source for example in dev}, survey.pairs - len(dev), 0

    def rest() -> Iterator[Example]:
        for example in corpus.examples("train"):
            if example.source not in sources:
                survey.pairs += 1
                yield example

    corpus.write_examples("dev", dev)
    corpus.write_examples("train", rest())
    if not survey.pairs:
        raise InputError("The training data has only one sentence. Training needs more.")
    log.info("There is no dev set. Pairs held out of training and memory for one: %d.", len(dev))
    return others - survey.pairs
