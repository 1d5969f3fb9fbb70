"""The sheet of the worst objects."""

import numpy as np
import pandas as pd
import pytest
from PIL import ImageColor
from playwright.sync_api import expect
from scipy import ndimage

from dubio.cases import memory
from dubio.errors import DubioWarning
from dubio.monitor.objects.model import ORDINARY
from dubio.report.objects import NEIGHBOUR, OWN
from dubio.sources.options import ReadOptions
from dubio.workflows import gallery
from tests.cases.made import save, settled
from tests.report.chromium import PROGRAM
from tests.report.phantoms import write_page
from tests.report.test_pictures import pixels


def row(own, **columns):
    """The row of the object with these pixels."""
    centre = dict(zip("zyx"[3 - own.ndim :], ndimage.center_of_mass(own), strict=True))
    usual = {"case": "a", "object": np.nan, "label": 1, "structure": "cell", "reason": "probably <b>two"}
    return usual | {"size": own.sum()} | centre | columns


def sheet(folder, rows, most=100, **reading):
    options = ReadOptions(**reading)
    files = {case.name: case for case in settled(folder / "out", options)}
    return gallery.picture_objects(pd.DataFrame(rows), files, options, most=most, threads=1)


def area(tile, colour):
    """In pixels of the case, if the close-up is 32 wide."""
    drawn = pixels(tile["frame"]["outline"], "RGBA")[..., :3]
    return (drawn == ImageColor.getrgb(colour)).all(axis=-1).sum() * (32 / drawn.shape[1]) ** 2


@pytest.fixture
def cells(tmp_path):
    """Two numbered cells that touch, and how to read them."""
    numbers = np.zeros((120, 100), np.uint16)
    numbers[55:65, 40:50], numbers[55:65, 50:56] = 300, 7
    save(tmp_path / "out/a.npy", np.float32(0.1 + 0.8 * np.stack([numbers == 0, numbers > 0])))
    for name, array in {"labels": numbers, "truth": numbers, "images": np.uint8(numbers // 2)}.items():
        save(tmp_path / name / "a.png", array)
    rows = [row(numbers == number, object=number, iou=0.25) for number in (300, 7)]
    return rows, {name: tmp_path / name for name in ("labels", "truth", "images")}


def test_each_close_up_marks_its_own_object_and_the_case_is_read_once(tmp_path, cells, monkeypatch):
    rows, reading = cells
    opened, resolve = [], gallery.resolve
    monkeypatch.setattr(gallery, "resolve", lambda *given: opened.append(1) or resolve(*given))
    first, second = sheet(tmp_path, rows, **reading).tiles
    assert (area(first, OWN), area(second, OWN)) == pytest.approx((100, 60))
    assert 50 < area(first, NEIGHBOUR) <= 60
    assert first["frame"]["image"] and first["frame"]["truth"]
    assert len(opened) == 1


def test_a_giants_object_across_two_bands_is_drawn_as_any_other(tmp_path, cells, monkeypatch):
    rows, reading = cells
    usual = sheet(tmp_path, rows, **reading)
    monkeypatch.setattr(memory, "GIANT_PIXELS", 1000)
    monkeypatch.setattr(memory, "BAND_PIXELS", 2000)
    assert sheet(tmp_path, rows, **reading) == usual


def test_a_ring_is_told_from_the_piece_at_its_centre(tmp_path):
    ring, dot = np.zeros((2, 5, 60, 60), bool)
    ring[3, 20:32, 20:32], ring[3, 22:30, 22:30], dot[3, 25:27, 25:27] = True, False, True
    save(tmp_path / "out/a.nii.gz", np.uint8(ring | dot).T)
    tiles = sheet(tmp_path, [row(ring), row(dot)], kind="masks").tiles
    assert [area(tile, OWN) for tile in tiles] == pytest.approx([80, 4])
    assert (tiles[0]["place"], tiles[0]["frame"]["slice"]) == ("z 3, y 26, x 26", "z 3")


def test_a_piece_of_small_logits_is_found_on_the_finer_grid_of_the_truth(tmp_path):
    piece = np.zeros((30, 30), bool)
    piece[20:23, 4:7] = True
    both = piece | np.roll(piece, 5, axis=1)
    save(tmp_path / "out/a.npy", np.float32(np.stack([~both, both]) * 8 - 4))
    save(tmp_path / "truth/a.png", np.uint8(both).repeat(4, 0).repeat(4, 1))
    (tile,) = sheet(tmp_path, [row(piece)], kind="logits", truth=tmp_path / "truth").tiles
    assert area(tile, OWN) == pytest.approx(144, rel=0.1)
    assert area(tile, NEIGHBOUR) < 40


def test_specks_leave_room_for_other_faults_but_not_for_ordinary_objects(tmp_path, cells):
    (one, _), reading = cells
    reasons = ["speck"] * 100 + ["merged"] * 3 + [ORDINARY, "cut off"]
    tiles = sheet(tmp_path, [one | {"reason": reason} for reason in reasons], most=0, **reading).tiles
    assert [tile["rank"] for tile in tiles] == [*range(1, 58), 101, 102, 103]


def test_without_pictures_or_with_a_lost_file_the_words_remain(tmp_path, cells, monkeypatch):
    rows, reading = cells
    bare = sheet(tmp_path, rows * 50, most=0, **reading)
    assert (len(bare.tiles), bare.total) == (60, 100)
    assert "data:image" not in str(bare)
    monkeypatch.setattr(gallery, "windows_of", lambda *_: 1 / 0)
    with pytest.warns(DubioWarning, match="No pictures for 1 of the worst objects"):
        assert [tile["number"] for tile in sheet(tmp_path, rows, **reading).tiles] == [300, 7]


@pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")
def test_a_tile_leads_to_its_case(visit, tmp_path, cells):
    rows, reading = cells
    page = visit(write_page(tmp_path, {"case": ["z", "a"]}, objects=sheet(tmp_path, rows, **reading)))
    expect(page.locator("#own-objects")).to_be_hidden()
    page.fill("#search", "z")
    page.click("#show-objects")
    tile = page.locator("#sheet .tile").first
    expect(tile).to_contain_text("1. aprobably <b>twoObject 300 · IoU 0.25100 px at y 60, x 44")
    tile.click()
    expect(page.locator("#name")).to_have_text("a")
    expect(page.locator("#own-sheet .tile")).to_have_count(2)
    page.keyboard.press("o")
    expect(page.locator("#objects")).to_be_visible()
