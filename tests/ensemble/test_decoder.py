import re
from dataclasses import replace

import jax
import numpy as np
import optax
import pytest

from flax_topicmt import batch
from flax_topicmt.batch import Encoded
from flax_topicmt.config import AdaptConfig, DeviceConfig, ModelConfig, Recipe, SearchConfig
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble import decoder, lessons
from flax_topicmt.ensemble.decoder import Decoder
from flax_topicmt.ensemble.lessons import Job
from flax_topicmt.ensemble.members import Member
from flax_topicmt.model.seq2seq import Architecture, Seq2Seq, initial_params
from flax_topicmt.topics import Topic

ARCHITECTURE = Architecture(ModelConfig(8, 8), 90, 80, topic_size=2)
RECIPE = Recipe(
    adapt=AdaptConfig(steps=3, rate=0.1, dropout=0.0, clip=2.0), search=SearchConfig(2, 2)
)
MEMBERS = Member("ff", 0), Member("rr", 0)


@pytest.fixture(scope="module")
def params():
    random, shapes = (
        np.random.default_rng(0),
        jax.eval_shape(lambda: initial_params(ARCHITECTURE, 0)),
    )
    return {
        m: jax.tree.map(lambda x: random.normal(0, 0.5, x.shape).astype("f4"), shapes)
        for m in MEMBERS
    }


@pytest.fixture(scope="module")
def jobs():
    random = np.random.default_rng(1)

    def pair():
        source, target = (random.integers(3, 80, random.integers(2, 6)).tolist() for _ in "st")
        return Encoded(source, target, Topic((), (), random.normal(size=2).astype("f4")))

    return [Job(pair(), tuple(pair() for _ in range(count))) for count in (3, 4, 1)]


def decode(params, jobs, recipe=RECIPE, chunk=1):
    hardware = Hardware(DeviceConfig("float32", chunk=chunk))
    return Decoder(ARCHITECTURE, params, 1.0, hardware).decode(jobs, recipe, lambda share: None)


def assert_same(found, wanted):
    found, wanted = (
        [h for job in beams for beam in job for h in beam] for beams in (found, wanted)
    )
    assert [list(h.ids) for h in found] == [list(h.ids) for h in wanted]
    assert [h.score for h in found] == pytest.approx([h.score for h in wanted], abs=1e-3)


@jax.jit
def log_likelihoods(params, pairs):
    logits = Seq2Seq(ARCHITECTURE).apply({"params": params}, *pairs)
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, pairs.target)
    return -losses.sum(axis=1, where=pairs.target != 0)


def test_fine_tuning_equals_plain_clipped_sgd_on_all_weights(params, jobs):
    job, member = jobs[0], MEMBERS[1]
    pairs, tuned = batch.make_batch(job.pairs, "rr", 3, 6, 6), params[member]
    gradient = jax.jit(jax.grad(lambda params: -log_likelihoods(params, pairs).mean()))
    for _ in range(3):
        step = jax.device_get(gradient(tuned))
        norm = np.sqrt(sum(np.sum(leaf**2) for leaf in jax.tree.leaves(step)))
        assert norm > 2
        tuned = jax.tree.map(lambda p, g, norm=norm: p - 0.1 * 2 / norm * g, tuned, step)

    [[_, beam]] = decode(params, [job])
    found = batch.make_batch([job.sentence._replace(target=h.ids) for h in beam], "rr", 2, 6, 24)
    assert [h.score for h in beam] == pytest.approx(
        log_likelihoods(tuned, found).tolist(), abs=1e-3
    )


def test_the_vmapped_ensemble_equals_a_loop_and_no_job_affects_another(params, jobs):
    recipe = replace(RECIPE, adapt=replace(RECIPE.adapt, dropout=0.3, batch=2))
    jobs = [*jobs, Job(jobs[0].sentence)]
    one_by_one = [decode(params, [job], recipe)[0] for job in jobs]
    assert_same(decode(params, jobs[::-1], recipe, chunk=4)[::-1], one_by_one)


@pytest.mark.parametrize("chunk", [1, 2])
def test_rescoring_is_the_members_mean_log_likelihood_a_token(params, jobs, chunk):
    jobs = [Job(job.sentence) for job in jobs[:2]]
    found = decode(params, jobs, replace(RECIPE, rescore=True), chunk)
    for job, beams in zip(jobs, found, strict=True):
        hypotheses = [h for beam in beams for h in beam]
        pairs = [job.sentence._replace(target=h.ids) for h in hypotheses]
        totals = sum(
            log_likelihoods(params[m], batch.make_batch(pairs, m.direction, 4, 6, 24))
            for m in MEMBERS
        )
        wanted = totals / np.array([2 * pair.target_length for pair in pairs])
        assert [h.rescored for h in hypotheses] == pytest.approx(wanted.tolist(), abs=1e-3)


def test_a_shortlist_of_every_word_changes_nothing(params, jobs):
    recipe = replace(RECIPE, adapt=replace(RECIPE.adapt, shortlist=True))
    jobs = [Job(jobs[0].sentence), *jobs]
    assert_same(decode(params, jobs, recipe), decode(params, jobs))


def test_a_shortlist_keeps_to_the_words_of_the_pairs_and_the_first_beams(params, jobs, monkeypatch):
    monkeypatch.setattr(lessons, "_SHORTLIST", 1)
    recipe = replace(RECIPE, adapt=replace(RECIPE.adapt, shortlist=True, rate=0.5))
    job = jobs[2]._replace(pairs=(jobs[2].pairs[0]._replace(target=[79]),))
    first, tuned = decode(params, [Job(job.sentence), job], recipe)
    before, after = (
        {word for beam in beams for h in beam for word in h.ids} for beams in (first, tuned)
    )
    assert 79 in after
    filler = range(batch.bucket(len(before | {79}) + 3, 1, halves=False))
    assert after <= {79, *before, *filler}


def test_running_out_of_memory_halves_the_chunk(params, jobs, monkeypatch):
    real, refused = decoder.adapt_and_search, []

    def small_device(*arguments):
        if arguments[-1].limit.size > 1:
            refused.append(arguments[-1].limit.size)
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return real(*arguments)

    wanted = decode(params, jobs)
    monkeypatch.setattr(decoder, "adapt_and_search", small_device)
    assert_same(decode(params, jobs, chunk=4), wanted)
    assert set(refused) == {4, 2}


def test_a_member_that_is_not_finite_has_no_hypotheses(params, jobs):
    broken = params | {MEMBERS[0]: jax.tree.map(lambda leaf: leaf * np.nan, params[MEMBERS[0]])}
    [[lost, kept]] = decode(broken, jobs[:1])
    assert (len(lost), len(kept)) == (0, 2)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_it_lowers_for_accelerators_without_host_callbacks(params, jobs, platform, monkeypatch):
    real, modules = decoder.adapt_and_search, []

    def exporting(*arguments):
        # A trace of its own, since the model asks for the backend while it is traced.
        fresh = jax.jit(lambda *arrays: real.__wrapped__(*arguments[:5], *arrays))
        with monkeypatch.context() as patch:
            patch.setattr(jax, "default_backend", lambda: platform)
            exported = jax.export.export(fresh, platforms=[platform])(*arguments[5:])
        modules.append(exported.mlir_module())
        return real(*arguments)

    monkeypatch.setattr(decoder, "adapt_and_search", exporting)
    decode({MEMBERS[0]: params[MEMBERS[0]]}, jobs[:1])
    assert "stablehlo.while" in modules[0]
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv)", modules[0])
