"""The counting behind the promise, apart from any monitor."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from dubio.monitor.signoff.scoring import cross_fitted_scores
from dubio.monitor.signoff.selection import Examples
from tests.signoff.cohorts import share_bad


def test_p_values_by_hand():
    scores = np.arange(1.0, 10)
    examples = Examples(scores, np.isin(scores, [3, 7]), np.arange(9), np.ones(9, bool))
    # Three good cases lie between the bad ones, so each is a quarter of the way. A tie counts in full.
    counts = {0.5: 1, 2.5: 1, 3: 2, 3.5: 1.25, 5.5: 1.75, 6.5: 2, 7.5: 2 + 1 / 3, 10: 3}
    assert examples.p_values(np.array(list(counts))) == pytest.approx(np.array(list(counts.values())) / 10)


@pytest.mark.parametrize(("bad", "count"), [([], 2), ([0, 1], 2 + 8 / 4), ([0, 2], 2 + 6 / 4)])
def test_a_new_bad_case_counts_for_as_many_as_fail_together(bad, count):
    examples = Examples(np.arange(10.0), np.isin(np.arange(10), bad), np.arange(10) // 2, np.ones(10, bool))
    assert examples.p_values(np.array([-1, 20.0])) == pytest.approx([2 / 12, count / 12])


def test_one_large_group_counts_by_its_share_of_the_cases():
    examples = Examples(
        np.arange(8.0), np.zeros(8, bool), np.array([0, 0, 0, 0, 1, 2, 3, 4]), np.ones(8, bool)
    )
    assert examples.p_values(np.zeros(1)) == pytest.approx(2.5 / 10.5)


def hundred(*bad):
    return Examples(np.arange(100.0), np.isin(np.arange(100), bad), np.arange(100), np.ones(100, bool))


@given(st.lists(st.floats(0, 100), min_size=30, max_size=60), st.sampled_from([0.0517, 0.213]))
def test_the_rule_for_a_full_batch_is_scipys(scores, risk):
    examples, scores = hundred(20, *range(60, 100, 2)), np.array(scores)
    expected = false_discovery_control(examples.p_values(scores)) <= risk
    assert list(examples.accepted(scores, risk, len(scores))) == list(expected)


def test_a_lone_case_passes_only_where_few_like_it_are_bad():
    """Its p-value is under 0.05 both times, but the first reference has 2 bad cases among its safest 10."""
    assert not hundred(2, 5, *range(10, 100)).accepted(np.array([7.5]), 0.05, 1)
    assert hundred(2, 5, *range(90, 100)).accepted(np.array([80.5]), 0.05, 1)
    assert hundred(2, 5, *range(90, 100)).accepted(np.array([7.5]), 0.05, 1)


CHANCES = {
    "telling": lambda score: score**3,
    "useless": lambda score: 0.08 + 0 * score,
    "backwards": lambda score: 0.14 * (1 - score),
    "sure and wrong": lambda score: 1.0 * ((score < 0.04) | (score > 0.7)),
    "in clusters": lambda score: 1.0 * ((score > 0.7) & (score * 15 % 1 < 0.3)),
}


@pytest.mark.parametrize(("groups", "size"), [(20, 1), (50, 1), (50, 4)])
@pytest.mark.parametrize("name", CHANCES)
def test_the_risk_holds_whatever_the_score_is_worth(name, groups, size):
    rng, shares = np.random.default_rng(0), []
    for _ in range(150):
        scores = rng.random(groups + 60)
        bad = np.repeat(rng.random(len(scores)) < CHANCES[name](scores), size)
        scores, cut = np.repeat(scores, size) + 1e-4 * rng.random(len(bad)), groups * size
        examples = Examples(scores[:cut], bad[:cut], np.arange(cut) // size, np.ones(cut, bool))
        shares.append(share_bad(examples.accepted(scores[cut:], 0.05, 60), bad[cut:]))
    assert np.mean(shares) <= 0.05 + np.std(shares) / np.sqrt(len(shares))


def test_no_case_is_scored_by_a_regression_that_saw_its_group():
    rng, groups = np.random.default_rng(0), np.arange(60) // 2
    signs, target = rng.normal(size=(60, 4)), rng.normal(size=60)
    before, *_ = cross_fitted_scores(signs, signs[:1], [0], target, groups)
    after, *_ = cross_fitted_scores(signs, signs[:1], [0], np.where(groups == 7, 9, target), groups)
    assert list(before[groups == 7]) == list(after[groups == 7])
    assert (before != after).mean() > 0.8
