"""Scores and significance: text in, figures out. Every score is in percent."""

from collections.abc import Sequence

from flax_topicmt.errors import InputError
from flax_topicmt.metrics.conventions import Conventions


def bleu(
    hypotheses: Sequence[str],
    references: Sequence[str],
    *,
    language: str = "",
    tokenize: str | None = None,
    lowercase: bool = False,
) -> float:
    """sacreBLEU's corpus BLEU against one reference for each sentence."""
    if len(hypotheses) != len(references) or not references:
        raise InputError(f"Cannot score {len(hypotheses)} lines against {len(references)}.")
    metric = Conventions.choose(references, language, tokenize, lowercase).sacrebleu()
    return float(metric.corpus_score(list(hypotheses), [list(references)]).score)
