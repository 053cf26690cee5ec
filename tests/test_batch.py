import numpy as np
import pytest

from flax_topicmt import batch
from flax_topicmt.batch import Encoded
from flax_topicmt.text.symbols import END
from flax_topicmt.topics import NO_TOPIC, Topic

PAIR = Encoded([3, 4, 5], [6, 7], Topic((20, 21), (20,), np.ones(2, "f4")))


@pytest.mark.parametrize(
    ("direction", "source", "target"),
    [
        ("ff", [3, 4, 5], [6, 7]),
        ("rf", [5, 4, 3], [6, 7]),
        ("rr", [5, 4, 3], [7, 6]),
        ("fr", [3, 4, 5], [7, 6]),
    ],
)
def test_tags_and_the_end_are_added_after_reversal(direction, source, target):
    arrays = batch.make_batch([PAIR], direction, 2, 7, 4)
    assert arrays.source.tolist() == [[20, 21, *source, 20, 0], [0] * 7]
    assert arrays.target.tolist() == [[*target, END, 0], [0] * 4]

    attended = [arrays.source[0].tolist().index(word) for word in (3, 5)]
    ids, origins = batch.read_hypothesis(arrays.target[0].tolist(), attended, PAIR, direction)
    assert list(ids) == [6, 7]
    assert dict(zip(ids, origins, strict=True)) == dict(zip(target, (0, 2), strict=True))


def test_only_words_can_be_copied():
    query = batch.make_query([PAIR], "rf", 2, 7, ratio=1.0)
    assert query.source[query.copyable].tolist() == [5, 4, 3]
    assert query.limit[0] > 3
    assert query.limit[1] == 0


def test_buckets_are_few_and_hold_their_sizes():
    buckets = [batch.bucket(size, 12) for size in range(1, 129)]
    assert sorted(set(buckets)) == [12, 16, 24, 32, 48, 64, 96, 128]
    assert all(bucket >= size for size, bucket in enumerate(buckets, 1))


def test_a_sample_holds_every_target_and_estimates_sums_without_bias():
    random = np.random.default_rng(0)
    pairs = batch.make_batch([Encoded([3], [299, 150], NO_TOPIC)], "ff", 1, 1, 3)
    weights, values = 1 / np.arange(1, 301) ** 0.75, random.random(300)
    exact, estimates = batch.exact_rows(pairs, (5, 300), (4, 6)), []
    for _ in range(2000):
        rows = batch.with_sample(exact, pairs, weights, 40, random)
        assert rows.output[:3].tolist() == [0, 1, 2]
        assert not rows.correction[np.isin(rows.output, [150, 299])].any()
        assert {150, 299} <= set(rows.output)
        estimates.append(values[rows.output] @ np.exp(rows.correction))
    assert np.mean(estimates) == pytest.approx(values.sum(), rel=0.02)
