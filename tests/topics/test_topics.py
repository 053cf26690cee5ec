import numpy as np
import pytest

from flax_topicmt.config import TextConfig
from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.text.nouns import noun_finder
from flax_topicmt.text.tokenizers import Words
from flax_topicmt.topics import METHODS, Topics, bags, choose_method

TRAINING = [
    Example("犬 が 走る", document="a", labels=("pets",)),
    Example("米 を 炊く", document="b", labels=("food",)),
    Example("猫 と 犬", document="a", labels=("pets",)),
    Example("魚 を 焼く", document="c", labels=("food",)),
]
TEXT = TextConfig(tokenizer="tokens", vocabulary=100)
SOURCE = Words(Words.learn((e.source for e in TRAINING), TEXT, "ja"), TEXT, "ja")
EMBEDDINGS = np.random.default_rng(0).normal(size=(SOURCE.size, 5)).astype("f4")


def learn(name):
    method = METHODS[name]
    return Topics.learn(method, SOURCE, lambda: TRAINING, EMBEDDINGS if method.needs_base else None)


@pytest.mark.parametrize(
    ("name", "words"), [("doc_mean", "犬 が 走る 猫 と 犬"), ("doc_nouns", "犬 猫 犬")]
)
def test_a_document_is_the_mean_of_its_embeddings_wherever_its_lines_are(name, words):
    wanted = EMBEDDINGS[SOURCE.encode(words)].mean(axis=0)
    np.testing.assert_allclose(learn(name).document_vectors(TRAINING)["a"], wanted, atol=1e-6)


def test_a_document_without_nouns_is_zero():
    [vector] = learn("doc_nouns").document_vectors([Example("走る")]).values()
    assert vector.tolist() == [0] * 5


@pytest.mark.parametrize("name", ["doc_mean", "doc_nouns", "ours"])
def test_a_saved_model_gives_decoding_the_vectors_of_training(name, tmp_path):
    learned = learn(name)
    learned.save(tmp_path / "topics")
    vectors = Topics.load(tmp_path / "topics", METHODS[name], SOURCE).document_vectors(TRAINING)
    assert list(vectors) == ["a", "b", "c"]
    for document, vector in vectors.items():
        np.testing.assert_allclose(vector, learned.training_vectors[document], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "before", "after"), [("tag_start", 2, 0), ("tag_end", 0, 2), ("tag_both", 2, 2)]
)
def test_tags_are_ids_that_no_text_has(name, before, after):
    topic = learn(name).topic(["pets", "unseen", "food"], None)
    assert (len(topic.before), len(topic.after), len(topic.vector)) == (before, after, 0)
    assert {*topic.before, *topic.after} == {SOURCE.size, SOURCE.size + 1}


def test_the_tag_transform_is_n_hot():
    topics = learn("tag_transform")
    assert topics.topic(["pets"], None).vector.tolist() == [0, 1]
    assert topics.topic(["pets", "food"], None).vector.tolist() == [1, 1]


def test_labels_are_inferred_from_the_text():
    documents = [Example("猫 が 走る", document="x"), Example("魚 と 米", document="y")]
    assert learn("tag_both").infer_labels(documents) == {"x": ("pets",), "y": ("food",)}


def test_a_label_that_the_model_would_not_heed_is_refused():
    with pytest.raises(InputError, match="Nearest: pets"):
        learn("tag_transform").check(["pest"])
    with pytest.raises(InputError, match="without labels"):
        learn("doc_mean").check(["pets"])


def test_latent_axes_equal_those_of_an_exact_svd():
    random = np.random.default_rng(0)
    matrix = (random.random((40, 3)) @ random.random((3, 60)) ** 8).astype("f4")
    exact = np.linalg.svd(matrix)[2][:2]
    np.testing.assert_allclose(
        abs(exact @ bags.latent_axes(bags.Bags(matrix), 2)), np.eye(2), atol=1e-3
    )


def test_the_method_follows_from_what_the_corpus_has():
    found = [choose_method("auto", *has) for has in [(True, False), (False, True), (False, False)]]
    assert found == ["ours", "tag_transform", "none"]
    with pytest.raises(InputError, match="needs documents"):
        choose_method("doc_mean", False, True)
    with pytest.raises(InputError, match="needs labels"):
        choose_method("tag_end", True, False)


@pytest.mark.parametrize(
    ("language", "text", "nouns"),
    [
        ("ja", "京都で彼は本を三冊読んだ。", ["本"]),
        ("de", "Peter liest in Berlin ein gutes Buch.", ["Buch"]),
        ("en", "Peter reads good books in London.", ["books"]),
    ],
)
def test_only_common_nouns_count(language, text, nouns):
    assert noun_finder(language)(text) == nouns
