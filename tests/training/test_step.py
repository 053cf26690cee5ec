import jax
import numpy as np
import optax
import pytest

from flax_topicmt import batch
from flax_topicmt.batch import Encoded
from flax_topicmt.config import ModelConfig
from flax_topicmt.ensemble.members import stack, unstack
from flax_topicmt.model.rows import TABLES
from flax_topicmt.model.seq2seq import Architecture, Seq2Seq, initial_params
from flax_topicmt.topics import NO_TOPIC
from flax_topicmt.training import step as core

ARCHITECTURE = Architecture(ModelConfig(4, 4), 30, 30)


def random_batch(random):
    pairs = [Encoded(*random.integers(3, 30, (2, 3)).tolist(), NO_TOPIC) for _ in range(2)]
    return batch.make_batch(pairs, "ff", 2, 3, 4)


@jax.jit
@jax.grad
def plain_gradient(params, pairs):
    logits = Seq2Seq(ARCHITECTURE).apply({"params": params}, *pairs)
    return optax.softmax_cross_entropy_with_integer_labels(logits, pairs.target).sum() / 2


@pytest.mark.parametrize(("lazy", "members"), [(True, 2), (False, 1)])
def test_steps_on_compact_rows_equal_optax_on_all_weights(lazy, members):
    random, shapes = (
        np.random.default_rng(0),
        jax.eval_shape(lambda: initial_params(ARCHITECTURE, 0)),
    )
    starts = [
        jax.tree.map(lambda x: random.normal(size=x.shape).astype("f4"), shapes)
        for _ in range(members)
    ]
    batches = [[random_batch(random) for _ in starts] for _ in range(6)]

    moments = jax.jit(core.initial_moments, static_argnums=1)(starts[0], lazy)
    states, objective = stack([core.State(p, moments) for p in starts]), core.Objective(0, 0, 1.0)
    for step, pairs in enumerate(batches):
        rows = stack([batch.exact_rows(one, (30, 30), (10, 10)) for one in pairs])
        states, _ = core.train_step(
            ARCHITECTURE, objective, states, stack(pairs), rows, np.arange(members), step, 0.01
        )

    rules = {
        flag: optax.adam(0.01, 0 if flag else 0.9, 0.98 if lazy else 0.999)
        for flag in (True, False)
    }
    labels = {name: lazy and name in TABLES for name in shapes}
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.partition(rules, labels))

    @jax.jit
    def update(params, state, gradient):
        updates, state = optimizer.update(gradient, state)
        return optax.apply_updates(params, updates), state

    for member, (params, found) in enumerate(zip(starts, unstack(states.params), strict=True)):
        state = jax.jit(optimizer.init)(params)
        for pairs in batches:
            params, state = update(params, state, plain_gradient(params, pairs[member]))
        for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(params), strict=True):
            np.testing.assert_allclose(one, other, atol=1e-4)
