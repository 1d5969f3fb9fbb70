import numpy as np
import pandas as pd
import pytest
import torch
from PIL import ExifTags, Image, ImageOps

import dubio.nn
from dubio.formats.photos import read_photo
from dubio.nn.data.reader import classifier_form, conform, read_image
from dubio.nn.models.classifier import Classifier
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
