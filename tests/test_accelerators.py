"""What can be known of GPUs and TPUs without one."""

import re
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax import ShapeDtypeStruct as Shaped
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from flax_topicmt.batch import Encoded
from flax_topicmt.config import DeviceConfig, ModelConfig, load_config
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble import decoder
from flax_topicmt.ensemble.lessons import Job
from flax_topicmt.ensemble.recipes import make_recipe
from flax_topicmt.model.loss import Batch
from flax_topicmt.model.rows import Rows
from flax_topicmt.model.search import Beams
from flax_topicmt.model.seq2seq import Architecture, initial_params
from flax_topicmt.topics import NO_TOPIC
from flax_topicmt.training import settings
from flax_topicmt.training.sharding import sharded_step
from flax_topicmt.training.step import Objective, State, initial_moments, train_step


def cards(*free, **config):
    """Hardware whose devices have these many GB free."""
    hardware = Hardware(DeviceConfig("float32", **config))
    hardware.on_cpu, hardware.workers = False, len(free)
    hardware.devices = [Card(gigabytes * 1e9) for gigabytes in free]
    return hardware


class Card:
    def __init__(self, free):
        self.free = free

    def memory_stats(self):
        return {"bytes_limit": self.free + 1e9, "bytes_in_use": 1e9}


def stacked(shapes, count, sharding=None):
    return jax.tree.map(lambda x: Shaped((count, *x.shape), x.dtype, sharding=sharding), shapes)


@pytest.mark.parametrize("devices", [1, 8])
def test_the_training_step_lowers_without_host_callbacks(devices, monkeypatch):
    # The model asks for the backend while it is traced. No other test may meet this trace, so the
    # architecture is its own.
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    architecture = Architecture(ModelConfig(6, 12), 51, 53, topic_size=2, dtype="bfloat16")
    step, static, sharding = train_step, [architecture, Objective(0.25, 0.1, 5.0)], None
    if devices > 1:
        mesh = AbstractMesh((2, 4), ("members", "pairs"), (AxisType.Auto,) * 2)
        step, static = sharded_step, [mesh, *static]
        sharding = NamedSharding(mesh, PartitionSpec("members"))
    params = jax.eval_shape(partial(initial_params, architecture), 0)
    state = State(params, jax.eval_shape(partial(initial_moments, lazy=True), params))
    ids, rows = Shaped((7, 5), "int32"), Shaped((20,), "int32")
    batch, rows = Batch(ids, ids, Shaped((7, 2), "f4")), Rows(rows, rows, rows, Shaped((20,), "f4"))
    arguments = stacked(state, 2, sharding), *stacked((batch, rows, np.int32(0)), 2)

    export = jax.export.export(step, platforms=["cuda", "tpu"])
    exported = export(*static, *arguments, np.int32(0), 0.1)
    assert (exported.platforms, exported.nr_devices) == (("cuda", "tpu"), devices)
    assert "stablehlo.while" in exported.mlir_module()
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv)", exported.mlir_module())


@pytest.mark.parametrize(
    ("free", "config", "chunk"),
    [
        ([15], {}, 7),
        ([15, 9], {}, 4),
        ([15], {"memory": 5}, 2),
        ([15], {"memory": 80}, 7),
        ([1], {}, 1),
        ([15], {"chunk": 12}, 12),
    ],
)
def test_chunks_follow_the_free_memory_or_its_cap(free, config, chunk):
    assert cards(*free, **config).capacity(2 * 10**9) == chunk


def test_the_papers_64_fine_tunes_fit_a_card_of_16_gb(monkeypatch):
    """The card runs out if the weights on it and XLA's buffers for a call exceed its memory."""
    config, real = load_config("armt"), decoder.adapt_and_search
    architecture = Architecture(config.model, *[config.text.vocabulary] * 2)
    shapes = jax.eval_shape(partial(initial_params, architecture), 0)
    params = jax.tree.map(lambda x: np.broadcast_to(np.float32(0), x.shape), shapes)
    members, hardware = settings.members(config), cards(16 * 0.75)  # JAX's share of a card.
    ensemble = decoder.Decoder(architecture, dict.fromkeys(members, params), 1.0, hardware)
    (card,) = hardware.devices
    call, stack = SimpleNamespace(buffers=0, done=0), decoder.stack

    def on_the_card(*arguments):
        *static, _, lessons, queries = arguments
        if not call.buffers:
            one = stacked(shapes, 1), *jax.tree.map(lambda x: x[:1, :1], (lessons, queries))
            compiled = real.lower(*static, *one).compile({"xla_backend_optimization_level": 0})
            call.buffers = compiled.memory_analysis().temp_size_in_bytes
        weights = sum(
            4 * leaf.size for leaf in jax.tree.leaves(list(ensemble._placed[card].values()))
        )
        if weights + queries.limit.size * call.buffers > card.free:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED")
        call.done += queries.limit.size
        return Beams(*[np.full(queries.limit.shape, -np.inf)] * 3)

    def stack_unless_weights(trees):
        return stacked(shapes, len(trees)) if trees[0] is params else stack(trees)

    monkeypatch.setattr(decoder, "adapt_and_search", on_the_card)
    monkeypatch.setattr(decoder, "stack", stack_unless_weights)
    monkeypatch.setattr(jax, "device_put", lambda tree, device: tree)
    pair = Encoded([5] * 30, [5] * 30, NO_TOPIC)
    # All four retrieval sets fill their batches, as the paper's two larger ones do.
    jobs = [Job(pair, (pair,) * 64)] * 4
    for _ in range(2):
        ensemble.decode(jobs, make_recipe("armt", {}), lambda share: None)
    assert call.done == 2 * 64
