"""A prediction on a coarser grid is resized to its mask. One that is cropped is refused."""

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
from scipy.ndimage import gaussian_filter, zoom
from scipy.special import softmax

import dubio
from dubio.errors import AmbiguousInputError
from dubio.sources.tools.dubio_predict import write_notes
from tests.cases.made import argmax, assert_scores, entropy, expected, logits, nnunet, one, save, view
from tests.cases.test_large import shrink
from tests.formats.geotiffs import geotiff
from tests.refusals import refused

REFUSAL = "only if it evidently covers.*pad what was cropped"


def resized(array, shape):
    factors = [1] * (array.ndim - len(shape)) + list(np.divide(shape, array.shape[-len(shape) :]))
    return zoom(array, factors, order=1, grid_mode=True, mode="nearest")


def blobs(*shape, seed=0):
    """Logits of regions that are several pixels wide."""
    smooth = gaussian_filter(logits(*shape, seed=seed), (0, *[3] * (len(shape) - 1)))
    return 3 * smooth / smooth.std()


@pytest.mark.parametrize(
    ("small", "full"),
    [
        ((32, 32), (75, 100)),
        ((32, 32), (24, 90)),
        ((25, 31), (99, 123)),
        ((20, 30), (50, 45)),
        ((20, 30), (20, 60)),
    ],
)
@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_any_ratio(tmp_path, said, small, full, kind):
    coarse = logits(3, *small) if kind == "logits" else softmax(logits(3, *small), axis=0)
    fine, own = resized(coarse, full), coarse
    if kind == "logits":
        fine, own = softmax(fine, axis=0), softmax(coarse, axis=0)
    out, mask = save(tmp_path / "a.npy", coarse), save(tmp_path / "m.png", argmax(fine))
    options = {"kind": kind, "axes": "CYX"}
    assert_scores(one(out, labels=mask, truth=mask, **options), expected(fine) | {"dice": 1})
    assert f"The {kind} are upsampled" in said()
    assert_scores(one(out, truth=mask, **options), expected(own) | {"dice": 1})
    assert f"For Dice, the {kind} are upsampled" in said()


def test_squashed_logits_need_no_axes_and_are_judged_however_wrong(tmp_path):
    coarse, truth = logits(5, 32, 32), argmax(blobs(5, 75, 100, seed=1))
    out = save(tmp_path / "a.npy", coarse[None])
    image = save(tmp_path / "i.png", 50 * truth)
    options = {"kind": "logits", "truth": save(tmp_path / "t.png", truth), "images": image}
    assert one(out, **options)["dice"] == pytest.approx(
        dubio.dice(argmax(resized(coarse, truth.shape)), truth)
    )
    np.testing.assert_array_equal(view(out, **options).image, 50 * truth)


def test_a_finished_map_whole_and_as_a_giant(tmp_path, monkeypatch):
    p = softmax(blobs(2, 30, 40), axis=0)
    labels = argmax(resized(p, (75, 90)))
    mask, stored = save(tmp_path / "m.png", labels), np.rint(255 * entropy(p)).astype(np.uint8)
    wanted = dubio.aggregate(resized(stored / 255, labels.shape), labels=labels)
    assert_scores(one(save(tmp_path / "a.png", stored), kind="uncertainty", labels=mask), wanted)
    shrink(monkeypatch, giant=500)
    assert_scores(one(tmp_path / "a.png", kind="uncertainty", labels=mask), wanted)


def test_an_epistemic_map_is_resized_with_its_probabilities(tmp_path):
    p = softmax(blobs(2, 20, 24), axis=0)
    out = save(tmp_path / "out/a.npz", p, epistemic=p[0]).parent
    write_notes(out, tmp_path / "images", 0, None, spacings={"a": [3, 5]}, invalid={})
    row = one(out, labels=save(tmp_path / "m.png", argmax(resized(p, (30, 60)))))
    assert row["epistemic_avg"] == pytest.approx(resized(p[0], (30, 60)).mean(), abs=1e-5)
    assert row["voxel_size"] == "2x2"


