"""Which column, JSON key or TMX language holds which field of an example."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import babel.core

from flax_topicmt.config.data import DataConfig
from flax_topicmt.errors import InputError

_UNITS = ("text", "sentence", "segment")
USUAL_NAMES = {
    "source": ("source", "src", "original", "原文", *(f"source {unit}" for unit in _UNITS)),
    "target": (
        "target",
        "tgt",
        "trg",
        "translation",
        "訳文",
        *(f"target {unit}" for unit in _UNITS),
    ),
    "document": ("document", "doc", "document id", "doc id", "docid", "文書"),
    "labels": ("labels", "label", "topics", "topic", "tags", "domain", "category", "分野"),
}
LANGUAGE_CODE = re.compile(r"[a-z]{2,3}( ([a-z]{2}|[a-z]{4}|\d{3}))*")


def chosen_column(field: str, data: DataConfig) -> str:
    return str(getattr(data, f"{field}_column")).strip()


def find_fields(names: Sequence[str], data: DataConfig, place: str) -> dict[str, int]:
    """The position among `names` of each field that one of them stands for."""
    plain = [_plain(name) for name in names]
    positions = {}
    for field in USUAL_NAMES:
        found = _candidates(field, plain, data)
        if not found and field in ("source", "target"):
            found = _candidates(field, list(map(_without_brackets, plain)), data)
        if len(found) > 1:
            raise InputError(
                f"{place}: {' and '.join(repr(names[index]) for index in found)} could each be the "
                f"{field}. Choose with --config.data.{field}_column."
            )
        if found:
            positions[field] = found[0]
    return positions


def language_matches(codes: Sequence[str], wanted: str, other: str) -> list[int]:
    """The positions of `wanted` among `codes`, or else of its broader or narrower forms.

    So en-US stands for en, and en for en-US, but en-GB does not stand for en-US. What is exactly
    the pair's `other` language is never taken.
    """
    tag, taken = _subtags(wanted), _subtags(other)
    tags = [_subtags(code) for code in codes]
    return [index for index, found in enumerate(tags) if found and found == tag] or [
        index
        for index, found in enumerate(tags)
        if found[:1] == tag[:1] and found not in ((), taken)
        if set(found) <= set(tag) or set(tag) <= set(found)
    ]


def _candidates(field: str, names: list[str], data: DataConfig) -> list[int]:
    def named(options: Sequence[str]) -> list[int]:
        return [index for index, name in enumerate(names) if name in options]

    if (chosen := chosen_column(field, data)) and not chosen.isdecimal():
        return named([_plain(chosen)])
    if field not in ("source", "target"):
        found = next(filter(None, (named([name]) for name in USUAL_NAMES[field])), [])
    else:
        pair = (data.source, data.target)
        language, other = pair if field == "source" else pair[::-1]
        codes = [name if LANGUAGE_CODE.fullmatch(name) else "" for name in names]
        # A language comes first: beside "de" and "en", "source" says where the pair is from.
        found = (
            language_matches(codes, language, other)
            or named(_language_names(language, other))
            or named(USUAL_NAMES[field])
        )
    return found[:1] if chosen else found


def _plain(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).casefold())).strip()


def _without_brackets(name: str) -> str:
    """The language in "english (us)" and in "source (en us)"."""
    if not (match := re.fullmatch(r"([^()]+)\(([^()]+)\)", name)):
        return name
    outer, inner = map(str.strip, match.groups())
    return inner if outer in USUAL_NAMES["source"] + USUAL_NAMES["target"] else outer


@cache
def _subtags(code: str) -> tuple[str, ...]:
    """("en", "us") for eN-uS, en_US and eng-US."""
    tags = _plain(code).split()
    if tags:
        alias = babel.core.get_global("language_aliases").get(tags[0], tags[0])
        tags[0] = alias.partition("_")[0]
    return tuple(tags)


@cache
def _language_names(language: str, other: str) -> tuple[str, ...]:
    """What English and the two languages of the pair call `language`."""
    names = []
    for speaker in ("en", language, other):
        with suppress(babel.UnknownLocaleError, ValueError, LookupError):
            locale = babel.Locale.parse(_subtags(speaker)[0])
            names.append(_plain(locale.languages[_subtags(language)[0]]))
    return tuple(names)
