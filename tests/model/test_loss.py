import jax
import numpy as np
import optax
import pytest

from flax_topicmt import batch
from flax_topicmt.model.loss import sentence_loss
from flax_topicmt.model.rows import put, take
from flax_topicmt.model.seq2seq import Seq2Seq


@pytest.mark.parametrize(("smoothing", "tokens", "by_word"), [(0.0, 10, False), (0.1, None, True)])
def test_compact_rows_give_the_plain_loss_and_gradient(
    make_model, pairs, smoothing, tokens, by_word
):
    architecture, params = make_model(words=40, every_step=by_word)
    model, rows = Seq2Seq(architecture), batch.exact_rows(pairs, (11, 40), (11, 11))
    quick = Seq2Seq(architecture, by_word=by_word)

    def plain(params):
        wanted = optax.smooth_labels(jax.nn.one_hot(pairs.target, 40), smoothing)
        losses = optax.softmax_cross_entropy(model.apply({"params": params}, *pairs), wanted)
        return losses.sum(where=pairs.target != 0) / 3

    def compact(params, pairs):
        loss, gradients = jax.value_and_grad(sentence_loss)(
            take(params, rows), quick, pairs, rows, jax.random.key(0), smoothing, tokens
        )
        return loss, put(optax.tree.zeros_like(params), gradients, rows)

    found, wanted = jax.jit(compact)(params, pairs), jax.jit(jax.value_and_grad(plain))(params)
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_the_sampled_loss_is_near_the_full_one_on_average(make_model, pairs):
    architecture, params = make_model(words=400)
    random, weights = np.random.default_rng(0), 1 / np.arange(1, 401) ** 0.5

    @jax.jit
    def loss(rows):
        model, key = Seq2Seq(architecture), jax.random.key(0)
        return sentence_loss(take(params, rows), model, pairs, rows, key, 0.1)

    exact = batch.exact_rows(pairs, (11, 400), (11, 20))
    samples = [loss(batch.with_sample(exact, pairs, weights, 150, random)) for _ in range(100)]
    assert np.std(samples) > 0
    full = float(loss(exact))
    assert np.mean(samples) == pytest.approx(full, rel=0.01)


@pytest.mark.parametrize("into", ["encoder", "decoder"])
def test_the_topic_reaches_the_lstm_that_is_named(make_model, pairs, into):
    architecture, params = make_model()
    model = Seq2Seq(type(architecture)(**vars(architecture) | {"topic_into": into}))
    encode = jax.jit(
        lambda topic: model.apply({"params": params}, pairs.source, topic, method="encode")
    )
    (one, carry), (other, other_carry) = encode(pairs.topic), encode(-pairs.topic)
    assert np.array_equal(one.values, other.values) == (into == "decoder")
    assert not np.allclose(carry.hidden, other_carry.hidden)
