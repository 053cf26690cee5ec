"""Copying a corpus into a run, and holding out a dev set if it has none."""

import hashlib
import heapq
import logging
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from flax_topicmt.config import DataConfig
from flax_topicmt.corpus import Example, has_split, read_split
from flax_topicmt.errors import InputError
from flax_topicmt.run.corpus import StoredCorpus

log = logging.getLogger(__name__)

# A held-out dev set takes at most one pair in this many.
_PAIRS_PER_DEV_PAIR = 20


@dataclass
class Survey:
    """What reading the training set showed."""

    fingerprint: str = ""
    pairs: int = 0
    characters: set[str] = field(default_factory=set)
    documents: Counter[str] = field(default_factory=Counter)
    has_labels: bool = False
    left_out: Counter[str] = field(default_factory=Counter)


def _digest(example: Example) -> bytes:
    """A document's id may hold a file's name, so only the fact of having one counts."""
    return repr(example._replace(document=example.document and "1")).encode()


def fingerprint(data: DataConfig) -> str:
    state = hashlib.sha256()
    for split in ("train", "dev"):
        state.update(split.encode())
        if split == "train" or has_split(data, split):
            for example in read_split(data, split):
                state.update(_digest(example))
    return state.hexdigest()


def copy_corpus(data: DataConfig, corpus: StoredCorpus, dev_size: int) -> Survey:
    survey = Survey(fingerprint(data))

    def surveyed() -> Iterator[Example]:
        for example in read_split(data, "train", survey.left_out):
            survey.pairs += 1
            survey.characters.update(example.source, example.target)
            survey.has_labels |= bool(example.labels)
            if example.document:
                survey.documents[example.document] += 1
            yield example

    corpus.write_examples("train", surveyed())
    if not survey.pairs:
        raise InputError(f"The training data has no pairs of {data.source} and {data.target}.")
    for split in ("dev", "test"):
        if has_split(data, split):
            corpus.write_examples(split, read_split(data, split))
    if not corpus.has("dev"):
        _hold_out(corpus, survey, min(dev_size, max(survey.pairs // _PAIRS_PER_DEV_PAIR, 1)))
    if not any(corpus.examples("dev")):
        raise InputError(f"The dev data has no pairs of {data.source} and {data.target}.")
    return survey


def _shuffled(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode()), text


def _hold_out(corpus: StoredCorpus, survey: Survey, size: int) -> None:
    """Takes whole documents if they are small enough. No dev source stays in training."""
    documents, room = set(), size
    for document in sorted(survey.documents, key=_shuffled):
        if survey.documents[document] <= min(room, size // 2):
            documents.add(document)
            room -= survey.documents[document]
    if room <= size // 2:
        dev = [example for example in corpus.examples("train") if example.document in documents]
    else:
        drawn = heapq.nsmallest(size, corpus.examples("train"), lambda e: _shuffled(e.source))
        dev = list({example.source: example for example in drawn}.values())
    sources = {example.source for example in dev}
    corpus.write_examples("dev", dev)
    corpus.write_examples("train", (e for e in corpus.examples("train") if e.source not in sources))
    if not any(corpus.examples("train")):
        raise InputError("The training data has only one sentence. Training needs more.")
    log.info("There is no dev set, so %d pairs are held out of training and memory.", len(dev))