@pytest.mark.parametrize("role", ["truth", "labels"])
@pytest.mark.parametrize("rows", [(0, 40), (20, 20)], ids=["at the end", "centred"])
def test_a_picture_that_was_padded_to_a_square_is_not_stretched(tmp_path, role, rows):
    p = softmax(resized(blobs(2, 40, 54), (120, 160)), axis=0)[1]
    mask = save(tmp_path / "m.png", (p > 0.5).astype(np.uint8))
    with refused(REFUSAL):
        one(save(tmp_path / "a.npy", resized(np.pad(p, (rows, (0, 0))), (64, 64))), **{role: mask})


def test_stardists_grid_with_numbered_objects(tmp_path):
    distance = np.hypot(*(np.indices((63, 80)) - np.reshape([30, 44], (2, 1, 1))))
    out = save(tmp_path / "a.tif", np.clip(1 - distance / 15, 0, 1).astype(np.float32)[::2, ::2])
    masks = save(tmp_path / "m.tif", (distance < 15).astype(np.uint16) * 3)
    with pytest.warns(dubio.DubioWarning, match="StarDist's prob"):
        row = one(out, labels=masks, truth=masks)
    assert (row["dice"], row["grid_size"]) == (1, "63x80")


def test_pixels_that_are_0_in_every_class_blend_as_background(tmp_path):
    p = softmax(blobs(3, 20, 24), axis=0)
    p[:, :5] = np.reshape([1, 0, 0], (3, 1, 1))
    fine = resized(p, (50, 60))
    p[:, :5] = 0
    assert_scores(
        one(save(tmp_path / "a.npy", p), labels=save(tmp_path / "m.png", argmax(fine))), expected(fine)
    )


@pytest.mark.parametrize(
    "box", [np.s_[:-1, :], np.s_[2:-2, 3:-3], np.s_[:, 20:70], np.s_[10:50, 7:47], np.s_[16:48, 20:60]]
)
@pytest.mark.parametrize("role", ["labels", "truth"])
def test_a_cropped_map_is_refused(tmp_path, box, role):
    p = softmax(blobs(3, 64, 80), axis=0)
    labels = argmax(p) if role == "labels" else argmax(blobs(3, 64, 80) + 0.15 * blobs(3, 64, 80, seed=1))
    mask = {role: save(tmp_path / "m.png", labels)}
    with refused(REFUSAL):
        one(save(tmp_path / "a.npy", p[:, *box]), **mask)
    if role == "labels":
        with refused(REFUSAL):
            one(save(tmp_path / "a.npy", entropy(p)[box]), kind="uncertainty", **mask)


def test_only_a_predicted_mask_can_vouch_for_a_ratio_near_1(tmp_path):
    p = softmax(blobs(3, 64, 64), axis=0)
    fine = resized(p, (70, 72))
    out, mask = save(tmp_path / "a.npy", p), save(tmp_path / "m.png", argmax(fine))
    assert_scores(one(out, labels=mask), expected(fine))
    with refused("resize the rest"):
        one(out, truth=mask)
    assert one(save(out, fine), truth=mask)["dice"] == 1


@pytest.mark.parametrize("small", [(64, 80), (32, 40), (32, 32)])
@pytest.mark.parametrize("role", ["labels", "truth"])
def test_a_transposed_mask_is_not_resized_into_a_fit(tmp_path, small, role):
    coarse = blobs(3, *small)
    mask = save(tmp_path / "m.png", argmax(resized(coarse, (64, 80))).T)
    with refused(REFUSAL):
        one(save(tmp_path / "a.npy", coarse), kind="logits", axes="CYX", **{role: mask})


