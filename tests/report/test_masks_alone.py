"""The pictures of a case that has a mask and no map."""

import numpy as np
import pytest

from dubio.report.review import Verdict, review_page
from dubio.sources.options import ReadOptions
from dubio.workflows.gallery import picture_cases
from tests.cases.made import save, settled, table
from tests.report.chromium import LAPTOP, PROGRAM, chromium


@pytest.fixture
def reading(tmp_path):
    mask = np.zeros((5, 60, 80), np.uint8)
    mask[1, 20:24, 30:34], mask[3, 20:30, 30:40] = 1, 2
    save(tmp_path / "out/a.nii.gz", mask.T)
    save(tmp_path / "truth/a.nii.gz", np.roll(mask, 2, axis=2).T)
    save(tmp_path / "images/a.nii.gz", 100 * mask.T.astype(np.int16))
    return {"truth": tmp_path / "truth", "images": tmp_path / "images"}


def gallery(folder, reading):
    options = ReadOptions(**reading)
    return picture_cases(settled(folder / "out", options), options, most=1, threads=1)


def test_the_slice_with_most_foreground_is_drawn_without_uncertainty(tmp_path, reading):
    picture = gallery(tmp_path, reading).pictures["a"]
    assert picture["place"] == "Slice z = 3 holds the most predicted foreground."
    assert picture["profile"] is None
    for frame in picture["frames"]:
        assert frame["image"] and frame["outline"] and frame["truth"]
        assert frame["heat"] is None and frame["patch"] is None
    figures = [(row["name"], row["mean"], row["dice"]) for row in picture["classes"]["rows"]]
    assert figures == [("class 1", None, 0.5), ("class 2", None, 0.8), ("background", None, None)]


@pytest.mark.skipif(PROGRAM is None, reason="needs Chromium")
def test_the_page_shows_image_outline_and_truth(tmp_path, reading):
    ranked = table(tmp_path / "out", **reading).reset_index().assign(priority=0.5, flagged=False, reason="")
    html = review_page(
        ranked, Verdict("", [], False), reference_range=None, gallery=gallery(tmp_path, reading), origins={}
    )
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    with chromium() as browser:
        page, errors = browser.new_page(viewport=LAPTOP), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "report.html").as_uri())
        page.keyboard.type("zt")
        assert page.locator("#panels figcaption").all_text_contents()[1:] == [
            "Predicted outline",
            "True outline",
        ]
        assert page.locator("#classes th").all_text_contents() == ["Class", "Share", "Dice"]
        assert not page.locator(".patch").count() and not errors
