"""METEOR as in Lavie and Agarwal (2007), from NLTK: exact words, then stems, and no synonyms."""

import functools
from types import SimpleNamespace

_SNOWBALL = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}
# Stands in for WordNet, so that a score never depends on what has been downloaded.
_NO_SYNONYMS = SimpleNamespace(synsets=lambda word: ())


class Meteor:
    """Scores sentences from 0 to 1. A language that is not named is stemmed as English."""

    def __init__(self, language: str) -> None:
        import nltk
        from nltk.stem import PorterStemmer, SnowballStemmer

        if language in ("", "en"):
            name, stem = "porter", PorterStemmer().stem
        elif language in _SNOWBALL:
            name, stem = f"snowball-{language}", SnowballStemmer(_SNOWBALL[language]).stem
        else:
            name, stem = "no", str
        self._stemmer = SimpleNamespace(stem=functools.cache(stem))
        self.signature = f"formula:2007|stem:{name}|synonyms:no|nltk:{nltk.__version__}"

    def __call__(self, hypothesis: list[str], reference: list[str]) -> float:
        from nltk.translate.meteor_score import single_meteor_score

        return float(
            single_meteor_score(reference, hypothesis, stemmer=self._stemmer, wordnet=_NO_SYNONYMS)
        )
