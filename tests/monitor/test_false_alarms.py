import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dubio import InputError, Monitor
from dubio.errors import DubioWarning
from dubio.monitor.drift import batch_drift
from dubio.monitor.gaussian import fit_gaussian, held_out_novelty
from tests.monitor.tables import SCORES, may_name_suspects, table

RISE = np.array([8.0, 0, 0])


def leverage(case, others):
    away, scatter = case - others.mean(axis=0), np.cov(others.T, bias=True) * len(others)
    shrunk = scatter + 0.1 * np.diag(np.diag(scatter))
    rises = 1 / len(others) + np.maximum(away, 0) ** 2 / np.diag(scatter)
    return 1 / len(others) + away @ np.linalg.solve(shrunk, away) + RISE @ rises


@pytest.mark.parametrize("groups", [np.arange(15), np.array([0, 1, 1, 2, 2, 2, 0, 3, 4, 4, 4, 4, 5, 6, 6])])
def test_held_out_novelty_is_that_of_refitting(groups):
    values = np.random.default_rng(0).lognormal(size=(15, 3))
    fitted = fit_gaussian(values, 0.1, RISE)
    refitted = [
        15 * leverage(case, values[groups != group]) for case, group in zip(values, groups, strict=True)
    ]
    np.testing.assert_allclose(held_out_novelty(values, groups, fitted, 0.1), refitted)
    np.testing.assert_allclose(fitted.novelty(values[:1] + 1), 15 * leverage(values[0] + 1, values))


@given(st.integers(0, 10**6))
def test_adding_a_case_never_raises_a_leverage(seed):
    case, *others = np.random.default_rng(seed).standard_cauchy((8, 3))
    assert leverage(case, np.array(others)) <= leverage(case, np.array(others[:-1]))


@may_name_suspects
@pytest.mark.parametrize("kind", ["heavy tails", "ties", "nearly constant"])
def test_of_any_cases_at_most_a_share_alpha_stands_out_from_the_rest(kind):
    """The guarantee with no sampling error: it holds for every set of cases, so for any distribution."""
    rng = np.random.default_rng(1)
    values = {
        "heavy tails": rng.standard_cauchy((21, 6)),
        "ties": rng.integers(2, size=(21, 6)),
        "nearly constant": np.eye(21, 6),
    }[kind]
    cases = pd.DataFrame(values, columns=SCORES)
    p_values = [Monitor.fit(cases.drop(i)).check(cases.loc[[i]])["p_value"].iloc[0] for i in range(21)]
    assert (np.sort(p_values) >= np.arange(1, 22) / 21 - 1e-12).all()


@may_name_suspects
@pytest.mark.parametrize(("size", "repeats"), [(20, 150), (60, 60), (500, 20)])
def test_the_flagged_share_is_close_to_alpha_and_not_above(size, repeats):
    new = [table(300, 1000 + seed) for seed in range(repeats)]
    shares = [Monitor.fit(table(size, seed)).check(new[seed])["flagged"].mean() for seed in range(repeats)]
    assert 0.025 < np.mean(shares) < 0.05 + 2 * stats.sem(shares)


def test_the_mixture_is_calibrated_on_held_out_cases():
    monitors = (Monitor.fit(table(20, seed), method="gmm") for seed in range(12))
    assert np.mean([each.check(table(100, 99))["flagged"].mean() for each in monitors]) < 0.08


def test_nineteen_cases_can_flag_at_five_percent_and_eighteen_say_what_they_need():
    far = table(3, 1, eds=30)
    assert Monitor.fit(table(19)).check(far)["flagged"].all()
    with pytest.warns(DubioWarning, match="needs 19 reference cases, and there are 18.*alpha 0.0527"):
        checked = Monitor.fit(table(18)).check(far)
    assert not checked["flagged"].any()
    assert checked["priority"].notna().all()
    assert [Monitor.cases_needed(alpha) for alpha in (0.5, 0.1, 0.03, 0.01, 1 / 49)] == [1, 9, 33, 99, 48]


def videos(count, frames, seed):
    scenes = table(count, seed)[SCORES].to_numpy().repeat(frames, axis=0)
    cases = table(count * frames, seed + 500)
    cases[SCORES] = scenes + 0.1 * (cases[SCORES] - 0.4)
    return cases.assign(video=[f"v{number // frames}" for number in range(len(cases))])


@may_name_suspects
def test_groups_restore_the_rate_for_correlated_cases():
    def share(groups):
        monitors = [Monitor.fit(videos(8, 10, seed), groups=groups) for seed in range(15)]
        return np.mean([each.check(videos(200, 1, 99))["flagged"].mean() for each in monitors])

    assert share("video") < 0.06
    assert share(None) > 0.12


def test_every_way_of_giving_groups_agrees(tmp_path):
    reference, new = videos(8, 3, 0), table(30, 1)
    listing = reference[["case", "video"]].rename(columns={"video": "group"})[::-1]
    listing.to_csv(tmp_path / "groups.csv", index=False)
    by_case = listing.set_index("case")["group"]
    expected = Monitor.fit(reference.rename(columns={"video": "group"})).check(new)["p_value"]
    assert not Monitor.fit(reference).check(new)["p_value"].equals(expected)
    column = reference["video"]
    for groups in (
        "video",
        list(column),
        column,
        column[::-1],
        listing,
        by_case,
        dict(by_case),
        tmp_path / "groups.csv",
    ):
        assert Monitor.fit(reference, groups=groups).check(new)["p_value"].equals(expected)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"case_0_000": 1}, "no group for 19 of 20"),
        (["a"] * 20, "none can be held out"),
        ([1, 2], "does not fit the table's 20 rows"),
        ("patient", "no column patient"),
    ],
)
def test_unusable_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        Monitor.fit(table(20), groups=groups)


def test_drift_sees_a_slight_shift_of_all_and_a_strong_shift_of_some():
    monitor = Monitor.fit(table(300))
    some = pd.concat([table(170, 1), table(30, 2, eds=9)])
    drifts = [monitor.drift(monitor.check(batch)) for batch in (table(200, 1), table(200, 1, eds=1.2), some)]
    assert [drift.drifted for drift in drifts] == [False, True, True]
    assert "no clear sign" in drifts[0].sentence


def test_drift_is_rare_without_a_shift_however_large_the_batch():
    monitors = [Monitor.fit(table(25, seed)) for seed in range(60)]
    assert sum(monitor.drift(monitor.check(table(500, 99))).drifted for monitor in monitors) <= 2


@pytest.mark.parametrize("far", [0, 12])
def test_drift_is_the_smaller_of_two_known_tests(far):
    rng = np.random.default_rng(0)
    held_out, new = np.sort(rng.normal(size=99).round(1)), rng.normal(0.3 * (not far), size=40).round(1)
    new[:far] = 9
    ranks = stats.mannwhitneyu(new, held_out, alternative="greater").pvalue
    tail = stats.betabinom.sf((new > held_out[-5]).sum() - 1, 40, 5, 95)
    assert (tail < ranks) == bool(far)
    assert batch_drift([(new, held_out)], 1.0).p_value == pytest.approx(2 * min(ranks, tail))
