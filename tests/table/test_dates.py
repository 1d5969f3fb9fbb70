"""Dates as people and programs spell them, and the values of other columns."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from dubio.table import date_orders
from dubio.table.categories import categories
from tests.refusals import refused


@pytest.fixture(autouse=True)
def in_2026(monkeypatch):
    monkeypatch.setattr(date_orders, "this_year", lambda: 2026)


def read(cells, name="acquired", **origins):
    return categories(pd.DataFrame({name: cells}), name, **origins)


def values(cells, name="acquired"):
    found = read(cells, name)
    return [found.values[code] for code in found.codes]


SPELLINGS = [
    *("2026-12-30", "2026/12/30", "2026.12.30", "2026_12_30", "2026年12月30日", " 2026-12-30\u00a0"),
    *("20261230", 20261230, 20261230.0, "20261230.0", "20261230235959.123+0100", "20261230T2359Z"),
    *("2026-12-30T23:59:59", "2026-12-30T23:59:59.123456-08:00", "2026-12-30T00:00Z", "2026-12-30_23-59-59"),
    *("2026-12-30 00:10:00 UTC", "2026-12-30+01:00", "2026-12-30T01:00:00+09:00[Asia/Tokyo]"),
    *("30.12.2026", "30. 12. 2026", "30/12/2026", "12/30/2026", "30-12-2026", "30.12.2026, 14:05 Uhr"),
    *("30/12/2026 14:05", "12/30/2026 2:05:00 PM", "30-Dec-26", "30-Dec-26 9:05", "30DEC2026:14:05:00"),
    *("Dec 30, 2026", "Dec. 30, 2026 at 2 p.m.", "30 December 2026", "Wed 30th Dec 2026", "2026-Dec-30"),
    *("Wednesday, 30th of December 2026", "Wed, 30 Dec 2026 23:00:00 -0800", "Wed Dec 30 07:55:48 CET 2026"),
    *(date(2026, 12, 30), pd.Timestamp("2026-12-30 23:30", tz="-08:00"), np.datetime64("2026-12-30T10")),
]


def test_each_spelling_is_the_day_as_written():
    for cell in SPELLINGS:
        found = read([cell])
        assert (found.values, found.is_dated) == (["2026-12-30"], True), cell


def test_spellings_mix_and_days_come_in_order_of_time():
    found = read(["2 Jan 2027", "30.12.2026", None, "12/30/2026", 20260903, "n/a", "3 Sept 2026", pd.NaT])
    assert found.values == ["2026-09-03", "2026-12-30", "2027-01-02", ""]
    assert found.codes.tolist() == [2, 1, 3, 1, 0, 3, 0, 3]
    assert found.doubts == []


def test_months():
    assert values(["2026-12", "Dec 2026", "12/2026", pd.Period("2026-02")]) == 3 * ["2026-12"] + ["2026-02"]
    with refused("months, such as '2026-12', among days, such as '2026-12-30'"):
        read(["2026-12", "2026-12-30"])


@pytest.mark.parametrize("name", ["site", "date"])
def test_codes_are_no_dates_whatever_the_name(name):
    for cells in (
        ["1", "2"],
        [1, 2],
        ["007"],
        [1001, 2026],
        [1.5, 2026.12],
        ["May", "Mon"],
        ["Dec 30"],
        [""],
    ):
        assert not read(cells, name).is_dated, cells


def test_codes_of_which_some_look_like_dates():
    for cells in ([20261230, 20261332], ["2026-12", "2026-13"], [46386], ["1.2.10", "1.2.11"], ["1.2.3"]):
        assert not read(cells, "candidate").is_dated, cells
    assert not read(["2026-12-30", "A", "B"], "batch").is_dated


def test_another_cell_of_the_same_spelling_settles_the_order():
    assert values(["03/04/2026", "13/04/2026 10:00"]) == ["2026-04-03", "2026-04-13"]
    assert values(["3/4/2026", "4/13/2026", "03.04.2026", "13.04.2026"])[::2] == ["2026-03-04", "2026-04-03"]
    assert values(["04/04/2026"]) == ["2026-04-04"]
    assert read(["03/04/2026", "13/04/2026"]).doubts == [
        "In the column 'acquired', '03/04/2026' is read as 3 April 2026, "
        f"since '13/04/2026' has the day first. {date_orders.REMEDY}"
    ]


@pytest.mark.parametrize("others", [[], ["04/04/2026"], ["13.04.2026"], ["2026-04-13"], ["13/04/26"]])
def test_an_order_that_nothing_settles_is_refused(others):
    with refused("'acquired', '03/04/2026' may be 3 April 2026 or 4 March 2026, and no other.*year first"):
        read(["03/04/2026", *others])


def test_cells_that_contradict_each_other_are_refused():
    with refused("3 April 2026 or 4 March 2026: '13/04/2026' has the day first, and '04/13/2026' the month"):
        read(["03/04/2026", "13/04/2026", "04/13/2026"])
    with refused("two orders: '13/04/2026' has the day first, and '04/13/2026' the month"):
        read(["13/04/2026", "04/13/2026"])


def test_a_year_of_two_digits_comes_last_unless_the_cells_speak_against_it():
    assert values(["29/12/26", "02/01/27", "12-31-99"]) == ["2026-12-29", "2027-01-02", "1999-12-31"]
    [doubt] = read(["26-Dec-26", "30-Dec-26"]).doubts
    assert "'30-Dec-26' is read as 30 December 2026, though its year has only two digits" in doubt
    with refused("'26/12/20' may be 26 December 2020 or 20 December 2026"):
        read(["26/12/20", "26/12/21", "26/12/22"])
    with refused("'99-12-30' seems to begin with a year"):
        read(["99-12-30"])


@pytest.mark.parametrize("name", ["date", "StudyDate", "scan_day", "STUDYDATE"])
def test_excel_serials_in_a_column_named_like_a_date(name):
    # Excel counts 1 January 2000 as 36526, and 26 years with 7 leap days and 363 days add 9860.
    assert values([46386, "46386.75", "2026-12-29"], name) == ["2026-12-30", "2026-12-30", "2026-12-29"]
    assert "Excel's dates: '46386' is 30 December 2026" in read([46386], name).doubts[0]


@pytest.mark.parametrize("odd", ["pending", "31/02/2026", "########", "Dec 30"])
def test_a_cell_that_is_no_date_among_dates_is_refused(odd):
    with refused(f"are dates, such as '2026-12-29', but '{odd}' cannot be read as one.*empty"):
        read(["2026-12-29", "2026-12-30", odd])


def test_values_that_look_the_same_are_one():
    found = read(["St Mary", "St\u00a0Mary ", "ST MARY", " ", None, 1, 1.0, "1.0", "NA"], "site")
    assert found.values == ["1", "NA", "St Mary", ""]
    assert found.codes.tolist() == [2, 2, 2, 3, 3, 0, 0, 0, 1]
    assert read(["a", "a", "A"], "site").remarks == ["In the column 'site', 'A' counts as 'a'."]


def test_values_that_may_differ_stay_apart_in_natural_order():
    expected = ["-2", "1.1", "1.10", "007", "7", "10", "a", "B2", "b10", "c" + 5000 * "9"]
    assert read(expected[::-1], "site").values == expected
    assert read(["a", "A"], "source").values == ["A", "a"]


@pytest.mark.parametrize(
    "cells",
    [["26-12-30"], ["24-01-15", "26-01-14"], ["26年12月20日"], ["26/12/30"], ["26-Dec-30"], ["15/03/55"]],
)
def test_a_year_of_two_digits_that_is_in_doubt_is_refused(cells):
    with refused(f"'{cells[0]}' may be .* or .*four digits"):
        read(cells, "date")


def test_spellings_that_take_the_name_of_a_date():
    for cell in ("30122026", "12302026", "30. Dez 2026", "30 décembre 2026", "30 de diciembre de 2026"):
        found = read([cell], "date")
        assert (found.values, found.doubts) == (["2026-12-30"], []), cell
        assert not read([cell], "batch").is_dated
    assert values(["2026-12-30 14", "30.12.2026 9h"]) == 2 * ["2026-12-30"]


@pytest.mark.parametrize("cell", ["261230", "1-Dec", "1798500000", "1 jui 2026"])
def test_a_column_that_is_only_named_like_a_date_is_warned_of(cell):
    [doubt] = read([cell], "scan_date").doubts
    assert f"'{cell}' cannot be read as one certain date" in doubt
    assert read([cell], "batch").doubts == read(["1", "Day 14", "Monday"], "day").doubts == []


def test_an_order_that_scatters_the_dates_of_a_file_or_site_is_refused():
    cells = ["13/12/2026", "05/12/2026", "12/01/2026", "12/02/2026", "12/03/2026"]
    labels = ["eu", "eu", "us", "us", "us"]
    said = "'12/01/2026' may be 12 January 2026 or 1 December 2026. '13/12/2026'"
    with refused(f"^us: .*{said} in eu has the day first, but that would scatter"):
        read(cells, files=labels)
    with refused(said):
        read(cells, writers=[labels])
    with refused(said):
        read([cells[0], *cells[2:]])
    # Monthly visits, which the other order would take far from the rest.
    assert values(["13/03/2026", *cells[2:]])[1:] == ["2026-01-12", "2026-02-12", "2026-03-12"]
