"""With the real search. These share a few shapes, since each one compiles."""

import random
import shutil

import pytest

from flax_topicmt.corpus.synthetic import SHOWCASE
from flax_topicmt.ensemble import finetune
from flax_topicmt.translator import Translator

EXACT = {"device.precision": "float32"}
BALL = SHOWCASE[0].source


@pytest.fixture(scope="module")
def moved(synthetic_run, tmp_path_factory):
    return shutil.copytree(synthetic_run.path, tmp_path_factory.mktemp("elsewhere") / "run")


@pytest.fixture(scope="module")
def base(moved):
    return Translator.load(moved, "base", config=EXACT)


def assert_same(result, other):
    assert result.text == other.text
    assert result.candidates[0].score == pytest.approx(other.candidates[0].score, abs=1e-3)


def test_a_moved_run_translates_by_topic(base):
    sports, cooking = base.translate(SHOWCASE)
    assert " ball " in sports.text
    assert " bowl " in cooking.text


def test_markup_leaves_the_words_as_they_were(base):
    line = f"<p><b>{BALL}</b>{BALL.replace('ボール', '<i>ボール</i>')}</p>"
    text, english = (result.text for result in base.translate([line, BALL], ["sports"]))
    assert text.replace("<i>", "").replace("</i>", "") == f"<p><b>{english}</b> {english}</p>"
    assert text.index("</b>") < text.index("<i>") < text.index("</i>")


def test_neighbours_change_nothing_and_new_inputs_compile_nothing(base, synthetic_run):
    examples = list(synthetic_run.corpus.examples("test"))
    short = [e for e in examples if len(synthetic_run.source.encode(e.source)) <= 16][:70]
    together = dict(zip(short, base.translate(short), strict=True))
    base.translate(short[:1])
    compiled, generator = finetune.search_members._cache_size(), random.Random(0)
    for size in (1, 2, 3, 9, 33):
        some = generator.sample(short, size)
        for example, result in zip(some, base.translate(some), strict=True):
            assert_same(result, together[example])
    assert finetune.search_members._cache_size() == compiled


def test_fine_tuning_on_one_sentence_does_not_reach_the_next(moved):
    translator = Translator.load(moved, config=EXACT | {"adapt.sets": "tfidf:4", "members": "1"})
    first, second, again = translator.translate([*SHOWCASE, SHOWCASE[0]])
    assert first.text != second.text
    assert_same(first, again)
    assert_same(second, translator.translate(SHOWCASE[1])[0])


def test_when_every_fine_tune_diverges_the_base_members_vote(moved):
    config = EXACT | {"adapt.sets": "tfidf:4", "members": "1", "adapt.rate": 3e38}
    (result,) = Translator.load(moved, config=config).translate(SHOWCASE[0])
    assert " ball " in result.text
    assert result.notes[0] == "Every fine-tune diverged, so the base members voted."
