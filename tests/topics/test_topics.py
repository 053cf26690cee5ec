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
    ("name", "documents"),
    [
        ("doc_mean", ["犬 が 走る 猫 と 犬", "米 を 炊く", "魚 を 焼く"]),
        ("doc_nouns", ["犬 猫 犬", "米", "魚"]),
    ],
)
def test_a_document_is_its_standardised_mean_embedding_wherever_its_lines_are(name, documents):
    means = np.array([EMBEDDINGS[SOURCE.encode(words)].mean(axis=0) for words in documents])
    wanted = (means - means.mean(axis=0)) / np.sqrt(means.var(axis=0).sum())
    found = list(learn(name).document_vectors(TRAINING).values())
    np.testing.assert_allclose(found, wanted, atol=1e-5)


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


def test_a_document_like_the_unlabelled_ones_gets_no_label():
    partly = [e._replace(labels=()) if e.document != "a" else e for e in TRAINING]
    topics = Topics.learn(METHODS["tag_transform"], SOURCE, lambda: partly)
    assert topics.infer_labels(TRAINING) == {"a": ("pets",), "b": (), "c": ()}
    unlabelled = [example._replace(labels=()) for example in TRAINING]
    assert set(topics.for_training_set(lambda: unlabelled).infer_labels(TRAINING).values()) == {()}


def test_as_many_labels_are_inferred_as_a_sentence_had():
    mixed = [example._replace(document="all") for example in TRAINING]
    topics = Topics.learn(METHODS["tag_transform"], SOURCE, lambda: mixed)
    assert len(topics.infer_labels(mixed)["all"]) == 1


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
    found = [choose_method("auto", *has) for has in [(50, False), (0, True), (2, False)]]
    assert found == ["ours", "tag_transform", "none"]
    with pytest.raises(InputError, match="needs documents"):
        choose_method("doc_mean", 0, True)
    with pytest.raises(InputError, match="needs labels"):
        choose_method("tag_end", 50, False)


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
