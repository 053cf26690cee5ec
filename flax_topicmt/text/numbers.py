"""The numbers and codes in a text, and the ways in which a language may write them."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

import regex

_FACT = regex.compile(
    r"""
    (?<![A-Za-z])[A-Z]{1,8}-?\d++(?:-?[A-Z]++\d*+(?![a-z]))*+(?![.,]\d)
    | \d{1,3}(?:,\d{3})++(?!\d)(?:\.\d+)?
    | \d{1,3}(?:\.\d{3}){2,}+(?!\d)(?:,\d+)?
    | \d++(?:\.\d++|,\d{1,2}(?![\d,]))?
    """,
    regex.VERBOSE,
)
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # From full width.
_SCALES = {"十": 1, "百": 2, "千": 3, "万": 4, "億": 8, "亿": 8, "兆": 12} | {
    "hundred": 2,
    "thousand": 3,
    "million": 6,
    "billion": 9,
    "trillion": 12,
}
_KANJI_DIGITS = str.maketrans("〇一二三四五六七八九", "0123456789")
_TERM = regex.compile(rf"(\d{{1,15}}(?:\.\d+)?)? ?({'|'.join(_SCALES)})?")
_AMOUNT = regex.compile(rf"(?:\d{{1,15}}(?:\.\d+)?(?: ?(?:{'|'.join(_SCALES)}))+|[十百千])+\d*")
# What CLDR's rules do not spell.
_IDIOMS = {
    "en": {
        "1": "a|an|once|single",
        "2": "twice|both|either|double|couple|pair|few|twin|ii",
        "3": "triple|thrice|couple|few|iii",
        "4": "iv",
        "6": "half",
        "10": "decade|teen|teenager",
        "12": "dozen|noon|midnight",
        "15": "quarter",
        "30": "half",
        "45": "quarter",
        "100": "century",
    },
    "ja": {"30": "半"},
}


class Fact(NamedTuple):
    """A number or a code."""

    start: int
    end: int
    text: str
    # The same for 1,000.5 and 1.000,5 and full-width digits, and for 07 and 7.
    key: str


def _key(text: str) -> str:
    text = "".join(str(unicodedata.decimal(c, c)) for c in text)
    if text[0].isalpha():
        return text.replace("-", "").lower()
    text = regex.sub(r"(?<!^0)[.,](?=\d{3}(?!\d))", "", text).replace(",", ".")
    whole, _, fraction = text.partition(".")
    return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")


def find_facts(text: str) -> list[Fact]:
    matches = _FACT.finditer(text.translate(_NARROW))
    return [Fact(m.start(), m.end(), text[m.start() : m.end()], _key(m[0])) for m in matches]


def amounts(text: str) -> Iterator[tuple[str, list[str]]]:
    """The key of each amount like 3万5千 or 1.2 million, with the keys of the numbers in it."""
    text = regex.sub(r"(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFKC", text).lower())
    for match in _AMOUNT.finditer(text.translate(_KANJI_DIGITS)):
        terms: list[Decimal] = []
        for number, scale in filter(any, _TERM.findall(match[0])):
            factor, value = Decimal(10) ** _SCALES.get(scale, 0), Decimal(number or 0)
            while terms and terms[-1] < factor:  # 3千5百万 is (3千 + 5百) times 万.
                value += terms.pop()
            terms.append((value or bool(scale)) * factor)
        yield _key(f"{sum(terms):.4f}"), [fact.key for fact in find_facts(match[0])]


@cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if known else None


@lru_cache(1 << 12)
def spellings(key: str, language: str) -> dict[str, str]:
    """A whole number in words, by the name of each form, such as a cardinal or a month."""
    import babel.dates
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    if not key.isdecimal() or len(key) > 12:
        return {}
    forms: dict[str, str] = {}
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL) if _speller(language) else ():
        with suppress(RbnfError, ValueError):  # Not every language has every form.
            forms |= _speller(language).format_number(int(key), purpose).text_by_ruleset
    if 1 <= int(key) <= 12 and language and babel.localedata.exists(language):
        for width in ("wide", "abbreviated"):
            month = babel.dates.get_month_names(width, locale=language)[int(key)]
            forms[f"month-{width}"] = month.rstrip(".")
    return {name: words for name, words in forms.items() if not regex.search(r"\d", words)}


def find_words(words: str, text: str) -> regex.Match[str] | None:
    """Where a text has a spelling, in either case and with or without hyphens."""
    return _search(r"[- ]*(?:and )?".join(map(regex.escape, regex.split("[- ]", words))), text)


def _search(pattern: str, text: str) -> regex.Match[str] | None:
    return regex.search(rf"(?i)(?<!\p{{Latin}})(?:{pattern})(?:s|fold)?(?!\p{{Latin}})", text)


def is_spelled(key: str, text: str, language: str) -> bool:
    """Whether a text has the number in words."""
    idioms = _IDIOMS.get(language, {}).get(key)
    forms = set(spellings(key, language).values())
    forms |= {words.removeprefix("one ") for words in forms}  # a hundred
    forms |= {words[:-1] + "ies" for words in forms if words.endswith("ty")}  # the thirties
    return any(find_words(words, text) for words in forms) or bool(idioms and _search(idioms, text))
