"""Input lines with their topics."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flax_topicmt.corpus import Example
from flax_topicmt.topics import Topic, Topics
from flax_topicmt.topics.bags import document_key

log = logging.getLogger(__name__)


class Line(NamedTuple):
    example: Example
    topic: Topic
    labels: tuple[str, ...]  # Those in the topic.
    inferred: bool = False


def as_examples(inputs: Iterable[str | Example], labels: Sequence[str]) -> Iterator[Example]:
    """Strings are the lines of documents, which a blank one ends. `labels` replace all others."""
    document = 1
    for item in inputs:
        if isinstance(item, str):
            document += not item.strip()
            item = Example(item, document=str(document))
        yield item._replace(source=item.source.strip(), labels=tuple(labels or item.labels))


def with_topics(examples: Iterable[Example], topics: Topics, labelled: bool) -> Iterator[Line]:
    """Streams, unless a topic may depend on a whole document, whose lines can be anywhere."""
    vectors, inferred = {}, {}
    if topics.method.document or (topics.labels and not labelled):
        examples = list(examples)
        vectors = topics.document_vectors(examples)
    if topics.labels and not labelled:
        unseen = [label for e in examples for label in e.labels if not topics.known([label])]
        if unseen:
            names = ", ".join(sorted(set(unseen))[:5])
            log.warning("Skipped %d uses of labels that training lacked: %s.", len(unseen), names)
        wanting = {document_key(e) for e in examples if e.source and not topics.known(e.labels)}
        inferred = topics.infer_labels(e for e in examples if document_key(e) in wanting)
        if inferred:
            names = "; ".join(", ".join(labels) for labels in list(inferred.values())[:5])
            log.info("Inferred the labels of %d documents, the first as: %s.", len(inferred), names)
    for example in examples:
        key, given = document_key(example), topics.known(example.labels)
        labels = given or inferred.get(key, ())
        yield Line(example, topics.topic(labels, vectors.get(key)), labels, labels != given)
