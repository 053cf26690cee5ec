"""One HTML page that shows an evaluation: scores, curves, gains and every sentence."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from flax_topicmt.experiments import charts, pages
from flax_topicmt.experiments.evaluation import Evaluation
from flax_topicmt.experiments.groups import Groups, by_length, by_similarity
from flax_topicmt.experiments.table import Table

CHARTED_GROUPS = 20
# Details are most of a large page. The browser parses a chunk only when one of its lines is opened.
_CHUNK = 200


class Breakdown(NamedTuple):
    title: str
    chart: str
    table: Table
    groups: Groups


def report(
    evaluation: Evaluation,
    histories: Mapping[str, charts.History],
    title: str,
) -> str:
    """The page. `histories` maps each member of a run to its learning curve, and may be empty."""
    systems, benchmark = evaluation.systems, evaluation.benchmark
    count = len(benchmark.references[0])
    histories = {member: history for member, history in histories.items() if history}
    breakdowns = list(_breakdowns(evaluation))
    data: dict[str, Any] = {
        "sources": list(benchmark.sources),
        "references": [list(lines) for lines in benchmark.references],
        "labels": list(benchmark.labels),
        "systems": [
            {
                "name": system.name,
                "colour": charts.colour(index),
                "translations": list(system.translations),
                "chrf": [round(score, 1) for score in chrf],
                "hasDetails": bool(system.details),
            }
            for index, (system, chrf) in enumerate(
                zip(systems, evaluation.sentence_scores("chrf"), strict=True)
            )
        ],
        "groups": [list(breakdown.groups.values()) for breakdown in breakdowns],
        "lowercase": evaluation.conventions.lowercase,
        "chunk": _CHUNK,
    }
    details = [
        [[line._asdict() for line in system.details[start : start + _CHUNK]] for system in systems]
        for start in range(0, count, _CHUNK)
    ]
    return pages.render(
        "report.html",
        title=title,
        evaluation=evaluation,
        count=count,
        curves=charts.learning_curves(histories) if histories else "",
        members=list(histories),
        breakdowns=breakdowns,
        charted_groups=CHARTED_GROUPS,
        data=data,
        details=details,
    )


def _breakdowns(evaluation: Evaluation) -> Iterator[Breakdown]:
    lengths = [
        len(evaluation.tokenizer(line).split()) for line in evaluation.benchmark.references[0]
    ]
    retrievers = [s.details for s in evaluation.systems if any(line.similar for line in s.details)]
    for title, groups in {
        "label": evaluation.by_label,
        "reference length": by_length(lengths),
        "best match's similarity": by_similarity(retrievers[-1]) if retrievers else {},
        "overlap with the training data or memory": evaluation.by_overlap,
    }.items():
        if groups:
            table = evaluation.group_table(title, groups)
            yield Breakdown(title, _chart(evaluation, groups), table, groups)


def _chart(evaluation: Evaluation, groups: Groups) -> str:
    """Each system's gain over the first, or the score of a system that stands alone."""
    bars = []
    for name, lines in islice(groups.items(), CHARTED_GROUPS):
        first, *others = evaluation.compare("bleu", lines)
        gains = {i: (other.gain, *other.gain_interval) for i, other in enumerate(others, 1)}
        caption = f"{charts.shorten(name)} ({len(lines):,})"
        bars.append((caption, gains or {0: (first.score, *first.interval)}))
    return charts.bars(bars, "BLEU gain" if len(evaluation.systems) > 1 else "BLEU")
