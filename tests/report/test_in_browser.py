import csv
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import dubio
from dubio.table.evidence import kind_of
from dubio.table.files import read_table
from dubio.workflows.gallery import PICTURE_BYTES
from tests.conftest import ROOT
from tests.report.chromium import LAPTOP, PROGRAM
from tests.report.pages import download, marked, names

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

FEATURES = {"shape.classes": 1.0, "shape.size.1": -2.5, "image.noise_0": 0.3, "embedding.17": 4.0}
AWKWARD = [
    "<b>x",
    "</script><!--",
    "=1+1",
    "-2",
    "'@a",
    ' say "a, b" ',
    "007",
    "__proto__",
    "{{ 7 }}",
    "é 細胞 🔬",
]


@pytest.fixture(scope="module")
def ranked(demo):
    return pd.read_csv(demo / "review.csv")


def captions(page):
    return [text.rstrip("01") for text in page.locator("#panels figcaption").all_text_contents()]


def test_it_opens_with_the_verdict_and_the_top_case_on_one_laptop_screen(visit, demo, ranked):
    page = visit(demo)
    verdict = (
        f"{ranked['flagged'].sum()} of 61 cases are flagged as unlike the reference; about 3 are expected"
    )
    expect(page.locator("h1")).to_contain_text(verdict)
    expect(page.locator("#verdict")).to_contain_text("has drifted")
    assert names(page)[:10] == list(ranked["case"][:10])
    expect(page.locator("#reason")).to_have_text(ranked["reason"][0], ignore_case=True)
    assert captions(page) == ["Image", "Predicted outline", "Uncertainty"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for part in (".patch >> nth=2", "#structures"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == LAPTOP["width"]


def test_figures_and_score_ranges_are_the_cases_own(visit, demo, ranked):
    page = visit(demo)
    expect(page.locator("#figures")).to_contain_text("withheld")
    ranges = dubio.Monitor.load(demo / "monitor.json").reference_range
    ranges = ranges[ranges.index.map(kind_of) == "map"]
    assert page.locator("#scores tbody tr").count() == len(ranges)
    for name, span in ranges.iterrows():
        row = page.locator("#scores tr", has=page.get_by_text(name, exact=True))
        _, value, median, _, word = row.locator("td").all_text_contents()
        assert (float(value), float(median)) == pytest.approx((ranked[name][0], span["median"]), abs=1e-3)
        assert (word == "above all") == (ranked[name][0] > span["max"])
    page.keyboard.press("End")
    last = ranked.iloc[-1]
    shown = page.locator("#figures div", has_text="Expected Dice").locator("dd").inner_text()
    expected = last[["expected_dice", "expected_dice_low", "expected_dice_high"]].tolist()
    assert [float(word.strip("()")) for word in shown.split() if word != "to"] == pytest.approx(
        expected, abs=5e-3
    )


def test_sorting_searching_and_filtering(visit, demo, ranked):
    page = visit(demo)
    page.click("#sort-extra")
    assert names(page)[:5] == list(ranked.nsmallest(5, "dice")["case"])
    page.select_option("#extra", "foreground")
    page.click("#sort-extra")
    assert names(page)[:5] == list(ranked.nlargest(5, "foreground")["case"])
    page.click("#sort-case")
    page.keyboard.type("/DEBRIS")
    assert names(page) == [f"debris_0{number}" for number in range(1, 6)]
    expect(page.locator("#tally")).to_be_empty()  # the R was typed into the box, and marked nothing
    page.fill("#search", "no such thing")
    expect(page.locator("#nothing")).to_be_visible()
    page.fill("#search", "")
    page.select_option("#filter", "Flagged")
    expect(page.locator("#shown")).to_have_text(f"Showing {ranked['flagged'].sum()} of 61")


def test_marks_made_by_keyboard_survive_a_reload_and_download(visit, demo, ranked, tmp_path):
    page, cases = visit(demo), list(ranked["case"])
    for key in ("r", "a", "ArrowDown", "r", "r", "ArrowUp", "u", "Control+a"):
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#tally")).to_have_text("1 accepted, 2 rejected")
    marks = pd.read_csv(download(page, tmp_path / "marks.csv"))
    expected = [[cases[0], "rejected", 1], [cases[1], "accepted", 2], [cases[3], "rejected", 4]]
    assert marks[["case", "mark", "rank"]].to_numpy().tolist() == expected
    page.keyboard.press("Home")
    page.select_option("#filter", "Unmarked")
    page.click("#accepted")
    assert names(page)[:2] == cases[4:6]
    expect(page.locator("#name")).to_have_text(cases[4])


def test_a_mark_outlives_a_new_run_but_not_a_changed_prediction(visit, demo, ranked, tmp_path):
    page = visit(demo)
    page.keyboard.type("rr")
    scores = read_table(demo / "review.csv")
    scores.loc[0, "avg"] += 0.01
    dubio.review(scores, monitor=demo / "monitor.json", alpha=0.1, output=tmp_path)
    visit(tmp_path).select_option("#filter", "Rejected")
    assert names(page) == [ranked["case"][1]]


def test_a_mark_outlives_scores_that_are_added_or_removed(visit, demo, ranked, tmp_path):
    visit(demo).keyboard.type("ra")
    scores = read_table(demo / "review.csv")
    for name, changed in {
        "more": scores.assign(max=scores["avg"] * 2),
        "fewer": scores[["case", "avg", "bca"]],
    }.items():
        dubio.review(changed, output=tmp_path / name)
        assert marked(visit(tmp_path / name)) == {
            ranked["case"][0]: "rejected",
            ranked["case"][1]: "accepted",
        }


def test_two_models_predictions_of_one_name_keep_their_own_marks(visit, tmp_path):
    for model, avg in (("first", 0.2), ("second", 0.3)):
        dubio.review(pd.DataFrame({"case": ["a", "b"], "avg": [avg, 0.1]}), output=tmp_path / model)
    visit(tmp_path / "first").keyboard.press("r")
    assert marked(visit(tmp_path / "second")) == {}
    visit(tmp_path / "second").keyboard.press("a")
    assert marked(visit(tmp_path / "first")) == {"a": "rejected"}
    assert marked(visit(tmp_path / "second")) == {"a": "accepted"}


@pytest.mark.parametrize("added", [{}, {"max": 0.25}, FEATURES, FEATURES | {"max": 0.25}])
def test_marks_of_version_1_are_found_and_can_be_taken_back(visit, tmp_path, added):
    """marks-v1.json holds the browser's storage after marks in the report of 1.0 on marks-v1.csv."""
    stored = json.loads((ROOT / "tests/data/marks-v1.json").read_text(encoding="utf-8"))
    dubio.review(read_table(ROOT / "tests/data/marks-v1.csv").assign(**added), output=tmp_path)
    page = visit(tmp_path)
    page.evaluate("items => Object.assign(localStorage, items)", stored["localStorage"])
    page.reload()
    assert marked(page) == stored["marks"]
    dubio.review(ROOT / "tests/data/marks-v1.csv", scores="avg,bca", output=tmp_path)
    assert marked(visit(tmp_path)) == stored["marks"]
    dubio.review(ROOT / "tests/data/marks-v1.csv", output=tmp_path)
    page.reload()
    page.keyboard.press("u")  # on the invalid case, which comes first
    page.reload()
    del stored["marks"]["broken"]
    assert marked(page) == stored["marks"]


def test_marks_still_work_where_the_browser_stores_nothing(visit, demo):
    page = visit(demo)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    page.keyboard.press("a")
    expect(page.locator("#unsaved")).to_be_visible()
    expect(page.locator("#tally")).to_have_text("1 accepted, 0 rejected")


def test_close_up_truth_and_enlarging(visit, demo):
    page = visit(demo)
    before = page.locator(".patch").first.bounding_box()["width"]
    page.keyboard.type("zt")
    assert page.locator(".patch").first.bounding_box()["width"] > 2 * before
    assert captions(page)[1] == "True outline"
    page.keyboard.press("e")
    expect(page.locator("#list")).to_be_hidden()


def test_users_text_stays_text(visit, tmp_path):
    scores = pd.DataFrame({"case": AWKWARD, "<i>mine": np.linspace(1, 0, len(AWKWARD)), "group": "<u>g"})
    dubio.review(scores, output=tmp_path)
    page = visit(tmp_path)
    assert names(page) == AWKWARD
    expect(page.locator("#case")).to_contain_text("<u>g")
    expect(page.locator("#scores")).to_contain_text("<i>mine")
    expect(page.locator("#no-picture")).to_contain_text("score table")
    expect(page.locator("h1")).to_contain_text("cannot flag")
    assert page.locator("b, u").count() == 0
    page.keyboard.type("a" * len(AWKWARD))
    saved = download(page, tmp_path / "marks.csv")
    assert list(read_table(saved)["case"]) == AWKWARD
    with saved.open(encoding="utf-8-sig", newline="") as file:
        assert not any(row[0].startswith(("=", "+", "-", "@")) for row in csv.reader(file))


def test_finished_maps_without_labels_or_images_and_an_invalid_case(visit, tmp_path):
    maps = tmp_path / "maps"
    maps.mkdir()
    np.save(maps / "fine.npy", np.random.default_rng(0).random((6, 20, 30)))
    (maps / "empty.npy").touch()
    dubio.review(maps, kind="uncertainty", axes="ZYX", output=tmp_path / "out")
    shutil.rmtree(maps)
    page = visit(tmp_path / "out")
    expect(page.locator("#state")).to_have_text("invalid")
    expect(page.locator("#reason")).to_contain_text("empty.npy")
    page.keyboard.press("j")
    assert captions(page) == ["Uncertainty"]
    assert page.locator("#profile i").count() == 6
    expect(page.locator("#place")).to_contain_text("Give --images")
    expect(page.locator("#classes")).to_be_hidden()


def test_20000_cases_stay_small_and_only_visible_rows_exist(visit, demo, tmp_path):
    random = np.random.default_rng(0)
    monitor = dubio.Monitor.load(demo / "monitor.json")
    scores = read_table(demo / "review.csv")[list(monitor.scores)].sample(
        20_000, replace=True, random_state=0
    )
    scores *= random.uniform(0.98, 1.02, scores.shape)
    scores["case"] = [f"hospital_north_scanner_2_patient_{number:05}" for number in range(len(scores))]
    table = dubio.review(scores, monitor=monitor, output=tmp_path)
    assert (tmp_path / "report.html").stat().st_size + PICTURE_BYTES < 25e6
    page = visit(tmp_path)
    page.keyboard.press("End")
    expect(page.locator("#name")).to_have_text(table["case"].iloc[-1])
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport(ratio=0.9)
    assert len(names(page)) < 60
    page.fill("#search", "patient_12345")
    assert names(page) == ["hospital_north_scanner_2_patient_12345"]


def test_past_its_size_the_page_drops_the_last_cases_and_says_so(visit, demo, tmp_path, monkeypatch):
    monkeypatch.setattr("dubio.report.review.LIST_BYTES", 8000)
    dubio.review(demo / "review.csv", output=tmp_path)
    page = visit(tmp_path)
    listed = int(page.inner_text("#shown").split()[1])
    expect(page.locator("#verdict")).to_contain_text(f"leaves out the last {61 - listed} cases")
