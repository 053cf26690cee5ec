"""Selecting again from the candidates that decoding saved."""

from collections.abc import Sequence

from flax_topicmt.ensemble.pool import Candidate
from flax_topicmt.ensemble.selection import rank
from flax_topicmt.experiments.systems import Record, System, as_text


def selections(name: str, records: Sequence[Record], selectors: Sequence[str]) -> list[System]:
    """A system for each selection, or with none the one that was decoded."""
    return [
        System.from_records(f"{name} ({selector})", [select_again(r, selector) for r in records])
        for selector in dict.fromkeys(selectors)
    ] or [System.from_records(name, records)]


def select_again(record: Record, selector: str) -> Record:
    """One line's details with that selection's translation. A stored translation stays."""
    if pieces := record.get("pieces"):
        # The line's own candidate is only its old pieces joined. What lay between them stays.
        text, rest = "", record["translation"]
        for piece in (piece for piece in pieces if piece["translation"]):
            between, _, rest = rest.partition(piece["translation"])
            text += between + select_again(piece, selector)["translation"]
        return {**record, "translation": text + rest, "candidates": []}
    if record.get("from_memory") or not record["candidates"]:
        return record
    pool = [
        Candidate(as_text(c["text"]), tuple(map(float, c["scores"])), float(c.get("rescored", 0)))
        for c in record["candidates"]
    ]
    return {**record, "translation": rank(pool, selector)[0].text}
