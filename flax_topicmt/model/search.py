"""Batched beam search. It knows the model only as a step function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from flax_topicmt.config import SearchConfig
from flax_topicmt.model.layers import dot
from flax_topicmt.model.seq2seq import DecoderState, Params, Seq2Seq
from flax_topicmt.text.symbols import END, PAD

# (previous tokens [B K], state) -> (logits [B K V], attended source position [B K], state)
Step = Callable[[Array, Any], tuple[Array, Array, Any]]

# A step's logits come in whole blocks of this many.
_BLOCK = 64


class Shortlist(NamedTuple):
    """The only target words that a search scores."""

    common: Int[Array, "_"]  # For every sentence. The reserved ids come first.
    own: Int[Array, "B W"]  # Further ones, filled up with PAD.
    # Words that are never chosen. Each stands for exp(correction) of those that are left out, so
    # that the others' probabilities do not swell where the model is unsure.
    sample: Int[Array, "R"]
    correction: Float[Array, "R"]


class Query(NamedTuple):
    """Sentences to translate."""

    source: Int[Array, "B S"]
    topic: Float[Array, "B P"]
    copyable: Bool[Array, "B S"]  # Words, as against tags and padding.
    limit: Int[Array, "B"]  # The most tokens in a translation, END included; 0 for an unused row.
    shortlist: Shortlist | None = None


class Beams(NamedTuple):
    """Hypotheses, best first. A slot that holds none has the score -inf."""

    tokens: Int[Array, "B K T"]
    attended: Int[Array, "B K T"]
    score: Float[Array, "B K"]  # Log-likelihood; once ended, over the length penalty.


def _select(tree: Any, chosen: Int[Array, "B N"]) -> Any:
    rows = jnp.arange(len(chosen))[:, None]
    return jax.tree.map(lambda leaf: leaf.at[rows, chosen].get(mode="promise_in_bounds"), tree)


def continuations(
    logits: Float[Array, "B K V"], scores: Float[Array, "B K"]
) -> tuple[Float[Array, "B K"], Int[Array, "B K"], Int[Array, "B K"], Float[Array, "B K"]]:
    """The scores, parents and tokens of the best continuations, and each hypothesis's score if it
    ends. They lie in the blocks with the best maxima, which spares a CPU most of `top_k`."""
    batch, beam, _ = logits.shape
    blocks = logits.reshape(batch, beam, -1, _BLOCK)
    maxima = blocks.max(axis=-1)
    largest = maxima.max(axis=-1)
    base = scores - largest - jnp.log(jnp.exp(logits - largest[..., None]).sum(axis=-1))

    def going_on(values: Array, tokens: Array) -> Array:
        return jnp.where((tokens == END) | (tokens == PAD), -jnp.inf, values)

    places = jnp.arange(_BLOCK)
    maxima = maxima.at[..., 0].set(going_on(logits[..., :_BLOCK], places).max(axis=-1))
    _, chosen = jax.lax.top_k((base[..., None] + maxima).reshape(batch, -1), beam)
    parents, numbers = jnp.divmod(chosen, maxima.shape[-1])
    finalists = _select(blocks.reshape(batch, -1, _BLOCK), chosen)
    finalists = going_on(finalists, numbers[..., None] * _BLOCK + places)
    finalists += _select(base, parents)[..., None]
    scores, best = jax.lax.top_k(finalists.reshape(batch, -1), beam)
    parents, numbers = _select((parents, numbers), best // _BLOCK)
    return scores, parents, numbers * _BLOCK + best % _BLOCK, base + logits[..., END]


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
        score, parents, previous, ending = continuations(logits, live.score)
        score = jnp.where((time + 1 < limit)[:, None], score, -jnp.inf)

        ending = jnp.where((time > 0) & (ending >= score.min(1, keepdims=True)), ending, -jnp.inf)
        ending /= penalty(time + 1)[:, None]
        ended = Beams(live.tokens.at[:, :, time].set(END), live.attended, ending)
        done = jax.tree.map(lambda *both: jnp.concatenate(both, axis=1), done, ended)
        done = _select(done, jax.lax.top_k(done.score, n_best)[1])

        live, state = _select((live, state), parents)
        live = live._replace(tokens=live.tokens.at[:, :, time].set(previous), score=score)
        return time + 1, live, done, previous, state

    live = empty(beam)
    live = live._replace(score=live.score.at[:, 0].set(0))
    first = (jnp.array(0), live, empty(n_best), jnp.full((batch, beam), END), state)
    done: Beams = jax.lax.while_loop(unfinished, extend, first)[2]
    return done


def _scorer(
    output: Params, shortlist: Shortlist | None, dtype: str
) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """A function from states to logits, and one from the logits' columns to words."""
    table, bias = output["table"], output["bias"]
    if shortlist is None:
        extra = -len(bias) % _BLOCK
        table = jnp.pad(table, ((0, extra), (0, 0)))
        bias = jnp.pad(bias, (0, extra), constant_values=-jnp.inf)
        return lambda states: dot(states, table, dtype, transposed=True) + bias, lambda ids: ids

    common, own, sample, correction = shortlist
    own = jnp.pad(own, ((0, 0), (0, -(len(common) + own.shape[1]) % _BLOCK)), constant_values=PAD)
    words = jnp.hstack([jnp.tile(common, (len(own), 1)), own])
    is_own = (sample[:, None] == own[:, None]).any(axis=-1)
    sample_bias = jnp.where(is_own, -jnp.inf, bias[sample] + correction)[:, None]
    bias = bias[words].at[:, len(common) :].add(jnp.where(own == PAD, -jnp.inf, 0))[:, None]
    common_table, sample_table, own_tables = table[common], table[sample], table[own].mT

    def score(states: Float[Array, "B K H"]) -> Any:
        parts = dot(states, common_table, dtype, transposed=True), states @ own_tables
        rest = dot(states, sample_table, dtype, transposed=True) + sample_bias
        logits = jnp.concatenate(parts, axis=-1) + bias
        return logits.at[..., PAD].set(jax.nn.logsumexp(rest, axis=-1))

    return score, lambda ids: _select(words, ids.reshape(len(ids), -1)).reshape(ids.shape)


