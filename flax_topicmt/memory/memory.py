"""The translation memory as its users see it."""

import hashlib
import itertools
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError, unknown
from flax_topicmt.memory import folder, revision
from flax_topicmt.memory.ranking import Match, Ranking
from flax_topicmt.memory.segment import Segment
from flax_topicmt.memory.similarity import SIMILARITIES
from flax_topicmt.memory.statistics import Statistics
from flax_topicmt.memory.tokens import digests, same_language, tokenise
from flax_topicmt.memory.window import Query, Window

log = logging.getLogger(__name__)


class Change(NamedTuple):
    """How many pairs entered the memory, and how many left it."""

    added: int
    removed: int


class Memory:
    """Sentence pairs on disk, searched by their source. Get one from `build` or `open`.

    It shows its folders as they were when it opened or last changed them. Threads may share it.
    """

    def __init__(self, folders: Sequence[Path], contents: folder.Contents) -> None:
        self.source, self.target = contents.source, contents.target
        self.revised = contents.revised  # Whether it has changes from `add` or `remove`.
        self._folders = folders
        self._statistics = Statistics(contents.segments)

    @classmethod
    def build(
        cls,
        path: str | os.PathLike[str],
        examples: Iterable[Example],
        source: str,
        target: str,
        *later: Iterable[Example],
        replace: bool = False,
        revised: bool = False,
    ) -> "Memory":
        """Indexes a stream of pairs into a new folder, or in place of the memory that is there.

        Each `later` stream corrects those before it. A memory that `add` or `remove` has changed
        gives way only with `replace`, and `revised` protects the new one in the same way.
        """
        if not source or not target:
            raise InputError("A memory needs both language codes. Give --source and --target.")
        path = folder.locate(path)
        folder.create(path)
        with folder.writing(path) as writer:
            if not replace:
                folder.protect_revisions(path)
            segments = _write_batches(writer, (examples, *later), source)
            return cls([path], _commit(writer, folder.Contents(source, target, segments, revised)))

    @classmethod
    def open(cls, path: str | os.PathLike[str], *later: str | os.PathLike[str]) -> "Memory":
        """Maps a memory. Later ones count as if they had been added to it, but no file changes."""
        folders = list(map(folder.locate, (path, *later)))
        contents = folder.read(folders[0])
        for name in folders[1:]:
            other = folder.read(name)
            cls([name], other).require_languages(contents.source, contents.target)
            segments = revision.correct(contents.segments, other.segments)
            contents = contents._replace(segments=segments)
        return cls(folders, contents)

    def __len__(self) -> int:
        return sum(map(len, self._statistics.segments))

    def __iter__(self) -> Iterator[Example]:
        """The live pairs, in order of entry."""
        return itertools.chain(*self._statistics.segments)

    @property
    def fingerprint(self) -> str:
        """Changes whenever the content does, and not when the folder moves."""
        state = hashlib.sha256(json.dumps([self.source, self.target]).encode())
        for segment in filter(len, self._statistics.segments):
            state.update(f"{segment.name} {len(segment.removed)}".encode())
            state.update(segment.removed.data)
        return state.hexdigest()

    def require_languages(self, source: str, target: str) -> None:
        """Refuses to serve another pair of languages."""
        if not (same_language(self.source, source) and same_language(self.target, target)):
            raise InputError(
                f"The memory {self._folders[0]} translates {self.source} to {self.target}, not "
                f"{source} to {target}. Build one with --source={source} --target={target}."
            )

    def add(self, *batches: Iterable[Example]) -> Change:
        """A pair replaces those with its source from before its batch, unless labels conflict."""

        def revise(writer: folder.Writer, old: Sequence[Segment]) -> list[Segment]:
            return revision.correct(old, _write_batches(writer, batches, self.source))

        return self._change(revise)

    def remove(self, unwanted: Iterable[Example | str]) -> Change:
        """Removes pairs. A source alone stands for all its translations."""
        items = [unwanted] if isinstance(unwanted, str) else unwanted
        examples = (Example(item) if isinstance(item, str) else item for item in items)
        return self._change(lambda _, old: revision.remove(old, examples))

    def search(self, sentence: str, similarity: str, size: int) -> list[Match]:
        """The most similar pairs of 2/3 to 3/2 the length, best first, and newest among equals."""
        if similarity not in SIMILARITIES:
            raise unknown("similarity", similarity, SIMILARITIES)
        ranking = Ranking(size)
        for window in self.windows(sentence, size):
            ranking.offer(window, window.hide_removed(SIMILARITIES[similarity](window)))
        return ranking.matches()

    def windows(self, sentence: str, wanted: int) -> Iterator[Window]:
        """The pairs that a search for the sentence scores, segment by segment from the oldest."""
        statistics = self._statistics
        query = Query(self.tokenise(sentence), statistics)
        if query.tokens:
            yield from filter(len, (Window(query, s, wanted) for s in statistics.segments))

    def lookup(self, sentence: str, labels: Sequence[str] = ()) -> Example | None:
        """The newest pair with this very source whose labels do not conflict with the given."""
        digest = digests([sentence])
        for segment in reversed(self._statistics.segments):
            for example in reversed(segment.examples(segment.rows_of(digest))):
                if example.source == sentence and not revision.conflict(example.labels, labels):
                    return example
        return None

    def unknown_words(self, sentence: str) -> list[str]:
        """The sentence's distinct words that no source holds, as the memory spells them."""
        words = list(dict.fromkeys(self.tokenise(sentence)))
        return list(itertools.compress(words, self._statistics.frequencies(digests(words)) == 0))

    def tokenise(self, sentence: str) -> list[str]:
        """The tokens by which a source sentence is indexed and searched."""
        return tokenise(sentence, self.source)

    def _change(
        self, revise: Callable[[folder.Writer, Sequence[Segment]], list[Segment]]
    ) -> Change:
        """Commits a revision: the old segments, each with or without some rows, then new ones."""
        path, *others = self._folders
        if others:
            raise InputError("Several memories are open as one. Open only the one to change.")
        with folder.writing(path) as writer:
            contents = folder.read(path)  # Another writer may have come first.
            Memory([path], contents).require_languages(self.source, self.target)
            old = contents.segments
            revised = revise(writer, old)
            change = Change(
                added=sum(map(len, revised[len(old) :])),
                removed=sum(map(len, old)) - sum(map(len, revised[: len(old)])),
            )
            if any(change):
                contents = _commit(writer, contents._replace(segments=revised, revised=True))
            self.revised, self._statistics = contents.revised, Statistics(contents.segments)
        return change


def _write_batches(
    writer: folder.Writer, batches: Iterable[Iterable[Example]], source: str
) -> list[Segment]:
    def complete(example: Example) -> Example:
        if not example.source.strip() or not example.target.strip():
            raise InputError(
                f"The pair {example.source[:40]!r}, {example.target[:40]!r} has an empty side. "
                "A memory takes only translated sentences: leave it out."
            )
        return example

    segments: list[Segment] = []
    written = 0
    for examples in batches:
        new = revision.drop_duplicates(writer.segments(map(complete, examples), source))
        segments, written = revision.correct(segments, new), written + sum(map(len, new))
    if dropped := written - sum(map(len, segments)):
        log.info("Pairs that a later file repeats or corrects: %d", dropped)
    return segments


def _commit(writer: folder.Writer, contents: folder.Contents) -> folder.Contents:
    segments = revision.compact(
        contents.segments, lambda examples: writer.segments(examples, contents.source)
    )
    contents = contents._replace(segments=segments)
    writer.commit(contents)
    return contents
