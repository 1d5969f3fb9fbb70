import numpy as np
import pandas as pd
import pytest
import torch
from PIL import ExifTags, Image, ImageOps

import dubio.nn
from dubio.formats.photos import read_photo
from dubio.nn.data.reader import classifier_form, conform, read_image
from dubio.nn.models.classifier import Classifier
from dubio.sources.classifiers.pictures import picture_in
from tests.nn.small import recipe


def write_photo(path, orientation=1, size=(320, 200)):
    corners = np.random.default_rng(0).integers(256, size=(3, 3, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(corners).resize(size, Image.Resampling.BILINEAR).save(path, exif=exif, quality=95)
    return path


@pytest.mark.parametrize("orientation", range(10))
def test_a_photo_is_upright_and_close_to_its_full_decoding(tmp_path, orientation):
    path, form = write_photo(tmp_path / "a.jpg", orientation), classifier_form(3, (12, 12))
    with Image.open(path) as photo:
        whole = np.moveaxis(np.asarray(ImageOps.exif_transpose(photo)), 2, 0)
    assert sorted(read_photo(path, 24).shape) == [3, 25, 40]
    torch.testing.assert_close(
        read_image(path, form)[0], conform(whole[None], form, path)[0], atol=0.02, rtol=0
    )


@pytest.mark.parametrize("name", ["a.PNG", "a.webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_other_formats_are_upright_for_the_model_and_in_the_report(tmp_path, name, orientation):
    path = write_photo(tmp_path / name, orientation, (9, 6))
    with Image.open(path) as photo:
        stored, upright = np.array(photo), np.array(ImageOps.exif_transpose(photo))
    np.testing.assert_array_equal(picture_in(path), upright)
    for photos, expected in ((True, upright), (False, stored)):
        read = read_image(path, classifier_form(photos=photos))[0]
        np.testing.assert_allclose(read.permute(1, 2, 0), expected / 255, atol=1e-6)


def test_a_turned_png_keeps_its_sixteen_bits(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # clockwise
    Image.fromarray(np.array([[1, 2, 3], [4, 5, 60000]], np.uint16)).save(tmp_path / "a.png", exif=exif)
    read = read_image(tmp_path / "a.png", classifier_form())[0]
    assert (read * 65535).round().tolist() == [[[4, 1], [5, 2], [60000, 3]]]


def test_a_photo_that_is_cut_short_is_refused(tmp_path):
    path = write_photo(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(dubio.InputError, match=r"a\.jpg"):
        read_image(path, classifier_form(3, (12, 12)))


@pytest.mark.parametrize("is_new", [False, True])
def test_a_model_of_the_first_release_still_sees_photos_as_stored(tmp_path, cli, is_new):
    description = {"classes": [0, 1], "shape": [3, 8, 8], "mean": [0], "deviation": [1], "largest": 1}
    settings = recipe({"encoder.name": "mlp", "head.name": "softmax"})
    torch.manual_seed(0)
    dubio.nn.save(
        Classifier(settings, description | ({"photos": True} if is_new else {})), tmp_path / "model"
    )
    (tmp_path / "photos").mkdir()
    for orientation in (1, 3):
        write_photo(tmp_path / "photos" / f"{orientation}.jpg", orientation)
    cli("predict", tmp_path / "model", tmp_path / "photos", "-o", tmp_path / "out.csv")
    assert (np.ptp(pd.read_csv(tmp_path / "out.csv")["probability_0"]) > 1e-6) == is_new


def test_a_folder_in_place_of_the_recipe_is_called_one(tmp_path):
    with pytest.raises(dubio.InputError, match="is a folder, where the name of a recipe belongs"):
        dubio.nn.train(tmp_path, tmp_path, tmp_path / "model")
