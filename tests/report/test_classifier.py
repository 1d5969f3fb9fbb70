"""A classifier's report: images, leading classes, nearest cases, and what it says in their absence."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dubio
from dubio.errors import DubioWarning
from dubio.report.marks import version_1_keys
from dubio.table.fingerprints import agree, digest, fingerprints
from dubio.workflows import classifier_report, review_report
from tests.classifiers import made_up
from tests.report.chromium import PHONE, PROGRAM
from tests.report.classified import MISLABELLED, NAMES, is_image_of, pixels, project
from tests.report.pages import download, names
from tests.report.vision import faint_texts
from tests.serve.servers import data_in

OF_SEGMENTERS = re.compile(r"mask|dice|\bmaps?\b|slice|structure|outline|voxel", re.IGNORECASE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classified")
    project(folder)
    reviewed(folder, folder / "out", risk=0.3)
    return folder


def reviewed(folder, output, source="new.npz", **options):
    """The page's data."""
    usual = {"reference": folder / "known.npz", "images": folder / "images", "names": folder / "names.csv"}
    dubio.review(folder / source, output=output, **usual | options)
    return data_of(output)


def data_of(output):
    return data_in((output / "report.html").read_text("utf-8"))


@pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")
def test_a_reviewer_works_through_it(visit, folder, tmp_path):
    page, table = visit(folder / "out"), pd.read_csv(folder / "out" / "review.csv").set_index("case")
    new, known = np.load(folder / "new.npz"), np.load(folder / "known.npz")
    said = (
        "[...document.body.querySelectorAll(':not(script)')].map(each => each.title + ' ' + each.ariaLabel)"
    )
    texts = page.locator("body > :not(script)").all_text_contents() + page.evaluate(said)
    assert not OF_SEGMENTERS.findall(" ".join(texts))

    page.select_option("#filter", "Doubtful labels")
    page.locator("#rows .row", has_text=MISLABELLED).click()
    assert page.inner_text("[aria-selected=true] .said").strip() == "cat ? labelled emu"
    assert [row.split() for row in page.locator("#bars tr").all_inner_texts()] == [
        *(["cat", "90.0%"], ["<b>dog</b>", "5.0%"], ["fox", "2.0%"], ["owl", "1.5%"], ["elk", "1.0%"]),
        ["emu", "?", "doubted", "label", "<0.1%"],
    ]
    assert is_image_of(page.get_attribute("#photo img", "src"), folder, MISLABELLED)
    nearest = json.loads(table["nearest_cases"][MISLABELLED])
    labels = dict(zip(known["cases"], known["labels"], strict=True))
    assert page.locator("#nearest-list .name").all_inner_texts() == nearest
    assert page.locator("#nearest-list strong").all_inner_texts() == [NAMES[labels[each]] for each in nearest]
    for image, name in zip(page.locator("#nearest-list img").all(), nearest, strict=True):
        assert is_image_of(image.get_attribute("src"), folder, name)
    assert page.locator("#photo .coarse").count() == 1
    page.keyboard.type("sr")
    assert page.locator("#photo .coarse").count() == 0
    marks = pd.read_csv(download(page, tmp_path / "marks.csv"))
    assert marks[["case", "mark"]].to_numpy().tolist() == [[MISLABELLED, "rejected"]]

    is_valid, predicted = np.isfinite(new["logits"][:, 0]), new["logits"].argmax(axis=1)
    page.select_option("#filter", "Wrong predictions")
    assert set(names(page)) == set(new["cases"][is_valid & (predicted != new["labels"])])
    page.select_option("#filter", "All")
    dogs = set(new["cases"][is_valid & (predicted == 1)])
    page.select_option("#class", label=f"<b>dog</b>, predicted ({len(dogs)})")
    page.reload()
    assert set(names(page)) == dogs
    page.select_option("#class", label="Any class")
    page.fill("#search", "new_0002")
    assert page.inner_text("#no-picture") == "--images has no image for this case."
    page.fill("#search", "new_0001")
    assert page.is_visible("#photo img")
    assert page.is_hidden("#leading")

    page.fill("#search", MISLABELLED)
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("document.scrollingElement.scrollWidth") == PHONE["width"]
    assert faint_texts(page) == []


def test_each_image_is_there_once_and_no_wide_column_is(folder):
    data, text = data_of(folder / "out"), (folder / "out" / "report.html").read_text("utf-8")
    pictures = data["pictures"] + data["classifier"]["pictures"]
    assert len(data["pictures"]) == 29
    assert len(dict(pictures)) == len(pictures) == text.count("data:image/png;base64")
    assert all(is_image_of(picture["image"], folder, name) for name, picture in pictures)
    assert not re.search(r"probability_|embedding\.\d", text)


