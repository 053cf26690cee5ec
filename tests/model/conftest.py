import jax
import numpy as np
import pytest

from flax_topicmt.config import ModelConfig
from flax_topicmt.model.loss import Batch
from flax_topicmt.model.seq2seq import Architecture, initial_params


@pytest.fixture(scope="session")
def make_model():
    """A tiny architecture and random parameters, large enough that outputs are far from uniform."""

    def make(words=12, every_step=False, **sizes):
        architecture = Architecture(
            ModelConfig(6, 8, **sizes), 11, words, topic_size=3, topic_every_step=every_step
        )
        shapes = jax.eval_shape(lambda: initial_params(architecture, 0))
        random = np.random.default_rng(0)
        return architecture, jax.tree.map(
            lambda x: random.normal(0, 0.7, x.shape).astype("f4"), shapes
        )

    return make


@pytest.fixture(scope="session")
def pairs():
    source = np.array([[3, 4, 5, 6, 7], [8, 9, 0, 0, 0], [10, 3, 3, 0, 0], [0] * 5])
    target = np.array([[5, 6, 2, 0], [7, 7, 11, 2], [4, 2, 0, 0], [0] * 4])
    return Batch(source, target, np.random.default_rng(1).normal(size=(4, 3)).astype("f4"))
