"""Flags and printing. Each command is a module with a `main(argv)`, imported when it is called."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import runpy
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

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


def _load_plugin(path: Path) -> None:
    """Runs a file of the user's, which adds to SIMILARITIES, SELECTORS or METHODS."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. --plugin takes the path of a Python file.")
    try:
        runpy.run_path(str(path))
    except SyntaxError as error:
        raise InputError(f"The plug-in {path} is not valid Python: {error}.") from error


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    common = argparse.ArgumentParser(prog="topicmt", add_help=False, allow_abbrev=False)
    common.add_argument(
        "--plugin",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="with any command: a Python file that adds a similarity, a selector or a topic method",
    )
    options, arguments = common.parse_known_args(argv)
    parser = argparse.ArgumentParser(prog="topicmt", parents=[common], allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log = logging.getLogger("flax_topicmt")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    # JAX's imports leave so many objects that collecting takes a sixth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        for plugin in options.plugin:
            _load_plugin(plugin)
        importlib.import_module(f"{__name__}.{command}").main(arguments[1:])
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
