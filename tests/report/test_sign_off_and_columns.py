"""What the page shows of a sign-off, of a breakdown and of a user's own columns."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from dubio.monitor.breakdown.drifting import Breakdown
from dubio.monitor.breakdown.subsets import Subset
from dubio.report.review import Verdict
from dubio.sources.review_marks import read_marks
from tests.report.chromium import PHONE, PROGRAM
from tests.report.pages import download, names
from tests.report.phantoms import structure_rows, write_page

in_browser = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

CASES = {"case": list("abcd"), "avg": [0.4, 0.3, 0.2, 0.1]}
DECIDED = CASES | {"decision": ["review", "accept", None, "accept"]}


def data_in(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'application/json">(.*?)</script>', html)[1])


@in_browser
def test_the_page_opens_on_the_cases_to_review_and_counts_them_down(visit, tmp_path):
    rows = structure_rows("a", [f"rib {n}" for n in range(9)], decision=["accept"] * 8 + ["review"])
    page = visit(write_page(tmp_path, DECIDED, structures=rows))
    assert names(page) == ["a", "c"]
    assert page.inner_text("#state") == "To review"
    assert page.locator("#structures .decision").all_text_contents() == ["Signed off"] * 5 + ["To review"]
    assert "1 of 9 to review" in page.inner_text("#structures")
    page.keyboard.press("a")
    assert page.text_content("#tally") == "1 of 2 to review still unmarked 1 accepted, 0 rejected"
    for chosen, listed in {"To review, unmarked": ["c"], "Signed off": ["b", "d"]}.items():
        page.select_option("#filter", chosen)
        assert names(page) == listed
    assert page.locator("#rows .decision").all_text_contents() == ["Signed off"] * 2
    page.select_option("#filter", "To review")
    page.fill("#search", "d")
    page.click("#widen")
    assert names(page) == ["d"]

    visit(write_page(tmp_path, CASES | {"decision": "accept"}))
    assert names(page) == list("abcd")


@in_browser
def test_a_long_alarming_verdict_leaves_a_phone_its_list_and_opens_the_breakdown(visit, tmp_path):
    subsets = [Subset({"<u>site": "<script>alert(1)</script>"}, 40, 10, 2, 1e-9, True)]
    sentences = [f"Sentence {n} goes on for about as long as those of a real verdict do." for n in range(8)]
    headline = "The promise is void. 61 of 79 cases can be accepted unseen, and 18 need review."
    breakdown = Breakdown(["<u>site"], [], 0.05, subsets, [])
    verdict = Verdict(headline, sentences, True, breakdown=breakdown, is_alarming=True)
    page = visit(write_page(tmp_path, DECIDED, verdict=verdict))
    page.set_viewport_size(PHONE)
    expect(page.locator("#unfold")).to_be_visible()
    assert page.locator("#list").bounding_box()["y"] < 300
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("h1 .alarm").is_visible()
    page.click("#unfold")
    assert page.inner_text("#findings p").splitlines() == sentences
    page.keyboard.press("d")
    assert page.locator("#breakdown").is_visible() and not page.locator("u").count()
    cells = page.locator("#breakdown tbody :is(th, td)").all_text_contents()
    assert cells == ["<script>alert(1)</script>", "40", "10", "25.0%", "2", "< 0.001", "◆ yes"]


@in_browser
def test_own_columns_are_shown_and_searched_and_marks_carry_a_fingerprint(visit, tmp_path):
    own = {"__proto__": ["<b>north", "A", "", None], "name": [1234567, np.nan, 2.5, 7]}
    page = visit(write_page(tmp_path, CASES | own, kept=list(own)))
    shown = page.locator("#kept :is(dt, dd)").all_text_contents()
    assert shown == ["__proto__", "<b>north", "name", "1234567"]
    page.keyboard.type("rar")
    saved = download(page, tmp_path / "marks.csv")
    lines = saved.read_text(encoding="utf-8-sig").splitlines()
    assert lines[0] == (
        "case,mark,rank,flagged,fingerprint,"
        "label,structure,reviewer,time,comment,case_mark,disagreement,reviewer_id"
    )
    cases = pd.DataFrame(CASES)[:3]
    assert list(read_marks(saved).rejected_in(cases)) == [1, 0, 1]
    assert np.isnan(read_marks(saved).rejected_in(cases.assign(avg=0.123))).all()
    for search, found in {"NORTH": ["a"], "2.5": ["c"], "__proto__=a": ["b"]}.items():
        page.fill("#search", search)
        assert names(page) == found


def test_own_numbers_are_no_scores_and_move_no_mark(tmp_path):
    plain = {"case": ["a", "b"], "mine": [0.2, 0.1]}
    before = data_in(write_page(tmp_path, plain))
    after = data_in(write_page(tmp_path, plain | {"age": [61, 47]}, kept=["age"]))
    assert after["scores"] == before["scores"]
    assert after["cases"]["numbers"] == before["cases"]["numbers"]
    assert after["cases"]["earlierKeys"][0] == before["cases"]["earlierKeys"][0]


def test_own_columns_take_room_and_cases_to_review_that_are_left_out_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("dubio.report.review.LIST_BYTES", 2000)
    columns = DECIDED | {"remark": pd.Series(list("abcd")).str.repeat(700)}
    assert data_in(write_page(tmp_path, columns))["cases"]["name"] == list("abcd")
    data = data_in(write_page(tmp_path, columns, kept=["remark"]))
    assert (data["cases"]["name"], data["unlistedToReview"]) == (["a", "b"], 1)
