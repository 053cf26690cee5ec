"""Score a run in the form of Murakami's tables 3, 6 and 7. The same command resumes."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flax_topicmt.cli import flags as command_line
from flax_topicmt.cli.evaluate import items
from flax_topicmt.cli.trial import add_run_flags, set_up
from flax_topicmt.ensemble.recipes import RECIPES
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.files import read_systems
from flax_topicmt.experiments.table import FORMATS, render_all


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="topicmt tables", description=__doc__, allow_abbrev=False)
    parser.add_argument("--workdir", type=Path, required=True, help="the run's directory")
    parser.add_argument("--source", metavar="FILE", help="a test set, in place of a split")
    parser.add_argument("--reference", action="append", metavar="FILE", help="may repeat")
    add_run_flags(parser)
    parser.add_argument(
        "--system", action="append", default=[], metavar="FILE", help="an extra row; may repeat"
    )
    parser.add_argument("--names", type=items, metavar="A,B", help="for those systems")
    parser.add_argument(
        "--sets",
        type=items,
        default="tfidf:8,tf:4,tf:64",
        help="table 7's rows before its last (default: %(default)s)",
    )
    parser.add_argument(
        "--skip-long", action="store_true", help="leave out table 7's row of 1,000 steps"
    )
    parser.add_argument("--format", choices=FORMATS, default="text")
    flags, overrides = command_line.parse(parser, argv)

    from flax_topicmt.experiments import murakami

    trial, decoding, memory, data = set_up(flags, overrides)
    outside = list(map(trial.adopt, read_systems(flags.system, flags.names, data)))
    if len({*RECIPES, *(system.name for system in outside)}) < len(RECIPES) + len(outside):
        raise InputError("Each system needs a name that no method or other has. Give --names.")
    armt = replace(decoding, method="armt", folder=flags.details or flags.workdir / "translations")
    sets = murakami.single_sets(armt, flags.sets, long=not flags.skip_long)
    print(render_all(murakami.tables(trial, memory, armt, sets, outside), flags.format))
