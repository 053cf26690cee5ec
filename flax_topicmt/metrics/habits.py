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
    return _differ(lambda line: bool(_SPLIT.search(line)), first, second)


def _differ(shows: Callable[[str], bool], *files: Sequence[str]) -> bool:
    texts = [[line for line in lines if line.strip()] for lines in files]
    if not all(texts):
        return False
    shares = [sum(map(shows, lines)) / len(lines) for lines in texts]
    return max(shares) > _USUAL and min(shares) < _RARE
