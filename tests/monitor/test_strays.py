"""References with cases that do not belong, and batches with no reference."""

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio import DubioWarning, Monitor
from dubio.monitor.ranking import rank_without_reference
from dubio.monitor.strays import p_values_beside_strays
from tests.monitor.tables import SCORES, table

FEATURES = ["shape.classes", "shape.size.1", "image.brightness", "image.contrast", "image.detail_0"]


def cases(size, seed, *, shifted=False):
    """A shifted case has other images, and a model that is surer than usual."""
    shifts = dict.fromkeys(FEATURES[2:], 25) | {"eds": 15, "bca": -3, "qfr": -3} if shifted else {}
    return table(size, seed, scores=[*SCORES, *FEATURES], dice=True, **shifts)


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
        assert each.check(ordinary)["flagged"].mean() == pytest.approx(of_clean, abs=0.02)


def test_strays_count_for_no_more_than_the_ordinary_cases_that_are_as_novel_and_a_half():
    ordinary, strays = np.arange(1.0, 17), np.array([50.0, 60, 70])
    found = p_values_beside_strays(np.array([80, 40, 15.5, 13.5, 0]), ordinary, strays)
    np.testing.assert_allclose(found, np.array([1, 1.5, 1 + 1 + 1.5, 1 + 3 + 3, 20]) / 20)


def test_with_no_reference_a_confident_tenth_that_is_unlike_the_rest_comes_first():
    batch = pd.concat([cases(100, 0), cases(10, 1, shifted=True)], ignore_index=True)
    ranked = rank_without_reference(batch)
    assert dubio.auroc(batch["bca"], batch.index >= 100) < 0.1
    assert set(ranked["priority"].nlargest(10).index) == set(range(100, 110))
    assert ranked["reason"][100:].str.contains("the rest of the batch").all()
    assert ranked["p_value"].isna().all() and not ranked["flagged"].any()


def test_a_batch_too_small_to_have_a_bulk_is_ranked_by_doubt():
    batch = pd.concat([cases(17, 0), cases(2, 1, shifted=True)], ignore_index=True)
    ranked = rank_without_reference(batch)
    np.testing.assert_allclose(ranked["priority"], batch[["bca", "qfr"]].mean(axis=1))
    assert ranked["novelty"].isna().all()
