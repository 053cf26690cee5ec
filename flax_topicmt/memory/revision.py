"""Which entries stay: duplicates, corrections, removals, and the merging of small segments."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.corpus import Example
from flax_topicmt.memory.segment import Segment, fits, positions
from flax_topicmt.memory.tokens import digests

# Two neighbours merge unless the older is this many times larger, so segments stay few.
_MERGE_RATIO = 8


class Entry(NamedTuple):
    segment: Segment
    row: int
    example: Example


def conflict(labels: Sequence[str], others: Sequence[str]) -> bool:
    """Whether both have labels and share none."""
    return bool(labels and others) and set(labels).isdisjoint(others)


def drop_duplicates(segments: Sequence[Segment]) -> list[Segment]:
    """Keeps the last of equal entries, so that it still wins a look-up."""
    sources = _sources(segments)
    repeated = np.unique(sources[1:][sources[1:] == sources[:-1]])

    def earlier() -> Iterator[Entry]:
        for entries in _by_source(segments, repeated):
            last = {entry.example: entry for entry in entries}
            yield from (entry for entry in entries if entry is not last[entry.example])

    return _without(segments, earlier())


def correct(old: Sequence[Segment], new: Sequence[Segment]) -> list[Segment]:
    """Both, without the old entries that the new replace, or the new that would change nothing."""
    if not old:
        return list(new)
    added, fresh = _sources(new), set(new)
    known = [s.arrays.sources[positions(added, s.arrays.sources) >= 0] for s in old]

    def losers() -> Iterator[Entry]:
        for entries in _by_source([*old, *new], np.unique(np.concatenate(known))):
            later = [entry for entry in entries if entry.segment in fresh]
            labels = {entry.example.labels for entry in later}
            replaced = [
                entry
                for entry in entries[: len(entries) - len(later)]
                if not all(conflict(entry.example.labels, others) for others in labels)
            ]
            same = [entry.example for entry in replaced] == [entry.example for entry in later]
            yield from later if same else replaced

    return _without([*old, *new], losers())


def remove(segments: Sequence[Segment], unwanted: Iterable[Example]) -> list[Segment]:
    """Drops the entries with the source of an unwanted one, its target if any, and no conflict."""
    patterns = defaultdict(list)
    for example in unwanted:
        patterns[example.source].append(example)
    matches = (
        entry
        for entries in _by_source(segments, np.unique(digests(patterns)))
        for entry in entries
        if any(
            pattern.target in ("", entry.example.target)
            and not conflict(pattern.labels, entry.example.labels)
            for pattern in patterns.get(entry.example.source, ())
        )
    )
    return _without(segments, matches)


def compact(
    segments: Sequence[Segment], rewrite: Callable[[Iterable[Example]], list[Segment]]
) -> list[Segment]:
    """Rewrites neighbours of like size as one, and any segment that is mostly removed rows."""
    runs: list[list[Segment]] = []
    for segment in filter(len, segments):
        run = [segment]
        while runs and _should_merge(_live_bytes(runs[-1]), _live_bytes(run)):
            run = runs.pop() + run
        runs.append(run)
    compacted = []
    for run in runs:
        sound = len(run) == 1 and len(run[0].removed) <= len(run[0])
        compacted += run if sound else rewrite(itertools.chain(*run))
    return compacted


def _live_bytes(run: Sequence[Segment]) -> float:
    return sum(len(s.arrays.text) * len(s) / len(s.arrays.order) for s in run)


def _should_merge(older: float, newer: float) -> bool:
    return older <= _MERGE_RATIO * newer and fits(older + newer)


def _sources(segments: Sequence[Segment]) -> NDArray[np.uint64]:
    sources = np.concatenate([digests([]), *(segment.arrays.sources for segment in segments)])
    sources.sort()
    return sources


def _by_source(segments: Sequence[Segment], wanted: NDArray[np.uint64]) -> Iterator[list[Entry]]:
    """For each source text with one of the ascending digests, its live entries, oldest first."""
    for start in range(0, len(wanted), 10_000):  # In parts, to bound the text held in memory.
        part = wanted[start : start + 10_000]
        groups = defaultdict(list)
        for segment in segments:
            rows = segment.rows_of(part)
            for row, example in zip(rows.tolist(), segment.examples(rows), strict=True):
                groups[example.source].append(Entry(segment, row, example))
        yield from groups.values()


def _without(segments: Sequence[Segment], entries: Iterable[Entry]) -> list[Segment]:
    rows = defaultdict(list)
    for entry in entries:
        rows[entry.segment].append(entry.row)
    return [segment.without(rows[segment]) if segment in rows else segment for segment in segments]
