import math

import pytest
import sacrebleu

from flax_topicmt.ensemble.pool import make_pool
from flax_topicmt.ensemble.recipes import make_recipe
from flax_topicmt.ensemble.selection import SELECTORS, pairwise_bleu, rank
from flax_topicmt.errors import InputError


def pool(*beams):
    return make_pool([(text, math.log(chance)) for text, chance in beam.items()] for beam in beams)


def test_each_of_the_papers_rules_has_its_own_winner():
    candidates = pool(
        {"best": 0.5, "summed": 0.3, "voted": 0.1}, {"summed": 0.3, "voted": 0.1}, {"voted": 0.1}
    )
    winners = {rule: rank(candidates, rule)[0].text for rule in ("vote", "sum", "max")}
    assert winners == {"vote": "voted", "sum": "summed", "max": "best"}


def test_a_tied_vote_goes_to_the_larger_sum_of_probabilities():
    # Summed logarithms would prefer "a".
    assert rank(pool({"b": 0.7, "a": 0.2}, {"a": 0.2, "b": 0.01}), "vote")[0].text == "b"


def test_a_beam_votes_once_for_a_text_and_never_for_none():
    [candidate] = make_pool([[("a", -1.0), ("", -1.5), ("a", -2.0)]])
    assert (candidate.text, candidate.scores) == ("a", (-1.0,))


def test_mbr_takes_the_consensus():
    texts = ["the cat sat down", "the cat sat down here", "so the cat sat down", "no dog ran off"]
    candidates = pool(dict(zip(texts, [0.2, 0.2, 0.2, 0.25], strict=True)))
    assert rank(candidates, "mbr")[0].text == texts[0]


@pytest.mark.parametrize("rule", SELECTORS)
def test_the_order_of_beams_does_not_matter(rule):
    beams = {"a b": 0.4, "c": 0.1}, {"b a": 0.4, "c d": 0.1}
    assert rank(pool(*beams), rule) == rank(pool(*reversed(beams)), rule)


def test_pairwise_bleu_equals_sacrebleus():
    texts = ["the the cat is here", "the cat is on the mat", "a cat is here now , yes", "the mat"]
    scores = pairwise_bleu(texts)
    for row, hypothesis in enumerate(texts):
        for column, reference in enumerate(texts):
            wanted = sacrebleu.sentence_bleu(hypothesis, [reference], smooth_method="add-k")
            assert 100 * scores[row, column] == pytest.approx(wanted.score, abs=1e-3)


@pytest.mark.parametrize(
    ("method", "overrides", "hint"),
    [
        ("armnt", {}, "armt"),
        ("fast", {"select": "votes"}, "vote"),
        ("fast", {"adapt.sets": "tfdf:4"}, "tfidf"),
        ("fast", {"adapt.sets": "tf"}, "tfidf:4"),
    ],
)
def test_a_bad_recipe_is_explained(method, overrides, hint):
    with pytest.raises(InputError, match=hint):
        make_recipe(method, overrides)
