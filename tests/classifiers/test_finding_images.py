"""The images of a classifier's cases, and of its reference."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dubio
from dubio.errors import DubioWarning
from dubio.sources.classifier_images import classifier_images
from tests.classifiers import made_up
from tests.refusals import refused

STACK = np.arange(60, dtype=np.uint8)[:, None, None] + np.zeros((5, 6), np.uint8)


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cases(*names, source="new.npz"):
    return pd.DataFrame({"case": names, "source": source})


def shades(readers):
    return {case: int(read().max()) for case, read in readers.items()}


def save(tmp_path, **files):
    for name, shade in files.items():
        path = tmp_path / f"{name.replace('_', '/')}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(path)


def test_names_with_and_without_folders_and_suffixes(tmp_path):
    save(tmp_path, photos_cat_1=1, photos_dog_1=2, photos_dog_2=3, photos_3=4, photos_dog_4=5)
    table = cases("cat/1", "C:\\data\\dog\\1.png", "2.png", "3", "1", "cat/4")
    found = classifier_images("photos", table)
    assert shades(found.cases) == {"cat/1": 1, "C:\\data\\dog\\1.png": 2, "2.png": 3, "3": 4}


def test_a_reference_case_never_gets_a_new_cases_image(tmp_path):
    save(tmp_path, a_images_1=1, b_images_1=2, both_new_1=3, both_old_1=4)
    new, old = cases("1", source="a/new.npz"), cases("1", source="b/old.npz")
    assert list(map(shades, classifier_images("a/images", new, old))) == [{"1": 1}, {}]
    assert list(map(shades, classifier_images("{source}/images", new, old))) == [{"1": 1}, {"1": 2}]
    assert list(map(shades, classifier_images("both", new, old))) == [{"1": 3}, {"1": 4}]


def test_a_namesake_in_another_set_is_not_its_image(tmp_path):
    save(tmp_path, val_cat_1=1, val_cat_2=2, north_cat_1=3, north_cat_2=4)
    for place, own, other in (("val", "1", "train/cat/2"), ("north", "north/cat/1", "south/cat/2")):
        found = classifier_images(place, cases(own), cases(other, source="old.npz"))
        assert (list(found.cases), found.reference) == ([own], {})
    assert not classifier_images("val", cases("1"), cases("1", "3", source="old.npz")).reference
    with pytest.warns(DubioWarning, match="1 of 1 case"):  # these are the reference's
        assert not classifier_images("val", cases("1"), cases("1", "2", source="old.npz")).cases


def test_webp_is_an_image_and_no_prediction(tmp_path):
    Image.new("RGB", (4, 4), (9, 0, 0)).save("a.webp", lossless=True)
    assert shades(classifier_images(".", cases("a.webp")).cases) == {"a.webp": 9}
    (tmp_path / "maps").mkdir()
    np.save("maps/a.npy", np.full((4, 4), 0.3))
    assert dubio.score(".", scores="avg")["status"].tolist() == ["ok"]


def test_an_array_by_its_cases_with_channels_first():
    images = np.stack([STACK] * 3, axis=1) / 255
    np.savez("images.npz", images=images, cases=[f"c{row}" for row in range(60)])
    found = classifier_images("images.npz", cases("c7"), cases("c9", source="old.npz"))
    assert list(map(shades, found)) == [{"c7": 7}, {"c9": 9}]
    assert found.cases["c7"]().shape == (5, 6, 3)


def test_an_array_by_row_serves_one_source(tmp_path):
    new = dubio.score(made_up.saved(tmp_path / "new.npz", 60))[::-1]
    old = dubio.score(made_up.saved(tmp_path / "old.npz", 60, seed=1))
    np.savez_compressed("images.npz", images=STACK)
    found = classifier_images("images.npz", new, old)
    assert (shades(found.cases)["new_0007"], found.reference) == (7, {})
    np.savez("images.npz", images=STACK, labels=made_up.outputs(60, seed=1)["labels"])
    with pytest.warns(DubioWarning, match="60 of 60 cases"):
        found = classifier_images("images.npz", new, old)
    assert (found.cases, shades(found.reference)["old_0007"]) == ({}, 7)


def test_an_array_for_each_source(tmp_path):
    (tmp_path / "images").mkdir()
    np.savez("images/new.npz", images=STACK[:2])
    np.savez("images/old.npz", images=STACK[5:7])
    found = classifier_images("images", cases("new_1", "new_0"), cases("old_0", "old_1", source="old.npz"))
    assert list(map(shades, found)) == [{"new_0": 0, "new_1": 1}, {"old_0": 5, "old_1": 6}]


def test_a_damaged_picture_is_not_fatal_and_a_wrong_path_is(tmp_path):
    (tmp_path / "a.png").write_text("no picture")
    with pytest.warns(DubioWarning, match="a.png.*without a picture"):
        assert classifier_images(".", cases("a")).cases["a"]() is None
    with refused("--images nowhere: no such folder"):
        classifier_images("nowhere", cases("a"))


@pytest.mark.parametrize("names", [["a.JPG"], ["a.png"], ["a.jpg", "b.PNG"]])
def test_photos_in_place_of_predictions_lead_to_training(names):
    for name in names:
        Image.new("RGB", (8, 6), (200, 100, 50)).save(name)
    with refused("Photos need a model's predictions first: `dubio train due-pretrained`"):
        dubio.review(".", output="review")


def test_a_source_named_as_its_folder_settles_a_repeated_name(tmp_path):
    save(tmp_path, photos_new_1=1, photos_new_2=2, photos_train_cat_1=3)
    assert shades(classifier_images("photos", cases("1", "2", source="out.csv")).cases) == {"2": 2}
    assert shades(classifier_images("photos", cases("1", "2", source="new.csv")).cases) == {"1": 1, "2": 2}
