"""What a run knows of topics, and the topic of a sentence."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError, unknown
from flax_topicmt.text.nouns import noun_finder
from flax_topicmt.text.tokenizers import Tokenizer
from flax_topicmt.topics import bags
from flax_topicmt.topics.bags import Bags, Dense, document_key
from flax_topicmt.topics.methods import Method


class Topic(NamedTuple):
    """Source ids to put around a sentence, and the vector that starts the LSTMs."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    vector: Dense


NO_TOPIC = Topic((), (), np.zeros(0, np.float32))


@dataclass
class Topics:
    method: Method
    source: Tokenizer
    labels: list[str] = field(default_factory=list)
    # How many labels to infer for a document: the median of a training sentence.
    labels_each: int = 1
    # The training documents, in the order of arrays["vectors"].
    documents: list[str] = field(default_factory=list)
    # As needed: "idf" [V], "centroids" [V labels+1], "vectors" [documents P] and the encoder's own.
    arrays: dict[str, Dense] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        method: Method,
        source: Tokenizer,
        examples: Callable[[], Iterable[Example]],
        embeddings: Dense | None = None,
    ) -> Self:
        """From the training set and, for the document means, a base model's source embeddings."""
        self = cls(method, source)
        if method == Method():
            return self
        rows, counts = self._count(examples())
        self.arrays["idf"] = bags.inverse_document_frequency(counts)
        if method.uses_labels:
            self.labels = sorted({label for example in examples() for label in example.labels})
        if method.document:
            base = {} if embeddings is None else {"embeddings": embeddings}
            self.arrays |= method.document.learn(counts, self.arrays | base)
        self._describe(rows, counts, examples())
        return self

    def for_training_set(self, examples: Callable[[], Iterable[Example]]) -> Self:
        """The same labels and document encoder, for a model that goes on with other data."""
        other = replace(self, arrays=dict(self.arrays))
        if self.method != Method():
            other._describe(*self._count(examples()), examples())
        return other

    def _describe(self, rows: dict[str, int], counts: Bags, examples: Iterable[Example]) -> None:
        """Records the training documents' vectors, and what each label's documents are like."""
        if self.method.document:
            self.documents, self.arrays["vectors"] = list(rows), self._vectors(counts)
        if self.labels:
            seen = Counter((rows[document_key(e)], self.known(e.labels)) for e in examples)
            sizes = [len(labels) for _, labels in seen.elements() if labels]
            self.labels_each = statistics.median_low(sizes or [1])
            # The last column stands for having no label.
            membership = sparse.dok_array((len(rows), len(self.labels) + 1))
            for row, labels in seen:
                for column in [self._label_ids[label] for label in labels] or [-1]:
                    membership[row, column] = 1
            weighted = bags.tf_idf(counts, self.arrays["idf"])
            self.arrays["centroids"] = bags.label_centroids(weighted, Bags(membership))

    def save(self, folder: Path) -> None:
        folder.mkdir()
        names = {name: getattr(self, name) for name in ("labels", "labels_each", "documents")}
        (folder / "names.json").write_text(json.dumps(names))
        for name, array in self.arrays.items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path, method: Method, source: Tokenizer) -> Self:
        arrays = {path.stem: np.asarray(np.load(path, "r")) for path in folder.glob("*.npy")}
        return cls(method, source, arrays=arrays, **json.loads((folder / "names.json").read_text()))

    @property
    def tags(self) -> int:
        """How many ids the tags add to the source vocabulary."""
        return len(self.labels) if self.method.tags_before or self.method.tags_after else 0

    @property
    def size(self) -> int:
        document = self.arrays["vectors"].shape[1] if self.method.document else 0
        return int(self.method.label_vector * len(self.labels) + document)

    @cached_property
    def _label_ids(self) -> dict[str, int]:
        return {label: id for id, label in enumerate(self.labels)}

    def check(self, labels: Iterable[str]) -> None:
        """Refuses labels that a user asks for and that the model would not heed."""
        for label in labels:
            if not self.labels:
                raise InputError(
                    f"This run was trained without labels, so it cannot use {label!r}."
                )
            if label not in self._label_ids:
                raise unknown("topic", label, self.labels)

    def known(self, labels: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(set(labels) & self._label_ids.keys()))

    @cached_property
    def _encode(self) -> Callable[[str], list[int]]:
        if not (self.method.document and self.method.document.nouns_only):
            return self.source.encode
        nouns = noun_finder(self.source.language)
        return lambda text: self.source.encode(" ".join(nouns(text)))

    def _count(self, examples: Iterable[Example]) -> tuple[dict[str, int], Bags]:
        return bags.count_words(examples, self._encode, self.source.size)

    def _vectors(self, counts: Bags) -> Dense:
        assert self.method.document
        return np.asarray(self.method.document.encode(counts, self.arrays), np.float32)

    @cached_property
    def training_vectors(self) -> dict[str, Dense]:
        return dict(zip(self.documents, self.arrays.get("vectors", ()), strict=True))

    def document_vectors(self, examples: Iterable[Example]) -> dict[str, Dense]:
        if not self.method.document:
            return {}
        rows, counts = self._count(examples)
        return dict(zip(rows, self._vectors(counts), strict=True))

    def infer_labels(self, examples: Iterable[Example]) -> dict[str, tuple[str, ...]]:
        """For each document, the labels whose training documents it is most like."""
        rows, counts = self._count(examples)
        likeness = bags.tf_idf(counts, self.arrays["idf"]) @ self.arrays["centroids"]
        ranks = np.argsort(-likeness, kind="stable")[:, : self.labels_each].tolist()
        best = (takewhile(lambda id: id < len(self.labels), ids) for ids in ranks)
        labels = (self.known(self.labels[id] for id in ids) for ids in best)
        return dict(zip(rows, labels, strict=True))

    def topic(self, labels: Sequence[str], document: Dense | None) -> Topic:
        ids = [self._label_ids[label] for label in self.known(labels)]
        tags = tuple(self.source.size + id for id in ids)
        vector = np.zeros(self.size, np.float32)
        if self.method.label_vector:
            vector[ids] = 1
        if document is not None:
            vector[self.size - len(document) :] = document
        return Topic(tags * self.method.tags_before, tags * self.method.tags_after, vector)

    def document_part(self, topic: Topic) -> Dense:
        return topic.vector[self.method.label_vector * len(self.labels) :]

    def of_training_set(self, examples: Iterable[Example]) -> tuple[list[Topic], list[int]]:
        """The distinct topics, and which of them each example has."""
        numbers: dict[tuple[tuple[str, ...], str], int] = defaultdict(lambda: len(numbers))
        by_document = bool(self.method.document)
        which = [numbers[e.labels, document_key(e) if by_document else ""] for e in examples]
        return [
            self.topic(labels, self.training_vectors.get(key)) for labels, key in numbers
        ], which
