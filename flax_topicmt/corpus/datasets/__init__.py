"""Published corpora, prepared once as TFDS datasets and then read from there."""

import logging
from collections.abc import Iterator

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets import aspec, iwslt, jparacrawl, kyoto, tatoeba
from flax_topicmt.corpus.example import Example
from flax_topicmt.errors import InputError

__all__ = ["read_dataset"]

log = logging.getLogger(__name__)

CORPORA = {
    "aspec": aspec.CORPUS,
    "iwslt": iwslt.CORPUS,
    "jparacrawl": jparacrawl.CORPUS,
    "kyoto": kyoto.CORPUS,
    "tatoeba": tatoeba.CORPUS,
}


def read_dataset(data: DataConfig, split: str) -> Iterator[Example]:
    """The pairs of "train", "dev" or "test", with each document's sentences together and in order.

    The first call for a corpus prepares all of its splits.
    """
    from flax_topicmt.corpus.datasets import builder, catalogue

    if not data.source or not data.target or data.source == data.target:
        raise InputError("Name two languages with --config.data.source and --config.data.target.")
    if data.corpus in CORPORA:
        origin = CORPORA[data.corpus].origin(data)
    else:
        origin = catalogue.origin(data, other_names=["files", "synthetic", *CORPORA])
    info = builder.prepare(origin, data)
    if split == "train" and iwslt.SPARE in info.splits:
        log.warning("%s has no train.tags files: training on its other tst years.", data.path)
        split = iwslt.SPARE
    if split not in info.splits:
        raise InputError(
            f"{data.corpus} has no pairs for {split}, only for {' and '.join(info.splits)}. "
            "Check that it is complete, or choose another corpus."
        )
    return builder.read(info.splits[split], data.source, data.target)
