"""Training the members of a prepared run, with checks on the dev set."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from flax_topicmt import metrics
from flax_topicmt.config import TrainConfig
from flax_topicmt.devices import Device, Hardware, shrinking
from flax_topicmt.ensemble.decoder import slices
from flax_topicmt.ensemble.members import Member, stack, unstack
from flax_topicmt.ensemble.recipes import make_recipe
from flax_topicmt.errors import InputError
from flax_topicmt.model.seq2seq import Params, initial_params
from flax_topicmt.run import Run
from flax_topicmt.run.checkpoints import Progress
from flax_topicmt.training.batches import Batches
from flax_topicmt.training.lineage import kin, linked_run
from flax_topicmt.training.monitors import Scalars, Speedometer
from flax_topicmt.training.step import Objective, State, initial_moments, train_step
from flax_topicmt.translator import Translator
from flax_topicmt.translator.lines import Line, with_topics

log = logging.getLogger(__name__)

_WARM_UP_SHARE, _LONGEST_WARM_UP = 0.05, 1000
# A member with its moments, gradients and activations, in copies of its parameters.
_WORKING_COPIES = 12

_initial_params = jax.jit(initial_params, static_argnums=0)
_initial_moments = jax.jit(initial_moments, static_argnums=1)


def learning_rate(config: TrainConfig, step: int) -> float:
    if config.schedule == "constant":
        return config.rate
    warm_up = min(math.ceil(_WARM_UP_SHARE * config.steps), _LONGEST_WARM_UP)
    return config.rate * min(
        (step + 1) / warm_up, (config.steps - step) / max(config.steps - warm_up, 1)
    )


def has_stalled(progress: Progress, config: TrainConfig) -> bool:
    return 0 < config.patience <= progress.checks_since_best


def steps_left(progress: Progress, config: TrainConfig) -> int:
    return 0 if has_stalled(progress, config) else max(config.steps - progress.step, 0)


def dev_lines(run: Run) -> list[Line]:
    """An even sample of the dev pairs that are no longer than those in training."""
    lines = list(with_topics(run.corpus.examples("dev"), run.topics, labelled=False))
    longest = run.facts.longest_source
    lines = [x for x in lines if len(run.source.encode(x.example.source)) <= longest] or lines
    return lines[:: math.ceil(len(lines) / run.config.train.dev_size)]


class Learner:
    """A member while it trains. Between checks, its state is on the host."""

    def __init__(self, run: Run, member: Member) -> None:
        self.member, self.checkpoints = member, run.checkpoints(member)
        self.scalars = Scalars(run.path / "tensorboard" / str(member))
        lazy = run.config.train.optimizer == "lazy_adam"
        moments = jax.eval_shape(partial(initial_moments, lazy=lazy), run.shapes)
        if self.checkpoints.steps():
            items, self.progress = self.checkpoints.resume(params=run.shapes, moments=moments)
            self.state = State(**items)
        else:
            params = _starting_params(run, member)
            self.state = jax.device_get(State(params, _initial_moments(params, lazy)))
            self.progress = Progress()

    def save(self) -> None:
        params, moments = jax.device_get(self.state)
        self.checkpoints.save(params, moments, self.progress)


def _starting_params(run: Run, member: Member) -> Params:
    if run.config.train.init_from:
        parent = linked_run(run, run.config.train.init_from)
        inherited: Params = parent.checkpoints(kin(parent, member)).params(run.shapes)
        return inherited
    params: Params = _initial_params(run.architecture(), member.entropy)
    return params


class Trainer:
    """`stop` makes every member save and return after its current step."""

    def __init__(self, run: Run, hardware: Hardware) -> None:
        self.run, self.hardware, self.config = run, hardware, run.config.train
        self.batches = Batches(run)
        self.stop = threading.Event()
        self.tokens = 0
        self._failed = threading.Event()
        self._speed = Speedometer()
        self._architecture = run.architecture(hardware.dtype)
        self._objective = Objective(
            self.config.dropout, self.config.label_smoothing, self.config.clip
        )
        self._dev = dev_lines(run)
        self._references = [run.target.normalize(line.example.target) for line in self._dev]

    def fit(self, members: Sequence[Member], bar: Any) -> None:
        size = sum(leaf.size * 4 for leaf in jax.tree.leaves(self.run.shapes))
        fair_share = math.ceil(len(members) / len(self.hardware.devices))

        def attempt(chunk: int) -> None:
            self._failed.clear()
            list(self.hardware.map(partial(self._fit_chunk, bar), slices(members, chunk)))

        shrinking(attempt, min(self.hardware.capacity(_WORKING_COPIES * size), fair_share))

    @property
    def _is_ending(self) -> bool:
        return self.stop.is_set() or self._failed.is_set()

    def _fit_chunk(self, bar: Any, device: Device, members: Sequence[Member]) -> None:
        learners: list[Learner] = []
        try:
            with jax.default_device(device):
                learners = [] if self._is_ending else [Learner(self.run, m) for m in members]
            while not self._is_ending:
                active = [one for one in learners if steps_left(one.progress, self.config)]
                if not active:
                    return
                # Those that lag behind catch up first.
                step = min(learner.progress.step for learner in active)
                self._to_next_check([x for x in active if x.progress.step == step], device, bar)
        except BaseException:
            self._failed.set()
            raise
        finally:
            for learner in learners:
                learner.scalars.close()

    def _to_next_check(self, learners: list[Learner], device: Device, bar: Any) -> None:
        config, first, start = self.config, learners[0].progress.step, time.perf_counter()
        check = min((first // config.check_every + 1) * config.check_every, config.steps)
        members = [learner.member for learner in learners]
        states = jax.device_put(stack([learner.state for learner in learners]), device)
        states, reached, losses = self.advance(members, states, range(first, check), bar)
        seconds, diverged = time.perf_counter() - start, []

        for learner, state, loss in zip(learners, unstack(states), losses, strict=True):
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((loss, state))):
                diverged.append(str(learner.member))
                continue
            progress = learner.progress
            learner.state, progress.step = state, reached
            progress.seconds += seconds
            if reached == check:
                scores = {"loss": float(loss), "bleu": self._dev_bleu(learner)}
                progress.history.append({"step": check, "seconds": progress.seconds, **scores})
            learner.save()
            if reached == check:
                self._report(learner, bar)
        if diverged:
            kept = f"The checkpoint of step {first} is unharmed. " if first else ""
            raise InputError(
                f"The loss of {', '.join(diverged)} turned NaN by step {reached}. {kept}"
                f"Repeat the command with a --config.train.rate below {config.rate:g}."
            )

    def advance(
        self, members: Sequence[Member], states: State, steps: range, bar: Any
    ) -> tuple[State, int, Any]:
        """Takes the steps. Gives the states, the step reached, and each member's loss a token."""
        seeds = np.array([member.entropy for member in members], np.int32)
        total, tokens = np.zeros(len(members)), np.zeros(len(members), int)
        upcoming = self.batches.at(steps.start, members)
        for step in steps:
            start = time.perf_counter()
            (batch, rows), rate = upcoming, learning_rate(self.config, step)
            # A Python int would give the state a weak type, for which the step compiles again.
            number = np.int32(step)
            states, losses = train_step(
                self._architecture, self._objective, states, batch, rows, seeds, number, rate
            )
            upcoming = self.batches.at(step + 1, members)  # While the device works.
            lengths = np.count_nonzero(batch.target, axis=2)
            total += np.asarray(losses) * np.count_nonzero(lengths, axis=1)
            tokens += lengths.sum(axis=1)
            self.tokens += lengths.sum()
            shape = tuple(leaf.shape for leaf in jax.tree.leaves((batch, rows)))
            self._speed.add(shape, time.perf_counter() - start, len(members), lengths.sum())
            bar.set_postfix_str(self._speed.describe(max((bar.total or 0) - bar.n, 0)), False)
            bar.update(len(members))
            if self._is_ending or not np.isfinite(total).all():
                break
        return states, step + 1, total / tokens

    def _dev_bleu(self, learner: Learner) -> float:
        recipe = make_recipe("base", {"search.n_best": 1})
        params = {learner.member: learner.state.params}
        results = Translator(self.run, params, recipe, self.hardware).translate_lines(self._dev)
        texts = [result.text for result in results]
        return metrics.bleu(texts, self._references, **self.run.scoring)

    def _report(self, learner: Learner, bar: Any) -> None:
        progress, check = learner.progress, learner.progress.history[-1]
        rate = learning_rate(self.config, progress.step - 1)
        scalars = {"train/loss": check["loss"], "train/rate": rate, "dev/bleu": check["bleu"]}
        learner.scalars.write(progress.step, scalars)
        with bar.external_write_mode():
            scores = check["loss"], check["bleu"]
            log.info(
                "%s at step %d: loss %.3f, dev BLEU %.2f", learner.member, progress.step, *scores
            )
        if has_stalled(progress, self.config):
            bar.total -= self.config.steps - progress.step
