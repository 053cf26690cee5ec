"""The shipped configs, shrunk, from the corpus to translations."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from flax_topicmt import cli
from flax_topicmt.config import load_config, override
from flax_topicmt.errors import InputError
from flax_topicmt.run import Run
from flax_topicmt.training import loop, train

CORPORA = Path(__file__).parent.parent / "fixtures/corpora"
SMALL = {"model.embedding": 8, "model.hidden": 16, "train.batch": 16, "train.steps": 2}


def decode(workdir, split, capsys):
    search = ["--method=base", "--config.search.n_best=1"]  # As compiled for the dev set.
    assert cli.main(["decode", f"--workdir={workdir}", f"--split={split}", *search]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == len(list(Run.open(workdir).corpus.examples(split)))
    assert all(lines)
    return lines


def command(name, workdir, settings):
    flags = [f"--config.{path}={value}" for path, value in settings.items()]
    return cli.main(["train", f"--config={name}", f"--workdir={workdir}", *flags])


def test_custom_sizes_itself_for_ten_pairs(tmp_path, capsys, said):
    for language, form in {"de": "Ich sehe {} Züge.\n", "en": "I see {} trains.\n"}.items():
        (tmp_path / f"ten.{language}").write_text("".join(map(form.format, range(10))))
    settings = {"data.source": "de", "data.target": "en", "data.train": tmp_path / "ten"}
    assert command("custom", tmp_path / "run", settings | {"train.steps": 2}) == 0
    report = capsys.readouterr().err
    assert (report.count("Devices: "), report.startswith("Devices: ")) == (1, True)
    assert "Members: ff0, rr0" in report
    assert "Expected time" in report
    assert Run.open(tmp_path / "run").facts.pairs == 9
    decode(tmp_path / "run", "dev", capsys)


def test_aspec_trains_and_translates_into_lower_case_tokens(tmp_path, capsys, said):
    settings = SMALL | {"data.path": CORPORA / "aspec", "data.prepared": tmp_path / "tfds"}
    assert command("aspec", tmp_path / "run", settings) == 0
    assert Run.open(tmp_path / "run").topics.labels
    assert all(line == line.lower() for line in decode(tmp_path / "run", "test", capsys))


def test_iwslt_trains_both_stages_resumes_in_each_and_lends_its_base(
    tmp_path, capsys, steps, said, monkeypatch
):
    monkeypatch.setattr(loop.Trainer, "_dev_bleu", lambda *_: 0)
    settings = SMALL | {"data.path": CORPORA / "iwslt16", "data.prepared": tmp_path / "tfds"}
    config, workdir = override(load_config("iwslt16"), settings), tmp_path / "run"
    nouns = override(config, {"topic.method": "doc_nouns", "topic.base": workdir / "base"})
    steps.after = {1: steps.sending(signal.SIGINT), 3: steps.sending(signal.SIGINT)}

    with pytest.raises(KeyboardInterrupt):
        train(config, workdir)
    assert said.text.count("Devices") == 1
    with pytest.raises(InputError, match="not trained yet"):
        Run.open(workdir).architecture()
    with pytest.raises(InputError, match="unfinished"):
        train(nouns, tmp_path / "nouns")
    with pytest.raises(KeyboardInterrupt):
        train(config, workdir)
    run = train(config, workdir)
    assert steps == [0, 1, 0, 1]

    table = Run.open(workdir / "base").params()["source"]["table"]
    talks = {talk: [] for talk in run.topics.training_vectors}
    for example in run.corpus.examples("train"):
        talks[example.document] += run.source.encode(example.source)
    means = np.array([table[ids].mean(axis=0) for ids in talks.values()])
    wanted = (means - means.mean(axis=0)) / np.sqrt(means.var(axis=0).sum())
    np.testing.assert_allclose(list(run.topics.training_vectors.values()), wanted, atol=1e-4)
    talk, vector = next(iter(run.topics.training_vectors.items()))

    steps.clear()
    other = train(nouns, tmp_path / "nouns")
    assert steps == [0, 1]
    assert not np.allclose(other.topics.training_vectors[talk], vector)
    shutil.rmtree(workdir / "base")
    assert train(nouns, other.path) == other
    decode(workdir, "test", capsys)
