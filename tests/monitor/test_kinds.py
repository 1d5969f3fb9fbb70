"""One monitor of several kinds of evidence, and cases that have only some."""

import itertools
import logging

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.spatial.distance import cdist

import dubio
from benchmarks.simulated import OF_IMAGE, simulated
from dubio import DubioWarning, InputError, Monitor
from dubio.monitor.drift import _effect_in_tail
from dubio.monitor.wide import fit_wide
from dubio.table.evidence import KINDS
from dubio.table.score_columns import of_kinds
from tests.monitor.tables import SCORES, may_name_suspects, table

pytestmark = may_name_suspects
SUBSETS = [kinds for count in range(1, 5) for kinds in itertools.combinations(KINDS, count)]


def cases(size, seed, empty=0.03):
    return simulated(np.random.default_rng(seed), size, empty)


@pytest.fixture(scope="module")
def monitor():
    return Monitor.fit(cases(60, 0))


@pytest.mark.parametrize("shape", [(40, 6), (8, 30)], ids=["tall", "wide"])
def test_the_distance_is_the_shrunk_mahalanobis_one(shape):
    rng = np.random.default_rng(0)
    values, new = rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2), rng.normal(size=(3, shape[1]))
    z = (new - values.mean(axis=0)) / values.std(axis=0)
    shrunk = np.corrcoef(values.T) + 0.1 * np.eye(shape[1])
    expected = 1 + (z * np.linalg.solve(shrunk, z.T).T).sum(axis=1)
    np.testing.assert_allclose(fit_wide(values, 0.1, 0.0).novelty(new), expected, rtol=1e-6)


def test_gaps_are_scipys_mahalanobis_distances_and_exactly_0_between_equal_cases():
    values = np.random.default_rng(0).normal(size=(40, 6))
    z = values / values.std(axis=0)
    precision = np.linalg.inv(np.corrcoef(values.T) + 0.1 * np.eye(6))
    gaps = fit_wide(values, 0.1, 0.0).gaps(values[:3], values)
    np.testing.assert_allclose(gaps, cdist(z[:3], z, "mahalanobis", VI=precision) ** 2, rtol=1e-6)
    assert not gaps.diagonal().any()


@pytest.mark.parametrize("kinds", SUBSETS, ids="+".join)
def test_explain_sums_to_novelty_less_the_baseline(monitor, kinds):
    new = of_kinds(cases(30, 1, empty=0.2), kinds)
    np.testing.assert_allclose(
        monitor.explain(new).sum(axis=1) + monitor.baseline, monitor.check(new)["novelty"], atol=1e-6
    )


def test_a_shift_of_the_image_alone_is_flagged_and_laid_to_the_image(monitor):
    new = cases(20, 1, empty=0)
    new[OF_IMAGE] += 12
    checked = monitor.check(new)
    assert checked["flagged"].all()
    assert checked["p_value_image"].max() <= 0.05 < checked["p_value_map"].median()
    assert set(monitor.explain(new).idxmax(axis=1)) <= set(OF_IMAGE)


def test_each_case_is_judged_on_what_it_has_whatever_the_others_have(monitor, caplog):
    whole = cases(6, 1)
    parts = [whole[:2], of_kinds(whole[2:4], ["map"]), of_kinds(whole[4:], ["shape", "image"])]
    with caplog.at_level(logging.INFO, "dubio"):
        mixed = monitor.check(pd.concat(parts))
    assert_frame_equal(mixed, pd.concat(map(monitor.check, parts)))
    assert list(mixed["judged_on"][::2]) == [
        "map shape tone texture fit embedding",
        "map",
        "shape tone texture fit",
    ]
    assert list(mixed["p_value"][2:4]) == list(monitor.check(whole)["p_value_map"][2:4])
    assert mixed["p_value_image"][2:4].isna().all()
    assert "There is no image evidence for 2 cases" in caplog.text


def test_a_monitor_says_which_evidence_it_cannot_use(caplog):
    with caplog.at_level(logging.INFO, "dubio"):
        checked = Monitor.fit(cases(30, 0), evidence="map,shape").check(cases(2, 1))
    assert "The monitor has no image evidence" in caplog.text
    assert set(checked["judged_on"]) == {"map shape"}


def test_cases_with_none_of_the_monitors_evidence_are_refused():
    with pytest.raises(InputError, match="only map evidence, and the monitor only image"):
        Monitor.fit(cases(30, 0), evidence="image").check(of_kinds(cases(2, 1), ["map"]))


