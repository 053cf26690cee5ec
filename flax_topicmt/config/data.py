"""Settings that say where a corpus is and how to read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataConfig:
    # "files", "synthetic", one of our TFDS builders, or a name in the TFDS catalogue.
    corpus: str = "files"
    # The corpus's folder or archive. With "files", train, dev and test are looked up inside it.
    path: str = ""
    # Language codes.
    source: str = ""
    target: str = ""
    # With "files": a file, or a prefix to which the language codes are added.
    train: str = ""
    dev: str = ""
    test: str = ""
    # Where TFDS keeps prepared corpora; empty for its own default.
    prepared: str = ""
    # Whether a corpus may be fetched from its official address.
    download: bool = False