def search(
    model: Seq2Seq, params: Params, query: Query, length: int, config: SearchConfig
) -> Beams:
    network = model.bind({"params": params})
    annotations, carry = network.encode(query.source, query.topic)
    score, words = _scorer(params["output"], query.shortlist, model.architecture.dtype)

    def step(previous: Array, state: DecoderState) -> tuple[Array, Array, Any]:
        state, weights = model.bind({"params": params}).step(words(previous), state, annotations)
        attended = jnp.where(query.copyable[:, None], weights, -1).argmax(axis=-1)
        # Without the barrier, XLA adds the bias anew for each pass over the logits.
        logits = jax.lax.optimization_barrier(score(state.attentional))  # type: ignore[no-untyped-call]
        return logits, attended, state

    state = network.decoder.initial_state(carry, config.beam)
    beams = beam_search(step, state, query.limit, length, config)
    return beams._replace(tokens=words(beams.tokens))


def token_scores(
    model: Seq2Seq, params: Params, query: Query, targets: Int[Array, "B N T"]
) -> Float[Array, "B N T"]:
    """The log-likelihood of each token in N translations of each sentence; 0 for padding."""
    network, output = model.bind({"params": params}), params["output"]
    batch, count, length = targets.shape
    encoded = network.encode(query.source, query.topic)
    encoded = jax.tree.map(lambda leaf: jnp.repeat(leaf, count, axis=0), encoded)
    states = network.decode(targets.reshape(-1, length), *encoded).reshape(
        batch, count * length, -1
    )
    score, _ = _scorer(output, query.shortlist, model.architecture.dtype)
    ids = targets.reshape(batch, -1)
    own = (states * output["table"][ids]).sum(axis=-1) + output["bias"][ids]
    # A word outside the shortlist may outweigh the sample that stands for it.
    scores = jnp.minimum(own - jax.nn.logsumexp(score(states), axis=-1), 0)
    return jnp.where(targets == PAD, 0, scores.reshape(targets.shape))
