"""Kills training at random moments, and compares its end with that of an unbroken run.

python benchmarks/kills.py [--kills=10] [--seed=0]
"""

import argparse
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint  # noqa: F401  Each child would import it.

from flax_topicmt.config import Config, override
from flax_topicmt.training import train

SETTINGS = {
    "data.source": "de",
    "data.target": "en",
    "text.tokenizer": "tokens",
    "model.embedding": 8,
    "model.hidden": 16,
    "train.batch": 16,
    "train.check_every": 10,
    "train.patience": 0,
}
# Steps for each kill, so that the last one still finds work to interrupt.
STEPS_PER_KILL = 20


def write_corpus(path: Path, draw: random.Random) -> None:
    sources = (" ".join(draw.choices("abcdefgh", k=3)) for _ in range(80))
    path.write_text("".join(f"{source}\t{source.upper()}\n" for source in sources))


def start(config: Config, workdir: Path) -> multiprocessing.process.BaseProcess:
    """Forking spares the imports. It is safe until this process has used JAX."""
    child = multiprocessing.get_context("fork").Process(target=train, args=(config, workdir))
    child.start()
    return child


def kill(config: Config, workdir: Path, moment: str, draw: random.Random) -> None:
    def names(pattern: str) -> set[str]:
        return {str(path.relative_to(workdir)) for path in workdir.glob(pattern)}

    def wait(until: Callable[[], object]) -> None:
        while child.is_alive() and not until():
            time.sleep(0.002)

    pattern = {"preparing": "corpus", "saving": "members/*/*.partial*", "training": "members/*/*0"}
    before, child = names(pattern[moment]), start(config, workdir)
    wait(lambda: names(pattern[moment]) - before)
    time.sleep(draw.uniform(0, 0.3 if moment == "training" else 0.02))
    child.kill()
    child.join()
    if child.exitcode != -signal.SIGKILL:
        sys.exit(f"Training ended by itself, with status {child.exitcode}.")
    print(f"Killed when {moment} had begun. Left: {' '.join(sorted(names('members/*/*')))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    draw = random.Random(flags.seed)
    with tempfile.TemporaryDirectory() as scratch:
        corpus, killed, unbroken = (Path(scratch, name) for name in ("pairs.tsv", "a", "b"))
        write_corpus(corpus, draw)
        steps = STEPS_PER_KILL * flags.kills
        config = override(Config(), SETTINGS | {"data.train": corpus, "train.steps": steps})
        for number in range(flags.kills):
            kill(
                config, killed, ("training", "saving")[number % 2] if number else "preparing", draw
            )
        runs = [train(config, workdir) for workdir in (killed, unbroken)]
        for member in runs[0].members:
            for step in ("best", "latest"):
                params = (run.params(member, step) for run in runs)
                jax.tree.map(np.testing.assert_array_equal, *params)
    print(f"After {flags.kills} kills, every member has the parameters of the unbroken run.")


if __name__ == "__main__":
    main()
