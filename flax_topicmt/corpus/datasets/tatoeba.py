"""Tatoeba's Japanese-English pairs, as manythings.org publishes them."""

from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets import holdout
from flax_topicmt.corpus.datasets.origin import Corpus, Pairs, only
from flax_topicmt.corpus.datasets.parsing import rows
from flax_topicmt.corpus.example import Example


def read(files: Sequence[Path], data: DataConfig) -> Pairs:
    """The third column credits the authors. Older releases lack it."""
    table = rows(only(files, "jpn.txt"), data, "\t", widths=(2, 3))
    return holdout.by_groups([Example(japanese, english) for english, japanese, *_ in table])


CORPUS = Corpus(r"jpn\.txt", "jpn.txt", read, address="https://www.manythings.org/anki/jpn-eng.zip")
