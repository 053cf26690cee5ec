"""What a run knows of topics, and the topic of a sentence."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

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
    # How many labels to infer for a document: the median in training.
    labels_each: int = 1
    # The training documents, in the order of arrays["vectors"].
    documents: list[str] = field(default_factory=list)
    # As needed: "idf" [V], "centroids" [V labels], "vectors" [documents P] and the encoder's own.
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
        weighted = bags.tf_idf(counts, self.arrays["idf"])
        if method.uses_labels:
            pairs = {(rows[document_key(e)], label) for e in examples() for label in e.labels}
            self._learn_labels(sorted(pairs), weighted)
        if method.document:
            base = {} if embeddings is None else {"embeddings": embeddings}
            self.arrays |= method.document.learn(counts, self.arrays | base)
            self.documents, self.arrays["vectors"] = list(rows), self._vectors(counts)
        return self

    def _learn_labels(self, pairs: list[tuple[int, str]], weighted: Bags) -> None:
        if pairs:
            self.labels = sorted({label for _, label in pairs})
            places = [row for row, _ in pairs], [self._label_ids[label] for _, label in pairs]
            membership = Bags((np.ones(len(pairs)), places), (weighted.shape[0], len(self.labels)))
            self.labels_each = int(np.median(list(Counter(places[0]).values())))
            self.arrays["centroids"] = bags.label_centroids(weighted, membership)

    def with_documents(self, examples: Iterable[Example]) -> Self:
        """The same topic model, for another training set."""
        vectors = self.document_vectors(examples)
        arrays = self.arrays | ({"vectors": np.array(list(vectors.values()))} if vectors else {})
        return replace(self, documents=list(vectors), arrays=arrays)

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
        best = np.sort(np.argsort(-likeness, kind="stable")[:, : self.labels_each])
        return {key: tuple(self.labels[id] for id in best[row]) for key, row in rows.items()}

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
