"""Two headers on one grid: flips, two transforms, shifts, default steps and an OME-Zarr's labels."""

import shutil

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile

from tests.cases.made import argmax, assert_scores, expected, nnunet, one, probabilities, save
from tests.formats.writers import label_image, ome_zarr
from tests.refusals import refused

P = probabilities(2, 6, 8, 10)
MASK = argmax(P)
SCAN = nibabel.affines.from_matvec(np.diag([1.0, 1, 2]), [-40, 7, 13])
#: The same box, with X running the other way.
MIRRORED = SCAN @ nibabel.affines.from_matvec(np.diag([-1.0, 1, 1]), [9, 0, 0])


def with_two_transforms(path, array, *, qform, sform):
    image = nibabel.Nifti1Image(array, sform)
    image.set_qform(qform, 1, update_affine=False)
    path.parent.mkdir(exist_ok=True)
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz"])
def test_itks_series_of_channels_keeps_its_orientation(tmp_path, suffix):
    series = SimpleITK.JoinSeries([SimpleITK.GetImageFromArray(channel) for channel in P])
    SimpleITK.WriteImage(series, str(out := tmp_path / f"a{suffix}"))
    in_ras = nibabel.affines.from_matvec(np.eye(3), [-9, -7, 0])
    row = one(out, truth=save(tmp_path / "t.nii.gz", MASK.T[::-1, ::-1], affine=in_ras))
    assert (row["dice"], row["note"], row["patient_axes"]) == (1, "", "SPL")


def test_a_picture_is_turned_whatever_height_its_format_gives_it(tmp_path):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(P[1, 0]), str(tmp_path / "a.nrrd"))
    in_ras = nibabel.affines.from_matvec(np.diag([1, 1, 5]), [-9, -7, 30])
    row = one(tmp_path / "a.nrrd", truth=save(tmp_path / "t.nii.gz", MASK.T[::-1, ::-1, :1], affine=in_ras))
    assert (row["dice"], row["note"]) == (1, "")


@pytest.mark.parametrize(("qform", "sform"), [(SCAN, MIRRORED), (MIRRORED, SCAN)])
def test_truth_is_not_flipped_by_a_transform_that_its_other_contradicts(tmp_path, qform, sform):
    truth = with_two_transforms(tmp_path / "t.nii", MASK.T, qform=qform, sform=sform)
    row = one(nnunet(tmp_path / "out", P, affine=SCAN), truth=truth)
    assert row["dice"] == 1 and "qforms" in row["note"]


def test_two_transforms_that_settle_one_order(tmp_path):
    atlas = nibabel.affines.from_matvec(np.diag([1.1, 0.9, 2.2]), [3, 4, 5])
    out = with_two_transforms(tmp_path / "a.nii", P.T, qform=SCAN, sform=atlas)
    row = one(out, truth=save(tmp_path / "t.nii.gz", MASK.T, affine=SCAN))
    assert (row["dice"], row["note"]) == (1, "")
    row = one(out, truth=save(tmp_path / "t.nii.gz", MASK.T[::-1], affine=MIRRORED))
    assert (row["dice"], row["note"]) == (1, "")
    with_two_transforms(out, P.T, qform=SCAN, sform=atlas @ np.diag([-1, 1, 1, 1]))
    row = one(out, truth=tmp_path / "t.nii.gz")
    assert row["dice"] == 1 and "turned as the one that fits" in row["note"]


@pytest.mark.parametrize("step", [1, -1])
def test_the_argmax_chooses_between_a_predicted_masks_transforms(tmp_path, step):
    labels = with_two_transforms(tmp_path / "m.nii", MASK.T[::step], qform=SCAN, sform=MIRRORED)
    assert_scores(one(save(tmp_path / "a.nii.gz", P.T, affine=SCAN), labels=labels), expected(P))


def test_a_file_that_names_both_left_and_right_has_no_patient_axes(tmp_path):
    assert "patient_axes" not in one(with_two_transforms(tmp_path / "a.nii", P.T, qform=SCAN, sform=MIRRORED))


