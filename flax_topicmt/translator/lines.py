"""Input lines with their topics."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.topics import Topic, Topics
from flax_topicmt.topics.bags import document_key

log = logging.getLogger(__name__)

# How many documents' inferred labels, and how many unseen labels, the log names.
_NAMED = 5


class Line(NamedTuple):
    example: Example
    topic: Topic
    labels: tuple[str, ...]  # Those in the topic.
    inferred: bool = False


@dataclass(frozen=True)
class Rereadable:
    """Examples that can be gone through several times without being held in memory."""

    read: Callable[[], Iterable[Example]]

    def __iter__(self) -> Iterator[Example]:
        return iter(self.read())


def as_examples(
    inputs: Iterable[str | Example], labels: Sequence[str], limit: int
) -> Iterator[Example]:
    """Strings are the lines of documents, which a blank one ends. `labels` replace all others."""
    document = 1
    for number, item in enumerate(inputs, 1):
        if isinstance(item, str):
            document += not item.strip()
            item = Example(item, document=str(document))
        if len(item.source) > limit:
            raise InputError(
                f"Line {number} is longer than {limit:,} characters. "
                "Split it, or raise data.line_limit."
            )
        try:
            item.source.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"Line {number} is not Unicode text: {error.reason}.") from None
        yield Example(item.source.strip(), item.target, item.document, tuple(labels or item.labels))


def with_topics(
    examples: Iterable[Example], topics: Topics, labelled: bool, plain_text: bool = False
) -> Iterator[Line]:
    """Each line, as soon as its topic is settled. `labelled` says that every line has its labels.

    A topic may depend on the whole document. In `plain_text` a blank line ends that; otherwise
    its lines can be anywhere. Only what cannot be read again is held in memory meanwhile.
    """
    infers = bool(topics.labels) and not labelled
    unseen: Counter[str] = Counter()
    documents = 0

    def lacks_labels(example: Example) -> bool:
        return infers and bool(example.source) and not topics.known(example.labels)

    def waits(example: Example) -> bool:
        needs_text = bool(topics.method.document and example.source) or lacks_labels(example)
        return needs_text and bool(example.document)

    for part in _parts(examples, waits, plain_text):
        vectors = topics.document_vectors(part)
        wanting = filter(lacks_labels, part)
        first = next(wanting, None) if infers else None
        inferred = topics.infer_labels(chain([first], wanting)) if first else {}
        for labels in inferred.values():
            documents += 1
            if documents <= _NAMED:
                log.info("Inferred the labels of document %d: %s.", documents, ", ".join(labels))
        settled = None
        for example in part:
            key, given = document_key(example), topics.known(example.labels)
            if infers and len(given) < len(example.labels):
                unseen.update(label for label in example.labels if label not in given)
            labels = given or (inferred.get(key, ()) if example.source else ())
            if settled != (labels, key):
                settled, topic = (labels, key), topics.topic(labels, vectors.get(key))
            yield Line(example, topic, labels, labels != given)
    if documents > _NAMED:
        log.info("Inferred the labels of %d documents; the details have them all.", documents)
    if unseen:
        names = ", ".join(label for label, _ in unseen.most_common(_NAMED))
        log.warning("Skipped %d uses of labels that training lacked: %s.", unseen.total(), names)


def _parts(
    examples: Iterable[Example], waits: Callable[[Example], bool], plain_text: bool
) -> Iterator[Iterable[Example]]:
    """Stretches that can be read again, and that hold all of each document that is waited for."""
    if isinstance(examples, Sequence | Rereadable):
        yield examples
        return
    rest = iter(examples)
    for first in rest:
        part = [first]
        for example in rest if waits(first) else ():
            part.append(example)
            if plain_text and not example.source:
                break
        yield part
