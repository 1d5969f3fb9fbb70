"""The columns of `review --by`."""

import logging

import pandas as pd
import pytest

import dubio
from dubio.run.batch import Running
from dubio.sources.options import ReadOptions
from dubio.workflows.review import run_review
from dubio.workflows.review_by import columns_in, requested_columns
from tests.monitor.tables import table
from tests.refusals import refused

MANIFEST = pd.DataFrame(
    {"case": ["a", "b"], "Prediction": "none.npy", " Site": "A", "scan date": "03/04/2026"}
)


def requested(by, *sources):
    return requested_columns(by, list(sources), can_flag=True)


def test_three_days_files_each_saved_in_its_own_way(tmp_path, caplog):
    for day, (column, spelling) in enumerate(
        [("date", 20261228), ("date", "29/12/2026"), ("Date", "30-Dec-26")]
    ):
        sites = [
            table(12, 3 * day + site, avg=8 * ((site, day) == (3, 2))).assign(site=f"S{site}")
            for site in (1, 2, 3)
        ]
        pd.concat(sites).assign(**{column: spelling}).to_csv(tmp_path / f"day_{day}.csv", index=False)
    with caplog.at_level(logging.INFO, "dubio"):
        found = run_review(
            tmp_path / "day_*.csv",
            ReadOptions(),
            Running(1, None),
            reference=table(100),
            output=None,
            by="SITE, date",
        ).verdict
    assert found.headline == "Site S3 on 2026-12-30 has drifted: 12 of 12 cases are flagged (p < 0.001)."
    assert [each.cases for each in found.breakdown.subsets] == 6 * [36] + 9 * [12]
    assert caplog.text.count("'30-Dec-26' is read as 30 December 2026") == 1


def test_names_are_found_as_they_are_typed(tmp_path):
    assert requested(["site", "SITE ", "source"], MANIFEST) == [" Site", "source"]
    assert requested("a,b", MANIFEST.assign(a=1, b=2)) == ["a", "b"]
    assert requested("a,b", MANIFEST.assign(a=1, b=2, **{"A,B": 3})) == ["A,B"]
    assert requested(["Source", "group"], tmp_path) == ["source", "group"]
    assert columns_in(table(3).assign(site=1), [" Site"]) == ["site"]


def test_a_column_that_is_empty_throughout_is_remarked_on():
    with pytest.warns(dubio.DubioWarning, match="no case has a value there"):
        assert columns_in(table(3), ["group"]) == ["group"]


@pytest.mark.parametrize(
    ("by", "said"),
    [
        ("ward", "--by ward: the cases have no such column. Choose from: Site, scan date, source, group. "),
        ("prediction", "no such column.* come from a manifest or a score table"),
        ("flagged", "--by flagged: that is a result"),
        ("Scan_Date", "'scan date', '03/04/2026' may be 3 April 2026 or 4 March 2026"),
        (3, "--by takes the name of a column"),
    ],
)
def test_refusals_come_before_any_case_is_scored(by, said, tmp_path):
    # Scoring would refuse the empty reference first.
    with refused(said):
        dubio.review(MANIFEST, reference=tmp_path, by=by)


def test_one_file_settles_the_dates_of_another():
    assert requested("scan date", MANIFEST, table(3).assign(Scan_Date="13/04/2026")) == ["scan date"]


def test_a_score_is_refused():
    with refused("--by avg: that is a result"):
        requested("avg", table(3))


def test_the_cases_of_a_folder_are_refused_without_being_counted(tmp_path):
    with refused("--by case: each file is a case of its own.*Name a column"):
        requested("case", tmp_path)


def test_it_takes_a_reference_or_a_monitor():
    with refused("--by site counts flags.*Give --reference or --monitor"):
        dubio.review(MANIFEST, by="site")
