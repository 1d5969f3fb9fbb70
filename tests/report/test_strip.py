"""Which cases are pictured, and the strip of a volume's slices."""

import json
import re
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from dubio.report import layers, strip
from dubio.report.focus import Structure
from dubio.report.heat import HEAT_COLOURS
from dubio.report.pictures import picture_case
from dubio.report.review import Gallery, Verdict
from dubio.report.strip_masks import mask_runs
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from dubio.workflows import gallery, review_report
from tests.report.chromium import PROGRAM
from tests.report.phantoms import structure_rows, view, write_page
from tests.report.test_pictures import pixels

ROOM = 400_000
WORST = Structure(name="a", label=1, flagged=False, fault="", size=9, centre=None)


def volume(depth=30):
    """Doubt on slices 10 to 13, a part that is missed on 24 and 25, and an image that brightens by slice."""
    labels, doubt = np.zeros((depth, 60, 80), np.uint8), np.zeros((depth, 60, 80))
    labels[10:14, 10:20, 10:20], labels[12:14, 30:45, 20:40] = 1, 2
    doubt[10:14, 10:20, 10:20] = np.reshape([0.3, 0.9, 0.5, 0.4], (4, 1, 1))
    truth = labels.copy()
    truth[24:26, 5:9, 5:9] = 2
    image = np.broadcast_to(np.arange(depth, dtype=np.float32)[:, None, None], labels.shape)
    return view(labels, doubt, truth=truth, image=image)


def pictured(case, strip_bytes=ROOM, allowance=ROOM):
    return picture_case(case, allowance, labels=[1, 2], worst=WORST, strip_bytes=strip_bytes)


def indices(picture):
    return [each["index"] for each in picture["strip"]["slices"]]


def test_a_strip_holds_the_doubt_and_what_was_missed_on_one_grey_scale():
    picture = pictured(volume())
    assert indices(picture) == [10, 11, 12, 13, 24, 25]
    assert picture["strip"]["greys"][0]["window"] == "10 to 25"
    greys = [pixels(each["frames"][0]["image"])[0, 0] for each in picture["strip"]["slices"]]
    assert greys == [0, 17, 34, 51, 238, 255]


def test_a_long_volume_spreads_its_slices_and_keeps_a_small_miss():
    labels = np.ones((300, 8, 8), np.uint8)
    truth = labels.copy()
    truth[290, 0, 0] = 0
    bump = np.exp(-(((np.arange(300) - 100) / 50) ** 2))
    found = indices(pictured(view(labels, bump[:, None, None] * labels, truth=truth)))
    assert len(found) == 64
    assert {99, 100, 101, 290} <= set(found)
    assert found[0] < 50 < 150 < found[-2]


def test_a_mask_alone_gets_the_slices_of_its_structure():
    assert indices(pictured(view(volume().labels))) == [10, 11, 12, 13]


def test_a_strip_keeps_to_its_bytes_and_the_main_pictures_come_first():
    case = volume()
    main = pictured(case, None)
    size = len(json.dumps(main))
    assert pictured(case, 0, size) == main
    tight = pictured(case, 8_000, size)
    assert 11 in indices(tight)
    assert len(indices(tight)) < 6
    assert tight["frames"] == main["frames"]


def test_small_layers_keep_their_pixels_and_heat_is_magma():
    values = np.random.default_rng(0).random((9, 7)).astype(np.float32)
    values[0, :3] = np.nan, -1, np.inf
    magma = matplotlib.colormaps["magma"](np.arange(256), bytes=True)[:, :3]
    levels = np.round(255 * np.nan_to_num(values).clip(0, 1)).astype(int)
    assert (magma == HEAT_COLOURS).all()
    assert (pixels(layers.heat_layer(values, 128), "RGB") == magma[levels]).all()
    image = np.random.default_rng(0).integers(256, size=(9, 7), dtype=np.uint8)
    assert (pixels(layers.image_addresses(image[None], 128)[0]) == image).all()


@pytest.fixture
def report(tmp_path, monkeypatch):
    """The page of six volumes, ranked a to f: c, e and f are flagged, and d is to review."""
    monkeypatch.setattr(review_report, "USUAL_PICTURES", 2)
    for name in "abcdef":
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(0).random((4, 12, 12)))
    options = ReadOptions(kind="uncertainty", axes="ZYX")
    files = {case.name: case for case in find_cases([tmp_path], options)}
    table = pd.DataFrame({"case": list("abcdef"), "status": "ok", "priority": 1.0, "reason": "why"})
    table["flagged"] = table["case"].isin(list("cef"))
    table["decision"] = np.where(table["case"] == "d", "review", "accept")

    def make(pictures, sign_off=None, without=""):
        found = SimpleNamespace(
            table=table, valid=table, monitor=None, suspects={}, structures=None, sign_off=sign_off
        )
        new = {name: case for name, case in files.items() if name not in without}
        given = {"new": new, "known": {}, "origins": {}, "pictures": pictures, "threads": 1}
        return review_report.report_on(found, Verdict("Done.", [], True), None, options, **given)

    return make


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


