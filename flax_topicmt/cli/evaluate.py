"""`topicmt evaluate`, and the flags that it shares with `report` and `judge`."""

import argparse
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from flax_topicmt.cli import flags as command_line
from flax_topicmt.cli.trial import RUN_FLAGS, add_run_flags, set_up
from flax_topicmt.config import DataConfig, override
from flax_topicmt.ensemble.selection import SELECTORS
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.evaluation import Evaluation
from flax_topicmt.experiments.files import read_benchmark, read_systems
from flax_topicmt.experiments.pools import selections
from flax_topicmt.experiments.systems import Benchmark, System
from flax_topicmt.experiments.table import FORMATS
from flax_topicmt.metrics.conventions import TOKENIZERS, Conventions

log = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="topicmt evaluate",
        description="Scores files of translations, or a run, by BLEU, chrF, TER, METEOR and RIBES, "
        "and tests each system against the first.",
    )
    add_evaluation_flags(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", choices=FORMATS, default="text", help="of the tables")
    output.add_argument("--json", action="store_true", help="print only the five scores, as JSON")
    flags, overrides = command_line.parse(parser, argv)

    evaluation = (evaluate_run if flags.workdir else evaluate_files)(flags, overrides)
    if flags.json or flags.format == "json":
        for note in evaluation.benchmark.notes:
            log.info("%s", note)
        record = evaluation.scores() if flags.json else evaluation.record()
        print(json.dumps(record, ensure_ascii=False, indent=2))
        return
    print(evaluation.table().render(flags.format))
    for title, groups in {"sources": evaluation.by_overlap, "label": evaluation.by_label}.items():
        if groups:
            print("\n" + evaluation.group_table(title, groups).render(flags.format))


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "systems", nargs="*", metavar="HYPOTHESES", help="plain text, or a details file (.jsonl)"
    )
    parser.add_argument(
        "--reference", action="append", default=[], metavar="FILE", help="may repeat"
    )
    parser.add_argument("--source", metavar="FILE", help="plain text, or JSON Lines with labels")
    parser.add_argument(
        "--names", type=items, metavar="A,B", help="for the files (default: their paths)"
    )


def items(text: str) -> list[str]:
    """A flag's comma-separated value."""
    return [item.strip() for item in text.split(",")] if text else []


def add_evaluation_flags(parser: argparse.ArgumentParser) -> None:
    add_file_flags(parser)
    parser.add_argument("--labels", metavar="FILE", help="each line's labels, comma-separated")
    parser.add_argument(
        "--language", default="", help="of the references (ja and zh are told by their script)"
    )
    parser.add_argument(
        "--tokenize", choices=TOKENIZERS, help="sacreBLEU's tokeniser (default: by language)"
    )
    parser.add_argument("--lowercase", action="store_true", help="ignore case in BLEU and chrF")
    parser.add_argument(
        "--select",
        action="append",
        default=[],
        choices=SELECTORS,
        help="choose again among the candidates; may repeat",
    )
    parser.add_argument("--workdir", type=Path, metavar="RUN", help="a run to decode with")
    parser.add_argument("--method", action="append", help="(default: base); may repeat")
    add_run_flags(parser)


def read_files(
    flags: argparse.Namespace,
    overrides: Mapping[str, str],
    labels: str | None = None,
    selectors: Sequence[str] = (),
) -> tuple[Benchmark, list[System]]:
    data = override(DataConfig(), overrides, "data")
    systems = read_systems(flags.systems, flags.names, data, selectors)
    return read_benchmark(systems, flags.reference, flags.source, labels, data), systems


def evaluate_files(flags: argparse.Namespace, overrides: Mapping[str, str]) -> Evaluation:
    for name in ("method", *RUN_FLAGS):
        if getattr(flags, name) is not None:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} is for a run that decodes. Give --workdir and --method.")
    if not flags.systems or not flags.reference:
        raise InputError("Give files of translations and their --reference, or a --workdir.")
    benchmark, systems = read_files(flags, overrides, flags.labels, flags.select)
    if flags.select and not any(system.details for system in systems):
        raise InputError("--select needs candidates. Give a file that --details wrote.")
    conventions = Conventions.choose(
        benchmark.references[0], flags.language, flags.tokenize, flags.lowercase
    )
    return Evaluation(benchmark, systems, conventions)


def evaluate_run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> Evaluation:
    """The run's methods, then any files."""
    from flax_topicmt.ensemble.recipes import make_recipe

    if flags.labels:
        raise InputError("A run takes its labels with the sentences. Put them in --source.")
    methods = list(dict.fromkeys(flags.method or ["base"]))
    for method in methods:
        make_recipe(method, {})
    trial, decoding, memory, data = set_up(flags, overrides)
    outside = list(map(trial.adopt, read_systems(flags.systems, flags.names, data, flags.select)))

    decoded = [trial.translate(method, replace(decoding, method=method)) for method in methods]
    systems = [s for one in decoded for s in selections(one.name, one.records, flags.select)]
    own = trial.conventions
    conventions = Conventions.choose(
        (), flags.language or own.language, flags.tokenize or own.tokenize, flags.lowercase
    )
    return Evaluation(trial.benchmark(memory, decoded), [*systems, *outside], conventions)
