"""Marks in the single file: reviewers, comments, structures, undo, and marks.csv in both directions."""

import csv
import json
import warnings
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import dubio
from dubio.sources.review_marks import read_marks
from tests.report.chromium import PROGRAM
from tests.report.pages import download, load, marked, names, sign
from tests.report.phantoms import structure_rows, write_page

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

STORED = Path(__file__).parents[1] / "data"
CASES = {"case": ["a", "b", "c", "007"], "avg": [0.4, 0.3, 0.2, 0.1]}


def rows_of(file, *columns):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(stream)]


def test_comments_and_structures_are_undone_step_by_step(visit, tmp_path):
    page = visit(write_page(tmp_path, CASES, structures=structure_rows("b", ["liver", "spleen"])))
    page.select_option("#filter", "Unmarked")
    page.keyboard.type("a")
    page.keyboard.press("Shift+C")
    page.keyboard.type("a rough edge\nr")
    page.click("[aria-label='Accept liver']")
    assert marked(page) == {"a": "rejected"}
    page.click("#rows .row >> nth=1")
    page.click("[aria-label='Reject spleen']")
    page.click("[aria-label='Comment on spleen']")
    page.keyboard.type("cut off\ncnever mind")
    page.keyboard.press("Escape")
    expect(page.locator("#all-marks")).to_contain_text("Counts as rejected✕You on spleen: cut off")
    saved = download(page, tmp_path / "marks.csv")
    assert rows_of(saved, "case", "mark", "label", "structure", "comment", "case_mark") == [
        ("a", "rejected", "", "", "a rough edge", "rejected"),
        ("b", "structure accepted", "1", "liver", "", "rejected"),
        ("b", "rejected", "2", "spleen", "cut off", "rejected"),
    ]
    for _ in range(4):
        page.keyboard.press("Control+z")
    assert (page.inner_text("#name"), page.input_value("#comment")) == ("a", "a rough edge")
    page.click("#undo")
    page.reload()
    assert (page.input_value("#comment"), marked(page)) == ("", {"a": "accepted"})


def test_a_name_signs_earlier_marks_and_another_name_is_another_reviewer(visit, tmp_path):
    page = visit(write_page(tmp_path, CASES))
    page.keyboard.type("ra")
    unnamed = download(page, tmp_path / "unnamed.csv")
    sign(page, "An")
    sign(page, "Ann")
    page.click("#take-over")
    page.keyboard.press("Home")
    page.keyboard.type("au")
    assert "0 marks added. Followed by a later mark of the same reviewer: 2." in load(page, unnamed)
    sign(page, "Bo")
    page.select_option("#filter", "Not marked by me")
    page.keyboard.press("Home")
    page.keyboard.type("r")
    assert names(page) == ["b", "c", "007"]
    page.click("#disagreements")
    assert names(page) == ["a"]
    saved = download(page, tmp_path / "marks.csv")
    assert rows_of(saved, "case", "mark", "reviewer", "disagreement") == [
        ("a", "accepted", "Ann", "True"),
        ("a", "rejected", "Bo", "True"),
        ("b", "", "Ann", "False"),
    ]
    assert list(pd.isna(read_marks([saved, unnamed]).rejected_in(pd.DataFrame(CASES)))) == [0, 1, 1, 1]


def test_loading_merges_and_what_is_on_no_case_goes_out_again(visit, tmp_path):
    page, theirs = visit(write_page(tmp_path, CASES)), tmp_path / "theirs.csv"
    name, comment = '=Zoë, "Z"', "-1; <b>x</b>,\n'細胞' "
    columns = {"case": ["a", "7", "gone", "b"], "fingerprint": ["", "", "", "uchanged"], "mark": "rejected"}
    pd.DataFrame(columns | {"reviewer": name, "comment": f"'{comment}"}).to_csv(theirs, sep=";")
    page.keyboard.type("a")
    assert load(page, theirs) == (
        "theirs.csv: 2 marks added. On other cases or predictions, and kept for the next download: 2. "
        "New disagreements: 1 (a)."
    )
    first = download(page, tmp_path / "first.csv")
    page.reload()
    assert "0 marks added" in load(page, theirs) and "0 marks added" in load(page, first)
    assert download(page, tmp_path / "second.csv").read_bytes() == first.read_bytes()
    assert marked(page) == {"a": "rejected", "007": "rejected"}
    assert "1 mark on other predictions, and 1 mark on no case here" in page.inner_text("#stray-marks")
    page.keyboard.type("m")
    assert "<b>x</b>" in page.inner_text("#mark-list")
    kept = [(each.case, each.reviewer, each.comment) for each in read_marks(first).records if each.comment]
    assert kept == [(case, name, comment) for case in ("gone", "b", "a", "007")]
    theirs.write_bytes("case,mark\né,accepted".encode("cp1252"))
    assert (
        load(page, theirs) == "Nothing was loaded from theirs.csv: is not UTF-8 text. Save it as CSV UTF-8."
    )


