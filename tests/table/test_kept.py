"""A manifest's other columns go with its cases into every table, as they were written."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.monitor.objects.model import SCORES as OBJECT_SCORES
from dubio.report.marks import mask_digests, version_1_keys
from dubio.run import threads
from dubio.table import taken_names
from dubio.table.files import read_table, write_table
from dubio.table.kept import kept_columns, without_listed
from dubio.table.taken_names import is_taken

MANIFEST = """\
case;prediction;Site;day;weight;;Unnamed: 6;Column1
a;0.npy;007;20261230;1,234;;0;
b;1.npy;NA;03.04.2026;;;1;
c;absent.npy;=1+1;20270101;1.50;;2;
"""
WRITTEN = {
    "a": ["007", "20261230", "1,234"],
    "b": ["NA", "03.04.2026", ""],
    "c": ["=1+1", "20270101", "1.50"],
}
VALID = {case: WRITTEN[case] for case in "ab"}


@pytest.fixture(autouse=True)
def predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for number in range(12):
        foreground = 0.3 * rng.random((12, 16), np.float32)
        foreground[2:7, 3 : 6 + number] += 0.6
        np.save(f"{number}.npy", np.stack([1 - foreground, foreground]))
    Path("m.csv").write_text(MANIFEST)


def manifest(count=2, **columns):
    files = [f"{number}.npy" for number in range(count)]
    return pd.DataFrame({"case": list("abcdefghijkl"[:count]), "prediction": files, **columns})


def cells(table):
    table = read_table(table) if isinstance(table, str) else table
    return dict(zip(table["case"], table[kept_columns(table)].to_numpy().tolist(), strict=True))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_a_score_table_has_them_as_written(cli, suffix):
    assert cli("score", "m.csv", "-o", f"t{suffix}").code == 3
    assert kept_columns(read_table(f"t{suffix}")) == ["Site", "day", "weight"]
    assert cells(dubio.score(f"t{suffix}", scores="avg")) == WRITTEN
    assert suffix == ".parquet" or "'=1+1" in Path(f"t{suffix}").read_text()


def test_they_survive_two_reviews_at_every_level():
    dubio.review("m.csv", output="one", pictures=0, objects=True)
    dubio.review("one/review.csv", output="two", pictures=0)
    assert cells("one/review.csv") == cells("two/review.csv") == WRITTEN
    assert cells("one/structures.csv") == cells("one/objects.csv") == cells("two/structures.csv") == VALID


@pytest.mark.parametrize("level", ["structure", "object"])
def test_the_finer_levels_of_score(level):
    assert cells(dubio.score(manifest(site=["007", "8"]), level=level)) == {"a": ["007"], "b": ["8"]}


def test_a_dataframes_values_become_the_text_that_they_show():
    given = manifest(age=[61, None], day=pd.to_datetime(["2026-12-30", None]), dose=np.float32([0.1, 2]))
    given = given.assign(arm=pd.Categorical(["x", None])).set_axis([7, 7])
    assert cells(dubio.score(given)) == {"a": ["61", "2026-12-30", "0.1", "x"], "b": ["", "", "2", ""]}


def test_numbers_change_no_result_and_may_be_groups():
    plain = dubio.score(manifest(12))
    table = dubio.score(manifest(12, age=range(20, 32), patient=[0, 0, *range(1, 11)]))
    pd.testing.assert_frame_equal(without_listed(table), plain, check_exact=True)
    write_table(table, "t.csv")
    through_pandas = pd.read_csv("t.csv")  # which makes them numbers
    assert version_1_keys(through_pandas) == version_1_keys(without_listed(through_pandas))
    assert mask_digests(table) == mask_digests(plain)
    monitor = dubio.Monitor.fit(through_pandas, groups="patient")
    assert "age" not in monitor.scores and "12 cases in 11 groups" in str(monitor)
    assert cells(monitor.check(through_pandas, alpha=0.5, level="structure"))["c"] == ["22", "1"]
    with pytest.raises(dubio.InputError, match=r"t\.csv: keeps its column age as text"):
        dubio.score("t.csv", scores="avg,age")


def test_dubios_names_are_left_to_dubio(caplog):
    names = ["Status", "note", "source", "dice", "rank", "decision", "size", "label", "unit", "x", "AVG"]
    names += ["shape.size.1", "epistemic_arm", "kept_columns", "predictions", "intensity", "contrast"]
    given = manifest(labels="", user_size="mine", **dict.fromkeys(names, "Done"))
    given.to_csv("m.csv", index=False)
    with caplog.at_level(logging.INFO, "dubio"):
        table = dubio.score("m.csv")
    assert kept_columns(table) == ["user_size", *(f"user_{n}".replace("_size", "_user_size") for n in names)]
    assert cells(table)["a"] == ["mine", *["Done"] * len(names)]
    pd.testing.assert_frame_equal(without_listed(table), dubio.score(manifest()).assign(source="m.csv"))
    assert sum("Status as user_Status, note as user_note" in line for line in caplog.messages) == 1


def test_the_scores_of_objects_are_taken_names():
    names = [name for scores in OBJECT_SCORES.values() for name in scores]
    assert names == list(taken_names.OBJECT_SCORES) and all(map(is_taken, names))


def test_an_own_score_keeps_its_name():
    own = {"age": lambda values, labels: 0.25}
    table = dubio.score(manifest(age=[61, 62]), scores=own)
    assert (table["age"].tolist(), table["user_age"].tolist()) == ([0.25, 0.25], ["61", "62"])
    with pytest.warns(dubio.DubioWarning, match="lacks"):
        joined = dubio.score([table[:1].drop(columns="user_age"), manifest(age=[61, 62])[1:]])
    assert (joined["age"][0], joined["user_age"].tolist()) == (0.25, ["", "62"])


def test_an_edited_cell_shows_without_scoring_again(cli, monkeypatch):
    manifest(site="old").to_csv("m.csv", index=False)
    cli("score", "m.csv", "-o", "t.csv")
    manifest(site="new", scanner=3).to_csv("m.csv", index=False)
    monkeypatch.setattr(threads, "score_case", None)
    assert "2 of 2 cases are already scored" in cli("score", "m.csv", "-o", "t.csv").err
    assert cells("t.csv") == {"a": ["new", "3"], "b": ["new", "3"]}


def test_ensembles_and_stacks():
    other = manifest(site="A", fold=1, reader="x").assign(prediction=["2.npy", "3.npy"])
    table = dubio.score([manifest(site=["A", ""], fold=0), other], ensemble=True)
    assert cells(table) == {"a": ["A", "0; 1", "x"], "b": ["A", "0; 1", "x"]}
    np.save("stack.npy", np.stack([np.load("0.npy"), np.load("1.npy")]))
    table = dubio.score(manifest(1, site="007").assign(prediction="stack.npy"), axes="NCYX")
    assert cells(table) == {"a_0": ["007"], "a_1": ["007"]}


def test_the_text_columns_of_a_users_own_table():
    own = dubio.score(manifest()).assign(site=["007", "008"], size=["large", "small"], age=[61, 62])
    assert kept_columns(own) == ["site", "size"]
    write_table(dubio.score(own), "t.csv")
    assert cells("t.csv") == {"a": ["007", "large"], "b": ["008", "small"]}
    rows = dubio.score("t.csv", level="structure")
    assert (rows["size"].tolist(), rows["user_size"].tolist()) == ([15, 20], ["large", "small"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (pd.DataFrame({"case": ["a"], "avg": 0.1, "kept_columns": "site"}), "kept_columns must list columns"),
        (
            pd.DataFrame([["a", "0.npy", 1, 2]], columns=["case", "prediction", "s", "s"]),
            "two columns named 's'",
        ),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(dubio.InputError, match=cause):
        dubio.score(source)


def test_the_cases_of_an_evaluation():
    rng = np.random.default_rng(0)

    def table(name, count):
        cases = [f"{name}{number:02}" for number in range(count)][::-1]
        return pd.DataFrame({"case": cases, "avg": rng.random(count), "dice": 0.5, "site": cases})

    test = table("t", 4).assign(avg=[np.nan, 0.1, 0.2, 0.3], dataset="mine")
    tables = dubio.evaluate(reference=table("r", 20), test=test, output="out")
    assert tables["cases"]["site"].tolist() == tables["cases"]["case"].tolist()
    assert tables["cases"]["user_dataset"].tolist() == [""] * 20 + ["mine"] * 3
    assert tables["invalid"][["case", "site"]].to_numpy().tolist() == [["t03", "t03"]]
