"""The jitted core of decoding: fine-tuning and search, for a chunk of members and sentences."""

from functools import partial
from typing import NamedTuple

import jax
import optax
from jaxtyping import Array, Int, UInt32

from flax_topicmt.config import AdaptConfig, SearchConfig
from flax_topicmt.ensemble.members import over_leading_axis
from flax_topicmt.model.loss import Batch, sentence_loss
from flax_topicmt.model.rows import Rows, put, renumber, take
from flax_topicmt.model.search import Beams, Query, search
from flax_topicmt.model.seq2seq import Architecture, Params, Seq2Seq


class Lesson(NamedTuple):
    """What one member learns from before it translates one sentence."""

    pairs: Batch
    schedule: Int[Array, "N B"]  # The pairs of each step.
    rows: Rows
    seed: UInt32[Array, ""]


def fine_tune(
    architecture: Architecture,
    config: AdaptConfig,
    tokens: int | None,
    params: Params,
    lesson: Lesson,
) -> Params:
    """The adapted parameters, with only the lesson's rows. `tokens` bounds a step's targets."""
    model = Seq2Seq(architecture, config.dropout)
    descend = optax.sgd(config.rate) if config.optimizer == "sgd" else optax.adam(config.rate)
    optimizer = optax.chain(optax.clip_by_global_norm(config.clip), descend)

    def loss(compact: Params, batch: Batch, key: Array) -> Array:
        return sentence_loss(compact, model, batch, lesson.rows, key, tokens=tokens)

    def step(
        state: tuple[Params, optax.OptState], inputs: tuple[Array, Array]
    ) -> tuple[tuple[Params, optax.OptState], None]:
        (compact, moments), (chosen, key) = state, inputs
        batch = jax.tree.map(lambda leaf: leaf[chosen], lesson.pairs)
        updates, moments = optimizer.update(jax.grad(loss)(compact, batch, key), moments)
        return (optax.apply_updates(compact, updates), moments), None

    compact = take(params, lesson.rows)
    keys = jax.random.split(jax.random.key(lesson.seed), len(lesson.schedule))
    (compact, _), _ = jax.lax.scan(
        step, (compact, optimizer.init(compact)), (lesson.schedule, keys)
    )
    return compact


@partial(jax.jit, static_argnums=(0, 1, 2))
def search_members(
    architecture: Architecture, config: SearchConfig, length: int, params: Params, query: Query
) -> Beams:
    """`params`, `query` and the result have the leading axis M."""
    one = partial(search, Seq2Seq(architecture), length=length, config=config)
    return over_leading_axis(one)(params, query)


@partial(jax.jit, static_argnums=(0, 1, 2, 3, 4))
def adapt_and_search(
    architecture: Architecture,
    adapt: AdaptConfig,
    config: SearchConfig,
    tokens: int | None,
    length: int,
    params: Params,
    lessons: Lesson,
    queries: Query,
) -> Beams:
    """`params` lead with M; the rest with M and then sentences. Adapted weights never leave."""

    def one(params: Params, lesson: Lesson, query: Query) -> Beams:
        adapted = fine_tune(architecture, adapt, tokens, params, lesson)
        rows, model = lesson.rows, Seq2Seq(architecture)
        query = query._replace(
            source=renumber(query.source, rows.source, architecture.source_words)
        )
        if rows.output is None:  # The search may feed back any word.
            adapted |= {"target": put(params, adapted, rows)["target"]}
        beams = search(model, adapted, query, length, config)
        if rows.output is not None:
            beams = beams._replace(tokens=rows.target[beams.tokens])
        return Beams(*(leaf[0] for leaf in beams))

    def member(params: Params, lessons: Lesson, queries: Query) -> Beams:
        return over_leading_axis(partial(one, params))(lessons, queries)

    return over_leading_axis(member)(params, lessons, queries)
