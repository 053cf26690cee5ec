"""Train a run, or resume it. Any setting can be changed with --config.NAME=VALUE."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.cli import flags
from flax_topicmt.config import load_config, override


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="topicmt train", description=__doc__, allow_abbrev=False)
    parser.add_argument("--config", default="custom", help="a config file, or a shipped one's name")
    parser.add_argument("--workdir", type=Path, required=True, help="the run's directory")
    arguments, overrides = flags.parse(parser, argv)
    config = override(load_config(arguments.config), overrides)

    from flax_topicmt.training import train

    train(config, arguments.workdir)
