"""The unit of a case's spacing, and how its grid lies in the patient."""

import itertools
import json

import h5py
import nibabel
import numpy as np
import pytest
import tifffile

from dubio.cases.resolve import resolve
from dubio.cases.view import view_of
from dubio.sources.options import ReadOptions
from dubio.sources.tools.dubio_predict import write_notes
from tests.cases.made import nnunet, probabilities, save, settled

MASK = np.zeros((6, 8, 10), np.uint8)
MASK[1:4, 2:6, 3:8] = 1
TURNS = [
    np.column_stack([order, signs])
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def resolved(source, **options):
    reading = ReadOptions(**options)
    (files,) = settled(source, reading)
    with resolve(files, reading) as case:
        return case, view_of(case).labels


def voxel_in_mm(source, **options):
    case, _ = resolved(source, **options)
    return case.millimetres and pytest.approx([step * case.millimetres for step in case.spacing], rel=1e-5)


def anatomy():
    """In RAS. From class 1, class 2 lies to the right, 3 to the front and 4 above."""
    labels = np.zeros((8, 8, 8), np.uint8)
    labels[1:3, 1:3, 1:3], labels[5:7, 1:3, 1:3], labels[1:3, 5:7, 1:3], labels[1:3, 1:3, 5:7] = 1, 2, 3, 4
    return nibabel.Nifti1Image(labels, np.diag([0.5, 1.0, 2.0, 1.0]))


def soft(labels):
    return np.stack([np.where(labels == label, 0.8, 0.05) for label in range(5)]).astype(np.float32)


def assert_anatomy(case, labels):
    origin = np.argwhere(labels == 1).mean(axis=0)
    for label, (there, back), step in ((2, "RL", 0.5), (3, "AP", 1), (4, "SI", 2)):
        offset = np.argwhere(labels == label).mean(axis=0) - origin
        axis = np.abs(offset).argmax()
        assert case.orientation[axis] == (there if offset[axis] > 0 else back)
        assert case.spacing[axis] * case.millimetres == step


@pytest.mark.parametrize("form", ["mask", "probabilities", "renamed", "nnunet", "reoriented"])
def test_one_anatomy_in_all_48_orientations(tmp_path, form):
    for number, turn in enumerate(TURNS):
        image, folder = anatomy().as_reoriented(turn), tmp_path / str(number)
        stored = np.asarray(image.dataobj)
        if form in ("mask", "renamed"):
            save(folder / "case.nii.gz", stored, affine=image.affine)
        elif form == "probabilities":
            save(folder / "case.nii.gz", np.moveaxis(soft(stored), 0, -1), affine=image.affine)
        else:
            seen = np.asarray(anatomy().dataobj) if form == "reoriented" else stored
            nnunet(folder, soft(seen.T), mask=stored, affine=image.affine)
            reader = "NibabelIOWithReorient" if form == "reoriented" else "SimpleITKIO"
            (folder / "plans.json").write_text(json.dumps({"image_reader_writer": reader}))
        assert_anatomy(*resolved(folder, axes="ZYX" if form == "renamed" else None))


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz"])
def test_itk_writes_the_same_anatomy(tmp_path, suffix):
    sitk = pytest.importorskip("SimpleITK")
    nibabel.save(anatomy().as_reoriented(TURNS[29]), tmp_path / "first.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "first.nii"), tmp_path / f"case{suffix}")
    assert_anatomy(*resolved(tmp_path / f"case{suffix}"))


def test_truth_and_a_single_slice_give_no_orientation(tmp_path):
    case, _ = resolved(
        save(tmp_path / "a.npy", MASK), axes="ZYX", truth=save(tmp_path / "t/a.nii.gz", MASK.T)
    )
    assert (case.orientation, case.spacing, case.millimetres) == (None, None, None)
    case, _ = resolved(save(tmp_path / "b.nii.gz", MASK.T[:, :, 2:3]))
    assert (case.orientation, case.millimetres) == (None, 1)


@pytest.mark.parametrize(("unit", "length"), [("unknown", 1), ("mm", 1), ("meter", 1e3), ("micron", 1e-3)])
def test_nifti_units(tmp_path, unit, length):
    image = nibabel.Nifti1Image(MASK.T, np.diag([2, 3, 4, 1]))
    image.header.set_xyzt_units(unit, "sec")
    nibabel.save(image, tmp_path / "a.nii")
    assert voxel_in_mm(tmp_path) == [4 * length, 3 * length, 2 * length]


def test_nifti_steps_that_are_not_to_be_believed(tmp_path):
    picture = save(tmp_path / "a.nii.gz", MASK.T[:, :, 2:3], affine=np.diag([1, 1, 999, 1]))
    assert voxel_in_mm(picture) is None
    image = nibabel.Nifti1Image(MASK.T, None)
    image.header.set_sform(np.diag([2, 2, 5, 1]), "scanner")  # which leaves the steps at 1
    nibabel.save(image, tmp_path / "b.nii")
    assert voxel_in_mm(tmp_path / "b.nii") is None


@pytest.mark.parametrize(
    ("units", "length"),
    [(["um"] * 3, 1e-3), (["cm"] * 3, 10), (["pixel"] * 3, None), (["mm", "mm", "pixel"], None)],
)
@pytest.mark.parametrize("field", ["space units", "units"])
def test_nrrd_units(tmp_path, field, units, length):
    nrrd = pytest.importorskip("nrrd")
    directions = {"space dimension": 3, "space directions": np.diag([2, 3, 4])}
    steps = {"spacings": [2, 3, 4]} if field == "units" else directions
    nrrd.write(str(tmp_path / "a.nrrd"), MASK.T, {field: units, **steps})
    assert voxel_in_mm(tmp_path) == (length and [4 * length, 3 * length, 2 * length])


@pytest.mark.parametrize(
    ("unit", "density", "width"),
    [
        ("micron", 2, 5e-4),
        ("\\u00B5m", 2, 5e-4),
        ("nm", 2, 5e-7),
        ("mm", 2, 0.5),
        ("millimetres", 2, 0.5),
        ("pixel", 1, None),
        ("inch", 300, None),
        ("cm", 72 / 2.54, None),
        (None, 2, None),
    ],
)
def test_imagej_units(tmp_path, unit, density, width):
    notes = {"spacing": 1} | ({"unit": unit} if unit else {})
    tifffile.imwrite(tmp_path / "a.tif", MASK[2], imagej=True, resolution=(density, density), metadata=notes)
    assert voxel_in_mm(tmp_path) == (width and [width, width])


@pytest.mark.parametrize(("unit", "width"), [(None, 2e-3), ("µm", 2e-3), ("mm", 2), ("pixel", None)])
def test_ome_units(tmp_path, unit, width):
    notes = {f"PhysicalSize{axis}": 2 for axis in "ZYX"}
    notes |= {f"PhysicalSize{axis}Unit": unit for axis in "ZYX" if unit}
    tifffile.imwrite(tmp_path / "a.ome.tif", MASK, metadata={"axes": "ZYX", **notes})
    assert voxel_in_mm(tmp_path) == (width and [width] * 3)


@pytest.mark.parametrize(("unit", "width"), [(None, None), ("micrometer", 2e-3), ("nanometer", 2e-6)])
def test_zarr_units(tmp_path, unit, width):
    group = pytest.importorskip("zarr").open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("0", shape=MASK.shape, dtype=MASK.dtype)[...] = MASK
    axes = [{"name": name, "type": "space"} | ({"unit": unit} if unit else {}) for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [2, 2, 2]}]}
    group.attrs["multiscales"] = [{"axes": axes, "datasets": [level]}]
    assert voxel_in_mm(tmp_path / "a.zarr") == (width and [width] * 3)


