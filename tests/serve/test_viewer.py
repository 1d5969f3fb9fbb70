"""The served page's viewer, in Chromium."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

import dubio
from dubio.cases import memory
from tests.cases.made import save
from tests.report.chromium import PHONE
from tests.serve.scans import named, painted, press, reviewed, sampled, scan, settled
from tests.serve.servers import serving
from tests.signoff.cohorts import cohort

SHIFTS = {"a": 0, "b": 1, "c": 2}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    cases = {name: scan(shift) for name, shift in SHIFTS.items()}
    with serving(reviewed(folder, cases, names=named(folder))) as started:
        yield started


@pytest.fixture
def page(client, visit):
    return settled(visit(client, viewport={"width": 1280, "height": 800}))


@contextmanager
def viewed(visit, folder):
    with serving(folder) as client:
        yield settled(visit(client))


def choose(page, name):
    page.click(f"#structure-table tr:has-text('{name}') strong")
    settled(page)


def slice_of(page):
    return int(settled(page).get_attribute(".pane.main", "data-slice"))


def shown(page):
    return sampled(painted(page), (20, 24))


def coloured(page):
    return np.ptp(shown(page), axis=2) > 0


def set_window(page, level, width):
    page.fill("#viewer-level", str(level))
    page.fill("#viewer-width", str(width))
    press(page, "Enter")


def assert_image(page, level, width):
    image = scan(SHIFTS[page.text_content("#name")])["images"][slice_of(page)]
    np.testing.assert_allclose(
        shown(page)[..., 0], np.clip(255 * ((image - level) / width + 0.5), 0, 255), atol=1
    )


def test_it_opens_on_the_worst_structure_with_no_scrolling(page):
    worst = page.text_content("#structure-table tbody strong")
    expect(page.locator("#viewer-classes [aria-pressed=true]")).to_have_text(worst)
    expect(page.locator("#viewer-classes button")).to_have_text(["liver", "spleen"])
    expect(page.locator("#viewer-body")).to_be_in_viewport(ratio=1)
    expect(page.locator(".pane .side")).to_have_count(0)


def test_keys_wheel_and_bar_step_through_the_slices(page):
    choose(page, "spleen")
    assert slice_of(page) == 5
    expect(page.locator("#viewer-bar-title")).to_contain_text(
        "Uncertainty of spleen by slice · orange: missed"
    )
    press(page, "i", "ArrowLeft")
    assert slice_of(page) == 4
    set_window(page, 2000, 800)
    assert_image(page, 2000, 800)
    page.hover(".pane.main canvas")
    page.mouse.wheel(0, -100)
    expect(page.locator(".pane.main")).to_have_attribute("data-slice", "3")
    assert_image(page, 2000, 800)
    press(page, "Shift+ArrowRight")
    assert slice_of(page) == 7
    width = page.locator("#viewer-bar").bounding_box()["width"]
    page.click("#viewer-bar", position={"x": width * 2.5 / 8, "y": 15})
    assert slice_of(page) == 2
    bar = painted(page, "#viewer-bar")
    heights = bar[:, (np.arange(8) * bar.shape[1] / 8 + 8).astype(int)].any(axis=2).mean(axis=0)
    assert heights == pytest.approx([0, 0, 0, 0, 0.475, 0.95, 0.15, 0.15], abs=0.04)


def test_a_double_click_enlarges_a_plane_and_keeps_the_place(page):
    slices = "panes => panes.map((pane) => pane.dataset.slice)"
    before = page.locator(".pane").evaluate_all(slices)
    small = page.locator(".pane:not(.main)").first.element_handle()
    small.query_selector("canvas").dblclick()
    assert "main" in small.get_attribute("class").split()
    assert settled(page).locator(".pane").evaluate_all(slices) == before


def test_the_slice_reached_during_a_slow_answer_is_shown(page):
    choose(page, "spleen")
    waiting = []
    page.route("**/window?*", lambda route: route.continue_() if waiting else waiting.append(route))
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    while not waiting:
        page.wait_for_timeout(10)
    expect(page.locator(".pane.main .caption")).to_have_text("y–x, z 5")
    waiting[0].continue_()
    assert slice_of(page) == 2


def test_layers_and_one_class_alone(page):
    choose(page, "spleen")
    press(page, "Shift+ArrowLeft")
    assert coloured(page)[15:, :4].any()
    press(page, "s")
    assert not coloured(page).any()
    press(page, "ArrowRight")
    assert not coloured(page).any()
    press(page, "s")
    assert coloured(page)[3:7, 5:9].all()
    press(page, "p", "h")
    assert not coloured(page).any()
    press(page, "Shift+ArrowRight")
    with_truth = painted(page)
    press(page, "t")
    assert (painted(page) != with_truth).any()


def test_zoom_and_pan_keep_place_and_value_together(page):
    image = scan(SHIFTS[page.text_content("#name")])["images"]
    box = page.locator(".pane.main").bounding_box()
    x, y = box["x"] + box["width"] / 4, box["y"] + box["height"] / 2 + 3

    def pointed_at():
        page.mouse.move(x, y)
        *point, value = map(int, re.findall(r"\d+", settled(page).text_content("#viewer-readout"))[:4])
        assert image[tuple(point)] == value
        return point[2]

    whole = pointed_at()
    press(page, "+", "+")
    zoomed = pointed_at()
    page.mouse.down()
    page.mouse.move(x + 100, y)
    page.mouse.up()
    assert whole < zoomed > pointed_at()
    press(page, "z")
    assert pointed_at() == whole


def test_a_hurried_reader_sees_only_the_selected_case(page):
    press(page, "i")
    for key in ["j", "j", "k", "k", "j"]:
        page.keyboard.press(key)
    set_window(settled(page), 2000, 4000)
    assert page.get_attribute(".pane.main", "data-row") == "1"
    assert_image(page, 2000, 4000)


def test_the_next_case_is_prepared_and_a_reload_keeps_the_place(client, visit):
    page = settled(visit(client, viewport=PHONE))
    press(page, "Shift+ArrowRight", "ArrowLeft")
    with page.expect_response(re.compile("/cases/1/check")):
        page.reload()
    assert slice_of(page) == 6
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_each_object_can_be_reached(visit, tmp_path):
    labels = np.zeros((90, 90), np.uint16)
    for number in range(64):
        top, left = 3 + 10 * np.array(divmod(number, 8))
        labels[top : top + 5, left : left + 5] = 300 + number
    with viewed(visit, reviewed(tmp_path, {"a": {"labels": labels}}, objects=True)) as page:
        expect(page.locator("#viewer-objects-title")).to_have_text("1–50 of 64 objects, worst first")
        page.click("#viewer-page-after")
        expect(page.locator("#viewer-object-rows button")).to_have_count(14)
        last = page.locator("#viewer-object-rows button").last
        last.click()
        top, left = np.argwhere(labels == int(last.locator("strong").text_content().split()[1]))[0]
        expect(page.locator("#viewer-place")).to_contain_text(f"y {top}–{top + 4}, x {left}–{left + 4}")
        assert (painted(page) == 255).all(axis=2).any()


def test_a_giant_shows_all_its_pixels_once_zoomed(visit, tmp_path, monkeypatch):
    rows, columns = np.ogrid[:1300, :1400]
    arrays = {
        "labels": np.uint8((rows < 40) & (columns < 40)),
        "images": np.uint8(200 * ((rows + columns) % 2)),
    }
    folder = reviewed(tmp_path, {"a": arrays})
    monkeypatch.setattr(memory, "GIANT_PIXELS", 2**20)
    monkeypatch.setattr(memory, "BAND_PIXELS", 2**18)
    with viewed(visit, folder) as page:
        expect(page.locator(".pane .coarse")).to_contain_text("zoom in for all")
        press(page, "i", *"+" * 7)
        expect(page.locator(".pane .coarse")).to_be_empty()
        greys = painted(page)
        assert (set(np.unique(greys)), greys.mean()) == ({0, 200}, pytest.approx(100, abs=2))


def test_a_changed_file_takes_the_pictures_away(visit, tmp_path):
    with viewed(visit, reviewed(tmp_path, {"a": scan()})) as page:
        save(tmp_path / "maps/a.npy", scan()["maps"] / 2)
        page.reload()
        expect(page.locator("#viewer-warned")).to_contain_text("has changed since the review")
        expect(page.locator(".pane")).to_have_count(0)
        save(tmp_path / "maps/a.npy", scan()["maps"])
        page.click("#viewer-again")
        expect(page.locator(".pane[data-row]")).to_have_count(3)
        expect(page.locator("#viewer-warnings")).to_be_hidden()


def test_a_review_of_score_tables_says_why_it_has_no_pictures(visit, tmp_path):
    dubio.review(cohort(30), output=tmp_path)
    with viewed(visit, tmp_path) as page:
        expect(page.locator("#viewer-warned")).to_contain_text("is a review of score tables")
        page.keyboard.press("a")
        expect(page.locator("#rows .mark.accepted")).to_have_count(1)
