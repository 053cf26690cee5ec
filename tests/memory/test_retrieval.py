"""The index against a memory written the slow, obvious way."""

import math
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.memory import SIMILARITIES, Memory, cover, segment


def cosine(left, right, weight):
    left, right = ({w: n * weight(w) for w, n in Counter(side).items()} for side in (left, right))
    dot = sum(value * right.get(word, 0) for word, value in left.items())
    return dot / math.hypot(*left.values()) / math.hypot(*right.values())


def edit_distance(left, right):
    row = list(range(len(right) + 1))
    for i, word in enumerate(left, 1):
        above, row = row, [i]
        for j, other in enumerate(right, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]


def agree(labels, others):
    return not labels or not others or bool(set(labels) & set(others))


class BruteForce:
    def __init__(self, *batches):
        self.entries = []
        for batch in batches:
            self.add(batch)

    def add(self, batch):
        batch = [example for i, example in enumerate(batch) if example not in batch[i + 1 :]]
        for source in {example.source for example in batch}:
            new = [example for example in batch if example.source == source]
            old = [
                entry
                for entry in self.entries
                if entry.source == source and any(agree(entry.labels, n.labels) for n in new)
            ]
            if old == new:
                batch = [example for example in batch if example not in new]
            else:
                self.entries = [entry for entry in self.entries if entry not in old]
        self.entries += batch

    def remove(self, batch):
        for item in batch:
            self.entries = [entry for entry in self.entries if not self.names(item, entry)]

    @staticmethod
    def names(item, entry):
        if isinstance(item, str):
            return item == entry.source
        return item[:2] == entry[:2] and agree(item.labels, entry.labels)

    def lookup(self, sentence, labels):
        found = (e for e in self.entries[::-1] if e.source == sentence and agree(e.labels, labels))
        return next(found, None)

    def frequency(self, word):
        return sum(word in entry.source.split() for entry in self.entries)

    def score(self, similarity, left, right):
        if similarity == "levenshtein":
            return 1 - edit_distance(left, right) / max(len(left), len(right))
        if similarity == "tf":
            return cosine(left, right, lambda _: 1)
        size = len(self.entries)
        return cosine(left, right, lambda w: math.log((size + 1) / (self.frequency(w) + 1)) + 1)

    def search(self, sentence, similarity):
        words = sentence.split()
        scored = [
            (entry, round(self.score(similarity, words, entry.source.split()), 9))
            for entry in reversed(self.entries)
            if 2 * len(words) / 3 <= len(entry.source.split()) <= 3 * len(words) / 2
        ]
        return sorted((match for match in scored if match[1] > 0), key=lambda match: -match[1])


def sentences(words, longest):
    return st.lists(st.sampled_from(words), min_size=1, max_size=longest).map(" ".join)


SOURCES = sentences("ab", 2) | sentences("abcde", 7)
LABELS = st.sampled_from([(), ("law",), ("art",), ("law", "art")])
EXAMPLES = st.builds(Example, SOURCES, st.sampled_from("xy"), st.sampled_from(["", "d"]), LABELS)
BATCHES = st.lists(EXAMPLES, min_size=3, max_size=25)
QUERIES = st.lists(SOURCES | sentences("abcdez", 9), min_size=2, max_size=4)
CHANGES = st.lists(
    st.tuples(st.just("add"), BATCHES)
    | st.tuples(st.just("remove"), st.lists(EXAMPLES | SOURCES, max_size=8)),
    max_size=4,
)
SEGMENT_BYTES = st.sampled_from([150, 500, 10**6])
PROPERTY = settings(deadline=None, derandomize=True, database=None)


def assert_equal(memory, oracle, queries, size):
    assert list(memory) == oracle.entries
    assert len(memory) == len(oracle.entries)
    for query in queries:
        unknown = [word for word in dict.fromkeys(query.split()) if not oracle.frequency(word)]
        assert memory.unknown_words(query) == unknown
        for labels in ((), ("law",), ("sport",)):
            assert memory.lookup(query, labels) == oracle.lookup(query, labels)
        for similarity in ("tf", "tfidf", "levenshtein"):
            assert memory.search(query, similarity, size) == oracle.search(query, similarity)[:size]


@settings(PROPERTY, max_examples=60)
@given(BATCHES, CHANGES, QUERIES, st.integers(1, 12), SEGMENT_BYTES)
def test_retrieval_equals_brute_force_through_changes(first, changes, queries, size, limit):
    with tempfile.TemporaryDirectory() as path, mock.patch.object(segment, "SEGMENT_BYTES", limit):
        memory, oracle = Memory.build(path, first, "en", "fr"), BruteForce(first)
        for action, batch in changes:
            before, fingerprint = list(oracle.entries), memory.fingerprint
            getattr(oracle, action)(batch)
            added, removed = getattr(memory, action)(batch)
            assert len(before) + added - removed == len(oracle.entries)
            assert (memory.fingerprint == fingerprint) == (oracle.entries == before)
            assert getattr(memory, action)(batch) == (0, 0)
        assert_equal(memory, oracle, queries, size)
        assert_equal(Memory.open(path), oracle, queries, 1000)