def test_pictures_limits_the_cases_and_a_full_page_keeps_the_most_wanted(folder, tmp_path, monkeypatch):
    none = reviewed(folder, tmp_path, pictures=0)
    assert (none["pictures"], none["classifier"]["pictures"]) == ([], [])
    bare = (tmp_path / "report.html").stat().st_size
    cases = none["cases"]
    flagged = [name for name, flag in zip(cases["name"], cases["flagged"], strict=True) if flag]

    few = reviewed(folder, tmp_path, pictures=len(flagged) + 1)
    assert list(dict(few["pictures"])) == [*flagged, MISLABELLED]
    assert "Raise --pictures" in few["whyNoPicture"]

    monkeypatch.setattr(review_report, "PAGE_BYTES", bare + 16_000)
    monkeypatch.setattr(classifier_report, "USUAL_PICTURES", 2)
    full = reviewed(folder, tmp_path)
    assert bare + 12_000 < (tmp_path / "report.html").stat().st_size <= bare + 16_000
    assert {*cases["name"][:2], MISLABELLED} < set(dict(full["pictures"]))
    assert f"room for the images of {len(full['pictures'])} cases" in full["whyNoPicture"]


def test_it_says_what_would_give_a_missing_part(folder, tmp_path):
    saved = reviewed(folder, tmp_path, reference=None, monitor=folder / "out" / "monitor.json", images=None)
    assert "give --images" in saved["whyNoPicture"]
    assert saved["classifier"]["remark"] == "To see them, give --reference in place of --monitor."
    assert (
        reviewed(folder, tmp_path, reference=None)["classifier"]["remark"] == "To see them, give --reference."
    )
    np.savez(tmp_path / "bare.npz", logits=np.load(folder / "new.npz")["logits"])
    assert (
        "save embeddings"
        in reviewed(folder, tmp_path / "bare", tmp_path / "bare.npz", images=None)["classifier"]["remark"]
    )


def test_a_large_photo_is_reduced_and_upright_and_a_broken_one_costs_only_itself(tmp_path):
    cases = np.load(made_up.saved(tmp_path / "a.npz", 2))["cases"]
    (tmp_path / "images").mkdir()
    stored, exif = np.zeros((600, 1200), np.uint8), Image.Exif()
    stored[:, :600], exif[274] = 255, 6  # to be turned clockwise, which takes the left half to the top
    Image.fromarray(stored).save(tmp_path / "images" / f"{cases[0]}.jpg", exif=exif)
    (tmp_path / "images" / f"{cases[1]}.jpg").write_bytes(b"no picture")
    with pytest.warns(DubioWarning, match=cases[1]):
        dubio.review(tmp_path / "a.npz", images=tmp_path / "images", output=tmp_path / "out")
    pictures = dict(data_of(tmp_path / "out")["pictures"])
    shown = pixels(pictures[cases[0]]["image"])
    assert shown.shape[:2] == (448, 224)
    assert shown[:200].min() > 240 > 15 > shown[-200:].max()
    assert "error" in pictures[cases[1]]


@pytest.mark.skipif(PROGRAM is None, reason="no Chromium on PATH")
def test_a_monitor_of_your_own_score_shows_its_suspects(visit, tmp_path):
    new, known = made_up.table(3, embeddings=False), made_up.table(60, name="known", embeddings=False)
    new["mine"], known["mine"] = 0.5, [1e6, *np.linspace(0, 1, 59)]
    images = made_up.pictures(tmp_path / "images", [*new["case"], *known["case"]])
    with pytest.warns(DubioWarning, match="known_0000"):
        dubio.review(new, reference=known, scores=["entropy", "mine"], images=images, output=tmp_path / "out")
    page = visit(tmp_path / "out")
    page.click("#show-suspects")
    assert is_image_of(page.get_attribute("#suspect-list img", "src"), tmp_path, "known_0000")


def test_a_mark_outlives_new_class_names_but_not_another_prediction():
    own, renamed = fingerprints(made_up.table(5)), fingerprints(made_up.table(5, names="abcd"))
    assert own == renamed
    assert not any(map(agree, own, fingerprints(made_up.table(5, seed=1))))


def test_a_mark_is_looked_for_where_version_1_filed_it():
    columns = {
        "prediction": "1",
        "predictive": 0.5,
        "entropy": 9.0,
        "probability_0": 0.25,
        "probability_1": 0.75,
    }
    assert version_1_keys(pd.DataFrame({"case": ["a"], **columns})) == [[digest(("a", 2.5))]]


def test_export_refuses_it(cli, folder, tmp_path):
    done = cli("export", folder / "out", "-o", tmp_path / "exported")
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert "review of a classifier, which makes no masks" in done.err
