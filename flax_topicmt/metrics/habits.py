"""Notices when two files were cased or tokenised differently."""

import re
from collections.abc import Callable, Sequence

_UNSPACED = "[\u3041-\u30ff\u3400-\u9fff]"
_SPLIT = re.compile(rf"\w [.,](?: |$)|{_UNSPACED} {_UNSPACED}")
# A file has a habit if over half of its lines show it, and lacks it if under a twentieth do.
_USUAL, _RARE = 0.5, 0.05


def differ_in_case(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether one has capitals and the other is lower-cased."""
    return _differ(lambda line: line != line.lower(), first, second)


def differ_in_tokenisation(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether only one has spaces before punctuation, or between Japanese or Chinese words."""
    return _differ(_SPLIT.search, first, second)


def looks_tokenised(lines: Sequence[str]) -> bool:
    return _share(_SPLIT.search, lines) > _USUAL


def _differ(shows: Callable[[str], object], *files: Sequence[str]) -> bool:
    shares = [_share(shows, lines) for lines in files if any(map(str.strip, lines))]
    return max(shares, default=0) > _USUAL and min(shares) < _RARE


def _share(shows: Callable[[str], object], lines: Sequence[str]) -> float:
    """Of the lines that are not blank."""
    found = [bool(shows(line)) for line in lines if line.strip()]
    return sum(found) / max(len(found), 1)
