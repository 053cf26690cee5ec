"""NICT's Wikipedia articles about Kyoto, each labelled with one of 15 categories."""

from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets.origin import Corpus, Pairs
from flax_topicmt.corpus.datasets.parsing import read_xml
from flax_topicmt.corpus.example import Example

# There is no official split. Ours goes by the last two digits of the article's number.
HELD_OUT = {"01": "test", "02": "dev"}


def read(files: Sequence[Path], data: DataConfig) -> Pairs:
    for path in files:
        article, category = path.stem, path.stem[:3]
        split = HELD_OUT.get(article[-2:], "train")
        for unit in read_xml(path).iter():
            if unit.tag in ("tit", "sen"):
                japanese, english = unit.findtext("j", ""), unit.findtext("e[@type='check']", "")
                yield split, Example(japanese, english, article, (category,))


CORPUS = Corpus(
    r"[A-Z]{3}\d{5}\.xml",
    "BDS/BDS00001.xml",
    read,
    address="https://alaginrc.nict.go.jp/WikiCorpus/src/wiki_corpus_2.01.tar.gz",
    separable=True,
)