def test_only_fijis_attribute_gives_hdf5_a_unit(tmp_path):
    path = save(tmp_path / "a.h5", MASK)
    with h5py.File(path, "a") as file:
        file["data"].attrs["element_size_um"] = [4, 3, 2]
    assert voxel_in_mm(path) == [4e-3, 3e-3, 2e-3]
    with h5py.File(path, "a") as file:
        file["data"].attrs["axistags"] = json.dumps({"axes": [{"key": a, "resolution": 7} for a in "zyx"]})
    assert voxel_in_mm(path) is None


def test_the_option_counts_as_millimetres_and_a_printers_resolution_as_nothing(tmp_path):
    path = save(tmp_path / "a.tif", MASK[2], resolution=(72, 72), resolutionunit="inch")
    assert voxel_in_mm(path) is None
    assert voxel_in_mm(path, spacing="3,2") == [3, 2]


def test_a_sidecar_has_the_unit_of_the_image_that_it_agrees_with(tmp_path):
    save(tmp_path / "scans/a.nii.gz", MASK.T, affine=np.diag([2, 3, 4, 1]))
    folder = save(tmp_path / "out/a.npz", probabilities(2, *MASK.shape)).parent
    for steps, wanted in (([4, 3, 2], [4, 3, 2]), ([4, 3, 9], None)):
        write_notes(folder, tmp_path / "scans", 0, None, spacings={"a": steps}, invalid={})
        assert voxel_in_mm(folder) == wanted
