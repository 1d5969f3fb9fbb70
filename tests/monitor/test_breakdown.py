"""Drift for each site and day."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dubio.monitor.breakdown.drifting import break_down
from dubio.monitor.breakdown.many_tests import corrected, excess_p_value
from dubio.monitor.breakdown.subsets import Subset
from dubio.monitor.drift import DriftTest, batch_drift
from tests.refusals import refused

REFERENCE = np.linspace(0, 1, 199)
DAYS = ["2026-12-28", "2026-12-29", "2026-12-30"]


def drift(rows):
    return batch_drift([(rows["novelty"].to_numpy(), REFERENCE)], 1.0)


def cases(size, novelty=None, **values):
    """Spread evenly over the reference's range and none flagged, or all at one novelty. NaN is invalid."""
    novelty = np.linspace(0.1, 0.9, size) if novelty is None else np.full(size, float(novelty))
    status = np.where(np.isnan(novelty), "invalid", "ok")
    return pd.DataFrame({"novelty": novelty, "flagged": novelty > 0.95, "status": status, **values})


def trial(odd, size=12):
    """Three sites on three days. `odd` gives the novelty for some, as in {"C30": 2}."""
    cells = itertools.product("CBA", DAYS)
    return pd.concat([cases(size, odd.get(site + day[-2:]), site=site, date=day) for site, day in cells])


def by(table, *columns, **more):
    return break_down(table, columns or ["site", "date"], drift, 0.05, **more)


def test_one_site_that_fails_on_one_day_is_found_where_the_whole_batch_is_clear():
    table = trial({"C30": 2})
    found = by(table)
    assert not drift(table).drifted
    assert found.sentences == ["Site C on 2026-12-30 has drifted: 12 of 12 cases are flagged (p < 0.001)."]
    assert (list(found.drifted_rows), found.drifted, found.dated) == (
        ["site C on 2026-12-30"],
        True,
        ["date"],
    )
    assert [" ".join(each.values.values()) for each in found.subsets] == [
        *"ABC",
        *DAYS,
        *(f"{site} {day}" for site in "ABC" for day in DAYS),
    ]
    # All 12 pass the reference's 10th from the top, in one of two tests of 15 subsets.
    p_value = 15 * 2 * stats.betabinom.pmf(12, 12, 10, 190)
    assert found.subsets[-1] == Subset(
        {"site": "C", "date": DAYS[2]}, 12, 12, 0, pytest.approx(p_value, abs=0, rel=1e-6), True
    )


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        (["C28", "C29", "C30"], ["Site C"]),
        (["A30", "B30", "C30"], ["Date 2026-12-30"]),
        (["C29", "C30"], ["Site C on 2026-12-29", "Site C on 2026-12-30"]),
        (["C28", "C29", "C30", "A28"], ["Site C", "Site A on 2026-12-28"]),
    ],
)
def test_each_fault_is_told_once(odd, named):
    found = by(trial(dict.fromkeys(odd, 2)))
    assert [sentence.split(" has drifted")[0] for sentence in found.sentences] == named


def test_a_day_that_is_far_worse_than_its_drifted_site_comes_first():
    assert by(trial({"C28": 0.94, "C29": 0.94, "C30": 2})).sentences == [
        "Site C on 2026-12-30 has drifted: 12 of 12 cases are flagged (p < 0.001).",
        "Site C has drifted: 12 of 36 cases are flagged (p < 0.001).",
    ]


def test_only_the_worst_few_get_a_sentence():
    table = pd.concat([cases(20 - number, 2, site=number) for number in range(8)])
    assert by(table, "site").sentences[2:] == [
        "Site 2 has drifted: 18 of 18 cases are flagged (p < 0.001).",
        "Also drifted: site 3, site 4, site 5 and 2 more.",
    ]


def test_no_drift():
    found = by(trial({}))
    assert found.sentences == [
        "None of the 15 values and pairs of values of site and date shows clear drift."
    ]
    assert (found.drifted_rows, found.drifted) == ({}, False)
    assert by(trial({})[:0]).subsets == []


