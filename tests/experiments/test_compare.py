import json
import shutil
import statistics
from dataclasses import replace

import pytest
import sacrebleu

from flax_topicmt.experiments import comparison
from flax_topicmt.run import Run
from flax_topicmt.training import settings


@pytest.fixture
def trained(synthetic_run, monkeypatch):
    """Stands in for training: every member is a copy of the synthetic run's first."""
    calls = []

    def train(config, workdir, twin):
        calls.append((config, workdir.name, twin and twin.path.name))
        shutil.copytree(synthetic_run.path, workdir, dirs_exist_ok=True)
        run = replace(Run.open(workdir), members=settings.members(config))
        run.config = replace(run.config, ensemble=config.ensemble)
        for member in set(run.members) - set(synthetic_run.members):
            first = synthetic_run.checkpoints("ff0").folder
            shutil.copytree(first, run.checkpoints(member).folder, dirs_exist_ok=True)
        run.save()
        return run

    monkeypatch.setattr(comparison, "train", train)
    return calls


@pytest.fixture
def compare(write, topicmt, trained, decoded):
    return lambda *flags, status=0: topicmt(
        "compare", "--config=synthetic", "--workdir=.", "--max-length=9", *flags, status=status
    )


def test_each_member_is_scored_alone_and_decoded_once(synthetic_run, compare, trained, decoded):
    flags = "--vary=ensemble.directions", "--values=ff,ff+rr", "--format=json"
    first, second = json.loads(compare(*flags).out)
    examples = synthetic_run.corpus.examples("test")
    targets = [e.target for e in examples if len(synthetic_run.source.encode(e.source)) <= 9]
    oracle = [
        sacrebleu.corpus_bleu([" ".join(t.split()[dropped:]) for t in targets], [targets]).score
        for dropped in (1, 2)
    ]
    assert [second["ff0"], second["rr0"]] == pytest.approx(oracle)
    assert second["BLEU"] == pytest.approx(statistics.mean(oracle))
    assert second["spread"] == pytest.approx(statistics.stdev(oracle))
    assert second["difference"] == pytest.approx(second["BLEU"] - oracle[0])
    assert (first["spread"], first["rr0"], first["method"]) == (None, None, "base")
    assert first["steps"] == synthetic_run.config.train.steps

    printed = compare(*flags[:2], "--format=markdown").out
    assert f"{len(targets)} of the" in printed
    assert (len(trained), len(decoded)) == (2, 3 * len(targets))


def test_the_run_without_topics_is_twin_and_base(compare, trained, tmp_path):
    flags = "--vary=topic.method", "--values=doc_mean,none,tag_end", "--seeds=1,2,1"
    compare(*flags, "--config.ensemble.directions=ff")
    assert [(name, twin, c.topic.base, c.ensemble.seeds) for c, name, twin in trained] == [
        ("none", None, "", 2),
        ("doc_mean", "none", str(tmp_path / "none"), 1),
        ("tag_end", "none", "", 1),
    ]


def test_a_finished_run_is_taken_as_it_is(run, compare, trained, decoded):
    run.path.rename("tag_transform")
    flags = "--vary=topic.method", "--values=tag_transform", "--method=fast", "--format=json"
    (row,) = json.loads(compare(*flags, "--config.adapt.steps=1").out)
    assert not trained
    assert row["method"] == "fast"
    assert {(len(one.members), one.recipe.adapt.steps) for one in decoded} == {(2, 1)}

    refusal = compare(*flags, "--config.train.dropout=0.4", status=2).err
    assert "was trained with train.dropout=" in refusal
    compare(*flags, "--seeds=2")
    assert len(trained) == 1


def test_a_value_stays_inside_the_folder(compare, trained):
    compare("--vary=data.path", "--values=../x")
    assert trained[0][1] == "..%2Fx"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--values=none,tag_bot"], "Unknown topic.method 'tag_bot'"),
        (["--values=none,none"], "empty or repeated"),
        (["--values=none,.."], "empty or repeated"),
        (["--values=none", "--seeds=1,2"], "2 counts of seeds for 1 values"),
        (["--values=none", "--seeds=0"], "ensemble.seeds takes"),
        (["--values=none", "--method=fats"], "Unknown method"),
        (["--values=none", "--vary=topic.metod"], "Unknown config field"),
        (["--values=none", "--config.data.corpus=files"], "no test set"),
    ],
)
def test_bad_input_is_refused_before_training(compare, trained, flags, message):
    assert message in compare("--vary=topic.method", *flags, status=2).err
    assert not trained
