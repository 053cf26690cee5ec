"""Translate with a run. Any setting of the method can be changed with --config.NAME=VALUE."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from flax_topicmt.cli import flags
from flax_topicmt.corpus import Example, read_input
from flax_topicmt.ensemble.recipes import DEFAULT_METHOD, RECIPES
from flax_topicmt.ensemble.selection import SELECTORS
from flax_topicmt.errors import InputError
from flax_topicmt.progress import progress_bar


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="topicmt decode", description=__doc__, allow_abbrev=False)
    parser.add_argument("--workdir", required=True, help="the run's directory")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--input", type=Path, help="text or JSON Lines; default: standard input")
    source.add_argument("--split", choices=["dev", "test"], help="the run's own split as input")
    parser.add_argument("--output", type=Path, help="default: standard output")
    parser.add_argument("--details", type=Path, help="JSON Lines of votes and similar pairs")
    parser.add_argument("--method", default=DEFAULT_METHOD, help=", ".join(RECIPES))
    parser.add_argument("--select", help=f"{', '.join(SELECTORS)}; default: the method's own")
    parser.add_argument(
        "--memory", type=Path, action="append", default=[], help="an index or file; may repeat"
    )
    parser.add_argument("--topic", action="append", default=[], help="a label; may repeat")
    parser.add_argument("--step", default="best", help="the checkpoint: best, latest or a step")
    return parser


def _refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for index, output in enumerate(outputs):
        for other in (*inputs, *outputs[:index]):
            same = output.is_file() and other.exists() and output.samefile(other)
            if same or (output.resolve() == other.resolve() and not output.is_char_device()):
                raise InputError(f"Writing {output} would overwrite {other}. Name another file.")


def main(argv: Sequence[str]) -> None:
    arguments, overrides = flags.parse(_parser(), argv)
    if arguments.select:
        overrides["select"] = arguments.select
    outputs = [path for path in (arguments.output, arguments.details) if path]
    inputs = [arguments.input or Path("/dev/stdin"), *arguments.memory]
    _refuse_overwriting(outputs, inputs)

    from flax_topicmt.run import Run
    from flax_topicmt.translator.translator import Translator, decoding_settings

    run = Run.open(arguments.workdir)
    run.topics.check(arguments.topic)
    _, reading, _ = decoding_settings(run, arguments.method, overrides)

    def examples() -> Iterable[Example]:
        if arguments.split:
            return run.corpus.examples(arguments.split)
        return read_input(arguments.input, reading)

    # A file is read through first, so that a fault in it shows before any output is replaced.
    rereadable = arguments.split or (arguments.input and not arguments.input.is_fifo())
    total = sum(1 for _ in examples()) if rereadable else None
    translator = Translator.load(
        run.path, arguments.method, memory=arguments.memory, step=arguments.step, config=overrides
    )
    translator.hardware.announce()

    with ExitStack() as stack:

        def writing(path: Path) -> TextIO:
            return stack.enter_context(path.open("w", encoding="utf-8", buffering=1))

        output = writing(arguments.output) if arguments.output else sys.stdout
        details = writing(arguments.details) if arguments.details else None
        bar = stack.enter_context(progress_bar(total=total, unit="line", unit_scale=True))
        for result in translator.stream(examples(), arguments.topic, bar.update):
            print(result.text, file=output, flush=True)
            if details:
                print(json.dumps(result.details(), ensure_ascii=False), file=details)
