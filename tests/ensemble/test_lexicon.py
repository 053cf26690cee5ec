import numpy as np
import pytest
from scipy.sparse import csr_array

from flax_topicmt.ensemble.lexicon import Lexicon
from flax_topicmt.text.symbols import PAD, RESERVED

WORDS = 1500


def corpus(translate, seed=0):
    """Pairs of five words with Zipf's frequencies, as matrices of pairs by words."""
    weights = 1 / np.arange(1, WORDS - RESERVED + 1)
    random = np.random.default_rng(seed)
    source = RESERVED + random.choice(len(weights), (3000, 5), p=weights / weights.sum())
    matrices = np.zeros((2, len(source), WORDS), "f4")
    for matrix, ids in zip(matrices, (source, translate(source)), strict=True):
        np.put_along_axis(matrix, ids, 1, axis=1)
    return source, *map(csr_array, matrices)


def mirror(ids):
    return WORDS - 1 + RESERVED - ids


def shortlists(lexicon, source, size=64):
    return [{*lexicon.common, *own} for own in lexicon.own_words(source, size)]


def test_a_shortlist_has_its_words_translations():
    source, *matrices = corpus(mirror)
    found = shortlists(Lexicon.learn(*matrices), source[:300])
    assert all(set(mirror(ids)) <= words for ids, words in zip(source, found, strict=False))
    assert max(map(len, found)) < WORDS / 2


def test_own_words_are_distinct_and_depend_on_the_sentence_alone():
    source, *matrices = corpus(mirror)
    lexicon = Lexicon.learn(*matrices)
    together = lexicon.own_words(np.pad(source[:20], ((0, 0), (0, 3))), 16)
    for sentence, own in zip(source, together, strict=False):
        np.testing.assert_array_equal(own, lexicon.own_words(sentence[None], 16)[0])
        words = own[own != PAD].tolist()
        assert len(set(words) - set(lexicon.common)) == len(words)


def test_the_sample_stands_for_as_many_words_as_are_left_out():
    lexicon = Lexicon.learn(*corpus(mirror)[1:])
    assert not set(lexicon.sample) & set(lexicon.common)
    assert np.exp(lexicon.correction).sum() == pytest.approx(WORDS - len(lexicon.common), rel=0.05)


def test_a_continued_run_keeps_its_parents_words():
    source, *matrices = corpus(mirror)
    newer, *new_matrices = corpus(lambda ids: ids, seed=1)
    lexicon = Lexicon.learn(*new_matrices, parent=Lexicon.learn(*matrices))
    for sentences, translate in ((source[:100], mirror), (newer[:100], lambda ids: ids)):
        found = shortlists(lexicon, sentences, 128)
        assert all(set(translate(s)) <= words for s, words in zip(sentences, found, strict=True))
