"""The jitted core of training: one update for a chunk of members."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from flax_topicmt.ensemble.members import over_leading_axis
from flax_topicmt.model.loss import Batch, sentence_loss
from flax_topicmt.model.rows import TABLES, Rows, put, take
from flax_topicmt.model.seq2seq import Architecture, Params, Seq2Seq

MEAN_DECAY = 0.9
# Plain Adam has its usual value. The shorter memory suits lazy Adam's high rates.
SQUARE_DECAY = {"plain": 0.999, "lazy": 0.98}


class Objective(NamedTuple):
    """The settings that are compiled in."""

    dropout: float
    smoothing: float
    clip: float


class State(NamedTuple):
    params: Params
    # Adam's "mean" and "square" by part. A lazy table has no mean, and in its place "seen": the
    # step at which each row's square was last brought up to date.
    moments: dict[str, Params]


def initial_moments(params: Params, lazy: bool) -> dict[str, Params]:
    zeros = jax.tree.map(jnp.zeros_like, params)
    tables = TABLES if lazy else ()
    return {
        "mean": {name: part for name, part in zeros.items() if name not in tables},
        "square": zeros,
        "seen": {name: jnp.zeros(len(params[name]["table"]), jnp.int32) for name in tables},
    }


def adam(state: State, gradients: Params, step: Int[Array, ""], rate: Float[Array, ""]) -> State:
    """Update number `step`, counted from 0."""
    params, mean, square, seen = {}, {}, {}, {}
    square_decay = SQUARE_DECAY["lazy" if state.moments["seen"] else "plain"]
    for name, gradient in gradients.items():
        lazy, nu = name in state.moments["seen"], state.moments["square"][name]
        if lazy:
            # Without momentum, a row that a step leaves out only has its square decayed.
            decay = square_decay ** (step - state.moments["seen"][name])
            nu = jax.tree.map(lambda leaf, decay=decay: (leaf.T * decay).T, nu)
        before = optax.ScaleByAdamState(step, state.moments["mean"].get(name, gradient), nu)
        rule = optax.scale_by_adam(0 if lazy else MEAN_DECAY, square_decay)
        direction, after = rule.update(gradient, before)
        params[name] = optax.tree.add_scale(state.params[name], -rate, direction)
        square[name] = after.nu
        if lazy:
            seen[name] = jnp.full_like(state.moments["seen"][name], step + 1)
        else:
            mean[name] = after.mu
    return State(params, {"mean": mean, "square": square, "seen": seen})


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def train_step(
    architecture: Architecture,
    objective: Objective,
    states: State,
    batches: Batch,
    rows: Rows,
    seeds: Int[Array, "M"],
    step: Int[Array, ""],
    rate: Float[Array, ""],
) -> tuple[State, Float[Array, "M"]]:
    """The next states and the losses. Random keys follow from the step, so resuming is exact."""
    model = Seq2Seq(architecture, objective.dropout, by_word=True)

    def one(state: State, batch: Batch, rows: Rows, seed: Array) -> tuple[State, Array]:
        key = jax.random.fold_in(jax.random.key(seed), step)
        params = take(state.params, rows)
        loss, gradients = jax.value_and_grad(sentence_loss)(
            params, model, batch, rows, key, objective.smoothing
        )
        gradients, _ = optax.clip_by_global_norm(objective.clip).update(gradients, None)
        if not state.moments["seen"]:
            gradients = put(optax.tree.zeros_like(state.params), gradients, rows)
            return adam(state, gradients, step, rate), loss
        moments = {name: take(moment, rows) for name, moment in state.moments.items()}
        params, moments = adam(State(params, moments), gradients, step, rate)
        moments = {name: put(state.moments[name], moments[name], rows) for name in moments}
        return State(put(state.params, params, rows), moments), loss

    return over_leading_axis(one)(states, batches, rows, seeds)
