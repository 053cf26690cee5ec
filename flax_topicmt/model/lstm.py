"""An LSTM whose time loop holds only the recurrent product, forward and backward."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from flax_topicmt.model.layers import Dense, Words, dot, narrow, outer_sum, project

State = TypeVar("State")


class Carry(NamedTuple):
    cell: Float[Array, "... H"]
    hidden: Float[Array, "... H"]


def advance(gates: Float[Array, "... G"], carry: Carry) -> Carry:
    enter, forget, candidate, emit = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(forget) * carry.cell + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
    return Carry(cell, jax.nn.sigmoid(emit) * jnp.tanh(cell))


def _advance_where(live: Bool[Array, "B"], gates: Array, carry: Carry) -> Carry:
    both = zip(advance(gates, carry), carry, strict=True)
    return Carry(*(jnp.where(live[:, None], new, old) for new, old in both))


def _over_time(
    step: Callable[[Array, State], State], state: State, mask: Bool[Array, "B T"], reverse: bool
) -> State:
    """A CPU skips the steps that are all padding. Accelerators are quicker with a fixed count."""
    on_cpu = jax.default_backend() == "cpu"
    steps = mask.sum(axis=1).max() if on_cpu else mask.shape[1]
    result: State = jax.lax.fori_loop(
        0, steps, lambda n, state: step(steps - 1 - n if reverse else n, state), state
    )
    return result


def _at(sequence: Array, time: Array) -> Array:
    value: Array = jax.lax.dynamic_index_in_dim(
        sequence, time, 1, False, allow_negative_indices=False
    )
    return value


def _put(sequence: Array, value: Array, time: Array) -> Array:
    updated: Array = jax.lax.dynamic_update_index_in_dim(
        sequence, value, time, 1, allow_negative_indices=False
    )
    return updated


class _Tape(NamedTuple):
    """What the backward loop needs from each step."""

    gates: Float[Array, "B T G"]
    before: Carry


def _forward(
    inputs: Array, kernel: Array, carry: Carry, mask: Array, reverse: bool, dtype: str
) -> tuple[tuple[Array, Carry], tuple[_Tape, Array, Array]]:
    kernel = narrow(kernel, dtype)

    def step(time: Array, state: tuple[Carry, Array, _Tape]) -> tuple[Carry, Array, _Tape]:
        carry, outputs, tape = state
        gates = _at(inputs, time) + dot(carry.hidden, kernel, dtype)
        tape = jax.tree.map(partial(_put, time=time), tape, _Tape(gates, carry))
        carry = _advance_where(_at(mask, time), gates, carry)
        return carry, _put(outputs, carry.hidden, time), tape

    empty = jnp.zeros((*mask.shape, kernel.shape[0]))
    tape = _Tape(jnp.zeros_like(inputs), Carry(empty, empty))
    carry, outputs, tape = _over_time(step, (carry, empty, tape), mask, reverse)
    return (jnp.where(mask[..., None], outputs, 0), carry), (tape, kernel, mask)


def _backward(
    reverse: bool, dtype: str, saved: tuple[_Tape, Array, Array], gradients: tuple[Array, Carry]
) -> tuple[Array, Array, Carry, None]:
    tape, kernel, mask = saved
    d_outputs, d_carry = gradients

    def step(time: Array, state: tuple[Carry, Array]) -> tuple[Carry, Array]:
        (d_cell, d_hidden), d_inputs = state
        live = _at(mask, time)
        gates, before = jax.tree.map(partial(_at, time=time), tape)
        _, pull = jax.vjp(partial(_advance_where, live), gates, before)
        d_hidden += jnp.where(live[:, None], _at(d_outputs, time), 0)
        d_gates, (d_cell, d_hidden) = pull(Carry(d_cell, d_hidden))
        d_hidden += dot(d_gates, kernel, dtype, transposed=True)
        return Carry(d_cell, d_hidden), _put(d_inputs, d_gates, time)

    d_carry, d_inputs = _over_time(step, (d_carry, jnp.zeros_like(tape.gates)), mask, not reverse)
    return d_inputs, outer_sum(tape.before.hidden, d_inputs, dtype), d_carry, None


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def recur(
    inputs: Float[Array, "B T G"],
    kernel: Float[Array, "H G"],
    carry: Carry,
    mask: Bool[Array, "B T"],
    reverse: bool,
    dtype: str,
) -> tuple[Float[Array, "B T H"], Carry]:
    """Outputs and final carry. The kernel's gradient is one product after the backward loop."""
    return _forward(inputs, kernel, carry, mask, reverse, dtype)[0]


recur.defvjp(_forward, _backward)


def _recurrent_initial(key: Array, shape: tuple[int, int]) -> Array:
    return jax.random.uniform(key, shape, minval=-1) / math.sqrt(shape[0])


class LSTM(nn.Module):
    """One layer. Gates are in the order input, forget, candidate, output; padding comes last."""

    size: int
    dtype: str
    forget_bias: float
    reverse: bool = False

    def setup(self) -> None:
        biases = np.repeat([0, self.forget_bias, 0, 0], self.size)
        self.input = Dense(4 * self.size, self.dtype, nn.initializers.constant(biases))
        self.recurrent = self.param("recurrent", _recurrent_initial, (self.size, 4 * self.size))

    def __call__(
        self, inputs: Float[Array, "B T E"] | Words, carry: Carry, mask: Bool[Array, "B T"]
    ) -> tuple[Float[Array, "B T H"], Carry]:
        gates = self._gates(inputs) if isinstance(inputs, Words) else self.input(inputs)
        outputs, carry = recur(gates, self.recurrent, carry, mask, self.reverse, self.dtype)
        return outputs, carry

    def _gates(self, words: Words) -> Float[Array, "B T G"]:
        gates = jnp.take(self.input(words.vectors), words.ids, axis=0, mode="clip")
        if words.offset is None:
            return gates
        return gates + project(words.offset, self.input.variables["params"]["kernel"], self.dtype)

    def step(self, inputs: Float[Array, "... E"], carry: Carry) -> Carry:
        gates = self.input(inputs) + project(carry.hidden, self.recurrent, self.dtype)
        return advance(gates, carry)
