"""Putting what `markup.mask` hid into a translation, by way of the model's attention."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from flax_topicmt.text.markup import SPACED, Mark, Masked
from flax_topicmt.text.tokenizers import Span

_LETTER = rf"[{SPACED}--\d]"
_WORD = regex.compile(
    rf"(\s*)(\d+(?:[.,]\d+)*|{_LETTER}+(?:['’-]{_LETTER}+)*|[\p{{Katakana}}ー]+|\p{{Han}}+|\X)",
    regex.VERSION1,
)
_TAG = regex.compile(r"<(/?)([^ />]+)")
# What a word from outside a pair of tags costs the pair, where one from inside earns it 1.
_STRAY = 0.6


@dataclass
class _Word:
    space: str
    text: str
    # The stretch of the source that it translates.
    origin: Span
    # Whether it is a mark's own text.
    restored: bool = False
    tags_before: list[str] = field(default_factory=list)
    tags_after: list[str] = field(default_factory=list)

    @property
    def is_punctuation(self) -> bool:
        return not (self.restored or self.text[0].isalnum())

    def distance(self, start: int, end: int) -> int:
        """From its origin to a stretch of the source; 0 if they overlap."""
        return max(start - self.origin[1] + 1, self.origin[0] - end + 1, 0)


def word_starts(text: str) -> list[int]:
    """Where each of the words starts that `restore` wants an origin for."""
    return [match.start(2) for match in _WORD.finditer(text)]


def restore(text: str, origins: Sequence[Span], masked: Masked, space: str) -> str:
    """The translation with every mark in it once, and tags nested as in the source.

    `origins` has, for each word, the stretch of `masked.text` that it attended to. Without them,
    the words are taken to follow the source's order. `space` goes between words.
    """
    words = _words(text, origins, masked)
    _put_words(words, [mark for mark in masked.marks if mark.kind != "tag"], masked, space)
    _put_tags(words, [mark for mark in masked.marks if mark.kind == "tag"], masked)
    parts = ("".join((w.space, *w.tags_before, w.text, *w.tags_after)) for w in words)
    return "".join(parts).strip()


def _words(text: str, origins: Sequence[Span], masked: Masked) -> list[_Word]:
    found = _WORD.findall(text)
    steps = [len(masked.text) * index // len(found) for index in range(len(found) + 1)]
    origins = origins or list(pairwise(steps))
    words = []
    for index, (space, word) in enumerate(found):
        start, end = origins[min(index, len(origins) - 1)]
        last = masked.places[max(start, end - 1)]
        words.append(_Word(space, word, (masked.places[start], last + 1)))
    return words


class _Source:
    """Where the source has words, which these marks count as too."""

    def __init__(self, masked: Masked, marks: Iterable[Mark] = ()) -> None:
        characters = list(zip(masked.places, masked.text, strict=False))
        starts = [mark.start for mark in marks]
        self.letters = sorted([p for p, character in characters if character.isalnum()] + starts)
        self._last = max([p for p, character in characters if not character.isspace()] + starts)

    def end(self, words: list[_Word], among: range, mark: Mark) -> int:
        """For a mark after the last word. It keeps its side of the final punctuation."""
        real = [index for index in among if not words[index].is_punctuation]
        return real[-1] + 1 if real and mark.start < self._last else among.stop

    def boundary(self, words: list[_Word], among: range, mark: Mark) -> int:
        """Before which word a mark belongs: next to the translation of its nearest neighbour."""
        if mark.end <= self.letters[0]:
            return among.start
        real = [index for index in among if not words[index].is_punctuation]
        if mark.start > self.letters[-1] or not real:
            return self.end(words, among, mark)
        nearest = min(real, key=lambda index: words[index].distance(mark.start, mark.end))
        return nearest + (words[nearest].origin[0] < mark.start)


def _put_words(words: list[_Word], marks: list[Mark], masked: Masked, space: str) -> None:
    """A mark replaces its stand-in, or else the word that attended to it, or else goes between."""
    source, text = _Source(masked), "".join(w.space + w.text for w in words)
    copies = {
        mark: [w for w in words if w.text.isdecimal() and str(int(w.text[:9])) == mark.stand_in]
        for mark in marks
    }
    for word in (word for found in copies.values() for word in found):
        word.restored = True
    leading = 0
    for mark, found in copies.items():
        if mark.kind == "unknown" and f" {mark.text} " in f" {text} ":
            continue
        if mark.stand_in and not found:
            guesses = (w for w in words if not (w.is_punctuation or w.restored))
            found = [w for w in guesses if not w.distance(mark.start, mark.end)][:1]
        if not found:
            index = source.boundary(words, range(leading, len(words)), mark)
            leading += mark.end <= source.letters[0]
            found = [_Word(space, "", (0, 0))]
            if index < len(words) and not words[index].is_punctuation:
                words[index].space = space
            words.insert(index, found[0])
        first, *repeats = found
        first.text, first.origin, first.restored = mark.text, (mark.start, mark.end), True
        words[:] = [word for word in words if not any(word is repeat for repeat in repeats)]


def _partners(tags: list[Mark]) -> dict[int, int]:
    """For each tag that opens a pair, the one that closes it."""
    partners = {}
    opened: list[tuple[str, int]] = []
    counts: Counter[str] = Counter()
    for index, tag in enumerate(tags):
        closing, name = _TAG.findall(tag.text.lower())[0]
        if not closing and not tag.text.endswith("/>"):
            opened.append((name, index))
            counts[name] += 1
        while closing and counts[name]:
            other, opener = opened.pop()
            counts[other] -= 1
            if other == name:
                partners[opener] = index
                break
    return partners


@dataclass
class _Room:
    """The words inside a pair of tags that are still free for the tags that it holds."""

    words: range
    # The index of the closing tag.
    closer: int
    taken: set[int] = field(default_factory=set)


def _enclosed(words: list[_Word], room: _Room, start: int, end: int) -> range:
    """The free run of words that best translates a stretch of the source. It may be empty."""
    free = [index for index in room.words if index not in room.taken]
    if not free:
        return range(0)
    nearest = min(free, key=lambda index: words[index].distance(start, end))
    best, most, first, gain = range(nearest, nearest + 1), 0.0, 0, 0.0
    for index in room.words:
        if gain <= 0:
            first, gain = index, 0.0
        word = words[index]
        if index in room.taken:
            gain = -math.inf
        elif word.distance(start, end):
            gain -= _STRAY
        else:
            gain += 0 if word.is_punctuation else 1 + word.restored
        if gain > most:
            best, most = range(first, index + 1), gain
    return best


def _put_tags(words: list[_Word], tags: list[Mark], masked: Masked) -> None:
    """Pairs may change places, but not cross a lone tag: its partner may be a sentence away."""
    partners = _partners(tags)
    source = _Source(masked, (mark for mark in masked.marks if mark.kind != "tag"))
    rooms, index = [_Room(range(len(words)), len(tags))], 0
    while index < len(tags):
        tag, room, last = tags[index], rooms[-1], partners.get(index, index)
        before, within = (bisect_left(source.letters, tags[i].start) for i in (index, last))
        inside = range(0)
        if within - before == len(source.letters):
            inside = range(room.words.start, source.end(words, room.words, tags[last]))
        elif within > before:
            inside = _enclosed(words, room, tag.end, tags[last].start)
        if index == room.closer:
            words[rooms.pop().words.stop - 1].tags_after.append(tag.text)
        elif inside:
            words[inside.start].tags_before.append(tag.text)
            room.taken.update(inside)
            rooms.append(_Room(inside, last))
        else:
            text = "".join(tag.text for tag in tags[index : last + 1])
            free = range(max(room.words.start, max(room.taken, default=-1) + 1), room.words.stop)
            place = source.boundary(words, free, tag)
            if place == room.words.stop or (text.startswith("</") and place > room.words.start):
                words[place - 1].tags_after.append(text)
            else:
                words[place].tags_before.append(text)
            room.words, index = range(place, room.words.stop), last
        index += 1
