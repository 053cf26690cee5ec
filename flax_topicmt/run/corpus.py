"""A run's copy of its corpus: text for each split, and the training set's ids."""

import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.corpus import Example


class Sentences:
    """Sentences of ids, end to end in a mapped file."""

    def __init__(self, ids: Path, ends: Path) -> None:
        self.ids: NDArray[np.int32] = np.asarray(np.memmap(ids, "<i4", "r"))
        self._offsets = np.concatenate([[0], np.load(ends)])
        self.lengths: NDArray[np.int64] = np.diff(self._offsets)

    def __getitem__(self, index: int) -> list[int]:
        ids: list[int] = self.ids[self._offsets[index] : self._offsets[index + 1]].tolist()
        return ids


@dataclass(frozen=True)
class StoredCorpus:
    folder: Path

    def write_examples(self, split: str, examples: Iterable[Example]) -> None:
        """`examples` may come from the split that they replace."""
        self.folder.mkdir(exist_ok=True)
        draft = self.folder / f"{split}.partial"
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(e._asdict(), ensure_ascii=False) + "\n" for e in examples)
        draft.replace(self.folder / f"{split}.jsonl")

    def has(self, split: str) -> bool:
        return (self.folder / f"{split}.jsonl").exists()

    def examples(self, split: str) -> Iterator[Example]:
        with (self.folder / f"{split}.jsonl").open(encoding="utf-8") as file:
            for line in file:
                source, target, document, labels = json.loads(line).values()
                yield Example(source, target, document, tuple(labels))

    def write_ids(self, side: str, sentences: Iterable[Sequence[int]]) -> None:
        lengths = array("q")
        with (self.folder / f"{side}.ids").open("wb") as file:
            for ids in sentences:
                file.write(np.array(ids, "<i4").data)
                lengths.append(len(ids))
        np.save(self.folder / f"{side}.ends.npy", np.cumsum(lengths))

    def ids(self, side: str) -> Sentences:
        return Sentences(self.folder / f"{side}.ids", self.folder / f"{side}.ends.npy")

    def usable(self, max_length: int) -> NDArray[np.intp]:
        """The training pairs whose sides both have from 1 to `max_length` tokens."""
        lengths = np.stack([self.ids("source").lengths, self.ids("target").lengths])
        return np.flatnonzero(((lengths > 0) & (lengths <= max_length)).all(axis=0))
