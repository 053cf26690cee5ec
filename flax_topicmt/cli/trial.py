"""The flags that put a run to a test set, which `evaluate`, `report` and `tables` share."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from flax_topicmt.errors import InputError

if TYPE_CHECKING:
    from flax_topicmt.config import DataConfig
    from flax_topicmt.experiments.trial import Decoding, Trial
    from flax_topicmt.memory import Memory

# These mean nothing without a run.
RUN_FLAGS = ("split", "step", "memory", "max_length", "lines", "details")


class Setup(NamedTuple):
    trial: "Trial"
    decoding: "Decoding"
    memory: "Memory"
    data: "DataConfig"


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=["dev", "test"], help="the run's own (default: test)")
    parser.add_argument("--step", help="the checkpoint: best (default), latest or a step")
    parser.add_argument("--memory", type=Path, action="append", help="an index or file; may repeat")
    parser.add_argument("--max-length", type=int, metavar="N", help="of a source, in tokens")
    parser.add_argument("--lines", type=int, metavar="N", help="take only the first N")
    parser.add_argument(
        "--details", type=Path, metavar="FOLDER", help="keeps what is decoded, and resumes from it"
    )


def set_up(flags: argparse.Namespace, overrides: Mapping[str, str]) -> Setup:
    if bool(flags.source) != bool(flags.reference) or (flags.source and flags.split):
        raise InputError("A run's test set is either a --split, or --source with --reference.")

    from flax_topicmt.experiments.trial import Decoding, Trial
    from flax_topicmt.run import Run
    from flax_topicmt.translator.retrieval import open_memory
    from flax_topicmt.translator.translator import decoding_settings

    run = Run.open(flags.workdir)
    _, data, _ = decoding_settings(run, "base", overrides)
    if flags.source:
        trial = Trial.of_files(run, flags.source, flags.reference, data)
    else:
        trial = Trial.of_split(run, flags.split or "test")
    return Setup(
        trial.up_to_length(flags.max_length).first(flags.lines),
        Decoding("base", overrides, flags.step or "best", flags.memory or (), flags.details),
        open_memory(flags.memory, data) if flags.memory else run.memory(),
        data,
    )
