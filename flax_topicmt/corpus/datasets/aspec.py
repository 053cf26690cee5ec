"""ASPEC-JE: abstracts of scientific papers, labelled with a letter for their field."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets.origin import Corpus, Pairs, only
from flax_topicmt.corpus.datasets.parsing import rows
from flax_topicmt.corpus.example import Example
from flax_topicmt.errors import InputError

# Takada et al. train on the best million pairs, which are the first of three files.
FILES = {"train": "train-1.txt", "dev": "dev.txt", "test": "test.txt"}


def read(files: Sequence[Path], data: DataConfig) -> Pairs:
    # The Japanese-Chinese part comes in the same archive, with files of the same names.
    english = [path for path in files if path.parent.parent.name != "ASPEC-JC"]
    paths = {
        split: only([path for path in english if path.name == name], name)
        for split, name in FILES.items()
    }
    for split, path in paths.items():
        # Only training lines start with a score.
        for example in _by_document(path, data, width=5 if split == "train" else 4):
            yield split, example


def _by_document(path: Path, data: DataConfig, width: int) -> Iterator[Example]:
    """Training lines are sorted by score, which scatters each document over the file."""
    documents: defaultdict[str, list[tuple[int, str, str]]] = defaultdict(list)
    for *_, document, number, japanese, english in rows(path, data, " ||| ", (width,)):
        if not number.isdecimal():
            raise InputError(f"{path}: {number!r} in {document} is no sentence number. Mend it.")
        documents[document].append((int(number), japanese, english))
    for document, sentences in documents.items():
        for _, japanese, english in sorted(sentences):
            yield Example(japanese, english, document, tuple(document[:1]))


CORPUS = Corpus(r"(train-1|dev|test)\.txt", "ASPEC-JE/train/train-1.txt", read)
