from functools import partial
from itertools import product

import jax
import numpy as np
import pytest

from flax_topicmt.config import SearchConfig
from flax_topicmt.model.search import Query, Shortlist, continuations, search
from flax_topicmt.model.seq2seq import Seq2Seq
from flax_topicmt.text.symbols import END, PAD


def find(architecture, params, source, topic, limits, length, config, shortlist=None):
    query = Query(source, topic, source != PAD, np.array(limits), shortlist)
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


def test_continuations_equal_sorting():
    random = np.random.default_rng(0)
    logits, scores = random.normal(size=(2, 3, 1280)).astype("f4"), -random.random((2, 3), "f4")
    logits[0, 0, 64:70] += 9  # All in one block.
    logits[1, :, [PAD, END]] += 9  # Neither goes on.
    found, parents, tokens, ending = jax.jit(continuations)(logits, scores)
    every = np.array(jax.nn.log_softmax(logits)) + scores[..., None]
    np.testing.assert_allclose(ending, every[..., END], atol=1e-4)
    every[..., [PAD, END]] = -np.inf
    every = every.reshape(2, -1)
    np.testing.assert_array_equal(parents * 1280 + tokens, np.argsort(-every)[:, :3])
    np.testing.assert_allclose(found, -np.sort(-every)[:, :3], atol=1e-4)


def test_a_shortlist_whose_sample_is_all_the_rest_keeps_the_exact_scores(make_model, pairs):
    model, common = make_model(words=500), np.arange(40)
    own = np.array([[70, 300, 41], [499, PAD, PAD]])
    model[1]["output"]["bias"][PAD] = -100  # As after training.
    rest = np.arange(40, 500)
    shortlist = Shortlist(common, own, rest, np.zeros(len(rest), "f4"))
    config = SearchConfig(4, 4, 0.0)
    found = find(*model, pairs.source[:2], pairs.topic[:2], [6, 6], 6, config, shortlist)
    for beam, words, source, topic in zip(found, own, pairs.source, pairs.topic, strict=False):
        assert len(beam) == 4
        assert {token for ids, _ in beam for token in ids} <= {*common, *words} - {PAD}
        wanted, _ = teacher_forced(*model, source, topic, [ids for ids, _ in beam], 6)
        np.testing.assert_allclose([score for _, score in beam], wanted, atol=1e-3)
