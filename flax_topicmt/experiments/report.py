"""One HTML page that shows an evaluation: scores, curves, gains and every sentence."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from flax_topicmt.experiments import charts, pages
from flax_topicmt.experiments.evaluation import Evaluation
from flax_topicmt.experiments.table import Table

CHARTED_GROUPS = 20
_LENGTHS = (1, 6, 11, 16, 21, 31, 51)  # The lower end of each group.
_SIMILARITIES = (0, 0.2, 0.4, 0.6, 0.8)
# Details are most of a large page. The browser parses a chunk only when one of its lines is opened.
_CHUNK = 200

Groups = Mapping[str, Sequence[int]]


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
    for title, groups in {
        "label": evaluation.by_label,
        "reference length": by_length(evaluation),
        "best match's similarity": by_similarity(evaluation),
    }.items():
        if groups:
            table = evaluation.group_table(title, groups)
            yield Breakdown(title, _chart(evaluation, groups), table, groups)


def by_length(evaluation: Evaluation) -> Groups:
    """Lines by the number of BLEU's tokens in the first reference."""
    names = [f"{low}–{high - 1}" for low, high in pairwise(_LENGTHS)] + [f"{_LENGTHS[-1]}+"]
    references = evaluation.benchmark.references[0]
    lengths = [len(evaluation.tokenizer(line).split()) for line in references]
    return _bin(dict(enumerate(lengths)), _LENGTHS, names)


def by_similarity(evaluation: Evaluation) -> Groups:
    """Lines by their most similar pair, as the last system that retrieved any found it."""
    for system in reversed(evaluation.systems):
        if any(line.similar for line in system.details):
            best = {
                index: line.similar[0][2] if line.similar else -1
                for index, line in enumerate(system.details)
                if line.source or line.candidates
            }
            names = [f"{low:.1f}–{high:.1f}" for low, high in pairwise((*_SIMILARITIES, 1))]
            return _bin(best, (-1, *_SIMILARITIES), ["no match", *names])
    return {}


def _bin(values: Mapping[int, float], lower_ends: Sequence[float], names: list[str]) -> Groups:
    groups: dict[str, list[int]] = {name: [] for name in names}
    for line, value in values.items():
        if value >= lower_ends[0]:
            groups[names[bisect.bisect(lower_ends, value) - 1]].append(line)
    return {name: lines for name, lines in groups.items() if lines}


def _chart(evaluation: Evaluation, groups: Groups) -> str:
    """Each system's gain over the first, or the score of a system that stands alone."""
    bars = []
    for name, lines in islice(groups.items(), CHARTED_GROUPS):
        first, *others = evaluation.compare("bleu", lines)
        gains = {i: (other.gain, *other.gain_interval) for i, other in enumerate(others, 1)}
        caption = f"{charts.shorten(name)} ({len(lines):,})"
        bars.append((caption, gains or {0: (first.score, *first.interval)}))
    return charts.bars(bars, "BLEU gain" if len(evaluation.systems) > 1 else "BLEU")
