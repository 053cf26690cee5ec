"""Cutting a line into pieces that a model can translate, and joining their translations."""

import re
from collections.abc import Callable, Iterable

from flax_topicmt.text.tokenizers import Tokenizer, Words

# Where to cut, from the least harmful place on: after a sentence, a clause, a word, a character.
_BREAKS = [
    re.compile(r"[.!?][\"'”’)\]]*\s+|[。！？]+[」』）]*(?![」』）])"),
    re.compile(r"[,;:]\s+|[、，；：]"),
    re.compile(r"\s+"),
    re.compile(r".", re.DOTALL),
]


def pieces(text: str, fits: Callable[[str], bool]) -> list[str]:
    """The text itself if it fits; otherwise parts that do, which together hold all of it."""
    text = text.strip()
    if len(text) <= 1 or fits(text):
        return [text] if text else []
    for kind, pattern in enumerate(_BREAKS):
        cuts = [match.end() for match in pattern.finditer(text) if match.end() < len(text)]
        if cuts:
            cuts = cuts if kind == 0 else [min(cuts, key=lambda cut: abs(2 * cut - len(text)))]
            break
    parts = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return [piece for part in parts for piece in pieces(part, fits)]


def join(translations: Iterable[str], target: Tokenizer) -> str:
    unspaced = target.language in ("ja", "zh") and not isinstance(target, Words)
    return ("" if unspaced else " ").join(translations)
