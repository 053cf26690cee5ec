"""Members, which are stacked along a leading axis only while they are in memory."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import jax
import numpy as np

Tree = TypeVar("Tree")


class Member(NamedTuple):
    direction: str
    seed: int

    def __str__(self) -> str:
        return f"{self.direction}{self.seed}"

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name[:2], int(name[2:]))

    @property
    def entropy(self) -> int:
        """The root of all of this member's random numbers."""
        return zlib.crc32(str(self).encode()) >> 1


def stack(trees: Sequence[Tree]) -> Tree:
    stacked: Tree = jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
    return stacked


def unstack(stacked: Tree) -> list[Tree]:
    leaves, structure = jax.tree.flatten(jax.device_get(stacked))
    return [jax.tree.unflatten(structure, parts) for parts in zip(*leaves, strict=True)]


def over_leading_axis(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """`jax.vmap`, except that one item runs as the plain function, whose loops are leaner."""

    def mapped(*arguments: Any) -> Tree:
        if len(jax.tree.leaves(arguments)[0]) > 1:
            return jax.vmap(function)(*arguments)
        result = function(*jax.tree.map(lambda leaf: leaf[0], arguments))
        stacked: Tree = jax.tree.map(lambda leaf: leaf[None], result)
        return stacked

    return mapped
