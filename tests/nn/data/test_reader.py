"""Saved models depend on how each kind reads its images, so the differences are pinned here."""

import nibabel
import numpy as np
import pytest
from PIL import Image

import dubio
from dubio.nn.data.reader import classifier_form, read_image, segmenter_form

GREY = np.arange(20, dtype=np.uint8).reshape(4, 5) * 10
CLASSIFIER, SEGMENTER = classifier_form(1, (4, 5)), segmenter_form(1, 2)


@pytest.mark.parametrize(("dtype", "brightest"), [("u1", 255), ("u2", 65535), ("i2", 1), ("f4", 1)])
def test_only_a_classifier_scales_and_only_8_and_16_bits(tmp_path, dtype, brightest):
    np.save(tmp_path / "a.npy", GREY.astype(dtype))
    np.testing.assert_allclose(read_image(tmp_path / "a.npy", CLASSIFIER)[0][0], GREY / brightest, rtol=1e-6)
    unscaled = read_image(tmp_path / "a.npy", SEGMENTER)[0][0].numpy()
    np.testing.assert_array_equal(unscaled, GREY.astype(dtype), strict=True)


def test_only_a_classifier_mixes_colours(tmp_path):
    Image.fromarray(np.dstack([GREY, 0 * GREY, GREY])).save(tmp_path / "purple.png")
    mixed = read_image(tmp_path / "purple.png", CLASSIFIER)[0]
    np.testing.assert_allclose(mixed[0], (0.299 + 0.114) * GREY / 255, rtol=1e-6)
    with pytest.raises(dubio.InputError, match=r"purple\.png: .* takes 2-D images with 1 channel\."):
        read_image(tmp_path / "purple.png", SEGMENTER)


@pytest.mark.parametrize(("stored", "wanted"), [("L", 3), ("RGB", 1)])
def test_grey_is_one_channel_or_three_equal_ones(tmp_path, stored, wanted):
    Image.fromarray(GREY).convert(stored).save(tmp_path / "a.png")
    expected = np.stack([GREY] * wanted)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", segmenter_form(wanted, 2))[0], expected)
    scaled = read_image(tmp_path / "a.png", classifier_form(wanted))[0]
    np.testing.assert_allclose(scaled, expected / 255, rtol=1e-6)


def test_only_a_segmenter_turns_a_scan_upright(tmp_path):
    nibabel.save(nibabel.Nifti1Image(GREY.astype("f4"), np.diag([2, 3, 1, 1])), tmp_path / "a.nii")
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii", CLASSIFIER)[0][0], GREY)
    upright, spacing = read_image(tmp_path / "a.nii", SEGMENTER)
    np.testing.assert_array_equal(upright[0], GREY.T)
    assert spacing == (3, 2)


@pytest.mark.parametrize("form", [CLASSIFIER, SEGMENTER])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_values_that_are_not_finite_are_refused(tmp_path, form, value):
    np.save(tmp_path / "a.npy", np.where(GREY == 50, value, GREY.astype(float)))
    with pytest.raises(dubio.InputError, match=r"a\.npy: holds NaN or infinity"):
        read_image(tmp_path / "a.npy", form)
