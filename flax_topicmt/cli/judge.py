"""`topicmt judge page` and `topicmt judge tally`."""

import argparse
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from flax_topicmt.cli import flags as command_line
from flax_topicmt.cli.evaluate import add_file_flags, read_files
from flax_topicmt.errors import InputError
from flax_topicmt.experiments import pages
from flax_topicmt.experiments.blind import blind_study
from flax_topicmt.experiments.table import FORMATS
from flax_topicmt.experiments.tally import read_judgements, read_key, tally

log = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="topicmt judge", description="Lets people compare two systems blind."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    page = commands.add_parser("page", help="write the page for the judges, and its key")
    add_file_flags(page)
    page.add_argument("--output", default="judge.html", help="(default: %(default)s)")
    page.add_argument("--sample", type=int, metavar="N", help="judge only N random sentences")
    page.add_argument("--seed", type=int, default=0, help="picks the sample (default: 0)")

    count = commands.add_parser("tally", help="count the files that the judges exported")
    count.add_argument("judgements", nargs="+", metavar="JUDGEMENTS")
    count.add_argument("--key", default="judge.key.json", help="(default: %(default)s)")
    count.add_argument("--format", choices=FORMATS, default="text")

    flags, overrides = command_line.parse(parser, argv)
    if flags.command == "page":
        _page(flags, overrides)
    elif overrides:
        raise InputError("A tally has no --config settings. Its files are UTF-8, as exported.")
    else:
        _tally(flags)


def _page(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    if len(flags.systems) != 2:
        raise InputError(f"A blind comparison takes two systems, not {len(flags.systems)}.")
    output = pages.page_path(flags.output)
    key_path = output.with_suffix(".key.json")
    if key_path.exists():
        raise InputError(
            f"{key_path} exists, and judgements of its page are useless without it. "
            "Choose another --output, or delete it."
        )
    benchmark, (first, second) = read_files(flags, overrides)
    study = blind_study(benchmark, first, second, flags.sample, flags.seed)
    pages.write(output, study.page)
    key_path.write_text(study.key.to_json(), encoding="utf-8")
    log.info("Send %s to the judges. Keep %s to yourself, for the tally.", output, key_path)


def _tally(flags: argparse.Namespace) -> None:
    key = read_key(flags.key)
    result = tally(key, read_judgements(flags.judgements, key))
    if flags.format == "json":
        print(json.dumps(asdict(result), indent=2))
    else:
        print(result.table().render(flags.format))
