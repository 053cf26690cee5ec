"""Every method, from training to the vote, on the synthetic corpus's ambiguous words."""

import json

import pytest

from flax_topicmt.cli.demo import senses_right, short_pairs
from flax_topicmt.config import load_config, override
from flax_topicmt.corpus.synthetic import SENSES
from flax_topicmt.topics import METHODS
from flax_topicmt.training import train
from flax_topicmt.translator import Translator
from flax_topicmt.translator.lines import with_topics

SETTINGS = {
    "data.corpus": "files",
    "data.train": "train.jsonl",
    "data.dev": "dev.jsonl",
    "text.tokenizer": "words",
    "ensemble.directions": "ff",
    "train.steps": 2000,
    "train.check_every": 2000,
    "train.rate": 0.008,
    "train.dev_size": 4,
}


def pairs(split):
    """The short ones, in documents ten times as long, whose means are less noisy."""
    return [
        pair._replace(document=f"{split} {pair.labels} {int(pair.document.split('-')[1]) // 40}")
        for pair in short_pairs(split)
    ]


def accuracy(run, method):
    """Short sentences share one shape, and so one compilation."""
    lines = [
        line
        for line in with_topics(pairs("dev") + pairs("test"), run.topics, False)
        if any(word in line.example.source for word in SENSES)
    ]
    results = Translator.load(run.path, method).translate_lines(lines)
    right = senses_right([line.example for line in lines], [result.text for result in results])
    assert len(right) >= 50
    return sum(right) / len(right)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("senses")
    for split in ("train", "dev"):
        records = (json.dumps(pair._asdict()) for pair in pairs(split))
        (folder / f"{split}.jsonl").write_text("\n".join(records))
    return override(load_config("synthetic"), SETTINGS | {"data.path": folder})


@pytest.fixture(scope="module")
def plain(config, tmp_path_factory):
    return train(override(config, {"topic.method": "none"}), tmp_path_factory.mktemp("none"))


def test_a_model_without_a_topic_is_near_chance(plain):
    assert 0.35 <= accuracy(plain, "base") <= 0.55


@pytest.mark.parametrize("method", [name for name in METHODS if name != "none"])
def test_each_method_picks_the_right_sense(config, plain, method, tmp_path):
    base = {"topic.base": plain.path} if METHODS[method].needs_base else {}
    run = train(override(config, {"topic.method": method} | base), tmp_path, twin=plain)
    found = {way: accuracy(run, way) for way in ("base", "fast")}
    assert min(found.values()) >= 0.95, found
