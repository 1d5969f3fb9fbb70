"""The kinds of evidence, long reasons and notices, in the report."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import dubio
from dubio.report.review import Gallery, Verdict, review_page
from dubio.table.evidence import feature_of
from dubio.table.files import read_table
from tests.cases.made import save
from tests.report.chromium import LAPTOP, PHONE, PROGRAM
from tests.report.pages import data_of, marked, names

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

CLAUSES = [
    "The image has another balance of dark and bright than in the reference; ",
    "<b>left atrium is much darker against its surroundings than in the reference; ",
    "the mask and confidence look ordinary",
]


def write_page(folder, notices=(), **columns):
    """The report of a table with these columns."""
    table = pd.DataFrame({"status": "ok", "flagged": False, "priority": 1.0, "reason": "why"} | columns)
    verdict = Verdict("Done.", [], True, notices)
    html = review_page(table, verdict, reference_range=None, gallery=Gallery({}, ""), origins={})
    (folder / "report.html").write_text(html, encoding="utf-8")
    return folder


def test_each_kind_is_put_in_words_and_can_be_the_last_column(visit, tmp_path):
    p_values = {"p_value_map": [0.6, 0.02, np.nan], "p_value_shape": [0.08, 0.5, np.nan]}
    page = visit(write_page(tmp_path, case=list("abc"), p_value_image=[0.05, np.nan, np.nan], **p_values))
    expect(page.locator("#kinds li")).to_have_text(
        [
            "Confidence ordinary p = 0.600",
            "Mask borderline p = 0.080",
            "Image stands out p = 0.050",
            "Encoder not judged",
        ]
    )
    page.keyboard.press("j")
    expect(page.locator("#kinds .lacking")).to_have_text(["Image not judged", "Encoder not judged"])
    page.keyboard.press("j")
    expect(page.locator("#kinds")).to_be_hidden()
    expect(page.locator("#extra option")).to_have_text(
        ["Confidence p-value", "Mask p-value", "Image p-value"]
    )
    page.select_option("#extra", "p_value_map")
    page.click("#sort-extra")
    assert names(page) == ["b", "a", "c"]


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
@pytest.mark.parametrize("name", ["a", "a_very_long_name_" * 4])
def test_long_reasons_are_shown_whole(visit, tmp_path, viewport, name):
    cases = [f"{name}{number}" for number in range(300)]
    page = visit(write_page(tmp_path, case=cases, reason=["".join(CLAUSES), "short"] * 150))
    page.set_viewport_size(viewport)
    page.reload()
    assert page.locator("#reason span").all_text_contents() == CLAUSES
    assert page.locator("b").count() == 0
    page.keyboard.press("End")
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport(ratio=0.9)
    for holds in (
        "0 < why.scrollHeight && why.scrollHeight <= why.clientHeight",
        "why.offsetTop + why.offsetHeight < why.parentNode.offsetHeight",
    ):
        assert page.locator(".why").evaluate_all(f"all => all.every(why => {holds})")


def test_notices_are_in_sight_with_the_list(visit, tmp_path):
    notices = ["The resolution differs. " * 10, "Class <b>liver looks like its spleen."]
    page = visit(write_page(tmp_path, notices, case=list("abcdef")))
    expect(page.locator("#cautions .notice")).to_contain_text(notices)
    for part in ("#cautions .notice >> nth=1", "#rows .row >> nth=5"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.locator("b").count() == 0


def test_features_stay_out_of_the_page(visit, demo):
    assert any(map(feature_of, read_table(demo / "review.csv").columns))
    page = visit(demo)
    data = data_of(page)
    assert not any(map(feature_of, [*data["cases"]["numbers"], *(score["name"] for score in data["scores"])]))
    expect(page.locator("#kinds")).to_be_in_viewport(ratio=1)


def test_with_no_reference_there_is_novelty_and_no_p_value(visit, demo, tmp_path):
    dubio.review(demo / "review.csv", output=tmp_path)
    page = visit(tmp_path)
    expect(page.locator("#figures")).to_contain_text("Novelty")
    expect(page.locator("#figures")).not_to_contain_text("p-value")
    expect(page.locator("#kinds")).to_be_hidden()
    expect(page.locator("#guide")).to_contain_text("bulk of its own batch")


def test_a_mask_alone_has_no_scores_and_keeps_its_mark_to_itself(visit, tmp_path):
    for model, width in (("first", 5), ("second", 9)):
        for name, right in (("a", 10 + width), ("b", 12)):
            mask = np.zeros((30, 30), np.uint8)
            mask[5:15, 10:right] = 1
            save(tmp_path / model / f"{name}.png", mask)
        dubio.review(tmp_path / model, kind="masks", output=tmp_path / f"{model}-review")
    page = visit(tmp_path / "first-review")
    expect(page.locator("#scores")).to_be_hidden()
    expect(page.locator("#guide")).not_to_contain_text("Score ranges")
    page.keyboard.type("rr")
    assert marked(visit(tmp_path / "second-review")) == {"b": "rejected"}
    assert marked(visit(tmp_path / "first-review")) == {"a": "rejected", "b": "rejected"}
