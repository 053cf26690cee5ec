"""Train a run for each value of a setting, and compare their BLEU. The same command resumes."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.cli import flags as command_line
from flax_topicmt.cli.evaluate import items
from flax_topicmt.config import Recipe, flatten, load_config, override
from flax_topicmt.corpus import has_split
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.table import FORMATS


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="topicmt compare", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--config", default="custom", help="a config file, or a shipped one's name")
    parser.add_argument("--workdir", type=Path, required=True, help="gets a run for each value")
    parser.add_argument("--vary", required=True, metavar="SETTING", help="such as topic.method")
    parser.add_argument(
        "--values", type=items, required=True, metavar="A,B", help="the first is the baseline"
    )
    parser.add_argument(
        "--seeds", type=items, default=[], metavar="N", help="one count, or one for each value"
    )
    parser.add_argument(
        "--method", default="base", help="base scores each member alone, others the ensemble"
    )
    parser.add_argument("--step", default="best", help="the checkpoint: best, latest or a step")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--max-length", type=int, metavar="N", help="of a source, in tokens")
    parser.add_argument("--format", choices=FORMATS, default="text")
    flags, overrides = command_line.parse(parser, argv)

    recipe = {name: value for name, value in overrides.items() if name in flatten(Recipe())}
    training = {name: value for name, value in overrides.items() if name not in recipe}
    config = override(load_config(flags.config), training)

    from flax_topicmt.ensemble.recipes import make_recipe
    from flax_topicmt.experiments import comparison
    from flax_topicmt.experiments.trial import Decoding

    make_recipe(flags.method, recipe)
    arms = comparison.plan(config, flags.vary, flags.values, flags.seeds, flags.workdir)
    if flags.split == "test" and not has_split(arms[0].config.data, "test"):
        raise InputError("There is no test set. Give --config.data.test, or --split=dev.")
    runs = comparison.train_all(arms, flags.vary)
    device = {name: value for name, value in flatten(config).items() if name.startswith("device.")}
    decoding = Decoding(flags.method, device | recipe, flags.step)
    trials = comparison.trials(runs, flags.split, flags.max_length)
    print(comparison.table(flags.vary, arms, trials, decoding).render(flags.format))
