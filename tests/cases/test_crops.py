"""A mask that covers another box than its prediction is placed by its header, or refused."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK

import dubio
from tests.cases.made import assert_scores, both, expected, nnunet, one, save, view
from tests.cases.test_large import shrink
from tests.formats.geotiffs import UTM, corner_of, geotiff
from tests.formats.writers import ome_zarr
from tests.refusals import refused

#: In X, Y, Z. The prediction and the truth are lopsided, and differ.
PREDICTED, TRUE = np.zeros((2, 16, 14, 12), np.uint8)
PREDICTED[4:9, 3:8, 2:6] = PREDICTED[4:6, 8:10, 2:4] = 1
TRUE[5:11, 3:7, 3:8] = TRUE[9:11, 7:9, 3:5] = 1
DICE = dubio.dice(PREDICTED, TRUE)
FOREGROUND = np.where(PREDICTED, 0.9, 0.2).astype(np.float32)
SCAN = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2) * [-0.7, 0.7, 2], [91.3, -40, 7])
AROUND_BOTH = np.s_[3:12, 2:11, 1:9]


def cropped(path, array, box=None, *, affine=SCAN, turn=((0, 1), (1, 1), (2, 1))):
    """By default to its extent. ITK writes what is not NIfTI."""
    box = box or tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(array))
    path.parent.mkdir(exist_ok=True)
    nifti = path if path.suffix == ".gz" else path.with_name("first.nii")
    nibabel.save(nibabel.Nifti1Image(array, affine).slicer[box].as_reoriented(np.array(turn)), nifti)
    if nifti != path:
        SimpleITK.WriteImage(SimpleITK.ReadImage(str(nifti)), str(path))
    return path


@pytest.fixture
def out(tmp_path):
    return save(tmp_path / "a.nii.gz", FOREGROUND, affine=SCAN)


@pytest.mark.parametrize("suffix", [".nii.gz", ".seg.nrrd", ".mha"])
@pytest.mark.parametrize("turn", [((0, 1), (1, 1), (2, 1)), ((2, -1), (0, 1), (1, -1))])
def test_truth_and_labels_are_placed_by_their_headers(tmp_path, out, said, suffix, turn):
    labels = cropped(tmp_path / f"m{suffix}", PREDICTED, turn=turn)
    truth = cropped(tmp_path / f"t{suffix}", TRUE, turn=turn)
    wanted = expected(both(FOREGROUND.T)) | {"dice": DICE}
    for row in (one(out, truth=truth), one(out, labels=labels, truth=truth)):
        assert_scores(row, wanted)
        assert row["note"] == ""
    assert "cropped truth is placed" in said() and "cropped mask is placed" in said()


def test_a_crop_beside_an_identity_affine_or_only_the_masks_header(tmp_path):
    truth = cropped(tmp_path / "t.nrrd", TRUE, affine=np.eye(4))
    assert one(save(tmp_path / "a.nii.gz", FOREGROUND), truth=truth)["dice"] == DICE
    out, truth = nnunet(tmp_path / "out", both(FOREGROUND.T), affine=SCAN), cropped(truth, TRUE)
    np.testing.assert_array_equal(view(out, truth=truth).truth, TRUE.T)


def test_a_crop_beside_a_mask_that_has_no_header_worth_the_name(tmp_path, out):
    truth = cropped(tmp_path / "t.nii.gz", TRUE)
    assert one(out, labels=save(tmp_path / "m.nii.gz", PREDICTED), truth=truth)["dice"] == DICE


def test_one_slice_one_hot_channels_and_a_giant(tmp_path, out, monkeypatch):
    one_slice = TRUE * (np.arange(12) == 4).astype(np.uint8)
    assert one(out, truth=cropped(tmp_path / "t.nrrd", one_slice))["dice"] == dubio.dice(PREDICTED, one_slice)
    truth = cropped(tmp_path / "t.nii.gz", np.eye(2, dtype=np.uint8)[TRUE], AROUND_BOTH)
    shrink(monkeypatch, giant=500)
    assert one(out, truth=truth)["dice"] == DICE


@pytest.mark.parametrize(
    "affine",
    [
        SCAN,
        np.eye(4),
        SCAN @ nibabel.affines.from_matvec(np.eye(3), [3.5, 2, 1]),
        SCAN @ nibabel.affines.from_matvec(np.diag([1.05, 1, 1]), [3, 2, 1]),
        SCAN @ nibabel.affines.from_matvec(np.eye(3), [300, 2, 1]),
    ],
)
def test_a_header_that_gives_no_whole_shift_is_refused(tmp_path, out, affine):
    with refused("headers do not make one a crop.*pad what was cropped"):
        one(out, truth=save(tmp_path / "t.nii.gz", TRUE[AROUND_BOTH], affine=affine))
    assert one(out, truth=save(tmp_path / "t.nii.gz", TRUE, affine=affine))["dice"] == DICE


def test_a_cropped_map_is_refused_unless_all_of_the_truth_lies_in_it(tmp_path):
    truth, image = (
        save(tmp_path / "t.nii.gz", TRUE, affine=SCAN),
        save(tmp_path / "i.nii.gz", TRUE, affine=SCAN),
    )
    roomy = cropped(tmp_path / "a.nii.gz", FOREGROUND, AROUND_BOTH)
    assert one(roomy, truth=truth)["dice"] == DICE
    np.testing.assert_array_equal(view(roomy, images=image).image, TRUE[AROUND_BOTH].T)
    with refused("to be cropped. Pad the prediction"):
        one(roomy, labels=save(tmp_path / "m.nii.gz", PREDICTED, affine=SCAN))
    with refused("to be cropped. Pad the prediction"):
        one(cropped(roomy, FOREGROUND, np.s_[2:10, 3:10, 1:7]), truth=truth)
    padded = np.pad(FOREGROUND[2:10, 3:10, 1:7], [(2, 6), (3, 4), (1, 5)])
    assert one(save(roomy, padded, affine=SCAN), truth=truth)["dice"] == DICE


@pytest.mark.parametrize("box", [None, np.s_[:, :, :]])
def test_a_cropped_mask_has_missed_the_truth_beyond_it(tmp_path, box):
    mask, truth = cropped(tmp_path / "a.nrrd", PREDICTED), cropped(tmp_path / "t.nii.gz", TRUE, box)
    row = one(mask, kind="masks", truth=truth)
    assert row["dice"] == pytest.approx(DICE) and "counts as missed" in row["note"]
    renumbered = cropped(truth, 4 * TRUE, box)
    assert one(mask, kind="masks", truth=renumbered, truth_map="4=1")["dice"] == pytest.approx(DICE)


def test_members_that_were_each_cropped(tmp_path, said):
    votes = [PREDICTED, TRUE, np.roll(PREDICTED, 2, axis=1)]
    members = [cropped(tmp_path / f"{at}/a.nii.gz", vote) for at, vote in enumerate(votes)]
    truth = save(tmp_path / "t.nii.gz", TRUE, affine=SCAN)
    row = one(members, ensemble=True, kind="masks", truth=truth)
    assert row["dice"] == dubio.dice(sum(votes) > 1, TRUE)
    assert "Cropped members" in said()


def test_slicers_headers_count_even_where_shapes_match_or_origins_do(tmp_path):
    def segment(name, array, origin):
        header = {"space": "RAS", "space directions": np.eye(3), "space origin": origin}
        nrrd.write(
            str(tmp_path / name), array, header | {"Segment0_Name": "liver", "Segment0_LabelValue": "1"}
        )
        return tmp_path / name

    cube = np.ones((4, 4, 4), np.uint8)
    cube[0, 0, 0] = 0
    assert one(segment("a.seg.nrrd", cube, [5, 5, 5]), truth=segment("t.seg.nrrd", cube, [7, 5, 5]))[
        "dice"
    ] == pytest.approx(31 / 63)
    corner = segment("t.seg.nrrd", TRUE[:12, :10, :9], [0, 0, 0])
    assert one(save(tmp_path / "a.nii.gz", FOREGROUND), truth=corner)["dice"] == DICE


def test_an_ome_zarr_is_placed_by_its_translation(tmp_path):
    out = ome_zarr(tmp_path / "a.zarr", FOREGROUND.T, scale=[2, 0.5, 0.5])
    truth = ome_zarr(tmp_path / "t.zarr", TRUE[AROUND_BOTH].T, scale=[2, 0.5, 0.5], shift=[2, 1, 1.5])
    row = one(out, truth=truth)
    assert row["dice"] == DICE and "patient_axes" not in row


TILE, TRUE_TILE = FOREGROUND[:, :, 3], TRUE[:, :, 3]
TILES_DICE = dubio.dice(TILE > 0.5, TRUE_TILE)


@pytest.mark.parametrize(
    ("truth", "place"),
    [
        (TRUE_TILE, {}),
        (TRUE_TILE[::-1], {"corner": corner_of(16, 0), "steps": (10, 20)}),
        (TRUE_TILE[3:12, 2:11], {"corner": corner_of(3, 2)}),
        (TRUE_TILE[:12, :11], {}),
        (np.roll(TRUE_TILE, (-2, -1), (0, 1)), {"corner": corner_of(2, 1)}),
        (np.pad(TRUE_TILE, 5, constant_values=1), {"corner": corner_of(-5, -5)}),
        (np.pad(TRUE_TILE, ((0, 16), (0, 14)), constant_values=1), {}),
    ],
)
def test_a_tile_is_laid_on_its_ground(tmp_path, truth, place):
    out, truth = geotiff(tmp_path / "a.tif", TILE), geotiff(tmp_path / "t.tif", truth, **place)
    row = one(out, truth=truth)
    assert (row["dice"], row["note"], row["voxel_mm"]) == (TILES_DICE, "", "20000x10000")
    assert "patient_axes" not in row
    plain_mask = save(tmp_path / "m.png", PREDICTED[:, :, 3])
    assert one(out, labels=plain_mask, truth=truth)["dice"] == TILES_DICE


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"corner": corner_of(16, 0)}, "other ground"),
        ({"corner": corner_of(1.5, 0)}, "other ground"),
        ({"steps": (30, -30)}, "other ground"),
        ({"corner": (10, 50), "keys": {1024: 2, 2048: 4326}}, "is in EPSG:4326"),
        ({"corner": corner_of(6, 0)}, "covers only a part"),
    ],
)
def test_a_tile_of_other_ground_is_refused(tmp_path, place, cause):
    out, other = geotiff(tmp_path / "a.tif", TILE), geotiff(tmp_path / "t.tif", TRUE_TILE, **place)
    with refused(cause):
        one(out, truth=other)
    assert "does not cover the prediction's ground" in one(out, images=other)["note"]
    with refused("other ground"):
        one([out, geotiff(tmp_path / "b.tif", TILE, **place)], ensemble=True)


def test_an_internal_mask_leaves_pixels_out_of_a_prediction_and_of_its_truth(tmp_path):
    valid = np.indices(TILE.shape)[0] >= 6
    wanted = dubio.dice(TILE[6:] > 0.5, TRUE_TILE[6:])
    for ours, theirs in ((valid, None), (None, valid)):
        out, truth = (
            geotiff(tmp_path / "a.tif", TILE, mask=ours),
            geotiff(tmp_path / "t.tif", TRUE_TILE, mask=theirs),
        )
        assert one(out, truth=truth)["dice"] == wanted
    shades = 255 * TILE + np.random.default_rng(0).uniform(-20, 20, TILE.shape)
    in_bytes = geotiff(out, shades.astype(np.uint8), mask=valid)
    with refused("--scale 255"):
        one(in_bytes)
    assert one(in_bytes, truth=truth, scale=255)["dice"] == wanted


def test_a_prediction_clipped_to_the_truths_tile_and_a_twin_system(tmp_path):
    truth = geotiff(tmp_path / "t.tif", TRUE_TILE[6:], corner=corner_of(6, 0))
    clipped = geotiff(tmp_path / "a.tif", TILE[6:], corner=corner_of(6, 0), keys=UTM | {3072: 25833})
    row = one(clipped, truth=truth)
    assert row["dice"] == dubio.dice(TILE[6:] > 0.5, TRUE_TILE[6:]) and "EPSG:25833" in row["note"]
