"""What the demo counts and prints. .ci/run tests its real training, with `make demo`."""

import re
import shlex
from collections import Counter
from types import SimpleNamespace

import pytest

import flax_topicmt
from flax_topicmt.cli import demo, main
from flax_topicmt.corpus import Example, read_split, synthetic


@pytest.mark.parametrize(
    ("translation", "right"),
    [("I used a bowl .", True), ("a ball", False), ("a ball bowl", False), ("bowling", False)],
)
def test_a_sense_is_right_when_it_stands_alone(translation, right):
    pair = Example("ボールを使いました。", "I used a bowl.", labels=("cooking",))
    assert demo.senses_right([pair], [translation]) == [right]


def test_a_longer_word_that_holds_an_ambiguous_one_is_not_counted():
    pair = Example("バスケットボールを使いました。", "I used a basketball.", labels=("sports",))
    assert demo.senses_right([pair], [pair.target]) == []


def test_the_demo_scores_each_system_on_sentences_it_never_trained_on(
    tmp_path, monkeypatch, capsys
):
    """Oracles stand in for the runs: one knows every pair, and one is blind to the label."""
    truth = [*synthetic.SHOWCASE, *synthetic.examples("test")]
    blind, configs = {pair.source: pair.target for pair in truth}, {}

    def train(config, workdir, twin=None):
        configs[workdir.name] = config
        return SimpleNamespace(
            path=workdir,
            members=config.ensemble.directions,
            scoring={"language": "en"},
            target=SimpleNamespace(normalize=str),
            topics=SimpleNamespace(labels=["cooking", "sports"]),
        )

    def translate(run, method, examples):
        assert not any(example.target for example in examples)
        seen = {pair.source for pair in read_split(configs[run.path.name].data, "train")}
        assert seen.isdisjoint(example.source for example in examples)
        if configs[run.path.name].topic.method == "none":
            return [blind[example.source] for example in examples]
        targets = {(pair.source, pair.labels): pair.target for pair in truth}
        return [targets[example.source, example.labels] for example in examples]

    monkeypatch.setitem(vars(flax_topicmt), "train", train)
    monkeypatch.setattr(demo, "_translate", translate)
    workdir = tmp_path / "my demo"
    assert main(["demo", f"--workdir={workdir}"]) == 0
    printed = capsys.readouterr().out

    assert re.search(r"base +base +\d\d\.\d\d +50%", printed)
    for row in ("topic +base", "fine-tuning +adapt", "vote +fast"):
        assert re.search(row + r" +100\.00 +100%", printed)
    assert re.search("topic +" + " +".join(pair.target for pair in synthetic.SHOWCASE), printed)
    twice = Counter(pair.source for pair in demo.short_pairs("test")).values()
    assert f"{2 * list(twice).count(2)} ambiguous words" in printed
    assert f"--workdir={workdir / 'topic'}" in shlex.split(re.search("echo .*", printed)[0])
