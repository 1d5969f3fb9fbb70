"""SimpleITK writes the inputs and reads the exports, so that no convention of dubio's is on both sides."""

import json
from itertools import cycle, permutations, product

import nibabel
import numpy as np
import pytest
import tifffile
from scipy.spatial.transform import Rotation

import dubio
from tests.cases.made import argmax, entropy, nnunet, probabilities, save
from tests.export.exports import assert_same_grid, exported, like, seen_on, sitk, write_itk

ORIENTATIONS = ["".join(each) for order in permutations(("RL", "AP", "SI")) for each in product(*order)]
P = probabilities(3, 6, 7, 8)
LABELS = argmax(P)


def scan(shape=LABELS.shape):
    """Oblique, with uneven voxels."""
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 200, shape, np.int16))
    image.SetSpacing((0.7, 1.1, 2.5))
    image.SetOrigin((-31.0, 12.5, 80.0))
    image.SetDirection(Rotation.from_euler("xyz", (9, -6, 12), degrees=True).as_matrix().ravel().tolist())
    return image


SCAN = scan()


def turned(values, orientation):
    return sitk.DICOMOrient(like(values, SCAN), orientation)


def array(values, orientation):
    return sitk.GetArrayFromImage(turned(values, orientation))


def as_nnunet(folder, name, orientation, *, inside=None, **options):
    p = np.stack([array(plane, inside or orientation) for plane in P])
    nnunet(folder, p, name=name, **options)
    write_itk(folder / f"{name}.nii.gz", turned(LABELS, orientation))


def as_reoriented(folder, name, orientation):
    as_nnunet(folder, name, orientation, inside="RAS")
    (folder / "plans.json").write_text(json.dumps({"image_reader_writer": "NibabelIOWithReorient"}))


def as_vectors(folder, name, orientation):
    write_itk(folder / f"{name}.nii.gz", sitk.Compose([turned(plane, orientation) for plane in P]))


def as_nrrd(folder, name, orientation):
    write_itk(folder / f"{name}.nrrd", turned(LABELS, orientation))


def as_metaimage(folder, name, orientation):
    write_itk(folder / f"{name}.mha", turned(LABELS, orientation))


def as_organs(folder, name, orientation):
    for label, organ in ((1, "liver"), (2, "spleen")):
        write_itk(folder / name / f"{organ}.nii.gz", turned((label == LABELS).astype(np.uint8), orientation))


@pytest.mark.parametrize(
    ("writers", "has_maps"),
    [((as_reoriented, as_vectors, as_nnunet), True), ((as_nrrd, as_organs, as_metaimage), False)],
)
def test_exports_lie_on_the_scan_in_every_orientation(tmp_path, writers, has_maps):
    """The writers take turns. Every other case has an image, in an orientation of its own."""
    assert len(set(ORIENTATIONS)) == 48
    chosen = ORIENTATIONS if has_maps else ORIENTATIONS[::-4]
    for place, (orientation, write) in enumerate(zip(chosen, cycle(writers))):
        write(tmp_path / write.__name__, f"case_{orientation}", orientation)
        if place % 2:
            image = tmp_path / f"images/case_{orientation}{'.nrrd' if place % 4 == 1 else '.nii.gz'}"
            write_itk(image, sitk.DICOMOrient(SCAN, ORIENTATIONS[place - 11]))
    sources = [tmp_path / write.__name__ for write in writers]
    table = exported(sources, tmp_path, images=tmp_path / "images", evidence="shape")
    assert (len(table), set(table["note"])) == (len(chosen), {""})
    for row in table.itertuples():
        np.testing.assert_array_equal(seen_on(SCAN, row.mask), LABELS)
        assert bool(row.uncertainty) == has_maps
        if has_maps:
            np.testing.assert_allclose(seen_on(SCAN, row.uncertainty), entropy(P), atol=1e-5)
        if row.image:
            assert_same_grid(row.mask, row.image)


