"""The plots and tables of a breakdown, before any browser."""

from datetime import date, timedelta

import pytest

from dubio.monitor.breakdown.drifting import Breakdown
from dubio.monitor.breakdown.subsets import Subset
from dubio.report.breakdown import breakdown_parts, sections_of
from dubio.report.time_axis import TimeAxis

YEAR = [(date(2026, 1, 1) + timedelta(days)).isoformat() for days in range(365)]


def subset(flagged=0, *, cases=20, invalid=0, p_value=1.0, **values):
    return Subset(values, cases, flagged, invalid, p_value, p_value <= 0.01)


def breakdown(subsets):
    return Breakdown(["site", "date"], ["date"], 0.05, subsets, [])


def test_dates_lie_on_a_true_axis_and_a_day_of_invalid_cases_has_only_a_bar():
    subsets = [
        subset(8, date="2026-03-11", invalid=2, p_value=0.002),
        subset(date="", cases=3, invalid=1),
        subset(2, date="2026-03-01"),
        subset(date="2026-03-02", cases=0, invalid=4),
    ]
    [section] = sections_of(breakdown(subsets), 1000)
    points = section.plots[0].points
    assert [(each.x, each.y, each.bar) for each in points] == [(3, 75, 0), (12.4, None, 100), (97, 0, 50)]
    assert section.frame.lines(points) == ["3,75", "97,0"]
    assert section.remarks == ["Not plotted: 4 cases with no date."]
    assert [row.values["date"] for row in section.rows] == ["2026-03-01", "2026-03-02", "2026-03-11", ""]
    dialog = breakdown_parts(breakdown(subsets), can_flag=True).dialog
    assert '<path class="chance" d="M0 87.5H100"/>' in dialog
    assert '<svg x="97.0%" y="0.0%"><path class="drifted"' in dialog


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["2026-12-30"], ["2026-12-30"]),
        (["2026-12"], ["2026-12"]),
        (["2026-12-30", "2027-01-01"], ["2026-12-30", "2026-12-31", "2027-01-01"]),
        (["2026-11", "2027-01"], ["2026-11", "2026-12", "2027-01"]),
        (["2026-01-15", "2026-04-20"], ["2026-02", "2026-03", "2026-04"]),
        (["2015-06-02", "2026-12-30"], ["2016-01", "2018-01", "2020-01", "2022-01", "2024-01", "2026-01"]),
    ],
)
def test_ticks_are_whole_days_months_or_years(values, labels):
    assert [label for _, label in TimeAxis.over(values).ticks()] == labels


def test_a_year_is_pooled_by_week_and_its_last_day_makes_no_spike():
    subsets = [subset(20 * (day == YEAR[-1]), date=day) for day in YEAR]
    [section] = sections_of(breakdown(subsets), 1000)
    [line] = section.frame.lines(section.plots[0].points)
    heights = [corner.split(",")[1] for corner in line.split()]
    assert heights == ["100"] * 51 + ["87.5"]


def test_drifted_sites_lead_the_panels_and_keep_theirs_when_room_is_short():
    p_values = {"site 10": 0.5, "site 2": 0.6, "": 0.7, "one day": 0.001, "whole": 1.0}
    pairs = [subset(site=site, date=YEAR[0], p_value=p_value) for site, p_value in p_values.items()]
    found = breakdown([*pairs, subset(site="whole", p_value=0.001)])
    plots = sections_of(found, 1000)[1].plots
    assert [plot.value for plot in plots] == ["whole", "one day", "site 2", "site 10", ""]
    short = sections_of(found, 40)[1]
    assert [plot.value for plot in short.plots] == ["whole", "one day"]
    assert short.remarks[0].startswith("Only the 2 of 5 panels")


def test_past_its_size_it_keeps_what_has_drifted_and_says_what_is_left_out(monkeypatch):
    monkeypatch.setattr("dubio.report.breakdown.BREAKDOWN_BYTES", 60_000)
    subsets = [subset(site=f"site {number}") for number in range(400)] + [subset(site="last", p_value=0.0)]
    parts = breakdown_parts(breakdown(subsets), can_flag=True)
    assert parts.size <= 60_000
    assert "only the 125 of 401 rows" in parts.dialog and "<bdi>last</bdi>" in parts.dialog


def test_a_column_with_no_date_at_all_has_a_table_and_no_plot():
    parts = breakdown_parts(breakdown([subset(date="")]), can_flag=False)
    assert "Not plotted: 20 cases with no date." in parts.dialog and 'class="plot' not in parts.dialog
    assert "cannot flag any case" in parts.dialog


@pytest.mark.parametrize(
    ("days", "corners"),
    [
        (YEAR[:3] + YEAR[4:8], [3, 4]),
        (YEAR[4:9] + YEAR[11:16], [10]),  # two weeks from Monday to Friday
        (YEAR[4:9] + YEAR[12:16], [5, 4]),
        (YEAR[:70:7], [10]),
        (YEAR[:70] + YEAR[140:210], [10, 10]),
        (["2026-01", "2026-02", "2026-03", "2026-04", "2026-06"], [4, 1]),
    ],
)
def test_the_line_breaks_at_gaps_that_are_unusual_for_its_series(days, corners):
    [section] = sections_of(breakdown([subset(date=day) for day in days]), 1000)
    assert [len(line.split()) for line in section.frame.lines(section.plots[0].points)] == corners


def test_a_day_that_only_one_site_lacks_breaks_its_line():
    subsets = [subset(site=site, date=day) for site in "AB" for day in YEAR[4:7]]
    del subsets[4]
    [section] = sections_of(breakdown(subsets), 1000)
    assert [len(section.frame.lines(plot.points)) for plot in section.plots] == [1, 2]
