"""Batched beam search. It knows the model only as a step function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from flax_topicmt.config import SearchConfig
from flax_topicmt.model.seq2seq import DecoderState, Params, Seq2Seq
from flax_topicmt.text.symbols import END, PAD

# (previous tokens [B K], state) -> (logits [B K V], attended source position [B K], state)
Step = Callable[[Array, Any], tuple[Array, Array, Any]]

_BLOCK = 64


class Query(NamedTuple):
    """Sentences to translate."""

    source: Int[Array, "B S"]
    topic: Float[Array, "B P"]
    copyable: Bool[Array, "B S"]  # Words, as against tags and padding.
    limit: Int[Array, "B"]  # The most tokens in a translation, END included; 0 for an unused row.


class Beams(NamedTuple):
    """Hypotheses, best first. A slot that holds none has the score -inf."""

    tokens: Int[Array, "B K T"]
    attended: Int[Array, "B K T"]
    score: Float[Array, "B K"]  # Log-likelihood; once ended, over the length penalty.


def _select(tree: Any, chosen: Int[Array, "B N"]) -> Any:
    rows = jnp.arange(len(chosen))[:, None]
    return jax.tree.map(lambda leaf: leaf.at[rows, chosen].get(mode="promise_in_bounds"), tree)


def top_tokens(
    logits: Float[Array, "B K V"], count: int
) -> tuple[Float[Array, "B K N"], Int[Array, "B K N"]]:
    """`lax.top_k` by way of the maxima of blocks, which is several times as quick on a CPU."""
    *beams, words = logits.shape
    if words <= count * _BLOCK or words % _BLOCK:
        return jax.lax.top_k(logits, min(count, words))
    blocks = logits.reshape(*beams, -1, _BLOCK)
    _, best = jax.lax.top_k(blocks.max(axis=-1), count)
    finalists = jnp.take_along_axis(blocks, best[..., None], axis=2, mode="promise_in_bounds")
    values, places = jax.lax.top_k(finalists.reshape(*beams, -1), count)
    return values, jnp.take_along_axis(best, places // _BLOCK, axis=-1) * _BLOCK + places % _BLOCK


def _whole_blocks(output: Params) -> Params:
    """The output layer, filled up with words that are never chosen."""
    extra = -len(output["bias"]) % _BLOCK
    return {
        "table": jnp.pad(output["table"], ((0, extra), (0, 0))),
        "bias": jnp.pad(output["bias"], (0, extra), constant_values=-jnp.inf),
    }


def beam_search(
    step: Step, state: Any, limit: Int[Array, "B"], length: int, config: SearchConfig
) -> Beams:
    """The n best translations of at least one token; `length` bounds every limit.

    A hypothesis may end when its END is among the beam's best continuations, and must end at the
    limit. A sentence is done when no live hypothesis could still enter its n best, so nothing
    depends on the other sentences.
    """
    batch, beam, n_best = len(limit), config.beam, min(config.n_best, config.beam)

    def empty(width: int) -> Beams:
        tokens, none = jnp.zeros((batch, width, length), int), jnp.full((batch, width), -jnp.inf)
        return Beams(tokens, tokens, none)

    def penalty(tokens: Array) -> Float[Array, "B"]:
        """It stops growing, so that the search can soon be sure (Huang et al., 2017)."""
        return jnp.maximum(jnp.minimum(tokens, limit / 2), 1) ** config.length_penalty

    def unfinished(loop: tuple[Array, Beams, Beams, Array, Any]) -> Array:
        time, live, done, *_ = loop
        hope = live.score[:, 0] / penalty(limit)
        return jnp.any((time < limit) & (hope > done.score[:, -1]))

    def extend(loop: tuple[Array, Beams, Beams, Array, Any]) -> Any:
        time, live, done, previous, state = loop
        logits, attended, state = step(previous, state)
        live = live._replace(attended=live.attended.at[:, :, time].set(attended))

        # Two spare tokens, since END and PAD do not continue a hypothesis.
        values, tokens = top_tokens(logits, beam + 2)
        # A slice of top_k's values would make XLA sort in full.
        largest = values.max(axis=-1)
        base = live.score - largest - jnp.log(jnp.exp(logits - largest[..., None]).sum(axis=-1))
        continues = (tokens != END) & (tokens != PAD) & (time + 1 < limit)[:, None, None]
        scores = jnp.where(continues, base[..., None] + values, -jnp.inf).reshape(batch, -1)
        score, best = jax.lax.top_k(scores, beam)

        ending = base + logits[..., END]
        ending = jnp.where((time > 0) & (ending >= score.min(1, keepdims=True)), ending, -jnp.inf)
        ending /= penalty(time + 1)[:, None]
        ended = Beams(live.tokens.at[:, :, time].set(END), live.attended, ending)
        done = jax.tree.map(lambda *both: jnp.concatenate(both, axis=1), done, ended)
        done = _select(done, jax.lax.top_k(done.score, n_best)[1])

        previous = _select(tokens.reshape(batch, -1), best)
        live, state = _select((live, state), best // tokens.shape[-1])
        live = live._replace(tokens=live.tokens.at[:, :, time].set(previous), score=score)
        return time + 1, live, done, previous, state

    live = empty(beam)
    live = live._replace(score=live.score.at[:, 0].set(0))
    first = (jnp.array(0), live, empty(n_best), jnp.full((batch, beam), END), state)
    done: Beams = jax.lax.while_loop(unfinished, extend, first)[2]
    return done


def search(
    model: Seq2Seq, params: Params, query: Query, length: int, config: SearchConfig
) -> Beams:
    params = params | {"output": _whole_blocks(params["output"])}
    network = model.bind({"params": params})
    annotations, carry = network.encode(query.source, query.topic)

    def step(previous: Array, state: DecoderState) -> tuple[Array, Array, Any]:
        logits, weights, state = model.bind({"params": params}).step(previous, state, annotations)
        return logits, jnp.where(query.copyable[:, None], weights, -1).argmax(axis=-1), state

    state = network.decoder.initial_state(carry, config.beam)
    return beam_search(step, state, query.limit, length, config)
