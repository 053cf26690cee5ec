"""Compact tables: an update needs only the rows of the words that take part in it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from flax_topicmt.model.seq2seq import Params

TABLES = ("source", "target", "output")


class Rows(NamedTuple):
    """Sorted, distinct ids that start with the reserved ones, which so keep their numbers."""

    source: Int[Array, "_"]
    target: Int[Array, "_"]
    # The words that the softmax is over. None keeps the whole output table.
    output: Int[Array, "R"] | None = None
    # For a sampled softmax: -log of each of those rows' chance to be among them.
    correction: Float[Array, "R"] | None = None

    def by_table(self) -> dict[str, Array]:
        return {name: ids for name, ids in zip(TABLES, self, strict=False) if ids is not None}


def renumber(ids: Int[Array, "..."], rows: Int[Array, "R"], words: int) -> Int[Array, "..."]:
    """Where each id stands among the rows."""
    return jnp.zeros(words, jnp.int32).at[rows].set(jnp.arange(len(rows)), mode="clip")[ids]


def take(tree: Params, rows: Rows) -> Params:
    """Parameters, or anything of their structure, with only these rows in each table."""
    return tree | {
        name: jax.tree.map(lambda table, ids=ids: jnp.take(table, ids, 0, mode="clip"), tree[name])
        for name, ids in rows.by_table().items()
        if name in tree
    }


def put(tree: Params, compact: Params, rows: Rows) -> Params:
    """The inverse of `take`: `compact`, with the rows that it lacks from `tree`."""

    def scatter(ids: Array, name: str) -> Params:
        merged: Params = jax.tree.map(
            lambda table, part: table.at[ids].set(
                part, indices_are_sorted=True, unique_indices=True, mode="promise_in_bounds"
            ),
            tree[name],
            compact[name],
        )
        return merged

    tables = {name: scatter(ids, name) for name, ids in rows.by_table().items() if name in compact}
    return tree | compact | tables
