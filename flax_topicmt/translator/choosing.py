"""From a piece's beams to its translation."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from flax_topicmt.config import Recipe
from flax_topicmt.ensemble import selection
from flax_topicmt.ensemble.decoder import Hypothesis
from flax_topicmt.ensemble.pool import Candidate, Pool, make_pool
from flax_topicmt.memory.revision import conflict
from flax_topicmt.run import Run
from flax_topicmt.text import markup, restore, segments
from flax_topicmt.text.facts import Facts
from flax_topicmt.text.tokenizers import Span
from flax_topicmt.translator.planning import Piece
from flax_topicmt.translator.translation import Translation

# By job and member.
Found = Sequence[Sequence[Sequence[Hypothesis]]]


class Chooser:
    def __init__(self, run: Run, recipe: Recipe) -> None:
        self._source, self._target = run.source, run.target
        self._recipe = recipe

    def choose(self, piece: Piece, found: Found) -> Translation:
        if piece.stored:
            # A memory that was built from Python may hold line breaks.
            text = self._target.normalize(piece.stored.target).replace("\n", " ")
            pool = [Candidate(text, (0.0,))]
            return Translation(piece.text, text, 1, 1.0, pool, [*piece.similar], from_memory=True)
        if not piece.jobs:
            return Translation(piece.text, " ".join(piece.text.split()))

        facts = self._facts(piece)
        beams, hypotheses = self._read(piece, found, facts)
        pool = [replace(c, rescored=hypotheses[c.text].rescored) for c in make_pool(beams)]
        notes = [*piece.notes]
        if not pool:
            notes.append("The model gave no translation, so the source is copied.")
            return Translation(piece.text, " ".join(piece.text.split()), notes=tuple(notes))
        if lost := sum(not beam for beam in beams):
            notes.append(f"{lost} of {len(beams)} fine-tunes diverged and did not vote.")
        if facts:
            pool = self._faithful(piece, pool, facts, notes)
        pool = selection.rank(pool, self._recipe.select)
        if pool[0].text in hypotheses and hypotheses[pool[0].text].cut:
            notes.append("The translation reached the length limit, and may be unfinished.")
        if facts:
            notes += _fact_notes(piece, *facts.faults(pool[0].text))
        if piece.masked.marks:
            pool = self._restored(piece, pool, hypotheses)
        best, share = pool[0], min(pool[0].votes / len(beams), 1.0)
        return Translation(
            piece.text, best.text, best.votes, share, pool, [*piece.similar], notes=tuple(notes)
        )

    def _facts(self, piece: Piece) -> Facts | None:
        if not self._recipe.keep_facts:
            return None
        similar = (piece.as_learned(pair).source for pair, _ in piece.similar)
        languages = self._source.language, self._target.language
        facts = Facts(piece.masked.text, map(markup.without_markup, similar), languages)
        return facts if facts.at_stake else None

    def _text(self, ids: Sequence[int], origins: Sequence[int], source: str) -> str:
        def copy(position: int) -> str:
            start, end = self._source.spans(source)[origins[position]]
            return self._source.normalize(source[start:end])

        return self._target.decode(ids, copy)

    def _read(
        self, piece: Piece, found: Found, facts: Facts | None
    ) -> tuple[list[list[tuple[str, float]]], dict[str, Hypothesis]]:
        """The beams as texts and scores, and the best hypothesis behind each text."""
        # The model reads no markup, so any that it writes comes from other sentences.
        strips = piece.masked.marks or any(markup.find_markup(m[0].source) for m in piece.similar)
        repair = cache(facts.repair) if facts else None
        beams, best = [], dict[str, Hypothesis]()
        for (_, count), by_member in zip(piece.jobs, found, strict=True):
            for beam in by_member:
                texts = []
                for hypothesis in beam:
                    text = self._text(hypothesis.ids, hypothesis.origins, piece.masked.text)
                    text = markup.without_markup(text) if strips else text
                    text = repair(text) if repair else text
                    texts.append((text, hypothesis.score))
                    if best.setdefault(text, hypothesis).score < hypothesis.score:
                        best[text] = hypothesis
                beams += [texts] * count
        return beams, best

    def _faithful(self, piece: Piece, pool: Pool, facts: Facts, notes: list[str]) -> Pool:
        """A stored translation made to have the right facts, or else the candidates with the
        fewest wrong ones. Where the words may have to change too, candidates come first."""
        faults = [sum(map(len, facts.faults(candidate.text))) for candidate in pool]
        for pair, _ in piece.similar:
            source, target, _, labels = piece.as_learned(pair)
            if conflict(labels, piece.labels) or (facts.may_inflect(source) and not min(faults)):
                continue
            if text := facts.patch(source, markup.without_markup(self._target.normalize(target))):
                notes.append("This is a stored translation with its numbers changed.")
                text = " ".join(text.split())
                return [c for c in pool if c.text == text] or [Candidate(text, (0.0,))]
        return [c for c, count in zip(pool, faults, strict=True) if count == min(faults)]

    def _restored(self, piece: Piece, pool: Pool, hypotheses: dict[str, Hypothesis]) -> Pool:
        """Candidates that come out the same are one, with the votes of the better."""
        spans, space = self._source.spans(piece.masked.text), segments.space(self._target)
        restored: dict[str, Candidate] = {}
        for candidate in pool:
            hypothesis = hypotheses.get(candidate.text)
            origins = self._origins(hypothesis, piece.masked.text, spans) if hypothesis else []
            text = restore.restore(candidate.text, origins, piece.masked, space)
            restored.setdefault(text, replace(candidate, text=text))
        return list(restored.values())

    def _origins(self, hypothesis: Hypothesis, source: str, spans: list[Span]) -> list[Span]:
        """For each word, what its first token attended to."""
        ids, origins = hypothesis.ids, hypothesis.origins
        prefixes = [self._text(ids[: end + 1], origins, source) for end in range(len(ids))]
        ends = list(map(len, prefixes))
        starts = restore.word_starts(prefixes[-1])
        return [spans[origins[bisect_left(ends, start + 1)]] for start in starts]


def _fact_notes(piece: Piece, missing: list[str], borrowed: list[str]) -> list[str]:
    restored = {text for mark in piece.masked.marks for text in (mark.stand_in, mark.text)}
    notes = []
    if missing := [text for text in missing if text not in restored]:
        notes.append(f"Check the numbers: the translation lacks {', '.join(missing)}.")
    if borrowed:
        notes.append(f"Check the numbers: the source lacks {', '.join(borrowed)}.")
    return notes
