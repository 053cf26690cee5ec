"""JParaCrawl: NTT's English-Japanese pairs from the web, too many to hold in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets import holdout
from flax_topicmt.corpus.datasets.origin import Corpus, Pairs, only
from flax_topicmt.corpus.datasets.parsing import rows
from flax_topicmt.corpus.example import Example


def read(files: Sequence[Path], data: DataConfig) -> Pairs:
    """A line starts with one site (version 2) or two (version 3), and a score."""
    path = only(files, "en-ja text file")

    def examples() -> Iterator[Example]:
        for *_, english, japanese in rows(path, data, "\t", widths=(4, 5)):
            yield Example(japanese, english)

    return holdout.by_stream(examples)


CORPUS = Corpus(
    r"en-ja\.bicleaner\d+\.txt",
    "en-ja.bicleaner05.txt",
    read,
    address="https://www.kecl.ntt.co.jp/icl/lirg/jparacrawl/release/3.0/bitext/en-ja.tar.gz",
)
