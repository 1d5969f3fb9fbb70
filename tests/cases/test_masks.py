"""How masks are numbered and oriented, and where spacing comes from."""

import nibabel
import numpy as np
import pytest

import dubio
from dubio import InputError
from dubio.errors import AmbiguousInputError
from tests.cases.made import (
    argmax,
    assert_scores,
    entropy,
    expected,
    one,
    probabilities,
    save,
    view,
)
from tests.refusals import refused


def test_ignored_pixels_are_left_out(tmp_path):
    labels = np.ones((8, 8), np.uint8)
    labels[:3] = 255
    save(tmp_path / "maps/a.npy", np.where(labels == 255, 0.9, 0.1))
    save(tmp_path / "labels/a.png", labels)
    row = one(tmp_path / "maps", kind="uncertainty", labels=tmp_path / "labels", ignore=255)
    assert_scores(row, {"avg": 0.1, "bca": 0.1, "ica": 0.1})


def test_ignoring_in_truth_changes_dice_and_no_score(tmp_path):
    p = probabilities(2, 8, 8)
    truth = argmax(p)
    truth[:4] = 255
    save(tmp_path / "out/a.npy", p)
    save(tmp_path / "truth/a.png", truth)
    assert_scores(one(tmp_path / "out", truth=tmp_path / "truth", ignore=255), expected(p) | {"dice": 1})
    with refused("--ignore 255", AmbiguousInputError):
        one(tmp_path / "out", truth=tmp_path / "truth")


def test_5000_numbered_objects(tmp_path):
    p = probabilities(2, 100, 120)
    objects = (argmax(p) * (1 + np.arange(12000).reshape(100, 120) % 9000)).astype(np.uint16)
    assert len(np.unique(objects)) > 4500
    save(tmp_path / "out/a.npy", p[1])
    masks = save(tmp_path / "masks/a.tif", objects).parent
    plain = one(tmp_path / "out")
    wanted = expected(p, labels=objects) | {"dice": 1, "soft_dice_loss": plain["soft_dice_loss"]}
    assert_scores(one(tmp_path / "out", labels=masks, truth=masks), wanted)


@pytest.mark.parametrize("labels", [1, 255])
@pytest.mark.parametrize("truth", [1, 255])
@pytest.mark.parametrize("kind", ["auto", "uncertainty"])
def test_foreground_may_be_1_or_255(tmp_path, labels, truth, kind):
    p, true = probabilities(2, 8, 8), argmax(probabilities(2, 8, 8, seed=1))
    save(tmp_path / "out/a.npy", p if kind == "auto" else entropy(p))
    save(tmp_path / "labels/a.png", argmax(p) * labels)
    save(tmp_path / "truth/a.tif", np.dstack([true * truth] * 3), photometric="rgb")
    row = one(tmp_path / "out", kind=kind, labels=tmp_path / "labels", truth=tmp_path / "truth")
    assert_scores(row, expected(p) | {"dice": dubio.dice(argmax(p), true)})


def test_truth_in_another_numbering(tmp_path, said):
    p = probabilities(3, 12, 12)
    out, truth = save(tmp_path / "out/a.npy", p), tmp_path / "a.npy"
    with pytest.raises(AmbiguousInputError, match="count from 1, pass truth_map=-1"):
        one(out, truth=save(truth, argmax(p) + 1))
    assert one(out, truth=truth, truth_map=-1)["dice"] == 1
    save(truth, np.where(p.max(axis=0) < 0.7, -100, argmax(p).astype(int)))
    with refused("--ignore -100", AmbiguousInputError):
        one(out, truth=truth)
    assert one(out, truth=truth, ignore=-100)["dice"] == 1
    unknown = np.where(argmax(p) == 2, 7, argmax(p))
    with pytest.warns(dubio.DubioWarning, match='truth_map="7=2"'):
        assert one(out, truth=save(truth, unknown))["dice"] == pytest.approx(1 / 3)
    assert "missed classes" in said()


def test_micro_dice(tmp_path):
    p, truth = probabilities(3, 8, 8), argmax(probabilities(3, 8, 8, seed=1))
    row = one(save(tmp_path / "p.npy", p), truth=save(tmp_path / "t.png", truth), dice="micro")
    assert (row["dice"], row["dice_average"]) == (dubio.dice(argmax(p), truth, average="micro"), "micro")


