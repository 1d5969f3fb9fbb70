"""Which marks stand, the file that stores them, and what a review makes of them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.report import marks as report_marks
from dubio.sources.mark_store import store_marks, stored_marks
from dubio.sources.review_marks import Marks, read_marks
from dubio.table.files import read_table
from dubio.table.marks import Mark, mark_fingerprints
from dubio.workflows.folder_marks import most_wanted_first
from tests.refusals import refused
from tests.signoff.cohorts import flawless

STORED = Path(__file__).parents[1] / "data"
NONE = np.nan


def said(mark, reviewer="Ann", day=1, case="a", **more):
    time = f"2026-01-0{day}T10:00:00.000Z" if day else ""
    return Mark(case, "", "", "", mark, reviewer, "", time, "")._replace(**more)


LIVER = {"label": "1", "structure": "liver"}


@pytest.mark.parametrize(
    ("marks", "rejected"),
    [
        ([said("rejected"), said("accepted", day=2)], 0),
        ([said("rejected"), said("accepted", "Bo", day=2)], 1),
        ([said("accepted"), said("", day=2)], NONE),
        ([said("rejected", day=None), said("accepted")], 0),
        ([said("rejected"), said("accepted")], 1),
        ([said("rejected", "Unnamed", reviewer_id="r1"), said("accepted", day=2, reviewer_id="r1")], 0),
        ([said("rejected", reviewer_id="r1"), said("accepted", day=2, reviewer_id="r2")], 0),
        ([said("accepted", **LIVER)], NONE),
        ([said("rejected", **LIVER), said("accepted", day=2)], 1),
        ([said("rejected", **LIVER), said("", day=2, label="1", structure="renamed")], NONE),
        ([said("accepted", fingerprint="m1"), said("", day=2, fingerprint="m1 u2")], NONE),
        ([said("", comment="look again")], NONE),
    ],
)
def test_what_a_cases_marks_come_to_in_any_order(marks, rejected):
    for ordered in (marks, marks[::-1]):
        found = Marks(ordered).rejected_in(pd.DataFrame({"case": ["a"]}))
        assert found == pytest.approx([rejected], nan_ok=True)


def test_a_mark_on_an_unreadable_case_does_not_pass_to_the_mended_one():
    broken = pd.DataFrame({"case": ["a"], "status": "invalid", "avg": np.nan})
    marks = Marks([said("accepted", fingerprint=mark_fingerprints(broken)[0])])
    assert marks.are_on(broken).all() and not marks.are_on(broken.assign(status="ok", avg=0.2)).any()


@pytest.mark.parametrize("name", ["downloaded-marks-v2.csv", "mark-store-v1.sqlite"])
def test_stored_marks_still_open(name):
    marks, table = read_marks(STORED / name), read_table(STORED / "marks-v1.csv")
    assert list(table["case"]) == ["007", "a", "broken", "d", "é 細胞"]
    assert marks.rejected_in(table) == pytest.approx([1, NONE, NONE, 1, NONE], nan_ok=True)
    assert {(each.reviewer, each.structure, each.comment) for each in marks.records if each.comment} == {
        ("Zoë", "", '=a, "b"'),
        ("Bo", "liver", "two\nlines"),
    }


def test_the_store_adds_each_mark_once_and_reading_makes_no_file(tmp_path):
    file = tmp_path / "a?b#c %41.sqlite"
    assert (stored_marks(file), file.exists()) == ({}, False)
    file.touch()
    assert stored_marks(file) == {}
    first, second = said("accepted", comment="'); DROP TABLE marks; --"), said("", day=2)
    store_marks(file, [first, first])
    store_marks(file, [second, first])
    assert (stored_marks(file), stored_marks(file, 2)) == ({1: first, 2: second}, {2: second})
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("fault", ["text", "byte", "cut", "foreign", "newer"])
def test_a_file_that_is_no_store_of_this_release_is_left_as_it_is(fault, tmp_path):
    file = tmp_path / "marks.sqlite"
    store_marks(file, [said("accepted")])
    if fault in ("foreign", "newer"):
        with closing(sqlite3.connect(file)) as store:
            store.execute("PRAGMA user_version = 2" if fault == "newer" else "PRAGMA application_id = 0")
    else:
        file.write_bytes({"text": b"case,mark\n", "byte": b"x", "cut": file.read_bytes()[:5000]}[fault])
    before = file.read_bytes()
    message = (
        "marks.sqlite: has format 2, and not 1. Upgrade" if fault == "newer" else "marks.sqlite: is damaged"
    )
    with refused(message):
        store_marks(file, [said("rejected")])
    with refused(message):
        read_marks(file)
    assert file.read_bytes() == before


def test_the_folders_rejections_count_in_a_sign_off_and_given_ones_last_for_one_run(tmp_path):
    monitor, new = dubio.Monitor.fit(flawless(40)), flawless(30, 1)

    def accepted(**more):
        table = dubio.review(new, monitor=monitor, good=0.8, output=tmp_path, **more)
        return list(table["case"][table["decision"] == "accept"])

    one, two, three, *rest = accepted()
    assert not (tmp_path / "marks.sqlite").exists()
    stored = [said("rejected", case=one, **LIVER), said("rejected", case=three, fingerprint="uchanged")]
    store_marks(tmp_path / "marks.sqlite", stored)
    assert accepted(marks={two: "rejected"}) == [three, *rest]
    with pytest.warns(dubio.DubioWarning, match="1 mark made on other predictions"):
        assert accepted(marks=tmp_path) == [three, *rest]
    with pytest.warns(dubio.DubioWarning, match=f"leaves out marks on 1 case, such as {two}, "):
        assert accepted() == [two, three, *rest]
    (tmp_path / "marks.csv").write_text(f"case,mark\n{three},rejected")
    with pytest.warns(dubio.DubioWarning, match=f"leaves out marks on 1 case, such as {three}, "):
        accepted()
    assert accepted(marks=tmp_path / "marks.csv") == [two, *rest]
    (tmp_path / "marks.csv").unlink()
    assert accepted(marks={three: "rejected"}) == [two, *rest]
    assert list(stored_marks(tmp_path / "marks.sqlite").values()) == stored

    (tmp_path / "marks.sqlite").write_text("no database")
    with refused("marks.sqlite: is damaged"):
        accepted()
    with pytest.warns(dubio.DubioWarning, match="is damaged.*shows none of its marks"):
        dubio.review(new, output=tmp_path, marks={three: "rejected"})


def test_rejections_are_the_first_to_get_room_in_a_report(monkeypatch):
    marks = [said("rejected", case="gone"), said("accepted"), said("rejected", "Bob")]
    monkeypatch.setattr(report_marks, "MARK_BYTES", 100)
    ordered = most_wanted_first(Marks(marks), pd.DataFrame({"case": ["a"]}))
    assert report_marks.mark_data(ordered) == {"rows": [marks[2]], "leftOut": 2}
