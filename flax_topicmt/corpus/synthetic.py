"""A synthetic Japanese-English corpus in which the topic decides how some words translate.

Sentences come from the grammar in synthetic.toml. Each one with an ambiguous word occurs twice in
its split, once for each sense, so a model that sees only the sentence is right half of the time.
Every other sentence holds a noun of its document's topic.
"""

import functools
import itertools
import random
import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import NamedTuple

from flax_topicmt.corpus.example import Example
from flax_topicmt.errors import unknown

# Ambiguous word -> {label: English word}.
SENSES = {
    "ボール": {"sports": "ball", "cooking": "bowl"},
    "バット": {"sports": "bat", "cooking": "tray"},
    "コート": {"sports": "court", "fashion": "coat"},
    "トラック": {"sports": "track", "cars": "truck"},
    "ドライバー": {"sports": "driver", "cars": "screwdriver"},
    "生地": {"cooking": "dough", "fashion": "fabric"},
    "型": {"cooking": "mold", "fashion": "pattern"},
    "シート": {"cooking": "sheet", "cars": "seat"},
    "マフラー": {"fashion": "scarf", "cars": "muffler"},
    "ボンネット": {"fashion": "bonnet", "cars": "hood"},
}

# One sentence that is in no split, with its translation under two labels.
SHOWCASE = (
    Example("彼女は昨日このボールを使いました。", "She used this ball yesterday.", "", ("sports",)),
    Example(
        "彼女は昨日このボールを使いました。", "She used this bowl yesterday.", "", ("cooking",)
    ),
)

# These set the sizes of the splits, since about a third of each document is ambiguous.
_SENTENCES_PER_SENSE = {"test": 3, "dev": 3, "train": 123}
_DOCUMENT_LENGTHS = range(8, 21)
_ZIPF_EXPONENT = 1.1
_SENSE = "<sense>"
_SLOT = re.compile(r"\{(\w+)(:past)?\}")
_VERB = re.compile(r"(\w+)/(\w+)")


class _Rule(NamedTuple):
    japanese: str
    english: str
    weight: float = 1.0


_Grammar = Mapping[str, list[_Rule]]


def examples(split: str) -> Iterator[Example]:
    """The pairs of "train", "dev" or "test", always the same. No two splits share a source."""
    if split not in _SENTENCES_PER_SENSE:
        raise unknown("split", split, _SENTENCES_PER_SENSE)
    return iter(_corpus()[split])


@functools.cache
def _corpus() -> dict[str, list[Example]]:
    writer = _Writer()
    return {split: writer.split(split, count) for split, count in _SENTENCES_PER_SENSE.items()}


class _Writer:
    """Draws sentences and documents, and never draws a source twice."""

    def __init__(self) -> None:
        text = resources.files(__package__).joinpath("synthetic.toml").read_text(encoding="utf-8")
        tables = tomllib.loads(text)
        self._neutral = _grammar(tables["neutral"])
        self._topics = {
            label: _grammar(tables["neutral"], tables["topical"], table)
            for label, table in tables["topics"].items()
        }
        self._random = random.Random(0)
        self._drawn = {example.source for example in SHOWCASE}

    def split(self, name: str, sentences_per_sense: int) -> list[Example]:
        ambiguous: dict[str, list[Example]] = {label: [] for label in self._topics}
        for word, senses in SENSES.items():
            grammar = {**self._neutral, "thing": [_Rule(word, _SENSE)]}
            for _ in range(sentences_per_sense):
                pair = self._sentence(grammar)
                for label, sense in senses.items():
                    ambiguous[label].append(
                        Example(pair.source, pair.target.replace(_SENSE, sense))
                    )
        documents = [
            (label, document)
            for label, pairs in ambiguous.items()
            for document in self._documents(label, pairs)
        ]
        self._random.shuffle(documents)
        return [
            pair._replace(document=f"{name}-{number}", labels=(label,))
            for number, (label, document) in enumerate(documents, 1)
            for pair in document
        ]

    def _documents(self, label: str, ambiguous: list[Example]) -> Iterator[list[Example]]:
        """Spreads the ambiguous pairs over documents whose other sentences show the topic."""
        remaining = self._random.sample(ambiguous, len(ambiguous))
        while remaining:
            length = self._random.choice(_DOCUMENT_LENGTHS)
            document, remaining = remaining[: length // 3], remaining[length // 3 :]
            document += [self._sentence(self._topics[label]) for _ in range(length - len(document))]
            yield self._random.sample(document, length)

    def _sentence(self, grammar: _Grammar) -> Example:
        japanese, english = self._expand(grammar, "sentence")
        while japanese in self._drawn:
            japanese, english = self._expand(grammar, "sentence")
        self._drawn.add(japanese)
        english = re.sub(r"\ba (?=[aeiou])", "an ", english)
        return Example(japanese, english[0].upper() + english[1:])

    def _expand(self, grammar: _Grammar, symbol: str) -> tuple[str, str]:
        rules = grammar[symbol]
        japanese, english, _ = self._random.choices(rules, [rule.weight for rule in rules])[0]
        for slot, past in _SLOT.findall(english):
            source, target = self._expand(grammar, slot)
            if slot == "action":
                target = _VERB.sub(r"\2" if past else r"\1", target)
            japanese = japanese.replace(f"{{{slot}}}", source)
            english = english.replace(f"{{{slot}{past}}}", target)
        return japanese, english


def _grammar(*tables: Mapping[str, str | list[str]]) -> _Grammar:
    """Each symbol's rules from all the tables. Words are weighted by Zipf's law."""
    grammar: dict[str, list[_Rule]] = {}
    for symbol, entries in itertools.chain.from_iterable(table.items() for table in tables):
        exponent = _ZIPF_EXPONENT if isinstance(entries, str) else 0
        for rank, entry in enumerate(
            entries.split(",") if isinstance(entries, str) else entries, 1
        ):
            japanese, english = entry.strip().split(" = ")
            grammar.setdefault(symbol, []).append(_Rule(japanese, english, rank**-exponent))
    return grammar
