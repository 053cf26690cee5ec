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
    # "text", "tsv", "csv", "jsonl" or "tmx"; empty to go by the file's suffix.
    format: str = ""
    # The encoding of text files that have no byte order mark, such as "shift_jis".
    encoding: str = "utf-8"
    # The character between a table's cells, or "tab"; empty to find it from the first rows.
    delimiter: str = ""
    # Whether quotes around a cell are CSV "syntax" or "text"; empty to tell from the table.
    quotes: str = ""
    # A column's name or number, a JSON key or a TMX property; empty for the usual names.
    source_column: str = ""
    target_column: str = ""
    document_column: str = ""
    labels_column: str = ""
    # Whether a broken training record is left out and counted, in place of stopping.
    skip_broken: bool = False
    # The most characters in a line or TMX segment. A longer one is refused.
    line_limit: int = 100_000
