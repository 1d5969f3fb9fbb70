"""Which columns are scores depends on their names and on `own_scores`, never on where they stand."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.scores.catalog import PRESETS
from dubio.table.files import read_table, tidy, write_table
from dubio.table.score_columns import feature_columns, score_columns
from tests.monitor.tables import table as made_table

#: Written by dubio 1.0 with `scores=["avg", corner, "mor"]`.
OWN_SCORES_V1 = Path(__file__).parents[1] / "data" / "own-scores-v1.csv"
PAPER = list(PRESETS["paper"])


def corner(values, labels):
    return values[:4, :4].mean()


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    for number, values in enumerate(np.random.default_rng(0).random((20, 12, 12))):
        np.save(folder / f"{number}.npy", values)
    return folder


@pytest.mark.parametrize("scores", [None, ["avg", corner, "mor"]], ids=["default", "own"])
@pytest.mark.parametrize("before", ["status", "avg", "measure", "source"])
def test_a_column_of_ages_is_no_score_wherever_it_stands(maps, scores, before):
    table = dubio.score(maps, scores=scores)
    expected = score_columns(table)
    table.insert(table.columns.get_loc(before), "age", np.linspace(20.5, 80.5, len(table)))
    assert score_columns(table) == expected
    with pytest.warns(dubio.DubioWarning, match="not known to be scores: age"):
        assert list(dubio.Monitor.fit(table).scores) == [*expected, *feature_columns(table)]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_own_score_stays_one_in_a_file_and_in_any_order(maps, tmp_path, suffix):
    table = dubio.score(maps, scores=["avg", corner])
    write_table(table[table.columns[::-1]], tmp_path / f"t{suffix}")
    assert sorted(dubio.Monitor.fit(tmp_path / f"t{suffix}").scores) == ["avg", "corner"]


def test_an_own_score_of_version_1_is_still_one():
    assert list(dubio.Monitor.fit(OWN_SCORES_V1).scores) == ["avg", "corner", "mor"]
    opened = dubio.score(OWN_SCORES_V1)
    assert set(opened["own_scores"]) == {'["corner"]'}
    pd.testing.assert_frame_equal(opened.drop(columns="own_scores"), read_table(OWN_SCORES_V1))


def test_a_setting_too_large_for_an_integer_stays_text():
    assert tidy(pd.DataFrame({"case": ["a"], "ignore": [str(10**30)]}))["ignore"][0] == str(10**30)


@pytest.mark.parametrize("catalog", [["paper"], ["paper", "foreground"]])
def test_an_own_score_that_is_not_listed_is_one_beside_a_chosen_set(maps, catalog):
    table = dubio.score(maps, scores=[*catalog, corner]).drop(columns="own_scores")
    assert "corner" in dubio.Monitor.fit(table).scores


@pytest.mark.parametrize("scores", [PAPER, [*PAPER, "foreground", "epistemic_avg"], ["avg", "bca"]])
def test_naming_a_column_as_the_warning_advises_adds_it(cli, tmp_path, monkeypatch, scores):
    monkeypatch.chdir(tmp_path)
    write_table(made_table(40, scores=scores).assign(age=np.linspace(20, 30, 40)), "reference.csv")
    write_table(made_table(5, 1, scores=scores).assign(age=[25, 25, 90, 25, 25]), "new.csv")
    command = ["review", "new.csv", "--reference", "reference.csv", "-o", "out"]
    advice = re.search(r"as in: (.*)", cli(*command).err)[1]
    assert cli(*command, *advice.split()).code == 0
    assert dubio.Monitor.load("out/monitor.json").scores == (*scores, "age")
    first = read_table("out/review.csv").iloc[0]
    assert (first["case"], first["p_value"]) == ("case_1_002", 1 / 41)


def test_an_empty_column_of_the_catalog_makes_no_row_invalid():
    table = made_table(20, scores=["a", "b"]).assign(avg=np.nan)
    assert set(dubio.score(table)["status"]) == {"ok"}
    assert dubio.Monitor.fit(table).scores == ("a", "b")


def test_scores_that_a_monitor_cannot_use_are_refused_before_any_case_is_read(tmp_path):
    (tmp_path / "empty.npy").touch()
    with pytest.raises(dubio.InputError, match="The monitor reads mor, eds"):
        dubio.review(tmp_path, monitor=dubio.Monitor.fit(made_table(20)), scores="intensity,bca,qfr")
