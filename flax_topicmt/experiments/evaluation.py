"""Systems scored on one test set: as a whole, by label, or on any group of its lines."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from flax_topicmt.errors import InputError
from flax_topicmt.experiments.groups import Groups, by_label, by_overlap
from flax_topicmt.experiments.systems import Benchmark, System
from flax_topicmt.experiments.table import Cell, Table
from flax_topicmt.metrics import bootstrap, habits
from flax_topicmt.metrics.bootstrap import Estimate
from flax_topicmt.metrics.conventions import Conventions
from flax_topicmt.metrics.scorers import scorers

log = logging.getLogger(__name__)

# TER's time and memory grow with the square of a line's length.
MAX_TOKENS = 1000
_SLOW = 10_000  # So many translations take long enough to announce.

Lines = Sequence[int] | slice  # Counted from 0.
ALL = slice(None)


class Evaluation:
    """Scores each sentence once. Every other system is tested against the first."""

    def __init__(
        self, benchmark: Benchmark, systems: Sequence[System], conventions: Conventions
    ) -> None:
        benchmark.check(systems)
        self.benchmark, self.systems, self.conventions = benchmark, systems, conventions
        self.by_label, self.by_overlap = by_label(benchmark.labels), by_overlap(benchmark.seen)
        self.tokenizer = conventions.sacrebleu().tokenizer
        self._refuse_long_lines()
        self.warnings = list(self._mismatches())
        self.remarks = [*self.warnings, *benchmark.notes]
        for warning in self.warnings:
            log.warning("warning: %s", warning)
        if (work := len(systems) * len(systems[0].translations)) >= _SLOW:
            log.info("Scoring %d translations.", work)
        self.scorers = scorers(benchmark.references, conventions)
        self._statistics = {
            metric: [scorer.statistics(system.translations) for system in systems]
            for metric, scorer in self.scorers.items()
        }

    def scores(self, lines: Lines = ALL) -> dict[str, dict[str, float]]:
        """For each system, its score by each metric."""
        return {
            system.name: {
                metric: scorer.score(self._statistics[metric][index][lines].sum(axis=0).tolist())
                for metric, scorer in self.scorers.items()
            }
            for index, system in enumerate(self.systems)
        }

    def sentence_scores(self, metric: str) -> list[list[float]]:
        """For each system, the score of each line alone."""
        score = self.scorers[metric].score
        return [[score(row) for row in rows.tolist()] for rows in self._statistics[metric]]

    def compare(self, metric: str, lines: Lines = ALL) -> list[Estimate]:
        """For each system, its score with an interval and a test against the first."""
        statistics = [rows[lines] for rows in self._statistics[metric]]
        return bootstrap.compare(statistics, self.scorers[metric].score)

    @cached_property
    def estimates(self) -> dict[str, list[Estimate]]:
        """`compare` on the whole test set, for each metric."""
        return {metric: self.compare(metric) for metric in self.scorers}

    def table(self) -> Table:
        """A row for each system, with all that a reader needs to repeat it in the notes."""
        header = ["system"]
        for scorer in self.scorers.values():
            header += [scorer.title, "p"] if len(self.systems) > 1 else [scorer.title]
        rows = []
        for index, system in enumerate(self.systems):
            row: list[Cell] = [system.name]
            for estimates in self.estimates.values():
                estimate = estimates[index]
                row.append(f"{estimate.score:.2f} ± {estimate.margin:.2f}")
                if len(self.systems) > 1:
                    row.append(f"{estimate.p:.3f}" if index else None)
            rows.append(row)
        return Table(header, rows, [*self.remarks, self.legend(), *self.notes()])

    def legend(self) -> str:
        test = f", and p is from a two-sided paired bootstrap against {self.systems[0].name}"
        return f"± is half of the interval{test if len(self.systems) > 1 else ''}."

    def group_table(self, title: str, groups: Groups) -> Table:
        """A row for each system in each named group of lines."""
        return Table(
            [title, "lines", "system", *(scorer.title for scorer in self.scorers.values())],
            [
                [group, len(lines), name, *scores.values()]
                for group, lines in groups.items()
                for name, scores in self.scores(lines).items()
            ],
        )

    def notes(self) -> list[str]:
        """What the figures mean, and each metric's signature."""
        lines = len(self.benchmark.references[0])
        notes = [
            f"{lines:,} lines. Scores are in percent; lower is better only for TER.",
            f"Intervals hold 95% of {bootstrap.RESAMPLES:,} bootstrap resamples "
            f"(seed {bootstrap.SEED}).",
        ]
        if lines < bootstrap.FEW:
            notes.append("On so few lines, the bootstrap overstates its certainty.")
        notes.append(
            "METEOR is the 2007 formula without synonyms, and is not comparable with Meteor 1.5."
        )
        return notes + [f"{scorer.title}: {scorer.signature}" for scorer in self.scorers.values()]

    def record(self) -> dict[str, dict[str, Any]]:
        """`scores`, with everything else that the tables show, ready for JSON."""

        def grouped(groups: Groups, name: str) -> dict[str, Any]:
            return {
                group: {"lines": len(lines), **self.scores(lines)[name]}
                for group, lines in groups.items()
            }

        return {
            name: {
                **scores,
                "intervals": {m: found[index].interval for m, found in self.estimates.items()},
                "gain_intervals": {
                    metric: found[index].gain_interval
                    for metric, found in self.estimates.items()
                    if index
                },
                "p": {m: found[index].p for m, found in self.estimates.items() if index},
                "labels": grouped(self.by_label, name),
                "sources": grouped(self.by_overlap, name),
                "signatures": {m: scorer.signature for m, scorer in self.scorers.items()},
                "warnings": self.warnings,
                "notes": self.benchmark.notes,
            }
            for index, (name, scores) in enumerate(self.scores().items())
        }

    def _refuse_long_lines(self) -> None:
        texts = [("the reference", lines) for lines in self.benchmark.references]
        for name, lines in texts + [(system.name, system.translations) for system in self.systems]:
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_TOKENS and len(self.tokenizer(line).split()) > MAX_TOKENS:
                    raise InputError(
                        f"Line {number} of {name} has more than {MAX_TOKENS:,} tokens. "
                        "Give one sentence a line."
                    )

    def _mismatches(self) -> Iterator[str]:
        reference = self.benchmark.references[0]
        for system in self.systems:
            lines = system.translations
            if not self.conventions.lowercase and habits.differ_in_case(lines, reference):
                yield (
                    f"Only one of {system.name} and the reference is lower-cased, which lowers "
                    "BLEU and chrF. Pass --lowercase."
                )
            if habits.differ_in_tokenisation(lines, reference):
                yield (
                    f"Only one of {system.name} and the reference looks tokenised, which lowers "
                    "its scores. Tokenise both alike, or neither."
                )
