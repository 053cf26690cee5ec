"""One training step on many devices, over members and over the pairs of a batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float

from flax_topicmt.devices import Device
from flax_topicmt.model.loss import Batch
from flax_topicmt.model.seq2seq import Architecture
from flax_topicmt.text.symbols import PAD
from flax_topicmt.training.step import Objective, State, train_step


def lay_out(devices: Sequence[Device], members: int, chunk: int) -> tuple[Mesh, int]:
    """A mesh of all the devices, and how many of the members it takes, at most `chunk` on each.

    Devices go to members first, as members exchange nothing.
    """
    rows = max(rows for rows in range(1, members + 1) if len(devices) % rows == 0)
    grid = np.array(devices).reshape(rows, -1)
    mesh = Mesh(grid, ("members", "pairs"), axis_types=(AxisType.Auto,) * 2)
    return mesh, rows * min(members // rows, chunk)


def _over(mesh: Mesh, *axes: str) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*axes))  # type: ignore[no-untyped-call]


def place(states: State, mesh: Mesh) -> State:
    """From states that every process has whole."""
    if mesh.size == 1:
        return State(*jax.device_put(states, mesh.devices.item()))
    sharding = _over(mesh, "members")
    shard = jax.make_array_from_callback
    return State(*jax.tree.map(lambda leaf: shard(leaf.shape, sharding, leaf.__getitem__), states))


def fetch(states: State, mesh: Mesh) -> State:
    """The inverse of `place`."""
    if mesh.is_multi_process:
        return State(*multihost_utils.process_allgather(states, tiled=True))
    return State(*jax.device_get(states))


@partial(jax.jit, static_argnums=(0, 1, 2), donate_argnums=3)
def sharded_step(
    mesh: Mesh,
    architecture: Architecture,
    objective: Objective,
    states: State,
    batches: Batch,
    *rest: Any,
) -> tuple[State, Float[Array, "M"]]:
    """`train_step`, whose sums over a batch XLA completes across the devices."""

    def constrain(tree: Any, *axes: str) -> Any:
        return jax.lax.with_sharding_constraint(tree, _over(mesh, *axes))  # type: ignore[no-untyped-call]

    # Rows of padding count for nothing, and at the end they leave the others' dropout as it is.
    padding = (0, 0), (0, -batches.source.shape[1] % mesh.shape["pairs"]), (0, 0)
    batches = jax.tree.map(lambda leaf: jnp.pad(leaf, padding, constant_values=PAD), batches)
    batches = constrain(batches, "members", "pairs")
    states, losses = train_step(architecture, objective, states, batches, *rest)
    return constrain(states, "members"), constrain(losses)
