from functools import partial
from itertools import product

import jax
import numpy as np
import pytest

from flax_topicmt.config import SearchConfig
from flax_topicmt.model.search import Query, search, top_tokens
from flax_topicmt.model.seq2seq import Seq2Seq
from flax_topicmt.text.symbols import END, PAD


def find(architecture, params, source, topic, limits, length, config):
    query = Query(source, topic, source != PAD, np.array(limits))
    run = jax.jit(partial(search, Seq2Seq(architecture), length=length, config=config))
    beams = jax.device_get(run(params, query))
    return [
        [
            (tuple(row[: row.index(END) + 1]), score)
            for row, score in zip(rows, scores, strict=True)
            if score > -np.inf
        ]
        for rows, scores in zip(beams.tokens.tolist(), beams.score.tolist(), strict=True)
    ]


@partial(jax.jit, static_argnums=0)
def log_probabilities(architecture, params, source, target, topic):
    return jax.nn.log_softmax(
        Seq2Seq(architecture).apply({"params": params}, source, target, topic)
    )


def teacher_forced(architecture, params, source, topic, targets, length):
    """Each target's log-likelihood, and the distributions along it."""
    padded = np.array([[*ids, *[PAD] * (length - len(ids))] for ids in targets])
    sources, topics = (np.tile(row, (len(targets), 1)) for row in (source, topic))
    every = np.asarray(log_probabilities(architecture, params, sources, padded, topics))
    chosen = np.take_along_axis(every, padded[..., None], axis=2)[..., 0]
    return chosen.sum(axis=1, where=padded != PAD), every


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_exhaustive_search(make_model, pairs, penalty):
    model, words = make_model(words=5), (1, 3, 4)
    everything = [(*ids, END) for n in (1, 2, 3, 4) for ids in product(words, repeat=n)]
    found = find(*model, pairs.source[:2], pairs.topic[:2], [5, 5], 5, SearchConfig(81, 6, penalty))
    for beam, source, topic in zip(found, pairs.source, pairs.topic, strict=False):
        scores, _ = teacher_forced(*model, source, topic, everything, 5)
        scores /= np.minimum(list(map(len, everything)), 2.5) ** penalty
        best = np.argsort(-scores)[:6]
        assert [ids for ids, _ in beam] == [everything[index] for index in best]
        np.testing.assert_allclose([score for _, score in beam], scores[best], atol=1e-4)


def test_a_beam_of_one_is_greedy(make_model, pairs):
    model = make_model()
    found = find(*model, pairs.source[:3], pairs.topic[:3], [8] * 3, 8, SearchConfig(1, 1, 0.0))
    for [(ids, _)], source, topic in zip(found, pairs.source, pairs.topic, strict=False):
        every = teacher_forced(*model, source, topic, [ids], 8)[1][0].copy()
        every[:, PAD] = every[0, END] = -np.inf
        free = min(len(ids), 7)  # At the limit, END is forced.
        assert list(ids[:free]) == every.argmax(axis=1)[:free].tolist()


@pytest.mark.parametrize(
    "sizes", [{}, {"encoder_layers": 2, "decoder_layers": 2, "input_feeding": True}]
)
def test_scores_are_teacher_forced_log_likelihoods(make_model, pairs, sizes):
    model = make_model(words=500, **sizes)
    found = find(*model, pairs.source, pairs.topic, [6, 3, 5, 0], 6, SearchConfig(4, 4, 0.0))
    assert [len(dict(beam)) for beam in found] == [4, 4, 4, 0]
    for beam, source, topic in zip(found[:3], pairs.source, pairs.topic, strict=False):
        wanted, _ = teacher_forced(*model, source, topic, [ids for ids, _ in beam], 6)
        np.testing.assert_allclose([score for _, score in beam], wanted, atol=1e-3)


def test_padding_and_neighbours_change_nothing(make_model, pairs):
    model, config = make_model(), SearchConfig(3, 3, 0.6)
    together = find(*model, pairs.source, pairs.topic, [9, 6, 7, 0], 9, config)[1]
    [alone] = find(*model, pairs.source[1:2, :2], pairs.topic[1:2], [6], 6, config)
    assert dict(together) == pytest.approx(dict(alone), abs=1e-3)


def test_top_tokens_equals_sorting():
    logits = np.random.default_rng(0).normal(size=(2, 3, 1280)).astype("f4")
    logits[0, 0, 64:70] += 9  # All in one block.
    _, tokens = jax.jit(top_tokens, static_argnums=1)(logits, 6)
    np.testing.assert_array_equal(tokens, np.argsort(-logits)[..., :6])
