"""One call that prepares a run, trains it, or takes it up again."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import jax
from tqdm import tqdm

from flax_topicmt.config import Config, flatten, override
from flax_topicmt.devices import Hardware
from flax_topicmt.errors import InputError
from flax_topicmt.progress import progress_bar
from flax_topicmt.run import Run
from flax_topicmt.run.directory import MANIFEST
from flax_topicmt.training import prepare, sizing
from flax_topicmt.training.loop import Trainer, has_stalled, steps_left

if TYPE_CHECKING:
    from ml_collections import ConfigDict

log = logging.getLogger(__name__)


def train(
    config: "Config | ConfigDict", workdir: str | os.PathLike[str], twin: Run | None = None
) -> Run:
    """Trains what the run in `workdir` still lacks, which at first is everything.

    Args:
        config: from `load_config` or `default_config`.
        workdir: a new or empty folder, or a run with the same model and data.
        twin: a run whose vocabularies and memory are copied if they would come out the same.
    """
    config, workdir = override(Config(), flatten(config)), Path(workdir)
    if not config.data.source or not config.data.target:
        raise InputError("Name the languages: --config.data.source=de --config.data.target=en.")
    hardware = Hardware(config.device)
    with prepare.claim(workdir):
        if (workdir / MANIFEST).exists():
            run = prepare.reopen(config, workdir)
        else:
            run = prepare.prepare(config, workdir, twin, train)
        hardware.announce()
        _fit(run, hardware)
    return run


def _fit(run: Run, hardware: Hardware) -> None:
    config = run.config
    weights = sum(leaf.size for leaf in jax.tree.leaves(run.shapes))
    log.info(
        f"Model: {config.model.embedding} embedding and {config.model.hidden} hidden units, "
        f"{run.source.size:,} and {run.target.size:,} tokens, {weights / 1e6:.1f}M weights, "
        f"topic method {config.topic.method}. It learns from {run.facts.pairs:,} pairs."
    )
    log.info("Members: %s, %d steps each.", ", ".join(map(str, run.members)), config.train.steps)
    left = {m: steps_left(run.checkpoints(m).progress(), config.train) for m in run.members}
    if steps := sum(left.values()):
        trainer = Trainer(run, hardware)
        seconds = sizing.expected_seconds(run, hardware, steps, len(trainer.batches.buckets))
        log.info("Expected time: about %s for %d steps.", tqdm.format_interval(seconds), steps)
        with _saving_on_signals(trainer.stop), progress_bar(total=steps, unit="step") as bar:
            trainer.fit([member for member in run.members if left[member]], bar)
    for member in run.members:
        progress = run.checkpoints(member).progress()
        ending = " It stopped early." if has_stalled(progress, config.train) else ""
        if progress.history:
            best = progress.best["bleu"], progress.best_step
            log.info("%s: best dev BLEU %.2f, at step %d.%s", member, *best, ending)


@contextmanager
def _saving_on_signals(stop: threading.Event) -> Iterator[None]:
    """Turns Ctrl-C and SIGTERM into a request to save, and interrupts once that is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signals = signal.SIGINT, signal.SIGTERM
    handlers = [signal.signal(number, lambda *_: stop.set()) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, handlers, strict=True):
            signal.signal(number, handler)
    if stop.is_set():
        log.info("Saved. The same command resumes.")
        raise KeyboardInterrupt
