"""The loss of both training and fine-tuning."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from flax_topicmt.model.layers import dot, outer_sum
from flax_topicmt.model.rows import Rows, renumber
from flax_topicmt.model.seq2seq import Params, Seq2Seq
from flax_topicmt.text.symbols import PAD

# Keeps sums of exponentials finite in float32.
_LARGEST_LOG_ODDS = 70.0


class Batch(NamedTuple):
    """Sentence pairs. A row of nothing but padding counts for nothing."""

    source: Int[Array, "B S"]
    target: Int[Array, "B T"]
    topic: Float[Array, "B P"]


class Targets(NamedTuple):
    labels: Int[Array, "N"]
    weights: Float[Array, "N"]
    # Each row of the output table stands for exp(correction) words.
    correction: Float[Array, "R"]


def _forward(
    states: Array, output: Params, targets: Targets, smoothing: float, dtype: str
) -> tuple[Array, tuple[Array, Array, Array]]:
    (labels, weights, correction), table, bias = targets, output["table"], output["bias"]
    products = dot(states, table, dtype, transposed=True)
    # The label's own logit serves for the maximum, which saves a pass.
    own = jnp.take_along_axis(products, labels[:, None], 1, mode="clip") + bias[labels, None]
    odds = jnp.exp(jnp.minimum(products + (bias + correction) - own, _LARGEST_LOG_ODDS))
    total = odds.sum(axis=1, keepdims=True)
    losses, wanted = jnp.log(total[:, 0]), 1.0 * (jnp.arange(len(bias)) == labels[:, None])
    if smoothing:
        uniform = jax.nn.softmax(correction)
        losses += smoothing * (own[:, 0] - states @ (uniform @ table) - uniform @ bias)
        wanted = (1 - smoothing) * wanted + smoothing * uniform
    d_logits = weights[:, None] * (odds * (1 / total) - wanted)
    return weights @ losses, (states, table, d_logits.astype(dtype))


def _backward(
    smoothing: float, dtype: str, saved: tuple[Array, Array, Array], scale: Array
) -> tuple[Array, Params, None]:
    states, table, d_logits = saved
    # Two rows, since XLA would first widen the logits for a product with a vector.
    d_bias = dot(jnp.full((2, len(states)), scale), d_logits, dtype)[0]
    d_table = outer_sum(d_logits, scale * states, dtype)
    return scale * dot(d_logits, table, dtype), {"table": d_table, "bias": d_bias}, None


@partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def cross_entropy(
    states: Float[Array, "N H"], output: Params, targets: Targets, smoothing: float, dtype: str
) -> Float[Array, ""]:
    """The output layer and a weighted sum of smoothed losses, in three passes over the logits."""
    return _forward(states, output, targets, smoothing, dtype)[0]


cross_entropy.defvjp(_forward, _backward)


def sentence_loss(
    params: Params,
    model: Seq2Seq,
    batch: Batch,
    rows: Rows,
    key: Array,
    smoothing: float = 0.0,
    tokens: int | None = None,
) -> Float[Array, ""]:
    """Cross-entropy summed over a sentence's tokens and averaged over sentences.

    `params` hold only `rows` of their tables. `tokens` is a bound on the batch's target tokens,
    and leaves padding out of the output layer.
    """
    network = model.bind({"params": params}, rngs={"dropout": key})
    source = renumber(batch.source, rows.source, model.architecture.source_words)
    target = renumber(batch.target, rows.target, model.architecture.target_words)
    states = network.states(source, target, batch.topic).reshape(target.size, -1)
    labels = batch.target.reshape(-1)
    if rows.output is not None:
        labels = renumber(labels, rows.output, model.architecture.target_words)
    if tokens is not None and tokens < len(labels):
        real_first = jnp.argsort(labels == PAD)[:tokens]
        states, labels = states[real_first], labels[real_first]

    weights = (labels != PAD) / jnp.maximum(jnp.sum(target[:, 0] != PAD), 1)
    output = params["output"]
    correction = jnp.zeros_like(output["bias"]) if rows.correction is None else rows.correction
    targets = Targets(labels, weights, correction)
    return cross_entropy(states, output, targets, smoothing, model.architecture.dtype)
