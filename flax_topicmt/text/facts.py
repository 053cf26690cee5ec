"""Holding a translation to its source's numbers and codes, against those of similar pairs."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property

import regex

from flax_topicmt.text import numbers
from flax_topicmt.text.numbers import Fact, find_facts

# Translators keep, drop or convert dates in Japan's old calendar as they see fit: the year of an
# era, a day marked as lunar, and an era's date that has its Western one beside it.
_OLD_DATE = regex.compile(
    r"""
    (?<!\d)(?:\d\d?|元)年閏?\d+月(?:\d+日)?(?=.{0,8}[（(]\d{3,4}年\d+月)
    | (?<=\d{3,4}年\d+月\d+日[（(].{1,12})(?<!\d)(?:\d\d?|元)年閏?\d+月(?:\d+日)?
    | (?<=\p{Han}{2}|[)翌同])\d\d?(?:年(?![間前後生])|(?=[（(]\d{3,4}年|）))
    | (?<!\d)\d++月(?:\d+日)?(?=\ ?[（(]旧暦)
    """,
    regex.VERBOSE,
)
# Units that a translation may convert, and months, which differ where a date is converted.
_CONVERTED = regex.compile(
    r"(?i)[ -]*(?:[月割寸尺丈里合升坪貫]|マイル|フィート|ポンド"
    r"|°?F\b|(?:mile|f[eo]+t|inch|yard|pound|ounce))"
)
_YEARS = regex.compile(r"(?<!\d)(\d\d)\d\d ?[-–] ?(\d\d)(?!\d)")
_MODERN_ERA = regex.compile(r"(明治|大正|昭和|平成|令和)(\d{1,2})年")
_WESTERN_YEAR = regex.compile(r"\d{4}年")
_BEFORE_ERA = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_HOUR = regex.compile(r"(?<![\d:：])(\d{1,2})(?:[時:：]| ?(?:[ap]\.?m\b|uhr))", regex.IGNORECASE)
_ORDINAL = regex.compile(r"(?:st|nd|rd|th)\b")
# Languages whose nouns have one form, at most, for all numbers from 2 up.
_ONE_PLURAL = {"da", "de", "en", "es", "fr", "it", "ja", "ko", "nl", "pt", "sv", "zh"}

# A stretch of text, and what takes its place.
_Edit = tuple[int, int, str]


class _Statement:
    """The numbers that a text states, in any form."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = text, language
        self.facts = find_facts(text)

    @cached_property
    def _readings(self) -> list[tuple[str, list[str]]]:
        """Numbers that it implies, each with the keys of the facts that imply it."""
        readings = list(numbers.amounts(self.text))
        # A Western year in the text outranks the one that its era implies.
        for era, year in () if _WESTERN_YEAR.search(self.text) else _MODERN_ERA.findall(self.text):
            readings.append((str(_BEFORE_ERA[era] + int(year)), [str(int(year))]))
        for hour in map(int, _HOUR.findall(self.text)):
            readings.append((str((hour + 12) % 24), [str(hour)]))
        return readings + [(century + year, [year]) for century, year in _YEARS.findall(self.text)]

    @cached_property
    def old_dates(self) -> set[int]:
        return {place for match in _OLD_DATE.finditer(self.text) for place in range(*match.span())}

    def unit(self, fact: Fact) -> str:
        return self.text[fact.end :].lstrip()[:1]

    def may_be_converted(self, facts: Iterable[Fact]) -> bool:
        return any(_CONVERTED.match(self.text, fact.end) for fact in facts)

    def surroundings(self, fact: Fact) -> tuple[str, str]:
        return self.text[: fact.start].rstrip()[-1:], self.unit(fact)

    def frame(self) -> list[str]:
        """What stands between the facts."""
        starts = [0, *(fact.end for fact in self.facts)]
        ends = [*(fact.start for fact in self.facts), None]
        return [self.text[start:end].strip() for start, end in zip(starts, ends, strict=True)]

    @cached_property
    def _keys(self) -> set[str]:
        digits = (fact.key for fact in find_facts(regex.sub(r"[^\d\s]", " ", self.text)))
        return {*(fact.key for fact in self.facts), *(key for key, _ in self._readings), *digits}

    def has(self, key: str) -> bool:
        if key in self._keys:
            return True
        if key[0].isalpha():  # A code may be in lower case, or cut into tokens.
            spelling = rf"(?i)(?<![a-z]){'[- ]*'.join(key)}(?!\d)"
            return bool(regex.search(spelling, unicodedata.normalize("NFKC", self.text)))
        return numbers.is_spelled(key, self.text, self.language)

    def beyond(self, other: "_Statement") -> list[Fact]:
        """Its facts that the other does not state."""
        implied = {part for key, parts in self._readings if other.has(key) for part in parts}
        return [fact for fact in self.facts if fact.key not in implied and not other.has(fact.key)]


class Facts:
    """What the translation of one sentence has to state.

    `similar` has the sources of the pairs that the model was fine-tuned on, the most similar first.
    """

    def __init__(self, source: str, similar: Iterable[str], languages: tuple[str, str]) -> None:
        self._source, self._language = _Statement(source, languages[0]), languages[1]
        self._similar = [_Statement(text, languages[0]) for text in similar]
        self._foreign = {fact.key for pair in self._similar for fact in pair.beyond(self._source)}

    @property
    def at_stake(self) -> bool:
        return bool(self._source.facts or self._foreign)

    def _required(self, facts: list[Fact]) -> list[Fact]:
        """0 and 1 often vanish in an idiom."""
        old = self._source.old_dates
        return [fact for fact in facts if fact.key not in ("0", "1") and fact.start not in old]

    def _extra(self, translation: _Statement) -> list[Fact]:
        extra = translation.beyond(self._source)
        if self._source.old_dates and not any(map(_is_year, self._source.facts)):
            return [fact for fact in extra if not _is_year(fact)]
        return extra

    def faults(self, text: str) -> tuple[list[str], list[str]]:
        """The source's facts that a translation lacks, and those it has from similar pairs."""
        translation = _Statement(text, self._language)
        missing = self._required(self._source.beyond(translation))
        borrowed = (fact for fact in self._extra(translation) if fact.key in self._foreign)
        return [fact.text for fact in missing], [fact.text for fact in borrowed]

    def repair(self, text: str) -> str:
        """The translation with the source's facts where it has wrong ones in their place."""
        translation = _Statement(text, self._language)
        missing = {fact.key: fact for fact in self._source.beyond(translation)}
        if not missing:
            return text
        extra = self._extra(translation)
        edits: list[_Edit] = []

        def put(right: Fact, key: str) -> None:
            wrong = [fact for fact in extra if fact.key == key]
            found = [self._in_digits(text, fact, right) for fact in wrong]
            if found := found or self._in_words(text, key, right):
                edits.extend(found)
                extra[:] = [fact for fact in extra if fact.key != key]
                del missing[right.key]

        for right, key in self._counterparts:
            if right.key in missing:
                put(right, key)
        # Any other number counts as wrong only if there is just one for each that is missing.
        wanted = sorted(self._required(list(missing.values())), key=lambda fact: _size(fact.key))
        others = [fact for fact in extra if fact.start not in translation.old_dates]
        keys = sorted(dict.fromkeys(fact.key for fact in others), key=_size)
        converted = self._source.may_be_converted(wanted) or translation.may_be_converted(others)
        if len(wanted) == len(keys) and not converted:
            for right, key in zip(wanted, keys, strict=True):
                if _size(right.key) == _size(key) or (key in self._foreign and len(keys) == 1):
                    put(right, key)
        return _apply(edits, text)

    @cached_property
    def _counterparts(self) -> list[tuple[Fact, str]]:
        """The source's facts, each with one that a similar pair has in the same surroundings."""
        return [
            (fact, other.key)
            for pair in self._similar
            for fact, other in _matched(self._source, pair)
        ]

    def _in_digits(self, text: str, wrong: Fact, right: Fact) -> _Edit:
        is_plain = wrong.text.isascii()
        digits = unicodedata.normalize("NFKC", right.text) if is_plain else right.text
        digits = digits.lower() if wrong.text.islower() else digits
        if digits.isdecimal() and (suffix := _ORDINAL.match(text, wrong.end)):
            ending = "" if digits[-2:-1] == "1" else digits[-1]
            return (
                wrong.start,
                suffix.end(),
                digits + {"1": "st", "2": "nd", "3": "rd"}.get(ending, "th"),
            )
        return wrong.start, wrong.end, digits

    def _in_words(self, text: str, key: str, right: Fact) -> list[_Edit]:
        """Replaces a number that the translation spells out, in the same form."""
        forms = numbers.spellings(right.key, self._language)
        is_month = self._source.unit(right) == "月"
        found = [
            (name, match)
            for name, words in numbers.spellings(key, self._language).items()
            if ("month" in name) == is_month and (match := numbers.find_words(words, text))
        ]
        if not found:
            return []
        name, match = max(found, key=lambda item: len(item[1][0]))
        words = forms.get(name, "") if is_month or len(right.key) == 1 else ""
        words = words or unicodedata.normalize("NFKC", right.text)
        cased = words.capitalize() if match[0][0].isupper() else words.lower()
        return [(match.start(), match.end(), cased)]

    def may_inflect(self, source: str) -> bool:
        """Whether a pair's source and ours differ in a number that the words around it heed."""
        if self._language not in _ONE_PLURAL:
            return True
        pair = _Statement(source, self._source.language)
        return any(f.key == "1" for f in pair.beyond(self._source) + self._source.beyond(pair))

    def patch(self, source: str, target: str) -> str:
        """A pair's target with our facts, if its source differs from ours in nothing else."""
        if _Statement(source, self._source.language).frame() != self._source.frame():
            return ""
        languages = self._source.language, self._language
        text = Facts(self._source.text, [source], languages).repair(target)
        return "" if text == target or any(self.faults(text)) else text


def _is_year(fact: Fact) -> bool:
    return fact.key.isdecimal() and 500 < int(fact.key[:5]) < 2100


def _size(key: str) -> tuple[bool, int]:
    """A number of another size is more likely a conversion than a slip."""
    return key[0].isalpha(), 0 if key[0].isalpha() else max(len(key), 2)


def _matched(source: _Statement, pair: _Statement) -> Iterator[tuple[Fact, Fact]]:
    others = pair.beyond(source)
    for fact in source.facts if others else ():
        alike = (o for o in others if pair.surroundings(o) == source.surroundings(fact))
        if fact.key not in (other.key for other in pair.facts) and (other := next(alike, None)):
            others.remove(other)
            yield fact, other


def _apply(edits: list[_Edit], text: str) -> str:
    done, parts = 0, []
    for start, end, replacement in sorted(edits):
        if start >= done:
            parts += [text[done:start], replacement]
            done = end
    return "".join(parts) + text[done:]
