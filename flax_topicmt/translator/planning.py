"""From a line to pieces, each with its stored translation or with jobs for the decoder."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from flax_topicmt.batch import Encoded
from flax_topicmt.config import Recipe
from flax_topicmt.corpus import Example
from flax_topicmt.ensemble.lessons import Job
from flax_topicmt.ensemble.recipes import retrieval_sets
from flax_topicmt.memory import Match, Memory
from flax_topicmt.run import Run
from flax_topicmt.text import markup
from flax_topicmt.text.markup import Mark, Masked
from flax_topicmt.text.segments import Segmenter
from flax_topicmt.text.tokenizers import Subwords, Words
from flax_topicmt.translator.lines import Line
from flax_topicmt.translator.retrieval import Retriever

# Past this many of the training set's tokens, few new characters turn up.
_TOKENS_FOR_CHARACTERS = 50_000_000
# Below this score a pair shares little more than particles and punctuation with the sentence.
_SIMILAR = 0.3
# So many tokens are never cut, or a model of single terms would cut inside words.
_ALWAYS_WHOLE = 12


class Piece(NamedTuple):
    """Text that is translated in one go. With neither jobs nor a stored pair, it is copied."""

    text: str
    masked: Masked
    # Each with the number of retrieval sets that it stands for.
    jobs: Sequence[tuple[Job, int]] = ()
    similar: Sequence[Match] = ()
    stored: Example | None = None
    notes: Sequence[str] = ()
    # Those that the input gave it.
    labels: tuple[str, ...] = ()

    def as_learned(self, pair: Example) -> Example:
        """The pair with its markup hidden as this piece's is."""
        if not self.masked.marks:
            return pair
        marks = markup.find_markup(self.text)
        starts = {mark.start for mark in marks if mark.kind == "word"}
        stand_ins = (mark.stand_in for mark in self.masked.marks if mark.start in starts)
        source, target = markup.mask_pair(pair.source, pair.target, stand_ins)
        return pair._replace(source=source, target=target) if source.strip() else pair


class Planner:
    def __init__(self, run: Run, recipe: Recipe, memory: Memory | None) -> None:
        self._run, self._reuses = run, recipe.reuse
        self.sets = retrieval_sets(recipe.adapt)
        self.retriever = Retriever(run, memory) if self.sets or recipe.reuse else None
        self._segmenter = Segmenter(run.source, max(run.facts.longest_source, _ALWAYS_WHOLE))

    def plan(self, line: Line, by_sentence: bool) -> Iterator[tuple[Piece, int]]:
        """At least one piece, each with their number."""
        text = line.example.source
        if not text:
            yield Piece(text, Masked(text)), 1
            return
        ids = self._run.source.encode(text)
        is_one = self._segmenter.fits(len(ids)) and not self._segmenter.may_cut(text, by_sentence)
        if is_one or self._stored(text, line):
            yield self._piece(text, ids, line), 1
            return
        parts = list(self._segmenter.pieces(text, by_sentence))
        for part in parts:
            yield self._piece(part, self._run.source.encode(part), line), len(parts)

    def _stored(self, text: str, line: Line) -> Example | None:
        return self.retriever.lookup(text, line) if self.retriever and self._reuses else None

    def _piece(self, text: str, ids: list[int], line: Line) -> Piece:
        if stored := self._stored(text, line):
            return Piece(text, Masked(text), similar=[Match(stored, 1.0)], stored=stored)
        if not (self.retriever and self.sets):
            masked, sentence = self._masked(text, ids, line, ())
            if not sentence:
                return Piece(text, masked)
            notes = _unknown_note(_hidden_words(text, masked)) if masked.marks else []
            return Piece(text, masked, [(Job(sentence), 1)], notes=notes)

        sets, similar = self.retriever.retrieve(text, self.sets)
        masked, sentence = self._masked(text, ids, line, [pair for pairs in sets for pair in pairs])
        if not sentence:
            return Piece(text, masked)
        unknown = self.retriever.unknown_words(markup.without_markup(text))
        notes = _similarity_note(similar, tuned=any(sets)) + _unknown_note(unknown)
        piece = Piece(text, masked, similar=similar, notes=notes, labels=line.example.labels)
        encode = partial(self.retriever.encode, line=line)
        jobs = [
            (Job(sentence, tuple(encode(piece.as_learned(pair)) for pair in pairs)), count)
            for pairs, count in sets.items()
        ]
        return piece._replace(jobs=jobs)

    def _masked(
        self, text: str, ids: list[int], line: Line, pairs: Sequence[Example]
    ) -> tuple[Masked, Encoded | None]:
        """What the model reads, unless there is nothing to translate."""
        source, masked = self._run.source, Masked(text)
        if markup.may_have_markup(text) or min(ids, default=0) < source.first_known:
            masked = markup.mask(text, partial(self._unknown, pairs))
            ids = source.encode(masked.text)
        return masked, Encoded(ids, (), line.topic) if ids and masked.has_words else None

    def _unknown(self, pairs: Sequence[Example], text: str) -> list[Mark]:
        """The words that neither training nor these pairs can teach the model."""
        source = self._run.source
        spans = source.unknown(text)
        if isinstance(source, Words):
            return [Mark(a, b, "unknown", source.normalize(text[a:b])) for a, b in spans]
        marks = markup.whole_words(text, ((a, b) for a, b in spans if not self._is_seen(text[a:b])))
        taught = "\n".join(pair.source for pair in pairs).casefold() if marks else ""
        return [mark for mark in marks if not _has_word(taught, mark.text.casefold())]

    def _is_seen(self, character: str) -> bool:
        ids = self._run.source.encode(character)
        return Subwords.spelled_in_bytes(ids) <= self._rare_characters

    @cached_property
    def _rare_characters(self) -> set[str]:
        return Subwords.spelled_in_bytes(
            self._run.corpus.ids("source").ids[:_TOKENS_FOR_CHARACTERS]
        )


def _has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text) is not None


def _hidden_words(text: str, masked: Masked) -> list[str]:
    """Those that were masked for being unknown."""
    others = {mark.start for mark in markup.find_markup(text)}
    return list(dict.fromkeys(mark.text for mark in masked.marks if mark.start not in others))


# These two are Murakami's causes of failure.
def _unknown_note(words: list[str]) -> list[str]:
    return [f"Unknown words: {' '.join(words)}"] if words else []


def _similarity_note(similar: list[Match], tuned: bool) -> list[str]:
    if not similar:
        return ["No similar sentence was found, so the base members voted."]
    if not tuned:
        return ["No similar sentence fits text.max_length, so the base members voted."]
    if similar[0].score < _SIMILAR:
        return [f"No similar sentence was found: the nearest scores {similar[0].score:.2f}."]
    return []
