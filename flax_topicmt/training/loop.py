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
from jax.sharding import Mesh

from flax_topicmt import metrics
from flax_topicmt.batch import slices
from flax_topicmt.config import TrainConfig
from flax_topicmt.devices import Device, Hardware, shrinking
from flax_topicmt.ensemble.members import Member, stack, unstack
from flax_topicmt.ensemble.recipes import make_recipe
from flax_topicmt.errors import InputError
from flax_topicmt.model.seq2seq import Params, initial_params
from flax_topicmt.run import Run
from flax_topicmt.run.checkpoints import Progress
from flax_topicmt.training.batches import Batches
from flax_topicmt.training.lineage import kin, linked_run
from flax_topicmt.training.monitors import Scalars, Speedometer
from flax_topicmt.training.sharding import fetch, lay_out, place, sharded_step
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
    """`stop` makes every member save and return after its current step.

    Several processes take every step and every decision together, and the first one writes.
    """

    def __init__(self, run: Run, hardware: Hardware) -> None:
        self.run, self.hardware, self.config = run, hardware, run.config.train
        self.batches = Batches(run)
        self._hosts = hardware.hosts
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
        capacities = self._hosts.gather(
            "a capacity", self.hardware.capacity(_WORKING_COPIES * size)
        )
        devices = self.hardware.all_devices

        def attempt(chunk: int) -> None:
            self._failed.clear()
            self._hosts.gather(f"device.chunk={chunk}")
            fit = partial(self._fit_group, bar, chunk)
            if self._hosts.count == 1 and len(members) % len(devices) == 0:
                # No device need wait for another.
                list(self.hardware.map(lambda one, some: fit([one], some), slices(members, chunk)))
            else:
                for some in slices(members, chunk * len(devices)):
                    fit(devices, some)

        shrinking(attempt, min(*capacities, math.ceil(len(members) / len(devices))))
        self._hosts.gather("its checkpoints saved")

    def _is_ending(self) -> bool:
        return any(self._hosts.gather("a step ahead", self.stop.is_set() or self._failed.is_set()))

    def _fit_group(
        self, bar: Any, chunk: int, devices: Sequence[Device], members: Sequence[Member]
    ) -> None:
        if self._is_ending():
            return
        learners: list[Learner] = []
        local = next(device for device in devices if device in self.hardware.devices)
        try:
            # Resuming may set a damaged checkpoint aside.
            with jax.default_device(local), self._hosts.leader_first():
                learners = [Learner(self.run, member) for member in members]
            self._hosts.gather(f"checkpoints of steps {[one.progress.step for one in learners]}")
            while not self._is_ending():
                active = [one for one in learners if steps_left(one.progress, self.config)]
                if not active:
                    return
                # Those that lag behind catch up first.
                step = min(learner.progress.step for learner in active)
                behind = [learner for learner in active if learner.progress.step == step]
                mesh, count = lay_out(devices, len(behind), chunk)
                self._to_next_check(behind[:count], mesh, bar)
        except BaseException:
            self._failed.set()
            raise
        finally:
            for learner in learners:
                learner.scalars.close()

    def _to_next_check(self, learners: list[Learner], mesh: Mesh, bar: Any) -> None:
        config, first, start = self.config, learners[0].progress.step, time.perf_counter()
        check = min((first // config.check_every + 1) * config.check_every, config.steps)
        members = [learner.member for learner in learners]
        states = place(stack([learner.state for learner in learners]), mesh)
        states, reached, losses = self.advance(members, states, range(first, check), bar, mesh)
        seconds, diverged = time.perf_counter() - start, []
        states = fetch(states, mesh)  # This also frees the devices for the dev set.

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
            if self._hosts.leads:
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
        self,
        members: Sequence[Member],
        states: State,
        steps: range,
        bar: Any,
        mesh: Mesh | None = None,
    ) -> tuple[State, int, Any]:
        """Takes the steps. Gives the states, the step reached, and each member's loss a token."""
        take_step = partial(sharded_step, mesh) if mesh and mesh.size > 1 else train_step
        seeds = np.array([member.entropy for member in members], np.int32)
        total, tokens = np.zeros(len(members)), np.zeros(len(members), int)
        upcoming = self.batches.at(steps.start, members)
        for step in steps:
            start = time.perf_counter()
            (batch, rows), rate = upcoming, learning_rate(self.config, step)
            # A Python int would give the state a weak type, for which the step compiles again.
            number = np.int32(step)
            states, losses = take_step(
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
            if self._is_ending() or not np.isfinite(total).all():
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
        if self._hosts.leads:
            learner.scalars.write(progress.step, scalars)
        with bar.external_write_mode():
            scores = check["loss"], check["bleu"]
            log.info(
                "%s at step %d: loss %.3f, dev BLEU %.2f", learner.member, progress.step, *scores
            )
        if has_stalled(progress, self.config):
            bar.total -= self.config.steps - progress.step
