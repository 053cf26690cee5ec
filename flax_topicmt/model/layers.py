"""Matrix products in a chosen precision, and the layers that are made of them."""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Matrix = Float[Array, "_ _"]


def dot(left: Matrix, right: Matrix, dtype: str, transposed: bool = False) -> Matrix:
    """left @ right, or @ right.T, with inputs of `dtype` and sums of float32.

    On a CPU, XLA widens a product to float32 if it has folded a `.T` into it, so there is none.
    """
    axes = ((1,), (int(transposed),)), ((), ())
    precision = "highest" if dtype == "float32" else None
    return jax.lax.dot_general(left.astype(dtype), right.astype(dtype), axes, precision, "float32")


def outer_sum(left: Float[Array, "... I"], right: Float[Array, "... O"], dtype: str) -> Matrix:
    """The sum of outer products that is a weight's gradient.

    The quick CPU kernels need a transposed copy of the left side. XLA makes one only if the
    transpose has three axes, and so cannot be folded into the product.
    """
    rows = left.size // left.shape[-1]
    columns = left.reshape(2 - rows % 2, -1, left.shape[-1]).transpose(2, 0, 1).astype(dtype)
    return dot(columns.reshape(-1, rows), right.reshape(rows, -1), dtype)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def project(
    inputs: Float[Array, "... I"], kernel: Matrix, dtype: str, transposed: bool = False
) -> Float[Array, "... O"]:
    """inputs @ kernel, or @ kernel.T. Unlike einsum's, its gradient keeps the low precision."""
    flat = dot(inputs.reshape(-1, inputs.shape[-1]), kernel, dtype, transposed)
    return flat.reshape(*inputs.shape[:-1], -1)


def _project_forward(
    inputs: Array, kernel: Array, dtype: str, transposed: bool
) -> tuple[Array, tuple[Array, Array]]:
    kernel = kernel.astype(dtype)
    return project(inputs, kernel, dtype, transposed), (inputs, kernel)


def _project_backward(
    dtype: str, transposed: bool, saved: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    inputs, kernel = saved
    factors = (gradient, inputs) if transposed else (inputs, gradient)
    return project(gradient, kernel, dtype, not transposed), outer_sum(*factors, dtype)


project.defvjp(_project_forward, _project_backward)


class Dense(nn.Module):
    size: int
    dtype: str
    use_bias: bool = True

    @nn.compact
    def __call__(self, inputs: Float[Array, "... I"]) -> Float[Array, "... O"]:
        shape = (inputs.shape[-1], self.size)
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        outputs = project(inputs, kernel, self.dtype)
        if self.use_bias:
            return outputs + self.param("bias", nn.initializers.zeros, (self.size,))
        return outputs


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
        return project(states, self.table, self.dtype, True) + self.bias


def dropout(inputs: Array, rate: float, key: Array | None) -> Array:
    """Dropout that draws a byte for each element, where `nn.Dropout` draws four."""
    threshold = min(round(rate * 256), 255)
    if key is None or threshold == 0:
        return inputs
    words = jax.random.bits(key, (math.ceil(inputs.size / 4),), jnp.uint32)
    draws = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(-1)[: inputs.size]
    return jnp.where(draws.reshape(inputs.shape) >= threshold, inputs * 256 / (256 - threshold), 0)