def test_a_kind_that_few_reference_cases_have_is_left_out():
    reference = pd.concat([cases(5, 0), of_kinds(cases(40, 1), ["map"])], ignore_index=True)
    with pytest.warns(DubioWarning, match="Only 5 of the reference's 45 cases"):
        assert Monitor.fit(reference).size == 45


def test_the_mixture_reads_the_map_alone():
    reference, new = cases(30, 0), cases(5, 1)
    both = (Monitor.fit(each, method="gmm").check(new) for each in (reference, of_kinds(reference, ["map"])))
    assert_frame_equal(*both)


@pytest.mark.parametrize(("size", "repeats"), [(20, 30), (60, 15)])
def test_false_alarms_stay_within_alpha_for_each_kind_and_for_all(size, repeats):
    """benchmarks/monitor_promises.py measures every subset, more closely."""
    checked = (Monitor.fit(cases(size, seed)).check(cases(150, 1000 + seed)) for seed in range(repeats))
    shares = pd.DataFrame([(each.filter(like="p_value") <= 0.05).mean() for each in checked])
    assert shares.shape[1] == 5
    assert (shares.mean() < 0.05 + 2 * stats.sem(shares)).all()
    assert (shares.mean() > 0.015).all()


def test_drift_is_seen_in_a_batch_whose_cases_have_different_kinds(monitor):
    with_images, bare = cases(30, 1), of_kinds(cases(30, 2), ["map"])
    assert not monitor.drift(monitor.check(pd.concat([with_images, bare]))).drifted
    with_images[OF_IMAGE] += 5
    assert monitor.drift(monitor.check(pd.concat([with_images, bare]))).drifted


def test_drift_refuses_cases_that_were_judged_on_evidence_that_the_monitor_lacks(monitor):
    checked = monitor.check(cases(4, 1))
    with pytest.raises(InputError, match="Another monitor checked"):
        Monitor.fit(table(20)).drift(checked)
    for blank in ("", np.nan):  # or these cases would silently not count
        with pytest.raises(InputError, match="Another monitor checked"):
            monitor.drift(checked.assign(judged_on=["map", "map", blank, blank]))


def test_results_depend_on_neither_the_order_of_rows_nor_of_columns(monitor):
    new = cases(10, 1)
    named = cases(60, 0).assign(case=[f"c{number:02}" for number in range(60)])
    shuffled = Monitor.fit(named.sample(frac=1, random_state=0))
    assert_frame_equal(shuffled.check(new.iloc[:, ::-1]), Monitor.fit(named).check(new))


def test_cases_whose_aspects_no_reference_case_has_together_get_no_flag_and_no_drift():
    reference = pd.concat([of_kinds(cases(30, 0), ["map"]), of_kinds(cases(30, 1), ["image"])])
    new = cases(5, 2).assign(case=list("abcde"))
    with pytest.warns(DubioWarning, match="there are 0"):
        reviewed = dubio.review(new, monitor=Monitor.fit(reference))
    assert list(reviewed["p_value"]) == [1] * 5


def test_one_pixel_over_a_threshold_is_no_great_novelty():
    scores = [*SCORES, "ata_0.7"]
    reference, new = table(60, scores=scores).assign(**{"ata_0.7": 0.0}), table(1, 1, scores=scores)
    without, with_it = (Monitor.fit(reference).check(new.assign(**{"ata_0.7": peak})) for peak in (0.0, 0.7))
    assert (with_it["novelty"] - without["novelty"]).item() == pytest.approx(
        0.7**2 / (0.1**2 + 0.1 * 0.01**2)
    )


def test_the_priority_learns_from_truth_which_score_tells_of_errors():
    def with_errors(size, seed):
        some = table(size, seed)
        return some.assign(dice=np.clip(1.6 - 2 * some["eds"], 0, 1))

    reference, new = with_errors(100, 0), with_errors(300, 1)
    without, with_truth = (
        dubio.eaurc(Monitor.fit(each).check(new)["priority"], 1 - new["dice"])
        for each in (reference.drop(columns="dice"), reference)
    )
    assert with_truth < 0.6 * without


def test_groups_count_for_less_in_the_tail_by_the_normal_copula():
    pair = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    both = pair.cdf(stats.norm.ppf([0.1, 0.1]))
    of_ranks = 1 + 6 / np.pi * np.arcsin(0.8 / 2)
    assert _effect_in_tail(of_ranks, 2, 0.1) == pytest.approx(1 + (both - 0.01) / 0.09, abs=1e-3)