@pytest.mark.parametrize("axes", ["CZYX", "CXYZ"])
def test_an_array_without_names_against_nifti_masks_on_a_cube(tmp_path, axes):
    p = probabilities(3, 6, 6, 6)
    out = save(tmp_path / "out/a.npy", p if axes == "CZYX" else np.moveaxis(p.T, -1, 0))
    masks = save(tmp_path / "masks/a.nii.gz", argmax(p).T).parent
    with refused("--axes", AmbiguousInputError):
        one(out, truth=masks)
    assert one(out, truth=masks, axes=axes)["dice"] == 1
    assert_scores(one(out, labels=masks, truth=masks), expected(p) | {"dice": 1})


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 2, 1)])
def test_unequal_sides_settle_the_order(tmp_path, order):
    p = probabilities(3, 4, 5, 6)
    save(tmp_path / "out/a.npy", p.transpose(order))
    save(tmp_path / "truth/a.nii.gz", argmax(p).T)
    assert one(tmp_path / "out", truth=tmp_path / "truth")["dice"] == 1


@pytest.mark.parametrize("axes", ["XYZC", "ZYXC"])
@pytest.mark.parametrize("suffix", [".nii.gz", ".npy"])
def test_two_files_in_one_order_stay_aligned_whatever_the_axes_are_called(tmp_path, axes, suffix):
    p = probabilities(3, 6, 6, 6)
    save(tmp_path / "out/a.nii.gz", p.T)
    save(tmp_path / f"truth/a{suffix}", argmax(p).T)
    assert one(tmp_path / "out", truth=tmp_path / "truth", axes=axes)["dice"] == 1


def test_headers_reorient_truth_only_if_they_cover_the_same_box(tmp_path):
    p, affine = (
        probabilities(3, 6, 6, 6),
        np.array([[-1, 0, 0, 40], [0, 2, 0, 7], [0, 0, 3, 1], [0, 0, 0, 1.0]]),
    )
    out = save(tmp_path / "out/a.nii.gz", p.T, affine=affine)
    turned = nibabel.Nifti1Image(argmax(p).T, affine).as_reoriented([[1, -1], [2, 1], [0, -1]])
    nibabel.save(turned, tmp_path / "turned.nii.gz")
    row = one(out, truth=tmp_path / "turned.nii.gz")
    assert (row["dice"], row["note"]) == (1, "")
    row = one(out, truth=save(tmp_path / "careless.nii.gz", argmax(p).T))
    assert row["dice"] == 1 and "voxel by voxel" in row["note"]


def test_thick_slices_come_from_the_file_or_the_option_and_never_from_truth(tmp_path, said):
    p, thick = probabilities(2, 5, 8, 9), np.diag([1.0, 1, 4, 1])
    in_plane, whole = expected(p, spacing=(4, 1, 1)), expected(p)
    assert in_plane["mor"] != pytest.approx(whole["mor"], abs=1e-3)
    array = save(tmp_path / "a.npy", p)
    assert_scores(one(array, spacing=(4, 1, 1)), in_plane)
    assert_scores(one(array, labels=save(tmp_path / "m.nii.gz", argmax(p).T, affine=thick)), in_plane)
    assert_scores(one(array, truth=tmp_path / "m.nii.gz"), whole)
    with pytest.warns(dubio.DubioWarning, match="spacing= has no effect"):
        assert_scores(one(save(tmp_path / "b.nii.gz", p.T, affine=thick), spacing=(1, 1, 1)), in_plane)
    assert "spacing= is not used" in said()
    assert_scores(one(save(tmp_path / "c.npy", p[:, :1]), spacing=(4, 1, 1)), expected(p[:, 0]))


def test_colours_are_no_labels(tmp_path):
    p = probabilities(3, 8, 8)
    truth = save(tmp_path / "t.tif", np.eye(3, dtype=np.uint8)[argmax(p)] * 255, photometric="rgb")
    with pytest.raises(InputError, match="colours"):
        one(save(tmp_path / "p.npy", p), truth=truth)


def test_a_finished_map_has_no_dice_without_labels(tmp_path, said):
    p = probabilities(2, 8, 8)
    row = one(
        save(tmp_path / "u.npy", entropy(p)), kind="uncertainty", truth=save(tmp_path / "t.png", argmax(p))
    )
    assert "dice" not in row and "bca" not in row and "No Dice" in said()


def test_an_image_that_does_not_fit_is_left_out(tmp_path):
    out = save(tmp_path / "p.npy", probabilities(2, 8, 8))
    assert view(out, images=save(tmp_path / "i.png", np.zeros((9, 8), np.uint8))).image is None
    (tmp_path / "i.png").write_bytes(b"damaged")
    assert view(out, images=tmp_path / "i.png").image is None