def test_both_transforms_and_the_unit_are_kept(tmp_path):
    image = nibabel.Nifti1Image(LABELS.T, None)
    image.set_qform(nibabel.affines.from_matvec(np.diag([-2.0, 3, 4]), [5, 6, 7]), 1)
    image.set_sform(nibabel.affines.from_matvec([[-2, 0.3, 0], [0, 3, 0], [0, 0, 4]], [1, 2, 3]), 4)
    image.header.set_xyzt_units("micron")
    nibabel.save(image, nnunet(tmp_path / "p", P) / "case.nii.gz")
    row = exported(tmp_path / "p", tmp_path).iloc[0]
    for path, dtype in ((row["mask"], np.uint8), (row["uncertainty"], np.float32)):
        header = nibabel.load(path).header
        for field in ("qform_code", "sform_code", "xyzt_units"):
            assert header[field] == image.header[field]
        np.testing.assert_array_equal(header.get_qform(), image.header.get_qform())
        np.testing.assert_array_equal(header.get_sform(), image.header.get_sform())
        assert header.get_data_dtype() == dtype
    assert "right angles" in row["note"]


def test_a_coarse_prediction_is_enlarged_to_its_image(tmp_path):
    coarse = turned(LABELS, "IRA")
    fine = sitk.Expand(SCAN, (2, 3, 1))
    write_itk(tmp_path / "p/case.nii.gz", coarse)
    write_itk(tmp_path / "images/case.nii.gz", fine)
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images").iloc[0]
    assert "enlarged" in row["note"]
    assert_same_grid(row["mask"], row["image"])
    np.testing.assert_array_equal(seen_on(fine, row["mask"]), seen_on(fine, str(tmp_path / "p/case.nii.gz")))


def test_a_header_is_stretched_to_a_finer_mask_that_has_none(tmp_path):
    write_itk(tmp_path / "p/case.nii.gz", sitk.Compose([turned(np.log(plane), "LPS") for plane in P]))
    fine = LABELS.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    save(tmp_path / "labels/case.nii.gz", fine.T)
    row = exported(tmp_path / "p", tmp_path, labels=tmp_path / "labels", kind="logits").iloc[0]
    write_itk(tmp_path / "fine.nii.gz", sitk.Expand(SCAN, (2, 2, 2)))
    assert_same_grid(row["mask"], tmp_path / "fine.nii.gz")
    np.testing.assert_array_equal(seen_on(SCAN, row["mask"]), LABELS)


def test_a_cropped_prediction_keeps_its_place(tmp_path):
    write_itk(tmp_path / "p/case.nii.gz", like(LABELS, SCAN)[2:7, 1:5, 1:])
    write_itk(tmp_path / "images/case.nii.gz", SCAN)
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images").iloc[0]
    np.testing.assert_array_equal(seen_on(SCAN, row["mask"])[1:, 1:5, 2:7], LABELS[1:, 1:5, 2:7])
    assert "another grid" in row["note"]


def test_cropped_members_are_placed_in_one_box(tmp_path):
    write_itk(tmp_path / "a/case.nii.gz", like(LABELS, SCAN)[2:, 1:, :])
    for member in "bc":
        write_itk(tmp_path / member / "case.nii.gz", like(LABELS, SCAN))
    row = exported([tmp_path / each for each in "abc"], tmp_path, ensemble=True).iloc[0]
    assert_same_grid(row["uncertainty"], tmp_path / "b/case.nii.gz")
    np.testing.assert_array_equal(seen_on(SCAN, row["mask"]), LABELS)


def test_each_slice_of_a_stack_keeps_its_height(tmp_path):
    write_itk(tmp_path / "p/case.nii.gz", like(LABELS, SCAN))
    table = exported(tmp_path / "p", tmp_path, axes="XYN", kind="masks")
    np.testing.assert_array_equal(sum(seen_on(SCAN, path) for path in table["mask"]), LABELS)


def test_a_volume_with_no_header_takes_its_images(tmp_path):
    for name, p in (("itk", P), ("nibabel", P.transpose(0, 3, 2, 1))):
        save(tmp_path / f"p/{name}.npy", p)
        write_itk(tmp_path / f"images/{name}.nii.gz", SCAN)
    for row in exported(tmp_path / "p", tmp_path, images=tmp_path / "images").itertuples():
        np.testing.assert_array_equal(seen_on(SCAN, row.mask), LABELS)
        assert "has no header" in row.note


