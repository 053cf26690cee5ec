"""The five metrics in one form: statistics for each sentence, and a score from their sum.

A score on any subset or resample of a test set is then a sum of rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER

from flax_topicmt.metrics import ribes, ter
from flax_topicmt.metrics.conventions import Conventions
from flax_topicmt.metrics.meteor import Meteor

Statistics = NDArray[np.float64]  # One row for each sentence.

# TER and RIBES split on white space, like their official scorers, unless the text has none.
_SEGMENTERS = ("ja-mecab", "zh", "char")


@dataclass(frozen=True)
class Scorer:
    """A metric, bound to the references of one test set."""

    title: str
    signature: str
    statistics: Callable[[Sequence[str]], Statistics]
    score: Callable[[list[float]], float]


def scorers(references: Sequence[Sequence[str]], conventions: Conventions) -> dict[str, Scorer]:
    """The metrics by name. `references` holds one whole translation of the test set or more."""
    bleu = conventions.sacrebleu()
    tokens = f"tok:{bleu.tokenizer_signature}"
    segmented = conventions.tokenize in _SEGMENTERS
    meteor = Meteor(conventions.language)

    def split(text: str) -> list[str]:
        return str(bleu.tokenizer(text.rstrip())).lower().split()

    def words(text: str) -> list[str]:
        return split(text) if segmented else text.lower().split()

    shared = f"nrefs:{len(references)}|case:lc"
    ribes_settings = f"{tokens if segmented else 'tok:none'}|alpha:{ribes.ALPHA}|beta:{ribes.BETA}"
    return {
        "bleu": _sacrebleu("BLEU", bleu, references),
        "chrf": _sacrebleu("chrF", CHRF(lowercase=conventions.lowercase), references),
        "ter": _ter(references, words, f"|pre{tokens}" if segmented else ""),
        "meteor": _mean(
            "METEOR", f"{shared}|{tokens}|{meteor.signature}", meteor, references, split
        ),
        "ribes": _mean("RIBES", f"{shared}|{ribes_settings}", ribes.ribes, references, words),
    }


def _sacrebleu(title: str, metric: Metric, references: Sequence[Sequence[str]]) -> Scorer:
    metric.num_refs = len(references)

    def statistics(hypotheses: Sequence[str]) -> Statistics:
        # Line by line, since the n-grams of a whole test set take gigabytes.
        rows = [
            metric._extract_corpus_statistics([hypothesis], [[line] for line in lines])[0]
            for hypothesis, *lines in zip(hypotheses, *references, strict=True)
        ]
        return np.array(rows, dtype=float)

    return Scorer(
        title,
        str(metric.get_signature()),
        statistics,
        lambda totals: metric._compute_score_from_stats(totals).score,
    )


def _ter(
    references: Sequence[Sequence[str]], split: Callable[[str], list[str]], suffix: str
) -> Scorer:
    def row(hypothesis: list[str], lines: list[list[str]]) -> tuple[float, float]:
        return min(ter.edits(hypothesis, line) for line in lines), sum(map(len, lines)) / len(lines)

    plain = _sacrebleu("TER", TER(), references)
    return Scorer("TER", plain.signature + suffix, _by_line(row, references, split), plain.score)


def _mean(
    title: str,
    signature: str,
    sentence_score: Callable[[list[str], list[str]], float],
    references: Sequence[Sequence[str]],
    split: Callable[[str], list[str]],
) -> Scorer:
    """The mean over sentences, each against its best reference."""

    def row(hypothesis: list[str], lines: list[list[str]]) -> tuple[float, float]:
        # A line that is blank in every file separates documents, and is no sentence.
        is_sentence = bool(hypothesis or any(lines))
        return max(sentence_score(hypothesis, line) for line in lines), is_sentence

    def score(totals: list[float]) -> float:
        return 100 * totals[0] / max(totals[1], 1)

    return Scorer(title, signature, _by_line(row, references, split), score)


def _by_line(
    row: Callable[[list[str], list[list[str]]], tuple[float, float]],
    references: Sequence[Sequence[str]],
    split: Callable[[str], list[str]],
) -> Callable[[Sequence[str]], Statistics]:
    def statistics(hypotheses: Sequence[str]) -> Statistics:
        rows = [
            row(split(hypothesis), [split(line) for line in lines])
            for hypothesis, *lines in zip(hypotheses, *references, strict=True)
        ]
        return np.array(rows, dtype=float)

    return statistics
