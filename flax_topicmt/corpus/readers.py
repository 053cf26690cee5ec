"""The ways in: pairs for training and memories, input for decoding, and lines for scoring."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.files import File, Folder, input_file
from flax_topicmt.corpus.jsonl import read_jsonl
from flax_topicmt.corpus.lines import lines
from flax_topicmt.corpus.paired import read_paired, read_text
from flax_topicmt.corpus.records import Reading
from flax_topicmt.corpus.tables import read_table
from flax_topicmt.corpus.tmx import read_tmx
from flax_topicmt.errors import InputError, unknown

SPLITS = ("train", "dev", "test")
READERS: dict[str, Callable[[Reading], Iterator[Example]]] = {
    "tsv": partial(read_table, delimiter="\t"),
    "csv": partial(read_table, delimiter=","),
    "jsonl": read_jsonl,
    "tmx": read_tmx,
}
SUFFIXES = {f".{name}": name for name in READERS} | {
    ".tab": "tsv",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}
# Translators keep pairs in these too, and they would otherwise be read as TSV.
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".sdltm", ".xliff", ".xlf", ".sdlxliff", ".xml", ".po")


def read_pairs(
    path: str | Path, data: DataConfig, left_out: Counter[str] | None = None
) -> Iterator[Example]:
    """The pairs in a file, or in the two files that a prefix and the language codes name.

    Pairs that are left out are counted in `left_out`, by reason.
    """
    return _read_pairs(Folder(), path, data, Counter() if left_out is None else left_out)


def has_split(data: DataConfig, split: str) -> bool:
    """Whether the corpus has a "train", "dev" or "test" part."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    return data.corpus != "files" or bool(getattr(data, split))


def read_split(
    data: DataConfig, split: str, left_out: Counter[str] | None = None
) -> Iterator[Example]:
    """The pairs in one part of the corpus that the settings name."""
    if not has_split(data, split):
        raise InputError(f"No {split} data. Give a file or a prefix with --config.data.{split}.")
    left_out = Counter() if left_out is None else left_out
    if data.corpus == "files":
        return _read_pairs(Folder(data.path), getattr(data, split), data, left_out)
    if data.corpus == "synthetic":
        from flax_topicmt.corpus.synthetic import examples

        return iter(examples(split))
    from flax_topicmt.corpus.datasets import read_dataset

    return _complete(read_dataset(data, split), left_out)


def read_input(path: str | Path | None, data: DataConfig) -> Iterator[Example]:
    """One example for each line, row or unit to translate. None is standard input."""
    file = input_file(path)
    if reader := _reader(file, data):
        return reader(Reading(file, data, pairs=False))
    return read_text(file, data)


def read_lines(path: str | Path | None, data: DataConfig = DataConfig()) -> Iterator[str]:  # noqa: B008
    """The lines of a text file as they are, without their endings. None is standard input."""
    return lines(input_file(path), data)


def _read_pairs(
    folder: Folder, name: str | Path, data: DataConfig, left_out: Counter[str]
) -> Iterator[Example]:
    if file := folder.find(name):
        if not data.format and file.name.suffix.lower() in OTHER_FORMATS:
            raise InputError(
                f"Cannot read {file}: {file.name.suffix} is not a format of pairs. Export it as "
                "TMX, CSV or TSV, or if it is one of those, say which with --config.data.format."
            )
        reader = _reader(file, data) or READERS["tsv"]
        return _complete(reader(Reading(file, data, pairs=True, left_out=left_out)), left_out)
    if not data.source or not data.target or data.source == data.target:
        raise InputError(
            f"No such file: {folder.path / name}. If it is the prefix of two files, give their "
            "suffixes with --config.data.source and --config.data.target."
        )
    names = [f"{name}.{language}" for language in (data.source, data.target)]
    source, target = map(folder.find, names)
    if source and target:
        return _complete(read_paired(source, target, data), left_out)
    if source or target:
        missing = folder.path / names[1 if source else 0]
        raise InputError(f"No such file: {missing}, which would pair with {source or target}.")
    path = folder.path / Path(name).expanduser()
    cause = f"No such file: {path}, nor the pair {' and '.join(names)}"
    raise InputError(
        f"{f'{path} is a folder' if path.is_dir() else cause}. "
        "Give a TSV, CSV, JSON Lines or TMX file, or the prefix of two text files."
    )


def _reader(file: File, data: DataConfig) -> Callable[[Reading], Iterator[Example]] | None:
    """The reader of the file's format, or None for plain text."""
    name = data.format.lower() or SUFFIXES.get(file.name.suffix.lower(), "text")
    if name != "text" and name not in READERS:
        raise unknown("data.format", name, ["text", *READERS])
    return READERS.get(name)


def _complete(examples: Iterable[Example], left_out: Counter[str]) -> Iterator[Example]:
    """Those with both sides. A record with neither is an empty row, not a pair."""
    for example in examples:
        if example.source and example.target:
            yield example
        elif example.source or example.target:
            left_out["an empty target" if example.source else "an empty source"] += 1
