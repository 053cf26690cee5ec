"""Cutting a line into pieces that a model can translate, and joining their translations."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise

import regex
import sentencex

from flax_topicmt.text.markup import find_markup
from flax_topicmt.text.tokenizers import Tokenizer, Words

_UNSPACED_LANGUAGES = ("ja", "zh")
# A sentence a little longer than any in training still does better whole than in halves.
_SLACK = 1.25

# sentencex ends a Japanese sentence at every closing quotation mark and misses those before a
# digit. Here what is in brackets is passed over, and only the group ends a sentence.
_UNSPACED_END = regex.compile(
    r"「[^「」]*+」|『[^『』]*+』|（[^（）]*+）|\([^()]*+\)|“[^“”]*+”"
    r"|((?:[。｡！？]|(?<=\p{Hiragana})[.\uff0e!?])[。｡！？.!?]*+[」』）)”]*+\s*)"
)
_MAY_END = regex.compile(r"\p{Sentence_Terminal}.*\w", regex.DOTALL)
_LETTER = regex.compile(r"\p{L}")
# Where to cut a sentence that is too long, from the least harmful place on: after a clause, a
# word, a Japanese phrase, a number or a letter with its accents, anything.
_BREAKS = [
    regex.compile(pattern, regex.DOTALL)
    for pattern in (
        r"[,;:.!?]\s+|[、，；：。]",
        r"\s+",
        r"\p{Hiragana}(?=\w)(?!\p{Hiragana})",
        r"[\dA-Za-z]+(?:[-.,][\dA-Za-z]+)*|\X",
        ".",
    )
]
# Tags that separate texts, where the others mark words inside one.
_BLOCK = regex.compile(
    r"(?i)((?:</?(?:br|hr|p|div|li|[uod]l|d[td]|t[dhr]|table|h[1-6]|title)(?:[ /][^<>\n]*)?>)+)"
)
_CLOSING_TAGS = regex.compile(r"(?:\s*+</[^<>]*+>)*")


class Segmenter:
    """`longest` is the most tokens that the model has seen in a sentence."""

    def __init__(self, source: Tokenizer, longest: int) -> None:
        self._source, self._longest = source, longest

    def fits(self, tokens: int) -> bool:
        return tokens <= math.ceil(_SLACK * self._longest)

    def may_cut(self, line: str, by_sentence: bool) -> bool:
        """A quick test that most lines of one sentence fail, whatever their length."""
        return "<" in line or (by_sentence and bool(_MAY_END.search(line)))

    def pieces(self, line: str, by_sentence: bool) -> Iterator[str]:
        """Parts that fit the model and together hold all of the line. None cuts through markup."""
        for index, block in enumerate(_BLOCK.split(line)):
            plain, places = _plain(block)
            cuts = [] if index % 2 else self._cuts(plain, by_sentence)
            # Closing tags stay with the text before them, and opening tags go with what follows.
            ends = [_after_closing_tags(block, places[cut - 1]) for cut in cuts]
            parts = (block[start:end].strip() for start, end in pairwise([0, *ends, len(block)]))
            yield from filter(None, parts)

    def _size(self, text: str) -> int:
        return len(self._source.encode(text))

    def _cuts(self, text: str, by_sentence: bool) -> list[int]:
        parts = [text]
        if by_sentence or not self.fits(self._size(text)):
            parts = sentences(text, self._source.language)
        pieces = (
            piece
            for part in parts
            for piece in (
                [part] if self.fits(self._size(part)) else _shorten(part, self._size, self._longest)
            )
        )
        return [cut for cut in accumulate(map(len, pieces)) if 0 < cut < len(text)]


def _after_closing_tags(text: str, place: int) -> int:
    match = _CLOSING_TAGS.match(text, place)
    return match.end() if match else place


def _plain(text: str) -> tuple[str, list[int]]:
    """The text with no tags and a letter for other markup, and where each character ends in it."""
    parts, places, done = [], list[int](), 0
    for mark in find_markup(text):
        stand_in = {"tag": "", "word": "X", "symbol": "*"}[mark.kind]
        parts += [text[done : mark.start], stand_in]
        places += [*range(done + 1, mark.start + 1), *[mark.end] * len(stand_in)]
        done = mark.end
    return "".join(parts) + text[done:], [*places, *range(done + 1, len(text) + 1)]


def _parts(text: str, cuts: Iterable[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)]) if start < end]


def sentences(text: str, language: str) -> list[str]:
    """The text in parts of one sentence each, with the spaces after them."""
    if language in _UNSPACED_LANGUAGES:
        ends = [match.end() for match in _UNSPACED_END.finditer(text) if match[1]]
    else:
        found = (end["end_index"] for end in sentencex.get_sentence_boundaries(language, text))
        # It also finds ends inside names such as System.Console.
        ends = [end for end in found if text[end - 1].isspace() or not text[end - 1].isascii()]
    # The number of a list's item is no sentence.
    spans = pairwise([0, *ends])
    return _parts(text, (end for start, end in spans if _LETTER.search(text, start, end)))


def _shorten(text: str, size: Callable[[str], int], most: int, level: int = 0) -> Iterator[str]:
    """Parts of at most about `most` tokens, and of like sizes."""
    parts = _parts(text, (match.end() for match in _BREAKS[level].finditer(text)))
    sizes = [size(part) for part in parts]
    even = sum(sizes) / max(math.ceil(sum(sizes) / most), 1)
    piece, filled = "", 0
    for part, tokens in zip(parts, sizes, strict=True):
        if piece and (filled >= even or filled + tokens > most):
            yield piece
            piece, filled = "", 0
        if tokens > most and level + 1 < len(_BREAKS):
            yield from _shorten(part, size, most, level + 1)
        else:
            piece, filled = piece + part, filled + tokens
    yield piece


def space(target: Tokenizer) -> str:
    """What goes between a translation's words."""
    return "" if target.language in _UNSPACED_LANGUAGES and not isinstance(target, Words) else " "


def join(translations: Iterable[str], target: Tokenizer) -> str:
    parts, was_block = [], True
    for text in translations:
        is_block = bool(_BLOCK.fullmatch(text))
        parts += ["" if is_block or was_block else space(target), text]
        was_block = is_block
    return "".join(parts)
