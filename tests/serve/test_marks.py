"""Marks through the server: nothing that the page calls saved is lost."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import dubio
from dubio.serve.mark_routes import MOST_BYTES
from dubio.sources.mark_store import stored_marks
from dubio.sources.review_marks import read_marks
from tests.report.pages import download, load, marked, names, sign
from tests.serve.servers import command, serving

SCORES = pd.DataFrame({"case": list("abcd"), "avg": [0.4, 0.3, 0.2, 0.1]})


@pytest.fixture
def folder(tmp_path):
    dubio.review(SCORES, output=tmp_path / "review")
    return tmp_path / "review"


def row(case="a", mark="accepted", reviewer="Ann", time="2026-01-01T10:00:00.000Z", comment=""):
    return [case, "", "", "", mark, reviewer, "", time, comment]


def on_disk(folder):
    return [(each.case, each.mark) for each in stored_marks(folder / "marks.sqlite").values()]


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def test_marks_outlast_a_kill_and_those_made_meanwhile_reach_the_next_start(visit, folder, tmp_path):
    with command(folder, "--port", "0") as (client, process):
        page = visit(client)
        page.keyboard.type("r")
        saved(page)
        process.kill()
        process.wait()
    assert on_disk(folder) == [("a", "rejected")]
    page.keyboard.type("a")
    expect(page.locator("#unsaved")).to_contain_text("1 change is NOT saved. The server does not answer.")
    assert (page.inner_text("#saving"), page.locator("#rows .unsaved").count()) == ("NOT saved", 1)
    assert list(pd.read_csv(download(page, tmp_path / "marks.csv"))["mark"]) == ["rejected", "accepted"]

    with command(folder, "--port", str(urlsplit(client.address).port)) as (client, _):
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(client.address)
        expect(page.locator("#tally")).to_have_text("1 accepted, 1 rejected")
        saved(page)
    assert on_disk(folder) == [("a", "rejected"), ("b", "accepted")]


def test_two_reviewers_see_each_other_and_a_new_run_keeps_their_marks(visit, folder):
    with serving(folder) as one, serving(folder) as other:
        ann, bo = visit(one), visit(other)
        ann.select_option("#filter", "Unmarked")
        ann.keyboard.type("achalf a thou")
        bo.keyboard.type("rrr")
        expect(ann.locator("#tally")).to_have_text("0 accepted, 3 rejected")
        assert (ann.inner_text("#name"), names(ann)) == ("b", ["b", "c", "d"])
        ann.keyboard.type("ght\na")
        assert ann.inner_text("#name") == "d"
        sign(ann, "Ann")
        saved(ann)
        bo.select_option("#filter", "Disagreements")
        bo.reload()
        expect(bo.locator("#rows .name")).to_have_text(["a", "b"])
        bo.click("#rows .row >> nth=1")
        assert bo.text_content("#all-marks") == "Disagreement✓Ann: half a thought"

        dubio.review(SCORES.assign(avg=[0.4, 0.3, 0.25, 0.1]), output=folder, marks={"c": "accepted"})
        ann.keyboard.type("r")  # on a page of the earlier run
        saved(ann)
        bo.reload()
        for page in (bo, ann):
            if page is ann:
                dubio.review(SCORES.assign(avg=[0.4, 0.3, 0.25, 0.1]), output=folder, marks={"c": "accepted"})
                page = page.context.new_page()
                page.goto((folder / "report.html").as_uri())
            expect(page.locator("#stray-marks")).to_contain_text("not applied: 1 mark on other predictions.")
            assert marked(page) == {"a": "rejected", "b": "rejected", "c": "accepted", "d": "rejected"}


def test_the_store_holds_all_that_the_page_calls_saved(visit, folder):
    given = pd.DataFrame({"case": ["a"], "mark": "rejected", "time": "2999-12-31T23:59:59-05:00"})
    dubio.review(SCORES, output=folder, marks=given)
    with serving(folder) as client:
        page = visit(client)
        page.keyboard.type("a")
        expect(page.locator("#tally")).to_have_text("0 accepted, 1 rejected")
        saved(page)
    assert sorted(on_disk(folder)) == [("a", "accepted"), ("a", "rejected")]


def test_an_open_page_fills_a_new_store_once_the_damaged_one_is_moved_away(visit, folder, tmp_path):
    store, theirs = folder / "marks.sqlite", tmp_path / "theirs.csv"
    theirs.write_text("case,mark\nd,rejected\ngone,accepted\n")
    with serving(folder) as client:
        page = visit(client)
        load(page, theirs)
        saved(page)
        store.write_text("no database")
        page.keyboard.type("a")
        expect(page.locator("#unsaved")).to_contain_text("marks.sqlite: is damaged")
        assert store.read_text() == "no database"
        store.unlink()
        page.keyboard.press("Control+z")
        saved(page)
    assert sorted(on_disk(folder)) == [("a", ""), ("a", "accepted"), ("d", "rejected"), ("gone", "accepted")]
    assert list(pd.isna(read_marks(store).rejected_in(SCORES))) == [True, True, True, False]


def test_two_servers_lose_none_of_many_marks_sent_at_once_and_again(folder):
    rows = [row(reviewer=f"reviewer {number}") for number in range(12)]
    with serving(folder) as one, serving(folder) as other, ThreadPoolExecutor(8) as pool:
        assert one.ask("/marks").json()["marks"] == [] and not (folder / "marks.sqlite").exists()
        sent = [pool.submit(client.ask, "/marks", [each]) for each in rows for client in (one, other)]
        assert {each.result().status for each in sent} == {200}
        answer = other.ask("/marks").json()
        assert sorted(answer["marks"]) == sorted(rows)
        one.ask("/marks", [row("b")])
        assert other.ask(f"/marks?after={answer['place']}").json()["marks"] == [row("b")]


def test_a_request_with_any_fault_stores_nothing(folder):
    faulty = [row(""), row(mark="fine"), row(reviewer=""), row(time="today"), row(comment=7), row()[:3]]
    faulty += [row(comment="x" * 10_001), row(comment="\ud800"), None]
    with serving(folder) as client:
        assert {client.ask("/marks", [row(), each]).status for each in faulty} == {422}
        assert client.ask("/marks", "x" * MOST_BYTES).status == 413
        assert client.ask("/marks", [row()], headers={"Authorization": None}).status == 403
        assert client.ask("/marks?after=" + "9" * 30).json()["marks"] == []
    assert not (folder / "marks.sqlite").exists()
