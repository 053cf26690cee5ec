"""A run's copy of its corpus: text for each split, and the training set's ids."""

import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.run import files

_encode = json.JSONEncoder(ensure_ascii=False).encode


class Sentences:
    """Sentences of ids, end to end in a mapped file."""

    def __init__(self, ids: Path, ends: Path) -> None:
        self.ids: NDArray[np.int32] = np.asarray(np.memmap(ids, np.int32, "r"))
        self._offsets = np.concatenate([[0], np.load(ends)])
        self.lengths: NDArray[np.int64] = np.diff(self._offsets)

    def __getitem__(self, index: int) -> list[int]:
        ids: list[int] = self.ids[self._offsets[index] : self._offsets[index + 1]].tolist()
        return ids

    def occurrences(self, chosen: NDArray[np.intp], words: int) -> Any:
        """A sparse matrix with a row for each chosen sentence and a 1 for each of its words."""
        from scipy.sparse import csr_array

        ones = np.ones(len(self.ids), bool)
        every = csr_array((ones, self.ids, self._offsets), (len(self.lengths), words))
        matrix = every[chosen]
        matrix.sum_duplicates()
        return matrix.astype(np.float32)


@dataclass(frozen=True)
class StoredCorpus:
    folder: Path

    def path(self, split: str) -> Path:
        return self.folder / f"{split}.jsonl"

    def write_examples(self, split: str, examples: Iterable[Example]) -> None:
        """`examples` may come from the split that they replace."""
        self.folder.mkdir(exist_ok=True)
        with files.drafting(self.path(split)) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(_encode(example._asdict()) + "\n" for example in examples)

    def has(self, split: str) -> bool:
        return self.path(split).exists()

    def examples(self, split: str) -> Iterator[Example]:
        if not self.has(split):
            raise InputError(
                f"{self.folder.parent} has no {split} split. "
                f"Repeat the training command with --config.data.{split} to add it."
            )
        with self.path(split).open(encoding="utf-8") as file:
            for line in file:
                source, target, document, labels = json.loads(line).values()
                yield Example(source, target, document, tuple(labels))

    def write_ids(self, side: str, sentences: Iterable[Sequence[int]]) -> None:
        lengths = array("q")
        with (self.folder / f"{side}.ids").open("wb") as file:
            for ids in sentences:
                file.write(array("i", ids))
                lengths.append(len(ids))
        np.save(self.folder / f"{side}.ends.npy", np.cumsum(lengths))

    def ids(self, side: str) -> Sentences:
        return Sentences(self.folder / f"{side}.ids", self.folder / f"{side}.ends.npy")

    def lengths(self) -> NDArray[np.int64]:
        """In tokens, with a row for each side."""
        ends = [np.load(self.folder / f"{side}.ends.npy") for side in ("source", "target")]
        return np.diff(ends, prepend=0)

    def usable(self, max_length: int) -> NDArray[np.intp]:
        """The training pairs whose sides both have from 1 to `max_length` tokens."""
        lengths = self.lengths()
        return np.flatnonzero(((lengths > 0) & (lengths <= max_length)).all(axis=0))
