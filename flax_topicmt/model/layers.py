"""Matrix products in a chosen precision, and the layers that are made of them."""

import math
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Matrix = Float[Array, "_ _"]


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def narrow(values: Array, dtype: str) -> Array:
    """`astype` for weights. On a CPU, integers round to bfloat16 alike in under half the time."""
    if (values.dtype.name, dtype, jax.default_backend()) != ("float32", "bfloat16", "cpu"):
        return values.astype(dtype)
    bits = values.view(jnp.uint32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return nearest_even.astype(jnp.uint16).view(jnp.bfloat16)


@narrow.defjvp
def _narrow_tangent(
    dtype: str, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    return narrow(primals[0], dtype), tangents[0].astype(dtype)


def dot(
    left: Float[Array, "... I"], right: Matrix, dtype: str, transposed: bool = False
) -> Float[Array, "... O"]:
    """left @ right, or @ right.T, with inputs of `dtype` and sums of float32.

    On a CPU, XLA widens a product to float32 if it has folded a `.T` into it, so there is none.
    """
    axes = ((1,), (int(transposed),)), ((), ())
    precision = "highest" if dtype == "float32" else None
    rows = left.reshape(-1, left.shape[-1]).astype(dtype)
    product = jax.lax.dot_general(rows, narrow(right, dtype), axes, precision, "float32")
    return product.reshape(*left.shape[:-1], -1)


def outer_sum(left: Float[Array, "... I"], right: Float[Array, "... O"], dtype: str) -> Matrix:
    """The sum of outer products that is a weight's gradient.

    The quick CPU kernels need a transposed copy of the left side. XLA makes one only if the
    transpose has three axes, and so cannot be folded into the product.
    """
    rows = left.size // left.shape[-1]
    columns = left.reshape(2 - rows % 2, -1, left.shape[-1]).transpose(2, 0, 1).astype(dtype)
    return dot(columns.reshape(-1, rows), right.reshape(rows, -1).astype(dtype), dtype)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def project(inputs: Float[Array, "... I"], kernel: Matrix, dtype: str) -> Float[Array, "... O"]:
    """inputs @ kernel. Unlike einsum's, its gradient keeps the low precision."""
    return dot(inputs, kernel, dtype)


def _project_forward(inputs: Array, kernel: Array, dtype: str) -> tuple[Array, tuple[Array, Array]]:
    return dot(inputs, kernel, dtype), (inputs, kernel)


def _project_backward(
    dtype: str, saved: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    inputs, kernel = saved
    return dot(gradient, kernel, dtype, transposed=True), outer_sum(inputs, gradient, dtype)


project.defvjp(_project_forward, _project_backward)


class Dense(nn.Module):
    size: int
    dtype: str
    bias_init: nn.initializers.Initializer | None = nn.initializers.zeros

    @nn.compact
    def __call__(self, inputs: Float[Array, "... I"]) -> Float[Array, "... O"]:
        shape = (inputs.shape[-1], self.size)
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        outputs = project(inputs, kernel, self.dtype)
        if self.bias_init:
            return outputs + self.param("bias", self.bias_init, (self.size,))
        return outputs


class Halves(nn.Module):
    """A dense layer on two vectors end to end, as a sum whose terms can be taken apart."""

    size: int
    dtype: str

    def setup(self) -> None:
        shape = (2 * self.size, self.size)
        self.kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        self.bias = self.param("bias", nn.initializers.zeros, (self.size,))

    def first(self, inputs: Float[Array, "... H"]) -> Float[Array, "... H"]:
        return project(inputs, self.kernel[: self.size], self.dtype)

    def second(self, inputs: Float[Array, "... H"]) -> Float[Array, "... H"]:
        return project(inputs, self.kernel[self.size :], self.dtype) + self.bias


class Words(NamedTuple):
    """A sequence as the vectors of its distinct words, so that each is projected only once."""

    vectors: Float[Array, "R E"]
    ids: Int[Array, "B T"]
    # Added at every step.
    offset: Float[Array, "B 1 E"] | None = None


class Table(nn.Module):
    """A vector for each word. It works as well on a subset of its rows; see `rows`."""

    words: int
    size: int
    dtype: str

    def setup(self) -> None:
        def initial() -> Array:
            return 0.1 * jax.random.normal(self.make_rng("params"), (self.words, self.size))

        self.table = self.variable("params", "table", initial).value

    def __call__(self, ids: Int[Array, "..."]) -> Float[Array, "... E"]:
        return jnp.take(self.table, ids, axis=0, mode="clip")


class Output(Table):
    def setup(self) -> None:
        super().setup()
        self.bias = self.variable("params", "bias", jnp.zeros, self.words).value

    def __call__(self, states: Float[Array, "... H"]) -> Float[Array, "... V"]:
        return dot(states, self.table, self.dtype, transposed=True) + self.bias


def dropout(inputs: Array, rate: float, key: Array | None) -> Array:
    """Dropout that draws a byte for each element, where `nn.Dropout` draws four."""
    threshold = min(round(rate * 256), 255)
    if key is None or threshold == 0:
        return inputs
    words = jax.random.bits(key, (math.ceil(inputs.size / 4),), jnp.uint32)
    draws = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(-1)[: inputs.size]
    return jnp.where(draws.reshape(inputs.shape) >= threshold, inputs * 256 / (256 - threshold), 0)
