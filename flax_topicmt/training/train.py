"""One call that prepares a run, trains it, or takes it up again."""

import logging
import os
import zlib
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import jax
from tqdm import tqdm

from flax_topicmt.config import Config, EnsembleConfig, TopicConfig, flatten, override
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble.members import Member
from flax_topicmt.hosts import join
from flax_topicmt.progress import progress_bar
from flax_topicmt.run import Run, files
from flax_topicmt.run.checkpoints import Progress
from flax_topicmt.run.claim import claim
from flax_topicmt.run.directory import PREPARED
from flax_topicmt.training import prepare, settings, sizing
from flax_topicmt.training.coverage import Outside
from flax_topicmt.training.data import Intake
from flax_topicmt.training.lineage import linked_run
from flax_topicmt.training.loop import Learner, Trainer, has_stalled, steps_left
from flax_topicmt.training.monitors import BAR_FORMAT
from flax_topicmt.training.signals import stopping_on_signals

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
        twin: a run whose vocabularies and memory are shared if they would come out the same.
    """
    config, workdir = override(Config(), flatten(config)), Path(workdir)
    with join(config.device).jointly("the command"):
        hardware = Hardware(config.device)
        if not hardware.hosts.leads:
            return _follow(workdir, hardware)
        return _lead(replace(config, device=config.device.alone()), workdir, hardware, twin)


def _lead(config: Config, workdir: Path, hardware: Hardware, twin: Run | None) -> Run:
    with claim(workdir) as run:
        config = settings.for_resuming(config, run) if run else settings.for_new_run(config)
        outside, intake = Outside(config), Intake(config.data)
        if run:
            prepare.reopen(run, config, intake, outside)
        hardware.announce()
        run = run or prepare.prepare(workdir, config, intake, outside, twin)
        if not run.has_topics:
            _add_topics(run, hardware)
        _fit(run, hardware)
    return run


def _follow(workdir: Path, hardware: Hardware) -> Run:
    """Helps with each stage that process 0 has prepared, and takes the settings from its run."""
    hardware.announce()
    while True:
        is_base, left = hardware.hosts.gather("a stage")[0]
        run = Run.open(workdir / "base" if is_base else workdir)
        _take_steps(run, hardware, left)
        if not is_base:
            return run


def _add_topics(run: Run, hardware: Hardware) -> None:
    config, parent, base = run.config, None, None
    if config.train.init_from:
        parent = linked_run(run, config.train.init_from)
    elif run.topic_method.needs_base:
        base = linked_run(run, config.topic.base) if config.topic.base else _base(run, hardware)
    prepare.learn_topics(run, parent, base)


def _base(run: Run, hardware: Hardware) -> Run:
    """Trains the model without topics whose embeddings the document means average."""
    log.info("Stage 1 of 2: a model without topics, for its embeddings.")
    one = EnsembleConfig(run.config.ensemble.directions[:1], seeds=1)
    config = replace(run.config, topic=TopicConfig("none"), ensemble=one)
    with claim(run.path / "base") as begun:
        members = begun.members if begun else settings.members(config)
        base = Run(run.path / "base", config, run.facts, members)
        for name in () if begun else PREPARED:
            files.share(run.path / name, base.path / name)
        base.save()
        if not base.has_topics:
            _add_topics(base, hardware)
        _fit(base, hardware, is_base=True)
    log.info("Stage 2 of 2: the model with %s.", run.config.topic.method)
    return base


def _sound_progress(run: Run, member: Member) -> Progress:
    """How far a member is, by its newest checkpoint that can be loaded."""
    checkpoints = run.checkpoints(member)
    if checkpoints.steps():
        return checkpoints.resume(params=run.shapes)[1]
    if run.config.train.init_from:
        Learner(run, member).save()  # From here on it does without its parent.
    return Progress()


def _fit(run: Run, hardware: Hardware, is_base: bool = False) -> None:
    config = run.config
    left = [steps_left(_sound_progress(run, member), config.train) for member in run.members]
    weights = sum(leaf.size for leaf in jax.tree.leaves(run.shapes))
    log.info(
        f"Model: {config.model.embedding} embedding and {config.model.hidden} hidden units, "
        f"{run.source.size:,} and {run.target.size:,} tokens, {weights / 1e6:.1f}M weights, "
        f"topic method {config.topic.method}. It learns from {run.facts.pairs:,} pairs."
    )
    log.info("Members: %s, %d steps each.", ", ".join(map(str, run.members)), config.train.steps)
    hardware.hosts.gather("a stage", (is_base, left))
    _take_steps(run, hardware, left)
    for member in run.members:
        _summarise(run, member)


def _take_steps(run: Run, hardware: Hardware, left: list[int]) -> None:
    """`left` has the steps that each member lacks."""
    if not (steps := sum(left)):
        log.info("Nothing is left to train. Raise train.steps or ensemble.seeds for more.")
        return
    hardware.hosts.gather(f"run {zlib.crc32(repr((run.config, run.facts)).encode()):08x}")
    trainer = Trainer(run, hardware)
    seconds = sizing.expected_seconds(run, hardware, steps, len(trainer.batches.buckets))
    log.info("Expected time: about %s for %d steps.", tqdm.format_interval(seconds), steps)
    with hardware.hosts.jointly("a stage"), stopping_on_signals(trainer.stop):
        with progress_bar(total=steps, bar_format=BAR_FORMAT) as bar:
            trainer.fit(list(compress(run.members, left)), bar)
        if trainer.stop.is_set():
            log.info("Saved. The same command resumes.")


def _summarise(run: Run, member: Member) -> None:
    progress, config = run.checkpoints(member).progress(), run.config.train
    if progress.history:
        best = progress.best["bleu"], progress.best_step
        log.info("%s: best dev BLEU %.2f, at step %d.", member, *best)
    if has_stalled(progress, config) and progress.step < config.steps:
        log.info(
            f"{member} stopped early at step {progress.step}, after {progress.checks_since_best} "
            "checks with no gain. To go on, repeat the command with --config.train.patience=0."
        )
