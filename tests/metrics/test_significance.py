import math

import numpy as np
import pytest
from scipy import stats

from flax_topicmt.metrics import bootstrap, habits
from flax_topicmt.metrics.agreement import agreement, sign_test


def compare_means(*samples):
    systems = [np.stack([sample, np.ones_like(sample)], axis=1) for sample in samples]
    return bootstrap.compare(systems, lambda totals: totals[0] / totals[1])


def test_the_bootstrap_of_a_mean_agrees_with_the_paired_t_test():
    random = np.random.default_rng(0)
    base, noise = random.normal(50, 20, 500), random.normal(0, 2, 500)
    other = base + noise - noise.mean() + 0.15
    _, estimate = compare_means(base, other)
    oracle = stats.ttest_rel(other, base)
    assert estimate.p == pytest.approx(oracle.pvalue, abs=0.03)
    assert estimate.gain_interval == pytest.approx(tuple(oracle.confidence_interval()), abs=0.03)
    assert estimate.margin == pytest.approx(1.96 * stats.sem(other), rel=0.1)
    assert compare_means(other, base)[1].p == estimate.p


def test_a_copy_of_the_baseline_is_not_significant():
    sample = np.arange(20.0)
    assert compare_means(sample, sample.copy())[1].p == 1


def test_the_sign_test_is_exact_and_two_sided():
    assert sign_test(8, 2) == pytest.approx(2 * sum(math.comb(10, k) for k in range(3)) / 2**10)
    assert sign_test(0, 0) == 1


def test_kappa_on_a_worked_example():
    # Pairs agree on 1, 1/3 and 1 of each sentence; a and b are 5 and 4 of the 9 answers.
    found = agreement(["aaa", "aab", "bbb", "a"])
    assert (found.observed, found.sentences) == (pytest.approx(7 / 9), 3)
    assert found.kappa == pytest.approx((7 / 9 - 41 / 81) / (1 - 41 / 81))


def test_agreement_is_undefined_without_overlap_or_variety():
    assert agreement(["a", "b"]) is None
    assert agreement(["aa", "aa"]).kappa is None


@pytest.mark.parametrize(
    ("first", "second", "case", "tokenisation"),
    [
        ("It is late.", "We are late.", False, False),
        ("It is late.", "it is late.", True, False),
        ("it is late .", "it is late.", False, True),
        ("もう 遅い 。", "もう遅い。", False, True),
        ("It is late .", "", False, False),
    ],
)
def test_habits(first, second, case, tokenisation):
    assert habits.differ_in_case([first], [second]) == case
    assert habits.differ_in_tokenisation([first], [second]) == tokenisation
