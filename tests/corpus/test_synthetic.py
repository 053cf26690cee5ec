import itertools
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from flax_topicmt.corpus.synthetic import SENSES, SHOWCASE, examples
from flax_topicmt.errors import InputError

SPLITS = ("train", "dev", "test")
SENSE_WORDS = {sense for senses in SENSES.values() for sense in senses.values()}


def words(example):
    return re.findall(r"[\w']+", example.target)


def ambiguous_words(example):
    return [word for word in SENSES if word in example.source]


def documents(split):
    return [list(group) for _, group in itertools.groupby(examples(split), lambda e: e.document)]


@pytest.mark.parametrize(("split", "size"), [("train", 8000), ("dev", 200), ("test", 200)])
def test_a_split_is_made_of_whole_documents_of_one_topic(split, size):
    found = documents(split)
    assert sum(map(len, found)) == pytest.approx(size, rel=0.2)
    assert len({document[0].document for document in found}) == len(found)
    for document in found:
        assert 8 <= len(document) <= 20
        assert len({example.labels for example in document}) == len(document[0].labels) == 1
        assert sum(bool(ambiguous_words(example)) for example in document) <= len(document) / 3


def test_splits_and_showcase_share_no_source():
    parts = [{e.source for e in part} for part in (SHOWCASE, *map(examples, SPLITS))]
    assert len(set().union(*parts)) == sum(map(len, parts))


def test_the_showcase_is_one_source_with_two_senses():
    first, second = SHOWCASE
    (word,) = ambiguous_words(first)
    assert first.source == second.source
    assert set(words(first)) ^ set(words(second)) == {SENSES[word][e.labels[0]] for e in SHOWCASE}


@pytest.mark.parametrize("split", SPLITS)
def test_only_the_label_tells_the_sense(split):
    labels = defaultdict(list)
    for example in examples(split):
        senses = [SENSES[word][example.labels[0]] for word in ambiguous_words(example)]
        assert [word for word in words(example) if word in SENSE_WORDS] == senses
        for word in ambiguous_words(example):
            labels[word, example.source] += example.labels
    assert {word for word, _ in labels} == set(SENSES)
    assert all(sorted(found) == sorted(SENSES[word]) for (word, _), found in labels.items())


@pytest.mark.parametrize("split", ["dev", "test"])
def test_a_document_reveals_its_topic(split):
    seen_under = defaultdict(set)
    for example in examples("train"):
        for word in words(example):
            seen_under[word].add(example.labels)
    for document in documents(split):
        clues = [seen_under[w] for e in document if not ambiguous_words(e) for w in words(e)]
        votes = Counter(label for labels in clues if len(labels) == 1 for label in labels)
        assert votes.most_common(1)[0][0] == document[0].labels


def test_held_out_sentences_need_words_that_are_rare_in_training():
    counts = Counter(word for example in examples("train") for word in words(example))
    assert sum(count <= 10 for count in counts.values()) >= 200
    rarest = [min(counts[word] for word in words(example)) for example in examples("test")]
    assert sum(1 <= count <= 10 for count in rarest) >= 0.1 * len(rarest)


def test_text_is_raw_and_fully_expanded():
    for example in itertools.chain(*map(examples, SPLITS)):
        assert re.fullmatch(r"[ぁ-ヿ一-鿿]+。", example.source)
        assert re.fullmatch(r"[A-Z][A-Za-z']*( [A-Za-z]+)+[.?]", example.target)
        assert not re.search(r"\ba [aeiou]|\ban [^aeiou]", example.target)


def test_another_process_generates_the_same_corpus():
    code = "from flax_topicmt.corpus.synthetic import examples; print(ascii([*examples('train')]))"
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.strip() == ascii([*examples("train")])


def test_an_unknown_split_is_refused():
    with pytest.raises(InputError, match="Nearest: train"):
        examples("training")
