"""The loss of both training and fine-tuning."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from flax_topicmt.model.rows import Rows, renumber
from flax_topicmt.model.seq2seq import Params, Seq2Seq
from flax_topicmt.text.symbols import PAD


class Batch(NamedTuple):
    """Sentence pairs. A row of nothing but padding counts for nothing."""

    source: Int[Array, "B S"]
    target: Int[Array, "B T"]
    topic: Float[Array, "B P"]


def cross_entropy(
    logits: Float[Array, "N R"],
    labels: Int[Array, "N"],
    correction: Float[Array, "R"],
    smoothing: float,
) -> Float[Array, "N"]:
    """With label smoothing. Each row of the vocabulary stands for exp(correction) words."""
    wanted = (1 - smoothing) * (jnp.arange(len(correction)) == labels[:, None])
    if smoothing:
        wanted += smoothing * jax.nn.softmax(correction)
    return jax.nn.logsumexp(logits + correction, axis=-1) - jnp.sum(wanted * logits, axis=-1)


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
    labels = (batch.target if rows.correction is None else target).reshape(-1)
    if tokens is not None and tokens < len(labels):
        real_first = jnp.argsort(labels == PAD)[:tokens]
        states, labels = states[real_first], labels[real_first]

    logits = network.output(states)
    correction = jnp.zeros(logits.shape[-1]) if rows.correction is None else rows.correction
    losses = cross_entropy(logits, labels, correction, smoothing)
    return jnp.sum(losses, where=labels != PAD) / jnp.maximum(jnp.sum(target[:, 0] != PAD), 1)
