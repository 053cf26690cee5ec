"""The ways to tell a model the topic."""

from dataclasses import dataclass

from flax_topicmt.errors import InputError, unknown
from flax_topicmt.topics.documents import LATENT, NOUN_MEAN, WORD_MEAN, DocumentEncoder


@dataclass(frozen=True)
class Method:
    tags_before: bool = False
    tags_after: bool = False
    # Whether the topic vector holds the labels, N-hot.
    label_vector: bool = False
    # How it holds the document, if it does.
    document: DocumentEncoder | None = None
    # Whether the decoder sees the vector at every step, and not only in its first state.
    every_step: bool = False

    @property
    def uses_labels(self) -> bool:
        return self.tags_before or self.tags_after or self.label_vector

    @property
    def needs_base(self) -> bool:
        return self.document is not None and self.document.needs_base


# A plug-in may add to these.
METHODS = {
    "none": Method(),
    "tag_start": Method(tags_before=True),
    "tag_end": Method(tags_after=True),
    "tag_both": Method(tags_before=True, tags_after=True),
    "tag_transform": Method(label_vector=True),
    "doc_mean": Method(document=WORD_MEAN),
    "doc_nouns": Method(document=NOUN_MEAN),
    "ours": Method(label_vector=True, document=LATENT, every_step=True),
}


# Fewer say too little of what documents are like, and may come from stray blank lines.
_ENOUGH_DOCUMENTS = 20


def choose_method(name: str, documents: int, has_labels: bool) -> str:
    """The method that `topic.method` names, if the corpus has what it needs."""
    if name == "auto":
        return (
            "ours" if documents >= _ENOUGH_DOCUMENTS else "tag_transform" if has_labels else "none"
        )
    if name not in METHODS:
        raise unknown("topic.method", name, ["auto", *METHODS])
    method = METHODS[name]
    if method.document and not documents:
        raise InputError(f"topic.method={name} needs documents, and the training data has none.")
    if method.uses_labels and not method.document and not has_labels:
        raise InputError(f"topic.method={name} needs labels, and the training data has none.")
    return name
