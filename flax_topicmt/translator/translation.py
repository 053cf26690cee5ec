"""The result for one line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from flax_topicmt.ensemble.pool import Candidate, Pool
from flax_topicmt.memory import Match


@dataclass(frozen=True)
class Translation:
    source: str
    text: str = ""
    # How many beams hold this text, and what share of all beams that is.
    votes: int = 0
    share: float = 0.0
    # Best first.
    candidates: Pool = field(default_factory=list)
    # The most similar of the retrieved pairs, best first.
    similar: list[Match] = field(default_factory=list)
    # The labels that the model saw, given or inferred.
    labels: tuple[str, ...] = ()
    # Whether the text is the memory's own translation of this very sentence.
    from_memory: bool = False
    # What a translator should check.
    notes: tuple[str, ...] = ()
    # If the line was translated in pieces, the result for each.
    pieces: tuple["Translation", ...] = ()

    def details(self) -> dict[str, Any]:
        """The object that `--details` writes."""
        return {
            "source": self.source,
            "translation": self.text,
            "votes": self.votes,
            "share": self.share,
            "labels": list(self.labels),
            "from_memory": self.from_memory,
            "notes": list(self.notes),
            "candidates": [
                {"text": c.text, "votes": c.votes, "score": c.score, "scores": list(c.scores)}
                | ({} if c.rescored is None else {"rescored": c.rescored})
                for c in self.candidates
            ],
            "similar": [
                {"source": pair.source, "target": pair.target, "score": score}
                for pair, score in self.similar
            ],
            "pieces": [piece.details() for piece in self.pieces],
        }


def joined(source: str, text: str, pieces: Sequence[Translation]) -> Translation:
    """The result for a line of several pieces. It is as sure as the least sure that had a vote."""
    voted = [piece for piece in pieces if piece.candidates]
    weakest = min(voted, key=lambda piece: piece.share, default=Translation(source))
    score = sum(piece.candidates[0].score for piece in voted)
    return Translation(
        source,
        text,
        weakest.votes,
        weakest.share,
        [Candidate(text, (score,) * weakest.votes)] if voted else [],
        sorted((match for piece in pieces for match in piece.similar[:1]), key=lambda m: -m.score),
        from_memory=bool(voted) and all(piece.from_memory for piece in voted),
        notes=tuple(dict.fromkeys(note for piece in pieces for note in piece.notes)),
        pieces=tuple(pieces),
    )
