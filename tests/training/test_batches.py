from collections import Counter

import numpy as np

from flax_topicmt.ensemble.members import Member
from flax_topicmt.training.batches import Batches, make_buckets


def test_buckets_hold_every_pair_once_with_little_padding():
    random = np.random.default_rng(0)
    source = random.integers(1, 80, 100_000)
    lengths = np.stack([source, source + random.integers(0, 8, len(source))])
    usable = np.flatnonzero(source != 7)
    buckets = make_buckets(usable, lengths)
    assert sorted(np.concatenate([bucket.pairs for bucket in buckets])) == list(usable)
    assert all((lengths[:, pairs].max(axis=1) == sizes).all() for pairs, *sizes in buckets)
    assert len(buckets) <= 10
    assert sum(len(pairs) * sum(sizes) for pairs, *sizes in buckets) < 1.25 * lengths.sum()


def test_an_epoch_shows_each_member_every_pair_once_in_its_own_order(synthetic_run):
    batches, size = Batches(synthetic_run), synthetic_run.config.train.batch
    steps = sum(-(-len(bucket.pairs) // size) for bucket in batches.buckets)
    members = Member("ff", 0), Member("ff", 1)
    seen = [[], []]
    for step in range(steps, 2 * steps):
        for rows, sources in zip(seen, batches.at(step, members)[0].source, strict=True):
            rows += [tuple(row[row > 0]) for row in sources if row.any()]
    examples = synthetic_run.corpus.examples("train")
    wanted = Counter(tuple(synthetic_run.source.encode(example.source)) for example in examples)
    assert Counter(seen[0]) == Counter(seen[1]) == wanted
    assert seen[0] != seen[1]
