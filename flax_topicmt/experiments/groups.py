"""Ways to divide a test set's lines, which are counted from 0. Empty groups are left out."""

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from flax_topicmt.experiments.systems import Details

Groups = Mapping[str, Sequence[int]]

# The lower end of each group.
_LENGTHS = (1, 6, 11, 16, 21, 31, 51)
_FIFTHS = (0, 0.2, 0.4, 0.6, 0.8)


def by_label(labels: Sequence[tuple[str, ...]]) -> Groups:
    """The largest group comes first."""
    groups = defaultdict(list)
    for line, own in enumerate(labels):
        for label in set(own):
            groups[label].append(line)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def by_overlap(seen: Sequence[bool]) -> Groups:
    """No groups at all if every source is new."""
    return _bin(dict(enumerate(seen)), (0, 1), ["new", "seen"]) if any(seen) else {}


def by_length(lengths: Sequence[int]) -> Groups:
    names = [f"{low}–{high - 1}" for low, high in pairwise(_LENGTHS)] + [f"{_LENGTHS[-1]}+"]
    return _bin(dict(enumerate(lengths)), _LENGTHS, names)


def by_similarity(details: Sequence[Details]) -> Groups:
    """By the most similar of the retrieved pairs."""
    best = {
        index: line.similar[0][2] if line.similar else -1
        for index, line in enumerate(details)
        if line.source or line.candidates
    }
    return _fifths(best, "no match")


def by_share(details: Sequence[Details]) -> Groups:
    """By the share of beams that hold the translation. Nobody voted for a stored one."""
    shares = {
        index: -1 if line.from_memory else line.share
        for index, line in enumerate(details)
        if line.candidates
    }
    return _fifths(shares, "from memory")


def _fifths(values: Mapping[int, float], negative: str) -> Groups:
    names = [f"{low:.1f}–{high:.1f}" for low, high in pairwise((*_FIFTHS, 1))]
    return _bin(values, (-1, *_FIFTHS), [negative, *names])


def _bin(values: Mapping[int, float], lower_ends: Sequence[float], names: list[str]) -> Groups:
    groups: dict[str, list[int]] = {name: [] for name in names}
    for line, value in values.items():
        if value >= lower_ends[0]:
            groups[names[bisect.bisect(lower_ends, value) - 1]].append(line)
    return {name: lines for name, lines in groups.items() if lines}
