import numpy as np
import pytest

from flax_topicmt.batch import Encoded
from flax_topicmt.ensemble import rescoring
from flax_topicmt.topics import NO_TOPIC


@pytest.mark.parametrize("direction", ["ff", "rr"])
def test_only_wording_that_a_retrieved_pair_has_escapes_a_veto(direction):
    sentence, candidate = Encoded([3], (), NO_TOPIC), (9, 10, 11, 12, 20)
    pairs = [sentence._replace(target=[30, 10, 11, 31, 12, 32])]
    (group,) = rescoring.groups(sentence, pairs, [candidate])
    targets = group.targets(direction)
    # Every token is unlikely in its own measure. 12 is in the pair, but not beside 11 or 20.
    (mean,) = group.means(-10.0 * targets, direction)
    assert mean == pytest.approx((-10 * (9 + 12 + 20 + 2) + 2 * rescoring._VOUCHED) / 6)


def test_groups_hold_each_candidate_once_whatever_the_order():
    random, sentence = np.random.default_rng(0), Encoded([3], (), NO_TOPIC)
    found = [tuple(random.integers(3, 6, random.integers(1, 4)).tolist()) for _ in range(60)]
    groups = rescoring.groups(sentence, [], found)
    assert sorted(ids for group in groups for ids in group.candidates) == sorted(set(found))
    assert [g.candidates for g in groups] == [
        g.candidates for g in rescoring.groups(sentence, [], found[::-1])
    ]
