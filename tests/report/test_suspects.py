"""Suspect reference cases, in the report."""

import json
import shutil

import pytest
from playwright.sync_api import expect

import dubio
from dubio.errors import DubioWarning
from dubio.monitor.fitting import suspects_sentence
from dubio.workflows import gallery, review_report
from dubio.workflows.monitor import fitted_of
from tests.report.chromium import PHONE, PROGRAM
from tests.report.pages import data_of, marked, names

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")

IMAGES = "{source}/../images"
#: Each stray's name, and the case that it is a copy of. The batch has another case of the first name.
STRAYS = {"dim_01": "dim_03", "stray": "dim_05"}


@pytest.fixture(scope="module")
def unclean(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unclean")
    for part in ("predictions", "images"):
        shutil.copytree(demo / "reference" / part, folder / part)
        for name, original in STRAYS.items():
            (file,) = (demo / "shifted" / part).glob(f"{original}.*")
            shutil.copy(file, folder / part / file.name.replace(original, name))
    return folder / "predictions"


@pytest.fixture(scope="module")
def scored(unclean):
    return dubio.score(unclean, images=IMAGES)


def review(demo, reference, output, **options):
    with pytest.warns(DubioWarning, match="seem to belong"):
        return dubio.review(
            demo / "shifted/predictions", reference=reference, images=IMAGES, output=output, **options
        )


def test_they_are_named_and_pictured_apart_from_the_batch(visit, demo, unclean, scored, tmp_path):
    table = review(demo, unclean, tmp_path)
    with pytest.warns(DubioWarning, match="seem to belong"):
        suspects = fitted_of(dubio.Monitor.fit(scored)).suspects
    assert set(STRAYS) <= set(suspects)
    page = visit(tmp_path)
    expect(page.locator("#suspected")).to_contain_text(suspects_sentence(len(suspects)))
    expect(page.locator("#rows .row >> nth=3")).to_be_in_viewport(ratio=1)
    expect(page.locator("#shown")).to_have_text("Showing 15 of 15")
    assert names(page) == list(table["case"])
    page.locator("#rows .row", has_text="dim_01").click()
    of_the_batch = page.locator("#panels img").first.get_attribute("src")

    page.click("#show-suspects")
    assert page.locator("#suspects h3").all_text_contents() == list(suspects)
    namesake = page.locator("#suspects section", has_text="dim_01")
    expect(namesake).to_contain_text(suspects["dim_01"], ignore_case=True)
    expect(namesake.locator("figcaption")).to_contain_text(["Image", "Predicted outline", "Uncertainty"])
    whole = namesake.locator("img").first.get_attribute("src")
    assert whole != of_the_batch
    namesake.locator(".stack").first.click()
    assert namesake.locator("img").first.get_attribute("src") != whole
    page.keyboard.type("ar")
    page.keyboard.press("Escape")
    assert page.locator("#panels img").first.get_attribute("src") == of_the_batch
    assert marked(page) == {}

    page.set_viewport_size(PHONE)
    expect(page.locator("#rows .row[aria-selected=true]")).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_with_no_pictures_the_page_holds_no_pixels(visit, demo, unclean, tmp_path):
    review(demo, unclean, tmp_path, pictures=0)
    assert "data:image" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    page = visit(tmp_path)
    page.click("#show-suspects")
    expect(page.locator("#suspects")).to_contain_text("stray")
    expect(page.locator("#suspects")).to_contain_text("made without pictures")


def test_a_table_gives_names_which_stay_text(visit, demo, scored, tmp_path):
    name = "</script><b>{{ 7 }}"
    review(demo, scored.replace({"case": {"stray": name}}), tmp_path, pictures=1)
    page = visit(tmp_path)
    page.click("#show-suspects")
    assert name in page.locator("#suspects h3").all_text_contents()
    expect(page.locator("#suspects")).to_contain_text("holds no pictures")
    expect(page.locator("#suspects-zoom")).to_be_hidden()
    assert page.locator("b, #suspects img").count() == 0


def test_they_share_the_pages_room_and_it_says_what_is_left_out(visit, demo, unclean, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "PICTURE_BYTES", 250_000)
    monkeypatch.setattr(review_report, "LIST_BYTES", 0)
    monkeypatch.setattr(gallery, "MOST_SUSPECTS", 1)
    review(demo, unclean, tmp_path)
    page = visit(tmp_path)
    data = data_of(page)
    drawn = [each["picture"] for each in data["suspects"] if each["picture"]]
    assert len(drawn) == 1 and data["pictures"]
    assert len(json.dumps([drawn, data["pictures"]])) <= 250_000
    expect(page.locator("#suspects")).to_contain_text("room for pictures of 1 of them")

    monkeypatch.setattr(
        "dubio.report.review.SUSPECT_BYTES", len(json.dumps(data["suspects"][0]["reason"])) + 40
    )
    review(demo, unclean, tmp_path, pictures=0)
    expect(visit(tmp_path).locator("#suspects")).to_contain_text("names only the first 1.")
