"""What is compared: a test set, and named systems that translated it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from flax_topicmt.errors import InputError

log = logging.getLogger(__name__)

# A sentence may have hundreds of candidates and thousands of retrieved pairs. Pages show these.
SHOWN_CANDIDATES = 8
SHOWN_PAIRS = 4

Record = Mapping[str, Any]  # One object of the details that decoding writes.


class Details(NamedTuple):
    """How one translation was chosen."""

    source: str
    labels: tuple[str, ...]
    candidates: list[tuple[str, int, float]]  # Text, votes and log-likelihood.
    candidate_count: int
    similar: list[tuple[str, str, float]]  # Source, target and similarity.
    similar_count: int
    notes: list[str]
    share: float
    from_memory: bool

    @classmethod
    def from_record(cls, record: Record) -> Self:
        candidates, similar = record.get("candidates", []), record.get("similar", [])
        most_voted = sorted(candidates, key=lambda candidate: -candidate["votes"])
        return cls(
            as_text(record.get("source", "")),
            tuple(map(as_text, record.get("labels", []))),
            [
                (as_text(candidate["text"]), int(candidate["votes"]), round(candidate["score"], 2))
                for candidate in most_voted[:SHOWN_CANDIDATES]
            ],
            len(candidates),
            [
                (as_text(pair["source"]), as_text(pair["target"]), round(pair["score"], 4))
                for pair in similar[:SHOWN_PAIRS]
            ],
            len(similar),
            list(map(as_text, record.get("notes", []))),
            float(record.get("share", 0)),
            bool(record.get("from_memory")),
        )


@dataclass(frozen=True)
class System:
    name: str
    translations: Sequence[str]
    details: Sequence[Details] = ()

    @classmethod
    def from_records(cls, name: str, records: Sequence[Record]) -> Self:
        translations = [as_text(record["translation"]) for record in records]
        return cls(name, translations, list(map(Details.from_record, records)))


@dataclass(frozen=True)
class Benchmark:
    """A test set, line by line. Each part is empty where it is not known."""

    references: Sequence[Sequence[str]] = ()  # One whole translation or more.
    sources: Sequence[str] = ()
    labels: Sequence[tuple[str, ...]] = ()
    seen: Sequence[bool] = ()  # Whether the training data or the memory has the source.
    notes: Sequence[str] = ()  # What belongs beside every score on it.

    def check(self, systems: Sequence[System]) -> None:
        """Refuses parts that do not line up, and warns of details of other sentences."""
        parts: dict[str, Sequence[object]] = {
            f"reference {number}": lines for number, lines in enumerate(self.references, 1)
        }
        parts |= {"the source": self.sources} if self.sources else {}
        parts |= {"the list of labels": self.labels} if self.labels else {}
        if len({system.name for system in systems}) < len(systems):
            raise InputError("Two systems have the same name. Give each its own.")
        check_lengths(parts | {system.name: system.translations for system in systems})
        for system in systems:
            for number, (own, source) in enumerate(
                zip(system.details, self.sources, strict=False), 1
            ):
                if own.source and own.source.split() != source.split():
                    doubt = "warning: %s translated another source on line %d. Is it this test set?"
                    log.warning(doubt, system.name, number)
                    break


def check_lengths(parts: Mapping[str, Sequence[object]]) -> None:
    (first, expected), *others = ((name, len(lines)) for name, lines in parts.items())
    for name, count in others:
        if count != expected:
            raise InputError(
                f"{name} has {count} lines, but {first} has {expected}. Each needs one line "
                "for each sentence, with a blank line for an empty translation."
            )
    if not expected:
        raise InputError(f"{first} is empty. It needs one line for each sentence.")


def as_text(value: object) -> str:
    """A value from JSON that must be a string."""
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not text")
    return value
