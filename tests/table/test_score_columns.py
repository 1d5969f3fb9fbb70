"""Which columns are scores depends on their names and on `own_scores`, never on where they stand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.table.files import read_table, tidy, write_table
from dubio.table.score_columns import score_columns

#: Written by dubio 1.0 with `scores=["avg", corner, "mor"]`.
OWN_SCORES_V1 = Path(__file__).parents[1] / "data" / "own-scores-v1.csv"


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
        assert list(dubio.Monitor.fit(table).scores) == expected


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