def test_truth_does_not_choose_between_two_orders(tmp_path):
    p = softmax(blobs(2, 12, 12, 12), axis=0)
    out = save(tmp_path / "a.npy", p)
    mask = save(tmp_path / "m.nii.gz", argmax(resized(p, (18, 24, 30))).T)
    with refused("--axes", AmbiguousInputError):
        one(out, truth=mask)
    assert one(out, truth=mask, axes="CZYX")["dice"] == 1
    assert one(out, labels=mask, truth=mask)["dice"] == 1


def test_nnunets_probabilities_are_never_resized(tmp_path):
    p = softmax(blobs(2, 6, 8, 10), axis=0)
    with refused("never resized"):
        one(nnunet(tmp_path, p, mask=argmax(resized(p, (12, 16, 20))).T))


def test_headers_settle_the_field_its_direction_and_the_spacing(tmp_path):
    coarse = SimpleITK.GetImageFromArray(softmax(blobs(2, 8, 12, 15), axis=0)[1])
    coarse.SetSpacing([1.6, 2, 3])
    coarse.SetOrigin([5, -6, 7])
    grid = SimpleITK.Image([16, 24, 8], SimpleITK.sitkFloat32)
    grid.SetSpacing([1.5, 1, 3])
    grid.SetOrigin([5, -6, 7])  # as ITK's users resample: the first voxels' centres meet
    fine = SimpleITK.Resample(coarse, grid, useNearestNeighborExtrapolator=True)
    SimpleITK.WriteImage(coarse, str(out := tmp_path / "a.nii.gz"))
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(fine > 0.5, "RAS"), str(mask := tmp_path / "m.nrrd"))
    row = one(out, truth=mask)
    assert (row["dice"], row["voxel_mm"], row["note"]) == (1, "3x2x1.6", "")
    assert view(out, truth=mask).spacing == pytest.approx((3, 1, 1.5))
    row = one(out, labels=mask, truth=mask)
    assert (row["dice"], row["voxel_mm"]) == (1, "3x1x1.5")
    careless = save(tmp_path / "m.nii.gz", SimpleITK.GetArrayFromImage(fine > 0.5).T)
    assert one(out, labels=careless)["voxel_mm"] == "3x1x1.5"


def test_headers_of_different_fields_are_refused(tmp_path):
    p = softmax(blobs(2, 8, 10, 12), axis=0)
    fine = argmax(resized(p, (16, 20, 24)))
    out = save(tmp_path / "a.nii.gz", p.T, affine=nibabel.affines.from_matvec(1.5 * np.eye(3), [4, 5, 6]))
    with refused(REFUSAL):
        one(
            out,
            truth=save(
                tmp_path / "t.nii.gz", fine.T, affine=nibabel.affines.from_matvec(np.eye(3), [4, 5, 6])
            ),
        )
    for name, array in (("a.tif", p[1, 0]), ("t.tif", fine[0])):
        tifffile.imwrite(tmp_path / name, array, imagej=True, resolution=(5, 5), metadata={"unit": "um"})
    with refused(REFUSAL):
        one(tmp_path / "a.tif", kind="probabilities", truth=tmp_path / "t.tif")


def test_logits_that_carry_a_copy_of_the_scans_header(tmp_path):
    coarse, scan = blobs(3, 6, 7, 8), nibabel.affines.from_matvec(np.diag([1, 1, 2]), [4, 5, 6])
    fine = softmax(resized(coarse, (12, 14, 16)), axis=0)
    mask = save(tmp_path / "m.nii.gz", argmax(fine).T, affine=scan)
    row = one(save(tmp_path / "a.nii.gz", coarse.T, affine=scan), kind="logits", labels=mask, truth=mask)
    assert_scores(row, expected(fine) | {"dice": 1})
    assert (row["voxel_mm"], row["note"]) == ("2x1x1", "")


def test_a_coarser_tile_of_the_same_ground(tmp_path):
    p = softmax(blobs(2, 20, 24), axis=0)
    truth = geotiff(tmp_path / "t.tif", argmax(resized(p, (30, 36))))
    assert one(geotiff(tmp_path / "a.tif", p, steps=(15, -30)), truth=truth)["dice"] == 1