@pytest.mark.parametrize(
    ("asked", "names", "why"),
    [
        ((None,), "cef", "first 3 cases have pictures, taking first those that are flagged. Raise"),
        ((2,), "ce", "first 2 cases"),
        ((4,), "cefa", "those that are flagged. Raise"),
        ((5, True), "cefda", "flagged, then those to review. Raise"),
        ((1, None, "c"), "e", "Cases from a score table have none"),
        ((0,), "", "made without pictures"),
    ],
)
def test_flagged_cases_are_pictured_first_and_only_a_given_number_limits_them(report, asked, names, why):
    data = data_in(report(*asked))
    assert "".join(name for name, _ in data["pictures"]) == names
    assert why in data["whyNoPicture"]


def test_a_full_page_drops_the_last_strips_and_no_main_picture(report, monkeypatch):
    most = len(report(3).encode()) - 1
    monkeypatch.setattr(review_report, "PAGE_BYTES", most)
    page = report(3)
    assert len(page.encode()) <= most
    assert ["strip" in picture for _, picture in data_in(page)["pictures"]] == [True, True, False]


def test_flagged_cases_go_on_into_the_room_of_the_list_until_the_page_is_full(report, monkeypatch):
    monkeypatch.setattr(gallery, "PICTURE_BYTES", 10)
    monkeypatch.setattr(gallery, "_STRIP_SHARE", 0)
    page = report(None)
    assert len(data_in(page)["pictures"]) == 3
    monkeypatch.setattr(review_report, "PAGE_BYTES", len(page.encode()) - 1)
    data = data_in(report(None))
    assert [name for name, _ in data["pictures"]] == ["c", "e"]
    assert "room for pictures of the first 2 cases only, taking first" in data["whyNoPicture"]


@pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")
def test_the_reader_steps_through_the_slices(visit, tmp_path):
    picture = pictured(volume()) | {"noImage": ""}
    shown = Gallery({"one": picture, "two": pictured(volume(), None) | {"noImage": ""}}, "")
    rows = structure_rows("one", ["a", "b"])
    page = visit(write_page(tmp_path, {"case": ["one", "two"]}, shown, structures=rows))
    place = page.locator("#slice-shown")

    def outline():
        return pixels(page.get_attribute("#panels img[alt$=outline]", "src"), "RGBA").astype(int)

    expect(place).to_have_text("Slice 11 (0–29) · 6 pictured")
    # A canvas rounds the colours of what is nearly transparent.
    drawn, main = outline(), pixels(picture["frames"][0]["outline"], "RGBA")
    assert (drawn[..., 3] == main[..., 3]).all()
    assert np.abs(drawn - main).max() < 8

    page.keyboard.press("ArrowRight")
    expect(place).to_contain_text("Slice 12 ")
    assert page.locator(".patch").count() == 0
    page.hover("#structure-table tbody tr >> nth=1")
    assert "top: 50%; left: 25%" in page.locator(".spot").first.get_attribute("style")

    page.click("#thumbnails [aria-label='Slice 24']")
    assert not outline().any()
    page.keyboard.press("t")
    assert outline().any()
    page.keyboard.press("z")
    expect(place).to_contain_text("Slice 24 ")
    assert outline().shape[0] == outline().shape[1]

    page.click("#profile", position={"x": 2, "y": 20})
    page.keyboard.press("ArrowLeft")
    page.press("#search", "ArrowRight")
    expect(place).to_contain_text("Slice 10 ")
    page.keyboard.press("ArrowDown")
    expect(place).to_have_text("Slice 11 (0–29) · 1 pictured")
    page.keyboard.press("ArrowUp")
    expect(place).to_have_text("Slice 11 (0–29) · 6 pictured")

    page.press("#filter", "ArrowRight")
    page.click("#truth")
    page.reload()
    expect(place).to_contain_text("Slice 12 ")
    assert (page.input_value("#filter"), page.get_attribute("#zoom", "aria-pressed")) == ("All", "true")
    expect(page.locator("#place")).to_contain_text("In another slice, the box marks")
    page.click("#profile")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("e/rare")
    assert (page.input_value("#search"), page.inner_text("#tally")) == ("rare", "")


def test_the_top_cases_keep_their_share_however_many_are_flagged(report, monkeypatch):
    allowances = []

    def record(view, allowance, **_):
        allowances.append(allowance)
        return {}

    monkeypatch.setattr(gallery, "picture_case", record)
    monkeypatch.setattr(gallery, "USUAL_PICTURES", 2)
    report(6)
    assert allowances == pytest.approx([13e6 / 2] * 2 + [11e6 / 4] * 4, rel=1e-4)


@pytest.mark.parametrize("together", [1, 4 * 60 * 80])
def test_slices_come_out_the_same_however_many_are_drawn_together(monkeypatch, together):
    all_at_once = pictured(volume())
    monkeypatch.setattr(strip, "_TOGETHER", together)
    assert pictured(volume()) == all_at_once


def test_the_runs_of_a_stack_worked_by_hand():
    masks = np.array([[[0, 7], [7, 7]], [[7, 7], [7, 7]], [[7, 0], [2, 2]]])
    assert [each["labels"] for each in mask_runs(masks, None, 9)] == [
        {"starts": [0, 1], "values": [0, 7]},
        {"starts": [0], "values": [7]},
        {"starts": [0, 1, 2], "values": [7, 0, 2]},
    ]
