"""The record that every reader yields."""

from typing import NamedTuple


class Example(NamedTuple):
    """A sentence, with its translation, document id and topic labels where they are known."""

    source: str
    target: str = ""
    document: str = ""
    labels: tuple[str, ...] = ()
