"""What `fast` gains on sentences that neither training nor the memory has, and where.

    python benchmarks/gains.py --workdir=RUN [--unrelated=MEMORY] [--lines=N] [--config.NAME=VALUE]

It is tested against `base`, and in each band of similarity against two rivals that do no
fine-tuning: the plain vote, and `fast` with no steps. `--unrelated` adds `fast` with that memory.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from flax_topicmt.cli import flags
from flax_topicmt.cli.trial import add_run_flags, set_up
from flax_topicmt.experiments import groups
from flax_topicmt.experiments.evaluation import Evaluation
from flax_topicmt.experiments.pools import selections
from flax_topicmt.experiments.table import Cell, Table
from flax_topicmt.metrics.bootstrap import Estimate


def _gain(estimate: Estimate) -> str:
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(estimate.gain, *estimate.gain_interval)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--unrelated", type=Path, help="a memory from another domain")
    parser.set_defaults(source=None, reference=None)
    add_run_flags(parser)
    arguments, overrides = flags.parse(parser, sys.argv[1:])
    trial, base, memory, _ = set_up(arguments, overrides)
    seen = trial.benchmark(memory, []).seen
    new = [line for line, was_seen in zip(trial.kept, seen, strict=True) if not was_seen]
    trial = replace(trial, kept=new, limits=(*trial.limits, "those not seen before"))

    fast = replace(base, method="fast")
    untuned = trial.translate("untuned", replace(fast, settings=overrides | {"adapt.steps": 0}))
    rivals = [
        trial.translate("base", replace(base, settings={})).system,
        *selections("untuned", untuned.records, ["vote"]),
        untuned.system,
    ]
    decodings = {"fast": fast}
    if arguments.unrelated:
        decodings["unrelated"] = replace(fast, memory=[arguments.unrelated])
    ours = [trial.translate(name, decoding).system for name, decoding in decodings.items()]
    benchmark = trial.benchmark(memory, [])
    against = [Evaluation(benchmark, [rival, *ours], trial.conventions) for rival in rivals]

    def row(title: str, index: int, lines: list[int]) -> list[Cell]:
        estimates = [evaluation.compare("bleu", lines) for evaluation in against]
        scores = estimates[0][0].score, estimates[0][index].score
        return [title, len(lines), *scores, *(_gain(each[index]) for each in estimates)]

    rows = [row(name, index, list(range(len(new)))) for index, name in enumerate(decodings, 1)]
    details = ours[0].details
    divisions = {"similarity": groups.by_similarity(details), "share": groups.by_share(details)}
    for by, division in divisions.items():
        rows += [row(f"{by} {name}", 1, list(lines)) for name, lines in division.items()]
    header = ["", "lines", "base", "fast", *(f"against {rival.name}" for rival in rivals)]
    print(Table(header, rows, [trial.scope(), "Intervals are 95%."]).render("markdown"))


if __name__ == "__main__":
    main()
