"""Working through a report by mouse and keys, in small windows and in the dark."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from dubio.report.review import Verdict
from tests.report.chromium import PHONE, PROGRAM
from tests.report.pages import names
from tests.report.phantoms import structure_rows, write_page
from tests.report.test_breakdown import breakdown, subset
from tests.report.vision import faint_texts

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

CASES = [f"hippocampus_{number}" for number in range(221, 241)]
FIGURES = {"p_value": 0.03, "dice": np.linspace(0.5, 0.9, 20), "avg": np.linspace(0.3, 0.1, 20)}
COLUMNS = {"case": CASES, "flagged": np.arange(20) < 10, "reason": "anterior is in 2 pieces"} | FIGURES


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rows = pd.concat([structure_rows(case, ["front", "back"], ["is small"]) for case in CASES[:8]])
    days = [subset(9, date="2026-03-01", p_value=1e-6), subset(date="2026-03-02")]
    verdict = Verdict("Done.", ["More."], True, ["Other bits."], breakdown(days), True)
    return write_page(tmp_path_factory.mktemp("handling"), COLUMNS, verdict=verdict, structures=rows)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def state(page):
    return page.inner_text("#name"), page.inner_text("#tally")


def test_one_gesture_marks_one_case(visit, folder):
    page = visit(folder)
    page.dblclick("#accepted")
    press(page, "Space")
    assert state(page) == (CASES[1], "1 accepted, 0 rejected")
    page.focus("#rejected")
    for _ in range(3):
        page.keyboard.down("Enter")
    assert state(page) == (CASES[2], "1 accepted, 1 rejected")


def test_keys_mark_after_a_choice_in_a_menu_or_a_search(visit, folder):
    page = visit(folder)
    for made, keys in enumerate((["ArrowDown"], ["f"], "flagged"), start=1):
        page.select_option("#filter", "All")
        page.focus("#filter")
        press(page, *keys, "a")
        assert page.input_value("#filter") == "Flagged"
        assert state(page) == (CASES[made], f"{made} accepted, 0 rejected")
    press(page, "/", *"_22", "ArrowDown", "r")
    assert page.input_value("#search") == "_22"
    assert state(page) == (CASES[5], "3 accepted, 1 rejected")
    assert page.evaluate("getComputedStyle(byId('table'), '::after').borderTopWidth") == "2px"


def test_the_case_scrolls_by_keys_and_the_next_opens_at_its_top(visit, folder):
    page = visit(folder)
    page.set_viewport_size({"width": 1280, "height": 330})
    pane = page.locator("#case")
    press(page, "Space")
    assert pane.evaluate("pane => pane.scrollTop") > 0
    press(page, "ArrowDown")
    assert pane.evaluate("pane => pane.scrollTop") == 0
    page.click("#reason")
    press(page, "PageDown")
    assert page.inner_text("#name") == CASES[1]
    expect(pane).not_to_have_js_property("scrollTop", 0)
    press(page, "Escape", "ArrowDown")
    assert page.inner_text("#name") == CASES[2]


def test_a_reload_keeps_the_place_in_the_same_review_only(visit, tmp_path):
    rows = pd.concat([structure_rows(case, ["front", "back"], ["is small"]) for case in CASES[:8]])
    page = visit(write_page(tmp_path, COLUMNS, structures=rows))
    page.select_option("#filter", "Flagged")
    page.select_option("#extra", "avg")
    page.click("#chips button")
    page.click("#sort-case")
    page.click("#sort-case")
    page.fill("#search", "hippocampus_22")
    press(page, "ArrowDown", "j")
    page.reload()
    assert (names(page), page.inner_text("#name")) == (CASES[7::-1], CASES[5])
    fields = [page.input_value(field) for field in ("#search", "#filter", "#extra")]
    assert fields == ["hippocampus_22", "Flagged", "avg"]
    assert page.evaluate("[localStorage.length, sessionStorage.length, location.hash, name]") == [
        0,
        0,
        "",
        "",
    ]
    write_page(tmp_path, {"case": ["a", "b"]})
    page.reload()
    assert (names(page), page.inner_text("#name")) == (["a", "b"], "a")


def test_figures_are_rounded_once_and_marks_keep_four_digits(visit, tmp_path):
    figures = {"priority": 31.048, "novelty": 123456.7, "dice": 0.81249, "truth_doubt": 999.7, "avg": 0.12347}
    page = visit(write_page(tmp_path, {"case": ["a"]} | figures))
    assert page.locator("#figures dd").all_text_contents() == ["1", "31.0", "123457", "0.812", "1000"]
    assert page.inner_text("#scores td.number >> nth=0") == "0.123"
    press(page, "a")
    assert '"scores":{"avg":0.1235}' in "".join(page.evaluate("Object.values(localStorage)"))
    page.reload()
    assert page.inner_text("#tally") == "1 accepted, 0 rejected"


def test_long_names_leave_the_reasons_and_both_themes_are_legible(visit, folder):
    page = visit(folder)
    page.set_viewport_size({"width": 1280, "height": 800})
    name, why = (page.locator(f"#rows {part}").first for part in (".name > span", ".why"))
    expect(why).to_be_in_viewport(ratio=1)
    assert why.bounding_box()["y"] >= name.bounding_box()["y"] + name.bounding_box()["height"]
    assert why.bounding_box()["width"] > 300
    press(page, "a", "r", "k", "d")
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        assert page.evaluate("getComputedStyle(document.body).colorScheme") == theme
        assert faint_texts(page) == []


def test_on_a_phone_the_pictures_are_large_and_the_scale_is_whole(visit, demo):
    page = visit(demo)
    page.set_viewport_size(PHONE)
    assert all(stack.bounding_box()["width"] > 300 for stack in page.locator("#panels .stack").all())
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for aspect in (1, 1 / 8):
        page.locator("#panels figure").last.evaluate(f"made => made.style.setProperty('--aspect', {aspect})")
        assert page.locator("figcaption:has(.scale)").evaluate("made => made.scrollWidth <= made.clientWidth")
        assert page.locator(".scale i").bounding_box()["width"] > 30
