"""`topicmt evaluate`, and the flags that it shares with `report` and `judge`."""

import argparse
import json
from collections.abc import Mapping, Sequence

from flax_topicmt.cli import flags as command_line
from flax_topicmt.config import DataConfig, override
from flax_topicmt.experiments.evaluation import Evaluation
from flax_topicmt.experiments.files import read_comparison
from flax_topicmt.experiments.systems import Benchmark, System
from flax_topicmt.experiments.table import FORMATS
from flax_topicmt.metrics.conventions import TOKENIZERS, Conventions


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="topicmt evaluate",
        description="Scores translations by BLEU, chrF, TER, METEOR and RIBES, and tests each "
        "system against the first.",
    )
    add_evaluation_flags(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", choices=FORMATS, default="text", help="of the tables")
    output.add_argument("--json", action="store_true", help="print only the five scores, as JSON")
    flags, overrides = command_line.parse(parser, argv)

    evaluation = evaluate(flags, overrides)
    if flags.json or flags.format == "json":
        record = evaluation.scores() if flags.json else evaluation.record()
        print(json.dumps(record, ensure_ascii=False, indent=2))
        return
    print(evaluation.table().render(flags.format))
    if evaluation.by_label:
        print("\n" + evaluation.group_table("label", evaluation.by_label).render(flags.format))


def add_file_flags(parser: argparse.ArgumentParser, *, needs_reference: bool) -> None:
    parser.add_argument(
        "systems", nargs="+", metavar="HYPOTHESES", help="plain text, or a details file (.jsonl)"
    )
    parser.add_argument(
        "--reference",
        action="append",
        default=[],
        required=needs_reference,
        metavar="FILE",
        help="repeat it for several references",
    )
    parser.add_argument("--source", metavar="FILE", help="plain text, or JSON Lines with labels")
    parser.add_argument("--names", metavar="A,B", help="for the systems (default: their paths)")


def add_evaluation_flags(parser: argparse.ArgumentParser) -> None:
    add_file_flags(parser, needs_reference=True)
    parser.add_argument("--labels", metavar="FILE", help="each line's labels, comma-separated")
    parser.add_argument(
        "--language", default="", help="of the references (ja and zh are told by their script)"
    )
    parser.add_argument(
        "--tokenize", choices=TOKENIZERS, help="sacreBLEU's tokeniser (default: by language)"
    )
    parser.add_argument("--lowercase", action="store_true", help="ignore case in BLEU and chrF")


def read_files(
    flags: argparse.Namespace, overrides: Mapping[str, str], labels: str | None = None
) -> tuple[Benchmark, list[System]]:
    names = [name.strip() for name in flags.names.split(",")] if flags.names else None
    data = override(DataConfig(), overrides, "data")
    return read_comparison(flags.systems, names, flags.reference, flags.source, labels, data)


def evaluate(flags: argparse.Namespace, overrides: Mapping[str, str]) -> Evaluation:
    benchmark, systems = read_files(flags, overrides, flags.labels)
    conventions = Conventions.choose(
        benchmark.references[0], flags.language, flags.tokenize, flags.lowercase
    )
    return Evaluation(benchmark, systems, conventions)
