"""The four methods of decoding, as recipes for one code path."""

from collections.abc import Mapping
from typing import Any

from flax_topicmt.config import AdaptConfig, Recipe, SearchConfig, override
from flax_topicmt.ensemble.selection import SELECTORS
from flax_topicmt.errors import InputError, unknown
from flax_topicmt.memory import SIMILARITIES

_NORMALISED = SearchConfig(length_penalty=1.0, shortlist=True)

RECIPES = {
    "base": Recipe(("1",), AdaptConfig(sets=()), _NORMALISED, select="max"),
    "adapt": Recipe(("1",), AdaptConfig(sets=("tfidf:4",)), _NORMALISED, select="max"),
    "armt": Recipe(),
    "fast": Recipe(
        adapt=AdaptConfig(
            sets=("none", "tfidf:4"), steps=5, rate=0.05, dropout=0.0, shortlist=True
        ),
        search=_NORMALISED,
        rescore=True,
        select="mbr",
        reuse=True,
        keep_facts=True,
    ),
}
DEFAULT_METHOD = "fast"


def _retrieval_set(text: str) -> tuple[str, int]:
    if text == "none":
        return text, 0
    similarity, _, size = text.partition(":")
    if similarity not in SIMILARITIES:
        raise unknown("similarity", similarity, SIMILARITIES)
    if not size.isdecimal() or int(size) == 0:
        raise InputError(f"adapt.sets takes none and items like tfidf:4, not {text!r}.")
    return similarity, int(size)


def retrieval_sets(config: AdaptConfig) -> list[tuple[str, int]]:
    """Each set's similarity and size. With nothing to fine-tune there are none."""
    sets = list(map(_retrieval_set, config.sets))
    return sets if config.steps and any(size for _, size in sets) else []


def make_recipe(method: str, overrides: Mapping[str, Any]) -> Recipe:
    """A named recipe with {"adapt.steps": 10, ...} applied."""
    if method not in RECIPES:
        raise unknown("method", method, RECIPES)
    recipe = override(RECIPES[method], overrides)
    if recipe.select not in SELECTORS:
        raise unknown("selection", recipe.select, SELECTORS)
    retrieval_sets(recipe.adapt)
    return recipe