@settings(PROPERTY, max_examples=25)
@given(st.lists(BATCHES, min_size=2, max_size=3), QUERIES, st.integers(1, 12))
def test_several_memories_search_as_if_added_in_turn(batches, queries, size):
    with tempfile.TemporaryDirectory() as root:
        paths = [Path(root, str(number)) for number in range(len(batches))]
        for path, batch in zip(paths, batches, strict=True):
            Memory.build(path, batch, "en", "fr")
        assert_equal(Memory.open(*paths), BruteForce(*batches), queries, size)
        assert list(Memory.open(paths[0], paths[0])) == BruteForce(batches[0]).entries


@settings(PROPERTY, max_examples=25)
@given(BATCHES, BATCHES, QUERIES, SEGMENT_BYTES)
def test_coverage_equals_brute_force(first, second, queries, limit):
    oracle, expected = BruteForce(first, second), set()
    for query in queries:
        ranked = [entry for entry, _ in oracle.search(query, "tf")]
        expected.update(ranked[:3])
        for word in query.split():
            expected.update([entry for entry in ranked if word in entry.source.split()][:2])
    with tempfile.TemporaryDirectory() as path, mock.patch.object(segment, "SEGMENT_BYTES", limit):
        memory = Memory.build(path, first, "en", "fr")
        memory.add(second)
        pairs, uncovered = cover(memory, iter(queries), per_sentence=3, per_word=2)
    assert sorted(pairs) == sorted(expected)
    covered = {word for pair in pairs for word in pair.source.split()}
    assert sorted(uncovered) == sorted(set(" ".join(queries).split()) - covered)


@pytest.fixture
def memory(tmp_path):
    sources = ["the red valve", "the blue valve", "shut the valve now", "la " * 300, "\u200b"]
    return Memory.build(tmp_path, [Example(source, "x") for source in sources], "en", "fr")


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_odd_sentences(memory, similarity):
    assert memory.search(" \t", similarity, 4) == []
    assert memory.search("nothing in common", similarity, 4) == []
    assert memory.search("la " * 300, similarity, 4) == [(Example("la " * 300, "x"), 1.0)]


def test_tags_count_in_neither_length_nor_score(tmp_path):
    tagged = Example('Open <a href="valves.html">the <b>red</b> valve</a>', "x")
    memory = Memory.build(tmp_path, [Example("<br/>", "<br/>")], "en", "fr")
    assert memory.search("br", "tfidf", 4) == []
    memory.add([tagged, Example('See <a href="valves.html">a <b>long</b> list</a>', "y")])
    for query in ("Open the red valve", tagged.source):
        assert memory.search(query, "tfidf", 4) == [(tagged, 1.0)]


def test_a_registered_similarity_is_used_and_never_returns_removed_pairs(memory, monkeypatch):
    def dice(window):
        return 2 * window.overlap() / (window.lengths + len(window.query.tokens))

    monkeypatch.setitem(SIMILARITIES, "dice", dice)
    memory.remove(["the blue valve"])
    found = {match.example.source: match.score for match in memory.search("the valve .", "dice", 9)}
    assert found == pytest.approx({"the red valve": 4 / 6, "shut the valve now": 4 / 7})


def test_bad_searches_are_refused(memory):
    with pytest.raises(InputError, match="Nearest: tfidf"):
        memory.search("the valve", "tf-idf", 4)
    with pytest.raises(InputError, match="at least 1"):
        memory.search("the valve", "tf", 0)
    with pytest.raises(InputError, match="Split it"):
        memory.search("a " * 60_000, "tf", 4)


def test_threads_share_a_memory(tmp_path):
    sources = [f"{animal}が{n}匹います。" for animal in "犬猫鳥" for n in range(20)]
    memory = Memory.build(tmp_path, [Example(source, "x") for source in sources], "ja", "en")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda source: memory.search(source, "tfidf", 3), sources))
    assert found == [Memory.open(tmp_path).search(source, "tfidf", 3) for source in sources]


def test_tanaka_equals_brute_force(real_data, tmp_path):
    sources, targets, dev = (
        (real_data / "tanaka" / name).read_text().splitlines()
        for name in ("train.ja", "train.en", "dev.ja")
    )
    memory = Memory.build(tmp_path, map(Example, sources[:10_000], targets), "ja", "en")
    entries = list(memory)[::-1]
    tokens = [memory.tokenise(entry.source) for entry in entries]
    for sentence in dev[:5]:
        words = memory.tokenise(sentence)
        scores = [
            round(cosine(words, other, lambda _: 1), 9) * (2 / 3 <= len(other) / len(words) <= 1.5)
            for other in tokens
        ]
        expected = sorted(zip(entries, scores, strict=True), key=lambda match: -match[1])
        assert memory.search(sentence, "tf", 64) == expected[:64]
