"""References with cases that do not belong, and batches with no reference."""

import itertools

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio import DubioWarning, Monitor
from dubio.monitor.ranking import rank_without_reference
from dubio.monitor.strays import p_values_beside_strays
from dubio.workflows.monitor import fitted_of
from tests.monitor.tables import SCORES, may_name_suspects, table

FEATURES = ["shape.classes", "shape.size.1", "image.brightness", "image.contrast", "image.detail_0"]
MANY = [*SCORES, "ent", "ica", "plm_10", "plm_20"]


def alike(size, seed):
    """Cases that lie close together, away from the ordinary ones."""
    found = table(size, seed, scores=MANY)
    found[MANY] = 0.4 + 0.1 * (found[MANY] - 0.4)
    return found.assign(bca=found["bca"] - 0.3, mor=found["mor"] + 0.3)


def cases(size, seed, *, shifted=False, scores=SCORES):
    """A shifted case has other images, and a model that is surer than usual."""
    shifts = dict.fromkeys(FEATURES[2:], 25) | {"eds": 15, "bca": -3, "qfr": -3} if shifted else {}
    return table(size, seed, scores=[*scores, *FEATURES], dice=True, **shifts)


@pytest.mark.parametrize(("size", "strays"), [(149, 2), (152, 8), (57, 3)])
def test_strays_are_named_and_do_not_hide_cases_like_them(size, strays, tmp_path):
    wrong = cases(strays, 1, shifted=True).assign(dice=0.2)
    with pytest.warns(DubioWarning, match="reference cases do not seem to belong") as caught:
        monitor = Monitor.fit(pd.concat([cases(size, 0), wrong]))
    assert all(name in str(caught[0].message) for name in wrong["case"])
    ordinary = cases(400, 3)
    of_clean = Monitor.fit(cases(size, 0)).check(ordinary)["flagged"].mean()
    monitor.save(tmp_path / "monitor.json")
    for each in (monitor, Monitor.load(tmp_path / "monitor.json")):
        assert each.check(cases(50, 2, shifted=True))["flagged"].all()
        assert each.check(ordinary)["flagged"].mean() <= of_clean + 0.02


@pytest.mark.parametrize(("size", "strays"), [(149, 2), (152, 8), (57, 3)])
def test_an_island_leaves_the_rate_of_ordinary_flags_as_it_was(size, strays):
    clean, ordinary = cases(size, 0, scores=MANY), cases(400, 3, scores=MANY)
    with pytest.warns(DubioWarning, match="reference cases do not seem to belong"):
        monitor = Monitor.fit(pd.concat([clean, cases(strays, 1, shifted=True, scores=MANY)]))
    of_clean = Monitor.fit(clean).check(ordinary)["flagged"].mean()
    assert monitor.check(ordinary)["flagged"].mean() == pytest.approx(of_clean, abs=0.02)


def test_strays_count_for_less_than_the_ordinary_cases_that_are_as_novel():
    ordinary, strays = np.arange(1.0, 17), np.array([50.0, 60, 70])
    found = p_values_beside_strays(np.array([80, 40, 15.5, 13.5, 0]), ordinary, strays)
    np.testing.assert_allclose(found, np.array([1, 1.5, 1 + 1, 1 + 3 + 2, 20]) / 20)


def test_interpolated_p_values_fall_between_neighbours_and_count_a_tie_in_full():
    ordinary, new = np.array([1.0, 2, 4, 12]), np.array([0, 1.5, 4, 6, 12, 13])
    found = p_values_beside_strays(new, ordinary, np.empty(0), interpolated=True)
    np.testing.assert_allclose(found, np.array([5, 3.5, 3, 1.75, 2, 1]) / 5)


@pytest.mark.parametrize("draw", ["uniform", "exponential", "standard_cauchy"])
def test_interpolation_keeps_the_rate_where_the_tail_does_not_thicken(draw):
    sample = getattr(np.random.default_rng(0), draw)
    flagged = [
        p_values_beside_strays(sample(size=100), np.sort(sample(size=36)), np.empty(0), interpolated=True)
        <= 0.05
        for _ in range(3000)
    ]
    assert 0.04 < np.mean(flagged) < 0.052  # whole counts give 1 / 37


def test_strays_that_are_alike_are_found_among_ordinary_cases_that_are_farther():
    """The six far cases are each odd in their own way. The seven strays are not as far, but all alike."""
    ways = itertools.product(("avg", "qfr", "eds"), (-20, 20))
    odd = [table(1, 10 + number, scores=MANY, **{name: shift}) for number, (name, shift) in enumerate(ways)]
    strays, new = alike(7, 1), alike(30, 2)
    with pytest.warns(DubioWarning, match="do not seem to belong"):
        monitor = Monitor.fit(pd.concat([table(160, scores=MANY), *odd, strays]))
    assert set(strays["case"]) <= set(fitted_of(monitor).suspects)
    assert len(fitted_of(monitor).left_out) == 7
    assert monitor.check(new)["flagged"].all()


def test_alike_cases_of_one_group_are_no_island():
    far = alike(4, 1).assign(group="one patient")
    with pytest.warns(DubioWarning, match="do not seem to belong"):
        assert not fitted_of(Monitor.fit(pd.concat([table(100, scores=MANY), far]))).left_out


@may_name_suspects
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_tail_of_a_few_scores_is_no_island(count):
    flagged = []
    for seed in range(8):
        monitor = Monitor.fit(table(500, seed, scores=SCORES[:count]))
        assert not fitted_of(monitor).left_out
        flagged.append(monitor.check(table(1000, 100 + seed, scores=SCORES[:count]))["flagged"].mean())
    assert np.mean(flagged) == pytest.approx(0.05, abs=0.012)


def test_rare_blank_cases_are_ordinary_in_a_table_that_does_not_say_which_are_empty():
    reference = table(300)
    reference.loc[:11, SCORES] = 0
    assert not fitted_of(Monitor.fit(reference)).suspects


def test_with_no_reference_a_confident_tenth_that_is_unlike_the_rest_comes_first():
    batch = pd.concat([cases(100, 0), cases(10, 1, shifted=True)], ignore_index=True)
    ranked = rank_without_reference(batch).cases
    assert dubio.auroc(batch["bca"], batch.index >= 100) < 0.1
    assert set(ranked["priority"].nlargest(10).index) == set(range(100, 110))
    assert ranked["reason"][100:].str.contains("the rest of the batch").all()
    assert ranked["p_value"].isna().all() and not ranked["flagged"].any()


def test_a_batch_too_small_to_have_a_bulk_is_ranked_by_doubt():
    batch = pd.concat([cases(17, 0), cases(2, 1, shifted=True)], ignore_index=True)
    ranked = rank_without_reference(batch).cases
    np.testing.assert_allclose(ranked["priority"], batch[["bca", "qfr"]].mean(axis=1))
    assert ranked["novelty"].isna().all()
