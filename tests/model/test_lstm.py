import flax.linen as nn
import jax
import numpy as np
import pytest

from flax_topicmt.model.layers import dropout, narrow, project
from flax_topicmt.model.lstm import LSTM, Carry

SIZE = 4


def flax_params(params):
    """Ours, as OptimizedLSTMCell names them."""
    parts = zip(
        "ifgo",
        jax.numpy.split(params["input"]["kernel"], 4, axis=1),
        jax.numpy.split(params["recurrent"], 4, axis=1),
        jax.numpy.split(params["input"]["bias"], 4),
        strict=True,
    )
    cell = {}
    for gate, from_input, from_hidden, bias in parts:
        cell[f"i{gate}"] = {"kernel": from_input}
        cell[f"h{gate}"] = {"kernel": from_hidden, "bias": bias}
    return {"params": {"cell": cell}}


@pytest.mark.parametrize("reverse", [False, True])
def test_outputs_and_gradients_equal_those_of_flax(reverse):
    random = np.random.default_rng(0)

    def normal(*shape):
        return random.normal(size=shape).astype("f4")

    params = {"input": {"kernel": normal(3, 16), "bias": normal(16)}, "recurrent": normal(4, 16)}
    inputs, carry = normal(3, 6, 3), (normal(3, SIZE), normal(3, SIZE))
    lengths = np.array([5, 1, 3])
    mask = np.arange(6) < lengths[:, None]
    cotangents = normal(3, 6, SIZE), (normal(3, SIZE), normal(3, SIZE))

    def ours(params, inputs, carry):
        layer = LSTM(SIZE, "float32", 0.0, reverse)
        outputs, final = layer.apply({"params": params}, inputs, Carry(*carry), mask)
        return outputs, tuple(final)

    def theirs(params, inputs, carry):
        layer = nn.RNN(
            nn.OptimizedLSTMCell(SIZE), return_carry=True, reverse=reverse, keep_order=True
        )
        final, outputs = layer.apply(
            flax_params(params), inputs, initial_carry=carry, seq_lengths=lengths
        )
        return outputs * mask[..., None], final

    def with_gradients(function):
        values, pull = jax.vjp(function, params, inputs, carry)
        return jax.tree.leaves((values, pull(cotangents)))

    found, wanted = jax.jit(lambda: (with_gradients(ours), with_gradients(theirs)))()
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


@pytest.mark.parametrize("rows", [7, 64])
def test_bfloat16_products_and_their_gradients_are_near_the_exact_ones(rows):
    random = np.random.default_rng(0)
    inputs, kernel, gradient = (
        random.normal(size=shape).astype("f4") for shape in [(rows, 32), (32, 48), (rows, 48)]
    )

    @jax.jit
    def products(inputs, kernel, gradient):
        outputs, pull = jax.vjp(lambda *both: project(*both, "bfloat16"), inputs, kernel)
        return outputs, *pull(gradient)

    exact = inputs @ kernel, gradient @ kernel.T, inputs.T @ gradient
    for found, wanted in zip(products(inputs, kernel, gradient), exact, strict=True):
        assert np.linalg.norm(found - wanted) < 0.01 * np.linalg.norm(wanted)


def test_narrow_equals_astype_in_values_and_gradient():
    ties = 1 + np.arange(1, 9) / 256
    values = np.array(
        [*ties, *-ties, 0, np.inf, np.nan, *np.random.default_rng(0).normal(size=999)], "f4"
    )
    found, pull = jax.vjp(lambda values: narrow(values, "bfloat16").astype("f4"), values)
    np.testing.assert_array_equal(found, values.astype(jax.numpy.bfloat16).astype("f4"))
    np.testing.assert_array_equal(pull(np.ones_like(values))[0], 1)


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = np.asarray(
        jax.jit(lambda key: dropout(np.ones((301, 99), "f4"), 0.3, key))(jax.random.key(0))
    )
    assert np.mean(dropped == 0) == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