def test_tiny_subsets_cost_no_power_and_are_not_called_clear():
    few = cases(3, 2, site="few")
    found = by(pd.concat([few, *(cases(1, site=f"s{n}") for n in range(100))]), "site")
    assert found.subsets[0].p_value == pytest.approx(2 * (10 * 11 * 12) / (200 * 201 * 202))
    assert [each.testable for each in found.subsets] == [True] + 100 * [False]

    assert by(
        pd.concat([cases(9, site="A"), cases(9, site="B"), cases(1, 2, site="")]), "site"
    ).sentences == [
        "None of the 2 values of site that could be tested shows clear drift.",
        "There are too few cases, here or in the reference, to test site (empty) (1 of 1 flagged).",
    ]


def test_cases_that_could_not_be_scored():
    found = by(trial({"C30": np.nan}))
    assert found.sentences == [
        "Site C on 2026-12-30 has drifted: 12 of 12 cases could not be scored (p < 0.001)."
    ]
    last = found.subsets[-1]
    assert (last.cases, last.flagged, last.invalid, last.often_invalid) == (0, 0, 12, True)

    lone = pd.concat([trial({}, 4), cases(1, np.nan, site="D", date=DAYS[0])])
    assert by(lone).sentences[1] == "No case could be scored for site D (1 case)."
    assert not by(pd.concat([trial({}), trial({}, 3).assign(status="invalid")])).drifted


def test_sites_with_no_valid_case_have_drifted_though_the_rest_is_hardly_better():
    lost = [cases(size, np.nan, site=site) for site, size in zip("ABCD", (9, 10, 5, 4), strict=True)]
    found = by(pd.concat([cases(1, site="A"), *lost]), "site")
    assert [each.drifted for each in found.subsets] == [False, True, True, False]
    assert found.sentences[0] == "Site B has drifted: 10 of 10 cases could not be scored (p < 0.001)."
    assert by(cases(10, np.nan, site="A"), "site").drifted


def test_any_drift_function_will_do_and_nothing_need_be_flagged():
    table = trial({}).drop(columns="novelty")

    def other(rows):
        return DriftTest(0.002 if set(rows["site"]) == {"B"} else 0.5, False, "", 0.0)

    found = break_down(table, ["site"], other, 0.05)
    assert [each.p_value for each in found.subsets] == pytest.approx([1, 0.006, 1])
    assert found.sentences == [
        "Site B has drifted: its 36 cases stand out together, though none is flagged (p = 0.006)."
    ]


def test_a_value_can_neither_steer_nor_fill_a_terminal():
    site = "\x1b[2J" + 500 * "x"
    found = by(pd.concat([cases(9, 2, site=site), cases(9, site="B")]), "site")
    assert found.subsets[0].values == {"site": site}
    assert found.sentences[0].startswith("Site '\\x1b[2Jxxx")
    assert len(found.sentences[0]) < 130


def test_too_many_values_are_refused_before_any_test():
    numbers = np.arange(22_500)
    table = cases(len(numbers), case=numbers, one=numbers // 150, other=numbers % 150)
    with refused("'case' has 2,001 different values, and the limit for --by is 2,000. Name a column"):
        break_down(table[:2001], ["case"], None, 0.05)
    with refused("22,800 different values and pairs of values, and the limit for --by is 20,000"):
        break_down(table, ["one", "other"], None, 0.05)


def test_the_count_of_invalid_cases_is_fishers_test():
    for hits, size, all_hits, total in [(0, 5, 3, 20), (2, 5, 3, 20), (9, 10, 19, 20), (60, 900, 999, 10**5)]:
        expected = stats.hypergeom.sf(hits - 1, total, all_hits, size)
        assert excess_p_value(hits, size, all_hits, total) == pytest.approx(expected, rel=1e-6, abs=0)


def test_holm_counts_only_the_tests_that_could_reach_their_share():
    # Four could reach 0.01 / 3, so each gets a quarter, and only three could reach that.
    p_values, is_counted = corrected(
        np.array([0.004, 0.001, 0.005, 0.003, 0.6]), np.array([0, 0, 0.002, 0.003, 0.5]), 0.01
    )
    assert is_counted.tolist() == [True, True, True, False, False]
    assert p_values == pytest.approx([0.008, 0.003, 0.008, 0.012, 1])


def test_ties_are_ranked_as_in_mann_and_whitneys_test():
    reference, novelty = np.repeat(np.arange(10.0), 10), np.array([5.0, 6, 7, 7, 8, 8, 8, 9])
    expected = stats.mannwhitneyu(novelty, reference, alternative="greater", method="asymptotic").pvalue
    assert batch_drift([(novelty, reference)], 1.0).p_value == pytest.approx(2 * expected)