def test_a_copy_under_another_name_is_that_reviewers_and_undo_leaves_later_work(visit, tmp_path):
    page, copy = visit(write_page(tmp_path, CASES)), tmp_path / "copy.csv"
    sign(page, "Ann")
    page.keyboard.type("aa")
    own = pd.read_csv(download(page, tmp_path / "own.csv"))
    own[:1].assign(reviewer="Bo", mark="rejected").to_csv(copy)
    load(page, copy)
    own[1:].assign(mark="rejected", time="2999-12-31T23:59:59-05:00").to_csv(copy)
    load(page, copy)
    page.keyboard.press("Control+z")
    expect(page.locator("#mark-news")).to_contain_text("Not undone: the mark on b has since been changed")
    page.keyboard.press("Control+z")
    assert rows_of(download(page, copy), "case", "mark", "reviewer") == [
        ("a", "", "Ann"),
        ("a", "rejected", "Bo"),
        ("b", "rejected", "Ann"),
    ]


def test_withdrawing_an_unsigned_mark_leaves_one_with_another_comment(visit, tmp_path):
    page, file = visit(write_page(tmp_path, CASES)), tmp_path / "unsigned.csv"
    file.write_text("case,mark\na,rejected")
    load(page, file)
    page.keyboard.type("u")
    assert marked(page) == {}
    file.write_text("case,mark,comment\na,rejected,leaks")
    load(page, file)
    assert marked(page) == {"a": "rejected"}


def test_the_marks_of_earlier_releases_are_ones_own_and_stay_withdrawn(visit, tmp_path):
    """marks-v2.json holds two marks with no reviewer, and one by Zoë, from reports on marks-v1.csv."""
    dubio.review(STORED / "marks-v1.csv", output=tmp_path, marks={"a": "accepted"})
    page, old = visit(tmp_path), tmp_path / "old.csv"
    stored = json.loads((STORED / "marks-v2.json").read_text("utf-8"))
    page.evaluate("items => Object.assign(localStorage, items)", stored["localStorage"])
    page.reload()
    assert marked(page) == {"d": "accepted", "a": "accepted", "007": "rejected", "é 細胞": "rejected"}
    page.keyboard.press("End")
    assert (page.input_value("#reviewer"), page.input_value("#comment")) == ("Zoë", '=a, "b"')
    page.keyboard.type("kukakku")
    old.write_text("case,mark,rank,flagged\nd,accepted,2,False\n7,rejected,3,False\na,accepted,4,False\n")
    assert "0 marks added" in load(page, old)
    page.reload()
    assert marked(page) == {"007": "accepted", "é 細胞": "rejected"}


UNSIGNED = ["a", "", "", "", "accepted", "", "unsigned-accepted", "", ""]
TIMES = {
    "2026-03-01T10:00:00.250Z": "2026-03-01T10:00:00.250Z",
    "2026-03-01 10:00": "2026-03-01T10:00:00.000Z",
    "2026-03-01T00:30:00,123456+01:00": "2026-02-28T23:30:00.123Z",
    "01.03.2026 10:00": "",
    "46082,42": "",
    "2026-02-30T10:00Z": "",
    "2026-03-01T24:00Z": "",
}
#: None for a file that is refused.
FILES = {
    "Marks, March\r\n\r\n;Case;MARK;;\r\n1; a ;Accept;;\r\n;;;;\r\n;Case;MARK;;\r\n2;b": [UNSIGNED],
    'case\tmark\tlabel\ra\t "accepted"\tcat\r': [UNSIGNED],
    "case|mark|comment|reviewer\ne\u0301||NA|Ann\u00a0 B\u200b\n'=a||'x|''@b": [
        ["é", "", "", "", "", "Ann B", "", "", "NA"],
        ["=a", "", "", "", "", "'@b", "", "", "'x"],
    ],
    'case,mark,label,structure,comment\na,reject,2.0,7,"5"" wide,\r\nso"': [
        ["a", "", "2", "7", "rejected", "", "unsigned-rejected824", "", '5" wide,\nso']
    ],
    "case,mark,reviewer,reviewer_id\na,accept,Ann B,r1 Ann B\na,accept,Bo,r1 Ann B\na,accept,,r1 Bo": [
        ["a", "", "", "", "accepted", "Ann B", "r1", "", ""],
        ["a", "", "", "", "accepted", "Bo", "", "", ""],
        UNSIGNED,
    ],
    **{f"case;mark;time\na;accepted;{given}": [[*UNSIGNED[:7], time, ""]] for given, time in TIMES.items()},
    "": None,
    "case,verdict\na,accepted": None,
    "case,mark\na,": None,
    "case,mark\na,constructor": None,
    "case,mark\na,structure accepted": None,
    "case,mark\n,accepted": None,
    "case,mark,Mark\na,accepted,rejected": None,
    "case,mark,comment\na,accepted,one,two": None,
    'case,mark,comment\na,accepted,"open\nb,rejected,': None,
    'case,mark,comment\na,accepted,"shut" early': None,
    f"case,mark,comment\na,accepted,{'x' * 10_001}": None,
}


def test_python_and_the_page_read_the_same_marks(visit, tmp_path):
    page, file = visit(write_page(tmp_path, CASES)), tmp_path / "marks.csv"
    in_page = "text => { try { return markTable.read(text).found.map(markRow); } catch { return null; } }"
    for text, expected in FILES.items():
        file.write_bytes(text.encode("utf-8-sig"))
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            try:
                found = [list(mark) for mark in read_marks(file).records]
            except dubio.InputError:
                found = None
        assert found == page.evaluate(in_page, text) == expected, text
        assert len(warned) == (text.startswith("case;mark;time") and not expected[0][7]), text
