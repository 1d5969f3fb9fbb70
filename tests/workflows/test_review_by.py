"""The columns of `review --by`."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.cli.summary import print_review
from dubio.run.batch import Running
from dubio.sources.options import ReadOptions
from dubio.workflows.review import run_review
from dubio.workflows.review_by import columns_in, requested_columns
from dubio.workflows.score import score_sources
from tests.monitor.tables import table
from tests.refusals import refused

MANIFEST = pd.DataFrame(
    {"case": ["a", "b"], "Prediction": "none.npy", " Site": "A", "scan date": "03/04/2026"}
)


def requested(by, *sources):
    return requested_columns(by, list(sources), has_monitor=True)


def test_three_days_files_each_saved_in_its_own_way(tmp_path):
    for day, (column, spelling) in enumerate(
        [("date", 20261228), ("date", "29/12/2026"), ("Date", "30-Dec-26")]
    ):
        sites = [
            table(12, 3 * day + site, avg=8 * ((site, day) == (3, 2))).assign(site=f"S{site}")
            for site in (1, 2, 3)
        ]
        pd.concat(sites).assign(**{column: spelling}).to_csv(tmp_path / f"day_{day}.csv", index=False)
    with pytest.warns(dubio.DubioWarning, match="'30-Dec-26' is read as 30 December 2026") as warned:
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
    assert len(warned) == 1


def test_names_are_found_as_they_are_typed(tmp_path):
    assert requested(["site", "SITE ", "source"], MANIFEST) == ["Site", "source"]
    assert requested("a,b", MANIFEST.assign(a=1, b=2)) == ["a", "b"]
    assert requested("a,b", MANIFEST.assign(a=1, b=2, **{"A,B": 3})) == ["A,B"]
    assert requested(["Source", "group"], tmp_path) == ["source", "group"]
    assert columns_in(table(3).assign(site="1"), [" Site"]) == ["site"]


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


def reviewed(source, output=None, **asked):
    asked.setdefault("reference", None if "monitor" in asked else table(100))
    return run_review(source, ReadOptions(), Running(1, None), output=output, **asked)


def values_of(done):
    return [each.values for each in done.found.breakdown.subsets]


@pytest.mark.parametrize("name", ["size", "unit", "Status", "decision", "label", "source"])
def test_a_renamed_column_is_found_by_either_name(name):
    manifest = MANIFEST.assign(labels="", **{name: "x"})
    assert requested(name, manifest) == requested(f"user_{name}", manifest) == [f"user_{name}"]


def test_a_manifest_is_broken_down_by_its_own_source(tmp_path):
    paths = [str(tmp_path / f"{name}.npy") for name in "ab"]
    for seed, path in enumerate(paths):
        np.save(path, np.random.default_rng(seed).dirichlet([1, 1, 1], (8, 9)).transpose(2, 0, 1))
    manifest = pd.DataFrame({"case": ["a", "b"], "prediction": paths, "source": ["CT", "MR"]})
    done = reviewed(manifest, by="source", scores="avg")
    assert values_of(done) == [{"user_source": "CT"}, {"user_source": "MR"}]


def test_an_ensembles_cases_have_no_one_source(tmp_path):
    for seed, member in enumerate("ab"):
        (tmp_path / member).mkdir()
        values = np.random.default_rng(seed).dirichlet([1, 1, 1], (8, 9))
        np.save(tmp_path / member / "x.npy", values.transpose(2, 0, 1))
        pd.DataFrame(values[0], columns=["prob_a", "prob_b", "prob_c"]).to_csv(
            tmp_path / f"{member}.csv", index=False
        )
    score = partial(score_sources, options=ReadOptions(ensemble=True), scores=None, running=Running(1, None))
    for suffix in ("", ".csv"):
        with refused("--by source cannot tell cases apart with --ensemble"):
            score([tmp_path / f"{member}{suffix}" for member in "ab"], by=["Source"])
    members = [pd.read_csv(tmp_path / f"{member}.csv").assign(source="CT") for member in "ab"]
    assert set(score(members, by=["source"]).table["user_source"]) == {"CT"}


def test_the_exact_spelling_wins_among_columns_that_are_named_alike():
    both = table(4, 1).assign(Site="Z", site=["a", "a", "", ""])
    assert values_of(reviewed(both, by="site")) == [{"site": "a"}, {"site": ""}]
    assert values_of(reviewed(both, by="Site")) == [{"Site": "Z"}]
    sizes = MANIFEST.assign(size=1, user_size=2)
    assert requested(["size", "user_size"], sizes) == ["user_user_size", "user_size"]
    assert requested("user_size", table(3).assign(size=1)) == ["size"]


@pytest.mark.parametrize("scores", [None, "s1,s2"])
def test_sites_that_look_like_numbers_are_text_and_no_score(scores, tmp_path):
    own, sites = ["s1", "s2"], ["007", "1.1", "1.10"]
    table(100, scores=own).assign(site=[1, 2] * 50).to_csv(tmp_path / "known.csv", index=False)
    table(60, 1, scores=own).assign(site=sites * 20).to_csv(tmp_path / "new.csv", index=False)
    done = reviewed(tmp_path / "new.csv", reference=tmp_path / "known.csv", by="site", scores=scores)
    assert done.found.monitor.scores == ("s1", "s2") and not done.found.breakdown.drifted
    assert sorted(each["site"] for each in values_of(done)) == sites
    with refused("--by site: the monitor reads the column site as a score.*--scores"):
        reviewed(tmp_path / "new.csv", monitor=dubio.Monitor.fit(tmp_path / "known.csv"), by="site")


def test_a_table_that_names_no_source_is_its_own(tmp_path):
    table(3, 1).to_csv(path := tmp_path / "a.csv", index=False)
    done = reviewed([path, table(3, 2), table(2, 3).assign(source=["x", ""])], by="source")
    assert {each["source"] for each in values_of(done)} == {str(path), "table 2", "table 3", "x"}


def test_a_refused_date_names_its_file_and_a_doubtful_one_reaches_the_summary(tmp_path):
    eu, us = tmp_path / "eu.csv", tmp_path / "us.csv"
    table(3, 1).assign(date="13/12/2026").to_csv(eu, index=False)
    table(3, 2).assign(date=["12/01/2026", "12/02/2026", "12/03/2026"]).to_csv(us, index=False)
    for first in (eu, table(3).assign(date="2026-12-13")):
        with refused("us.csv: In the column 'date', '12/01/2026' may be"):
            requested("date", first, us)
    with pytest.warns(dubio.DubioWarning):
        reviewed([eu, table(3, 2).assign(date="11/12/2026")], tmp_path / "out", by="date")
    [warning] = json.loads((tmp_path / "out/summary.json").read_text())["warnings"]
    assert "'11/12/2026' is read as 11 December 2026" in warning


def test_a_column_of_lists_is_shown_as_text(tmp_path):
    boxes = table(4, 1).assign(bbox=[[1, 2, 3, 4]] * 4, corner=[np.zeros(2)] * 4)
    reviewed(boxes, tmp_path)
    assert "[1, 2, 3, 4]" in (tmp_path / "report.html").read_text()
    assert values_of(reviewed(boxes, by="bbox")) == [{"bbox": "[1, 2, 3, 4]"}]


def test_a_score_may_be_named_decision_unless_the_cases_are_signed_off(tmp_path, capsys):
    scores = ["decision", "bca"]
    known, new = table(100, scores=scores, dice=True), table(9, 1, scores=scores)
    done = reviewed(new, tmp_path, reference=known, scores="decision,bca")
    print_review(done)
    assert "decision  reason" not in capsys.readouterr().out
    again = reviewed(tmp_path / "review.csv", monitor=tmp_path / "monitor.json")
    assert set(again.found.monitor.scores) == set(scores)
    assert again.table["novelty"].tolist() == pytest.approx(done.table["novelty"].tolist())
    with refused("A sign-off writes the column decision.*Rename that score"):
        reviewed(new, reference=known, scores="decision,bca", good=0.7)
    assert values_of(reviewed(table(4, 1).assign(decision=1), by="decision")) == [{"user_decision": "1"}]
