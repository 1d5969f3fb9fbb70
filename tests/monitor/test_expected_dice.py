import numpy as np
import pandas as pd
import pytest

from dubio import Monitor
from dubio.errors import DubioWarning
from tests.monitor.tables import table

COLUMNS = ["expected_dice_low", "expected_dice", "expected_dice_high"]


@pytest.mark.parametrize(("size", "alpha"), [(25, 0.1), (100, 0.05), (1500, 0.2)])
def test_intervals_cover_and_use_the_scores(size, alpha):
    new, covered = table(400, 999, dice=True), []
    for seed in range(2 if size > 1000 else 20):
        checked = (
            Monitor.fit(table(size, seed, dice=True))
            .check(new, alpha=alpha)
            .assign(dice=new["dice"])
            .dropna()
        )
        low, expected, high = checked[COLUMNS].to_numpy().T
        assert (np.diff([0 * low, low, expected, high, 0 * low + 1], axis=0) >= 0).all()
        assert np.abs(expected - checked["dice"]).mean() < 0.7 * new["dice"].std()
        covered.append(checked["dice"].between(low, high).mean())
    assert 1 - alpha - 0.025 < np.mean(covered) < 1 - alpha + 0.08


def test_flagged_cases_get_no_estimate():
    checked = Monitor.fit(table(40, dice=True)).check(pd.concat([table(10, 1), table(5, 2, eds=20)]))
    assert checked["flagged"].sum() >= 5
    assert checked[COLUMNS].isna().eq(checked["flagged"], axis=0).all(axis=None)


def test_truth_for_part_of_the_reference_gives_what_it_can():
    reference = table(40, dice=True)
    checked = Monitor.fit(reference.assign(dice=reference["dice"][:12])).check(table(5, 1)).dropna()
    assert (checked["expected_dice_high"] - checked["expected_dice_low"]).eq(1).all()
    assert checked["expected_dice"].between(0.6, 0.95).all()
    with pytest.warns(DubioWarning, match="Only 4 reference cases have truth"):
        monitor = Monitor.fit(reference.assign(dice=reference["dice"][:4]))
    assert "expected_dice" not in monitor.check(table(5, 1))


@pytest.mark.parametrize("dice", [0.0, 0.8, 1.0])
def test_a_constant_dice_lies_inside_its_interval(dice):
    checked = Monitor.fit(table(30).assign(dice=dice)).check(table(20, 1)).dropna()
    assert (checked["expected_dice_low"] <= dice).all()
    assert (checked["expected_dice_high"] >= dice).all()
    np.testing.assert_allclose(checked[COLUMNS], dice, atol=1e-6)
