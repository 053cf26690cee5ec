"""Flags and printing. Each command is a module with a `main(argv)`, imported when it is called."""

import argparse
import importlib
import io
import logging
import signal
import sys
from collections.abc import Sequence

from flax_topicmt.errors import InputError

COMMANDS = {
    "demo": "train and translate on a built-in synthetic corpus",
    "train": "train or resume a run",
    "decode": "translate with a run",
    "memory": "build, change and search a translation memory",
    "evaluate": "score translations",
    "report": "write an HTML report",
    "compare": "train and score a run for each value of a setting",
    "tables": "score a run's methods, selections and retrieval sets, as Murakami does",
    "judge": "compare two systems blind, and tally the judgements",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="topicmt")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log = logging.getLogger("flax_topicmt")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        importlib.import_module(f"{__name__}.{command}").main(arguments[1:])
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