def test_a_cube_with_no_header_needs_its_axes(tmp_path):
    cube = probabilities(3, 7, 7, 7)
    save(tmp_path / "p/case.npy", cube.transpose(0, 3, 2, 1))
    write_itk(tmp_path / "images/case.nii.gz", scan((7, 7, 7)))
    with pytest.raises(dubio.InputError, match=r"case\.npy: .*as stored and transposed.*axes="):
        exported(tmp_path / "p", tmp_path, images=tmp_path / "images")
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images", axes="CXYZ").iloc[0]
    np.testing.assert_array_equal(seen_on(scan((7, 7, 7)), row["mask"]), argmax(cube))


def test_headers_that_disagree_are_never_passed_over(tmp_path):
    shifted = like(LABELS, SCAN)
    shifted.SetOrigin((200.0, 3.0, 4.0))
    write_itk(tmp_path / "p/shifted.nii.gz", shifted)
    save(tmp_path / "p/careless.nii.gz", LABELS.T)
    for name in ("shifted", "careless"):
        write_itk(tmp_path / f"images/{name}.nii.gz", SCAN)
    table = exported(tmp_path / "p", tmp_path, images=tmp_path / "images")
    assert_same_grid(table["mask"]["shifted"], tmp_path / "p/shifted.nii.gz")
    assert "elsewhere" in table["note"]["shifted"]
    np.testing.assert_array_equal(seen_on(SCAN, table["mask"]["careless"]), LABELS)
    assert "have the image's" in table["note"]["careless"]


def test_a_volume_that_nothing_places_is_a_tiff_with_its_spacing(tmp_path):
    save(tmp_path / "p/case.npy", P)
    row = exported(tmp_path / "p", tmp_path, spacing=(5, 0.8, 0.5)).iloc[0]
    assert "no header places" in row["note"]
    np.testing.assert_array_equal(tifffile.imread(row["mask"]), LABELS)
    assert sitk.ReadImage(row["mask"]).GetSpacing()[:2] == pytest.approx((0.5, 0.8))
    assert dubio.score(row["mask"])["voxel_mm"][0] == "5x0.8x0.5"


def test_real_volumes_equal_the_tools_own_masks(data, tmp_path):
    home = data / "segmentation/heart/test"
    archives = sorted((home / "predictions").glob("*.npz"))[:2]
    for name, row in exported(archives, tmp_path, images=home / "images").iterrows():
        image = sitk.ReadImage(row["image"])
        own = seen_on(image, str(home / "predictions" / f"{name}.nii.gz"))
        np.testing.assert_array_equal(seen_on(image, row["mask"]), own)
        assert_same_grid(row["uncertainty"], row["image"])


def test_flat_files_keep_their_plane(tmp_path):
    volume = like(LABELS, SCAN)
    picture = volume[:, :, 2]
    picture.SetDirection((0.6, 0.8, 0.8, -0.6))
    flat = {"a.nii.gz": volume[:, 3:4, :], "b.nrrd": picture, "c.nii.gz": picture}
    for name, image in flat.items():
        write_itk(tmp_path / "p" / name, image)
    table = exported(tmp_path / "p", tmp_path)
    for name in flat:
        source, path = tmp_path / "p" / name, table["mask"][name[0]]
        assert_same_grid(path, source)
        np.testing.assert_array_equal(
            seen_on(sitk.ReadImage(str(source)), path), sitk.GetArrayFromImage(flat[name])
        )


def test_a_prediction_that_kept_the_first_voxels_centre_is_enlarged_by_its_header(tmp_path):
    coarse = turned(LABELS, "RPI")
    size, spacing = np.multiply(coarse.GetSize(), 3).tolist(), np.divide(coarse.GetSpacing(), 3).tolist()
    frame = (sitk.Transform(), sitk.sitkNearestNeighbor, coarse.GetOrigin(), spacing, coarse.GetDirection())
    fine = sitk.DICOMOrient(sitk.Resample(coarse, size, *frame, useNearestNeighborExtrapolator=True), "ASL")
    write_itk(tmp_path / "p/case.nii.gz", coarse)
    write_itk(tmp_path / "images/case.nii.gz", fine)
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images").iloc[0]
    np.testing.assert_array_equal(seen_on(fine, row["mask"]), sitk.GetArrayFromImage(fine))
