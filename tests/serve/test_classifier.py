"""A classifier's review, served: every case's images on demand, wherever the project has moved."""

import contextlib
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import dubio
from dubio.sources.mark_store import STORE, marks_in
from tests.classifiers import made_up
from tests.report.classified import MISLABELLED, is_image_of, pixels, project
from tests.serve.servers import data_in, serving


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classified")
    project(folder)
    with contextlib.chdir(folder):
        dubio.review(
            "new.npz", reference="known.npz", images="images", names="names.csv", pictures=1, output="out"
        )
    return folder


@pytest.fixture
def moved(made, tmp_path):
    yield shutil.move(made, tmp_path / "moved")
    shutil.move(tmp_path / "moved", made)


def test_every_case_has_its_images_after_a_move(moved):
    with serving(moved / "out") as client:
        data, single = client.load(), data_in((moved / "out" / "report.html").read_text("utf-8"))
        for part in ("cases", "figures", "scores"):
            assert data[part] == single[part]
        names, of_classifier = data["cases"]["name"], data["cases"]["classifier"]
        answer = client.ask("/images/29").json()
        assert is_image_of(answer["picture"]["image"], moved, names[29])
        nearest = [of_classifier["references"]["name"][place] for place in of_classifier["nearest"][29]]
        assert [name for name, _ in answer["references"]] == nearest
        assert all(is_image_of(picture["image"], moved, name) for name, picture in answer["references"])
        assert client.ask(f"/images/{names.index('new_0002')}").json()["picture"] is None

        assert client.ask("/images/0", headers={"Authorization": None}).status == 403
        assert client.ask("/images/0", headers={"Dubio-Edition": "earlier"}).status == 409
        for path in ("/images/30", "/images/-1", f"/images/{MISLABELLED}.png", "/cases/0"):
            assert client.ask(path).status == 422


def test_rows_with_no_names_get_the_images_of_their_own_source(tmp_path):
    stacks, images = {}, "stacks/{source}/all.npz"
    for seed, part in enumerate(("new", "known")):
        made = made_up.outputs(25, seed=seed)
        stacks[part] = np.random.default_rng(seed).integers(256, size=(25, 3, 6, 6), dtype=np.uint8)
        for folder in (tmp_path / part, tmp_path / "stacks" / part):
            folder.mkdir(parents=True)
        np.savez(tmp_path / part / "outputs.npz", logits=made["logits"], embeddings=made["embeddings"])
        np.savez(tmp_path / "stacks" / part / "all.npz", images=stacks[part])
    with contextlib.chdir(tmp_path):
        dubio.review("new/outputs.npz", reference="known/outputs.npz", images=images, output="out")
    with serving(tmp_path / "out") as client:
        name, answer = client.load()["cases"]["name"][0], client.ask("/images/0").json()
    shown = [("new", name, answer["picture"]), *(("known", *pair) for pair in answer["references"])]
    assert len(shown) == 6
    for part, name, picture in shown:
        stored = stacks[part][int(name.rpartition("_")[2])]
        assert np.array_equal(pixels(picture["image"]), stored.transpose(1, 2, 0))


def test_what_has_gone_is_named_and_found_again(made):
    for name in ("images", "known.npz"):
        (made / name).rename(made / f"away-{name}")
    with serving(made / "out") as client:
        remark, answer = client.load()["classifier"]["remark"], client.ask("/images/29").json()
        for name in ("images", "known.npz"):
            (made / f"away-{name}").rename(made / name)
        assert "reference has moved" in remark
        assert answer["picture"] is None
        assert "images have moved" in answer["whyAbsent"]
        assert client.load()["classifier"]["remark"] == ""
        assert client.ask("/images/29").json()["picture"]["image"]


def test_the_page_shows_the_case_that_is_selected_and_saves_its_mark(visit, made):
    with serving(made / "out") as client:
        page, name = visit(client), client.load()["cases"]["name"][3]
        page.keyboard.type("jjj")
        expect(page.locator("#classified")).to_have_attribute("aria-busy", "false")
        assert is_image_of(page.get_attribute("#photo img", "src"), made, name)
        assert page.locator("#nearest-list img").count() == 5
        with page.expect_response(lambda response: response.request.method == "POST"):
            page.keyboard.press("r")
    assert [(mark.case, mark.mark) for mark in marks_in(made / "out" / STORE)] == [(name, "rejected")]
