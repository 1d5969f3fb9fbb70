"""The table of structures, the overview and the names, in the page."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from dubio.report.packing import LONGEST_TEXT, shortened, size_in_page
from dubio.report.structures import structure_data
from dubio.sources.options import ReadOptions
from dubio.workflows.gallery import picture_cases
from tests.cases.made import save, settled
from tests.report.chromium import PHONE, PROGRAM
from tests.report.pages import data_of, marked, names
from tests.report.phantoms import structure_rows, write_page

in_browser = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

LONG = "deep_back_muscle_" * 5 + "lung_upper_lobe_left"
ORGANS = ["adrenal_gland_left", "<b>x", "=1+1", LONG, *(f"rib {number}" for number in range(113))]
MISSING = "is missing; it is present in 60 of 60 reference cases"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Four cases of 117 structures, of which the first has pictures."""
    folder = tmp_path_factory.mktemp("cohort")
    mask = np.arange(1, 121, dtype=np.uint8).reshape(10, 12).repeat(6, 0).repeat(6, 1)
    save(folder / "masks/a.png", mask * ((mask > 1) & (mask <= 117)))
    sizes = {"size": [0] + [36] * 116, "volume": 1.25, "unit": "mm²", "dice": 0.5, "y": 3.0, "x": 3.0}
    expected = {"expected_dice": 0.9, "expected_dice_low": 0.8, "expected_dice_high": 0.95}
    structures = pd.concat(
        [
            structure_rows("a", ORGANS, [MISSING, "is large"], **sizes, **expected),
            structure_rows("b", ORGANS[::-1], ["is small"] * 117),
            structure_rows("c", ORGANS),
            structure_rows("d", ORGANS[3:] + ORGANS[:3]),
        ]
    )
    options = ReadOptions(kind="masks")
    gallery = picture_cases(
        settled(folder / "masks", options), options, most=1, threads=1, structures=structures
    )
    columns = {
        "case": list("abcd"),
        "reason": [f"{ORGANS[0]} {MISSING}", "hip_left is smaller", "fine", "; ".join([f"odd {LONG}"] * 30)],
        "worst_structure": [ORGANS[0], ORGANS[-1], ORGANS[0], LONG],
        "truth_doubt": [0.1, np.nan, 0.4, -0.1],
        "object_f1": [0.9, 0.2, 1.0, 0.5],
    }
    return write_page(folder, columns, gallery, structures=structures)


@in_browser
def test_a_case_opens_on_its_worst_structure_and_lists_the_others(visit, cohort):
    page = visit(cohort)
    expect(page.locator("#reason")).to_have_text(f"adrenal_gland_left {MISSING}")
    expect(page.locator("#place")).to_contain_text("adrenal_gland_left is not predicted. The box marks where")
    assert "hip_left is smaller" in page.inner_text("body")  # a name keeps its spelling
    rows = page.locator("#structures tbody tr")
    expect(rows.first.locator("td")).to_have_text(
        [f"adrenal_gland_left {MISSING} flagged", "absent", "1", "0.500", "0.90 0.80–0.95", ""]
    )
    expect(rows.nth(1)).to_contain_text("<b>x is large flagged1.25 mm²")
    assert rows.count() == 6 and not page.locator("b").count()
    page.click("#all-structures")
    assert rows.locator("strong").all_text_contents() == ORGANS
    rows.nth(2).hover()
    expect(page.locator(".spot")).to_have_count(1)

    page.keyboard.press("End")
    assert rows.count() == 5
    expect(page.locator("#other-structures")).to_have_text("112 more are in structures.csv.")
    page.set_viewport_size(PHONE)
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    fits = "all => all.every(why => why.offsetTop + why.offsetHeight < why.parentNode.offsetHeight)"
    assert page.locator(".why").evaluate_all(fits)
    assert page.locator(".why").last.text_content().endswith("lobe_left; …")


@in_browser
def test_the_list_is_searched_and_filtered_by_structure_and_sorted_by_the_new_figures(visit, cohort):
    page = visit(cohort)
    page.fill("#search", "left adrenal")
    assert names(page) == ["a", "b", "c"]
    expect(page.locator(".why").last).to_have_text("Fine (worst: adrenal_gland_left)")
    page.fill("#search", "")
    chips = page.locator("#chips button")
    assert chips.all_text_contents()[:3] == ["<b>x 2", "adrenal_gland_left 2", "=1+1 1"]
    chips.nth(2).click()
    assert names(page) == ["b"]
    expect(page.locator("#structures")).to_contain_text("=1+1 is small flagged")
    expect(page.locator("#figures")).to_contain_text("Object F10.200")
    chips.nth(2).click()
    page.select_option("#extra", "truth_doubt")
    page.click("#sort-extra")
    assert names(page) == ["c", "a", "d", "b"]
    page.click("#sort-rank")
    page.select_option("#extra", "object_f1")
    page.click("#sort-extra")
    assert names(page) == ["b", "d", "a", "c"]


@in_browser
def test_the_columns_of_structures_are_not_shown_and_move_no_mark(visit, tmp_path):
    plain = {"case": ["a", "b"], "avg": [0.2, 0.1]}
    page = visit(write_page(tmp_path, plain))
    page.keyboard.press("r")
    before = data_of(page)["cases"]
    added = {"structure.pieces.1": 2.0, "class_names": '{"1": "secret"}', "patient_axes": "SAR"}
    figures = {"truth_doubt": 0.3, "object_f1": 0.5, "worst_structure": "liver"}
    visit(write_page(tmp_path, plain | added | figures))
    after = data_of(page)
    assert all(after["cases"][keys] == before[keys] for keys in ("key", "mask", "earlierKeys"))
    assert not any(word in json.dumps(after) for word in ("structure.", "secret", "SAR"))
    assert marked(page) == {"a": "rejected"}


def test_a_long_text_loses_whole_clauses():
    text = shortened("; ".join(["lung_upper_lobe_left"] * 100))
    assert len(text) <= LONGEST_TEXT + 2 and text.endswith("lobe_left …")


def test_short_of_room_the_flagged_and_the_pictured_come_first():
    cases = [f"case {number}" for number in range(100)]
    table = pd.concat([structure_rows(case, ORGANS, [MISSING]) for case in cases])
    data = structure_data(table, cases, cases[:1], 9000)
    counts = np.diff(data["starts"])
    assert size_in_page(data) <= 9000
    assert (counts[0], counts[1], counts[-1]) == (117, 5, 1)
    assert data["overview"] == [(ORGANS[0], 100)] and not data["lacksFlags"]
    assert structure_data(table, cases, cases[:1], 2000)["lacksFlags"]
