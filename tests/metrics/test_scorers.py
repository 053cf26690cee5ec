import random
import subprocess
import sys

import pytest
import sacrebleu
from sacrebleu.metrics.lib_ter import translation_edit_rate

from flax_topicmt.errors import InputError
from flax_topicmt.metrics import bleu, ter
from flax_topicmt.metrics.conventions import Conventions
from flax_topicmt.metrics.meteor import Meteor
from flax_topicmt.metrics.ribes import ribes
from flax_topicmt.metrics.scorers import scorers

HYPOTHESES = ["The cat sat on a mat.", "", "Yesterday it rained all day, didn't it?", "Go home"]
FIRST = ["The cat sat on the mat.", "Nobody came.", "It rained all day yesterday.", "Go away!"]
SECOND = ["A cat sat on a mat.", "No one came.", "It was raining yesterday.", "go home"]


def score(hypotheses, references, **options):
    metrics = scorers(references, Conventions.choose(references[0], **options))
    totals = {name: metric.statistics(hypotheses).sum(axis=0) for name, metric in metrics.items()}
    return {name: metrics[name].score(total.tolist()) for name, total in totals.items()}


@pytest.mark.parametrize("references", [[FIRST], [FIRST, SECOND]])
@pytest.mark.parametrize("lowercase", [False, True])
def test_scores_and_signatures_are_sacrebleus(references, lowercase):
    ours = score(HYPOTHESES, references, lowercase=lowercase)
    metrics = scorers(references, Conventions.choose(FIRST, lowercase=lowercase))
    for name, oracle in {
        "bleu": sacrebleu.BLEU(lowercase=lowercase),
        "chrf": sacrebleu.CHRF(lowercase=lowercase),
        "ter": sacrebleu.TER(),
    }.items():
        assert ours[name] == pytest.approx(oracle.corpus_score(HYPOTHESES, references).score)
        assert metrics[name].signature == str(oracle.get_signature())


def test_ter_equals_sacrebleus_inside_and_outside_its_beam():
    chance = random.Random(0)
    words = [f"w{n}" for n in range(70)]
    pairs = [[chance.choices(words[:8], k=chance.randrange(12)) for _ in "hr"] for _ in range(100)]
    # The best paths of these lie far from the diagonal.
    pairs += [(words[2::-1], words), (words, words[4::-1]), (["w1", "w0", *words[2:9]], words)]
    for hypothesis, reference in pairs:
        assert ter.edits(hypothesis, reference) == translation_edit_rate(hypothesis, reference)[0]


@pytest.mark.parametrize(
    ("hypothesis", "reference", "expected"),
    [
        ("Bob hit John yesterday", "John hit Bob yesterday", 0.5),
        ("the book was read by the boy", "the boy read the book", 0.183865),
        ("yes", "yes", 1),
        ("yes", "yes please", 0),
        ("", "yes", 0),
        ("yes", "", 0),
    ],
)
def test_ribes_on_worked_examples(hypothesis, reference, expected):
    assert ribes(hypothesis.split(), reference.split()) == pytest.approx(expected, abs=1e-6)


def test_meteor_follows_the_2007_formula_with_stems_and_no_synonyms():
    # "dogs" and "runs" match by stem, "big" does not match "large": 3 matches in 2 chunks.
    precision, recall = 3 / 4, 3 / 5
    expected = precision * recall / (0.9 * precision + 0.1 * recall) * (1 - 0.5 * (2 / 3) ** 3)
    found = Meteor("en")(["the", "big", "dogs", "runs"], ["the", "large", "dog", "running", "off"])
    assert found == pytest.approx(expected)


def test_meteor_stems_by_language():
    assert Meteor("de")(["häuser"], ["haus"]) > 0
    assert Meteor("en")(["häuser"], ["haus"]) == Meteor("ja")(["dogs"], ["dog"]) == 0


def test_an_empty_translation_costs_but_a_document_break_does_not():
    alone = score(FIRST[:1], [FIRST[:1]])
    assert score([FIRST[0], ""], [[FIRST[0], ""]]) == pytest.approx(alone)
    missed = score([FIRST[0], ""], [[FIRST[0], FIRST[0]]])
    assert missed["ter"] == 50
    assert missed["bleu"] < alone["bleu"]
    assert missed["meteor"] == pytest.approx(alone["meteor"] / 2)
    assert missed["ribes"] == pytest.approx(alone["ribes"] / 2)


def test_each_sentence_takes_its_best_reference():
    both, alone = score(FIRST, [SECOND, FIRST]), score(FIRST, [FIRST])
    assert both == pytest.approx(alone)


def test_japanese_is_split_into_words_for_every_metric():
    raw = score(["私は昨日本屋で本を買った。"], [["私は今朝本屋で本を買った。"]])
    spaced = ["私 は 昨日 本屋 で 本 を 買っ た 。"], [["私 は 今朝 本屋 で 本 を 買っ た 。"]]
    assert raw == pytest.approx(score(*spaced, tokenize="none"))
    assert raw["ter"] == pytest.approx(10)


@pytest.mark.parametrize(
    ("reference", "language", "tokenize"),
    [
        ("猫が好きです。", "", "ja-mecab"),
        ("我喜欢猫。", "", "zh"),
        ("The temple is called Kinkaku-ji (金閣寺) in Japanese.", "", "13a"),
        ("京都", "ja-JP", "ja-mecab"),
        ("text", "ZH_cn", "zh"),
        ("고양이를 좋아해요.", "ko", "13a"),
    ],
)
def test_the_tokeniser_follows_the_language_or_the_script(reference, language, tokenize):
    assert Conventions.choose([reference], language).tokenize == tokenize


def test_bleu_is_quiet_about_tokenised_text(caplog):
    lines = ["this is a test ."] * 100
    assert bleu(lines, lines, language="ja", tokenize="none") == pytest.approx(100)
    assert not caplog.records


def test_bleu_refuses_what_it_cannot_score():
    with pytest.raises(InputError, match="1 lines against 4"):
        bleu(["a"], FIRST)
    with pytest.raises(InputError, match="flores200"):
        bleu(FIRST, FIRST, tokenize="flores200")


def test_importing_metrics_loads_nothing_heavy():
    code = "import sys, flax_topicmt.metrics; print({'jax', 'nltk', 'sacrebleu'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
