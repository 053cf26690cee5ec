"""Hiding from a model what it cannot translate: tags, placeholders, emoji and unknown words."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from flax_topicmt.text.tokenizers import Span

_PATTERNS = {
    "tag": r"</?[A-Za-z0-9][A-Za-z0-9_:.-]*+(?:[ /][^<>\n]*)?>",
    # What stands for a word: a URL, an e-mail address, or a placeholder in braces or of printf.
    "word": r"""
        (?:https?://|www\.)(?:[!#-'*-;=?-Z^_a-z~]|\([!#-'*-;=?-Z^_a-z~]*+\)|\{[0-9A-Za-z_]*+\})+
            (?<![.,;:!?'])
        | (?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]++@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+
        | \{\{[^{}\n]*+\}\} | [$%]?\{[\w.\[\]]*+(?:[!:,][^{}\n]*+)?\}
        | (?<![0-9])%(?:[0-9]+\$|\(\w+\))?[-+#0]?[0-9]*+(?:\.[0-9]+)?l{0,2}[sdiufxXeg@](?![a-z]{2})
    """,
    # What stands beside the words. U+2581 is SentencePiece's sign for a space.
    "symbol": r"""
        (?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}\u2581]|[0-9#*]\ufe0f?\u20e3)\X)+
    """,
}
_MARKUP = regex.compile("|".join(f"(?P<{k}>{v})" for k, v in _PATTERNS.items()), regex.VERBOSE)
# Every match of _MARKUP has one of these, which are far quicker to look for.
_SIGN = regex.compile(
    r"[<{%@©®\u203c-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001ffff]|://|www\."
)

# Where a script has no spaces, a character is taken for a word, except in katakana.
SPACED = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_WORD = regex.compile(rf"{SPACED}+(?:[-.,'’]{SPACED}+)*|[\p{{Katakana}}ー]+|\X", regex.VERSION1)
_NUMBER = regex.compile(r"\d+")
# Models copy numbers of two digits well, and from here on seldom spell them out.
_FIRST_STAND_IN = 21


class Mark(NamedTuple):
    """A stretch of the source that must reach the translation as it is."""

    start: int
    end: int
    # "tag" and "symbol" are taken out of the model's input, "word" gives way to a stand-in, and
    # "unknown" stays.
    kind: str
    text: str
    stand_in: str = ""


class Masked(NamedTuple):
    """`text` is what the model reads."""

    text: str
    marks: Sequence[Mark] = ()
    # For each character of `text`, and for its end, the place in the source.
    places: Sequence[int] = ()

    @property
    def has_words(self) -> bool:
        """Whether anything is left to translate."""
        if not self.marks:
            return any(map(str.isalnum, self.text))
        stand_ins = sum(len(mark.stand_in) for mark in self.marks)
        return sum(map(str.isalnum, self.text)) > stand_ins


def may_have_markup(text: str) -> bool:
    return bool(_SIGN.search(text))


def _mark(match: regex.Match[str]) -> Mark:
    return Mark(match.start(), match.end(), str(match.lastgroup), match[0])


def find_markup(text: str) -> list[Mark]:
    return list(map(_mark, _MARKUP.finditer(text))) if may_have_markup(text) else []


def without_markup(text: str) -> str:
    """With a space in place of a placeholder. A text that has no markup stays as it is."""
    if not find_markup(text):
        return text
    return " ".join(_MARKUP.sub(lambda match: " " * (match.lastgroup != "tag"), text).split())


def whole_words(text: str, characters: Iterable[Span]) -> list[Mark]:
    """The words that hold these characters, with those that touch as one."""
    inside = {place for start, end in characters for place in range(start, end)}
    marks: list[Mark] = []
    for match in _WORD.finditer(text) if inside else ():
        if not inside.isdisjoint(range(*match.span())):
            start, end = match.span()
            kind = "word" if match[0][0].isalnum() else "symbol"
            if marks and (marks[-1].end, marks[-1].kind) == (start, kind):
                start = marks.pop().start
            marks.append(Mark(start, end, kind, text[start:end]))
    return marks


def _marks(text: str, unknown: Callable[[str], Iterable[Mark]]) -> Iterator[Mark]:
    """The markup, and what `unknown` finds between it, in order."""
    done = 0
    for mark in [*find_markup(text), None]:
        for found in unknown(text[done : mark.start if mark else None]):
            yield found._replace(start=done + found.start, end=done + found.end)
        if mark:
            done = mark.end
            yield mark


def mask(text: str, unknown: Callable[[str], Iterable[Mark]] = lambda text: ()) -> Masked:
    """Stand-ins are numbers that the text does not have."""
    taken = {int(number) for number in _NUMBER.findall(without_markup(text)) if len(number) < 5}
    stand_ins = (str(n) for n in itertools.count(_FIRST_STAND_IN) if n not in taken)
    characters: list[tuple[str, int]] = []
    marks, done = [], 0
    for mark in _marks(text, unknown):
        if mark.kind == "word":
            mark = mark._replace(stand_in=next(stand_ins))
        marks.append(mark)
        if mark.kind != "unknown":
            characters += zip(text[done : mark.start], itertools.count(done))
            characters += ((character, mark.start) for character in _spaced(mark, text))
            done = mark.end
    characters += zip(text[done:], itertools.count(done))
    masked = "".join(character for character, _ in characters)
    return Masked(masked, marks, [*(place for _, place in characters), len(text)])


def _spaced(mark: Mark, text: str) -> str:
    """What takes a mark's place. It must not run together with the words on either side."""
    if mark.kind == "tag":
        return ""
    before, after = text[mark.start - 1 : mark.start], text[mark.end : mark.end + 1]
    left, right = (bool(regex.match(r"[\dA-Za-z<>{}%]", side)) for side in (before, after))
    return " " * left + mark.stand_in + " " * right if mark.stand_in else " " * (left and right)


def mask_pair(source: str, target: str, stand_ins: Iterable[str]) -> tuple[str, str]:
    """A pair without its markup, and with the input's stand-ins for its first placeholders."""
    words = dict.fromkeys(mark.text for mark in find_markup(source) if mark.kind == "word")
    replacements = dict(zip(words, stand_ins, strict=False))

    def replace(match: regex.Match[str]) -> str:
        mark = _mark(match)
        if mark.kind == "word" and mark.text not in replacements:
            return mark.text
        return _spaced(mark._replace(stand_in=replacements.get(mark.text, "")), match.string)

    return _MARKUP.sub(replace, source), _MARKUP.sub(replace, target)
