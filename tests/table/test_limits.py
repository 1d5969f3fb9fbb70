"""Tables at and past the limits, and names that only look different or the same."""

import csv
import os
import sys

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.errors import DubioWarning, InputError
from dubio.evidence.shape import MOST_CLASSES
from dubio.table import delimited, files, limits, score_columns
from dubio.table.files import read_groups, read_table, write_table

SUFFIXES = [".csv", ".tsv", ".parquet"]


def scores(columns=0, rows=12):
    values = np.random.default_rng(0).random((rows, columns + 1))
    table = pd.DataFrame(values, columns=["avg", *(f"f{number}" for number in range(columns))])
    return table.assign(case=[f"well {number}" for number in range(rows)])


def save(table, path):
    if path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index=False)
    return path


def test_a_hundred_thousand_columns(tmp_path, cli):
    (tmp_path / "t.csv").write_text("case," + ",".join(f"f{number}" for number in range(100_000)) + "\na,1")
    outcome = cli("fit", tmp_path / "t.csv", "-o", tmp_path / "m.json")
    assert (
        outcome.code == 2 and "t.csv: has 100,001 columns, and the limit for a table is 50,000" in outcome.err
    )
    assert limits.MOST_COLUMNS > 3 * 28 * MOST_CLASSES


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_too_wide_is_neither_read_nor_written(tmp_path, monkeypatch, suffix):
    for module in (limits, files):
        monkeypatch.setattr(module, "MOST_COLUMNS", 10)
    write_table(scores(8), tmp_path / f"fits{suffix}")
    assert read_table(tmp_path / f"fits{suffix}").shape == (12, 10)
    path = save(scores(9), tmp_path / f"t{suffix}")
    for use in (dubio.score, dubio.Monitor.fit):
        for source in (path, scores(9)):
            with pytest.raises(InputError, match="has 11 columns, and the limit for a table is 10"):
                use(source)
    with pytest.raises(InputError, match="would have 11 columns"):
        write_table(scores(9), path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_longest_cell(tmp_path, suffix):
    path, before = tmp_path / f"t{suffix}", csv.field_size_limit()
    longest = pd.DataFrame({"case": ["a"], "note": ["x" * limits.LONGEST_CELL]})
    write_table(longest, path)
    assert read_table(path)["note"][0] == longest["note"][0] and csv.field_size_limit() == before
    too_long = longest.assign(note=longest["note"] + "x")
    for use in (lambda: read_table(save(too_long, path)), lambda: write_table(too_long, path)):
        with pytest.raises(InputError, match=r"cell of 1,000,001 characters, and the limit is 1,000,000"):
            use()


def test_many_digits_and_a_letter(tmp_path):
    cell = "9" * 500_000 + "x"  # in quadratic time this would never end
    (tmp_path / "t.csv").write_text(f"case,other,avg\na,{cell},{cell}\n")
    with pytest.raises(InputError, match=r"line 2: '9{40}…9{19}x' in column 'avg' is not a number"):
        read_table(tmp_path / "t.csv")


def test_short_rows_under_a_wide_header(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_MOST_LEFT_OUT", 5)
    (tmp_path / "t.csv").write_text("case,w,x,y\na\nb\n")
    with pytest.raises(InputError, match=r"line 3 .* limit of 5 cells left out"):
        read_table(tmp_path / "t.csv")


def test_too_many_scores_for_a_monitor_and_both_remedies(monkeypatch):
    monkeypatch.setattr(score_columns, "MOST_SCORES", 5)
    table = scores(6).drop(columns="avg")
    with pytest.raises(InputError, match=r"6 columns of scores.*embedding\.0.*scores="):
        dubio.Monitor.fit(table)
    assert dubio.Monitor.fit(table, scores="f0,f1").scores == ("f0", "f1")
    assert (
        len(dubio.Monitor.fit(table.rename(columns=lambda name: name.replace("f", "embedding."))).scores) == 6
    )


@pytest.mark.parametrize("form", [*SUFFIXES, "pieces"])
def test_a_wide_table_gives_no_warning_of_pandas(tmp_path, form):
    source = scores(400, rows=20)
    if form == "pieces":
        source = pd.concat([source[[name]].copy() for name in source], axis=1)
    else:
        source = save(source, tmp_path / f"t{form}")
    with pytest.warns(DubioWarning) as said:
        dubio.review(source, reference=source, output=tmp_path / "out")
    assert {each.category for each in said} == {DubioWarning}


ODD = ["Anna\xa0Berg", "Anna\u202fBerg", "Anna  Berg", "\u200bAnna Berg\ufeff", "\u202aAn\xadna Berg\u3000"]


def test_groups_that_look_the_same_are_the_same(tmp_path, cli):
    table = scores().assign(group=[*ODD, "Anna Berg", *["Tom Lee", "Eva Holm"] * 3])
    cases = table["case"].str.replace(" ", "\xa0") + "\u200b"
    groups = pd.DataFrame({"\u200bCase\xa0": cases, "group\u2060": table["group"]})
    plain = save(table.drop(columns="group"), tmp_path / "t.csv")
    for suffix in SUFFIXES:
        path = save(groups, tmp_path / f"g{suffix}")
        assert set(read_groups(path).values()) == {"Anna Berg", "Tom Lee", "Eva Holm"}
        assert "12 cases in 3 groups" in cli("fit", plain, "--groups", path, "-o", tmp_path / "m.json").out
    for given in (None, "group", table["group"].tolist(), dict(zip(cases, table["group"], strict=True))):
        dubio.Monitor.fit(table, groups=given).save(tmp_path / "python.json")
        assert (tmp_path / "python.json").read_text() == (tmp_path / "m.json").read_text()


def test_cases_keep_their_odd_spaces_and_words_their_joiners(tmp_path):
    write_table(pd.DataFrame({"case": ODD, "group": "می\u200cروم"}), tmp_path / "t.csv")
    assert read_groups(tmp_path / "t.csv") == dict.fromkeys(ODD, "می\u200cروم")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(tmp_path, cli):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    for number, foreground in enumerate(np.random.default_rng(0).random((3, 8, 8))):
        np.save(odd / f"{odd.name}{number}.npy", np.stack([1 - foreground, foreground]))
    assert cli("score", odd, "-o", f"{odd}.parquet").code == 0
    assert read_table(f"{odd}.parquet")["case"][0] == "caf\\xe90"
    reference = save(scores(rows=20), tmp_path / "reference.csv")
    splits = ["--reference", reference, "--test", reference, "--ood", odd]
    assert cli("evaluate", *splits, "-o", odd / "out").code == 0
    assert "caf\\xe9" in set(pd.read_csv(odd / "out" / "metrics.csv")["shift"])
