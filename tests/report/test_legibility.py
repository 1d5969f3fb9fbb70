"""Colours that can be told apart, and figures and sentences that read rightly."""

import numpy as np
import pandas as pd
import pytest
from PIL import ImageColor

import dubio
from dubio.report.layers import CLASS_COLOURS, FADED_OPACITY
from dubio.report.packing import rounded
from dubio.table.files import read_table
from tests.report.chromium import PROGRAM
from tests.report.vision import EYES, faint_texts, least_distance

in_browser = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")


@pytest.mark.parametrize("eye", EYES)
def test_class_colours_stay_apart_as_full_and_as_faded_lines(eye):
    colours = np.array([ImageColor.getrgb(colour) for colour in CLASS_COLOURS]) / 255
    opacity = FADED_OPACITY / 255
    for drawn in (colours, *(opacity * colours + (1 - opacity) * grey for grey in (0, 0.5, 1))):
        assert least_distance(drawn, eye) > (17 if eye == "normal" else 8.5)


def test_packed_numbers_round_as_the_true_ones_do():
    values = 10 ** np.random.default_rng(0).uniform(-5, 6, 5000)
    for value, packed in zip(values, rounded(pd.Series(values)), strict=True):
        for form in (".2g", ".3g", ".4g", ".2f" if value < 1 else ".0f"):
            assert format(packed, form) == format(value, form)


@in_browser
def test_the_verdict_on_one_case_is_in_the_singular(visit, demo, tmp_path):
    dubio.review(read_table(demo / "review.csv").tail(1), monitor=demo / "monitor.json", output=tmp_path)
    assert visit(tmp_path).inner_text("h1").startswith("0 of 1 case is flagged")


@in_browser
def test_the_evaluation_has_no_p_value_of_zero_and_is_legible_in_the_dark(visit, tmp_path):
    random = np.random.default_rng(0)
    reference, test, shifted = (
        pd.DataFrame({"case": [f"{name}{n}" for n in range(30)], "avg": random.normal(mean, 0.01, 30)})
        for name, mean in (("r", 0.1), ("t", 0.1), ("s", 0.5))
    )
    dubio.evaluate(reference=reference, test=test, ood={"far": shifted}, output=tmp_path)
    (tmp_path / "evaluation.html").rename(tmp_path / "report.html")
    page = visit(tmp_path)
    assert "< 0.001" in page.inner_text("table:has-text('Drift p-value')")
    page.emulate_media(color_scheme="dark")
    assert faint_texts(page) == []
    strokes = page.locator("polyline").evaluate_all("all => all.map(line => getComputedStyle(line).stroke)")
    assert min(max(ImageColor.getrgb(stroke)) for stroke in strokes) > 100