@pytest.mark.parametrize(
    ("ours", "theirs", "is_noted"),
    [
        (SCAN, SCAN + np.outer([2, 0, 0, 0], [0, 0, 0, 1]), True),
        (SCAN, SCAN @ np.diag([2, 2, 2, 1]), True),
        (np.eye(4), nibabel.affines.from_matvec(np.eye(3), [2, 0, 0]), True),
        (np.eye(4), nibabel.affines.from_matvec(np.eye(3), [-90, -126, -72]), False),
        (SCAN, np.eye(4), False),
        (SCAN, SCAN + np.outer([0.01, 0, 0, 0], [0, 0, 0, 1]), False),
    ],
)
def test_headers_that_are_shifted_get_a_note(tmp_path, ours, theirs, is_noted):
    out, mask = (
        save(tmp_path / "a.nii.gz", P.T, affine=ours),
        save(tmp_path / "t.nii.gz", MASK.T, affine=theirs),
    )
    members = [out, save(tmp_path / "b.nii.gz", P.T, affine=theirs)]
    for row in (one(out, truth=mask), one(out, labels=mask), one(members, ensemble=True)):
        assert ("another place" in row["note"]) == is_noted
        assert row.get("dice", 1) == 1


def test_imagejs_default_step_counts_unless_another_is_given(tmp_path):
    notes = {"axes": "ZYX", "unit": "micron"}
    tifffile.imwrite(path := tmp_path / "a.tif", P[1], imagej=True, resolution=(5, 5), metadata=notes)
    assert_scores(one(path), expected(P, spacing=(5, 1, 1)))
    assert_scores(one(path, spacing=(1, 1, 1)), expected(P))


@pytest.fixture(params=[2, 3])
def store(tmp_path, request):
    """An image with one label image, beside its prediction."""
    save(tmp_path / "out/a.npy", P)
    image, version = (1000 * P[1]).astype(np.uint16), request.param
    path = ome_zarr(tmp_path / "data/a.ome.zarr", image, scale=[4, 1, 1], units=["mm"] * 3, version=version)
    label_image(path, "cells", MASK, version, scale=[1, 1, 1])
    return path, version


def test_an_ome_zarr_is_its_labels_as_a_mask_and_its_image_as_an_image(tmp_path, store):
    data = tmp_path / "data"
    row = one(tmp_path / "out", labels=data, truth=data, images=data)
    assert_scores(row, expected(P, spacing=(4, 1, 1)) | {"dice": 1})
    assert (row["voxel_mm"], row["image_stored_as"]) == ("4x1x1", "uint16")


def test_an_ome_zarr_with_its_image_in_a_series(tmp_path, store):
    path, version = store
    (series := tmp_path / "series/a.zarr").mkdir(parents=True)
    shutil.copy(path / "labels" / ("zarr.json" if version == 3 else ".zgroup"), series)
    path.rename(series / "0")
    row = one(tmp_path / "out", truth=series.parent, images=series.parent)
    assert (row["dice"], row["image_stored_as"]) == (1, "uint16")


def test_of_several_label_images_one_is_copied_out(tmp_path, store):
    path, version = store
    label_image(path, "nuclei", 1 - MASK, version)
    with refused(r"labels/cells, labels/nuclei.*Copy the one.*as a\.ome\.zarr"):
        one(tmp_path / "out", truth=path.parent)
    shutil.copytree(path / "labels/cells", tmp_path / "masks/a.ome.zarr")
    assert one(tmp_path / "out", truth=tmp_path / "masks")["dice"] == 1


def test_an_ome_zarr_without_labels_is_a_mask_only_if_it_looks_like_one(tmp_path, store, said):
    path, version = store
    shutil.rmtree(path / "labels")
    for role in ("truth", "labels"):
        with refused("no labels group"):
            one(tmp_path / "out", **{role: path})
    assert one(tmp_path / "out", truth=ome_zarr(path, MASK, version=version))["dice"] == 1
    assert "its image is taken as the truth" in said()
