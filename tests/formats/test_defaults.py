"""What a header leaves out or states in its own way, held against the format's own library where possible."""

import base64
import struct
import unicodedata

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

from dubio.formats import open_array
from dubio.formats.stored import World
from tests.formats.writers import ome_zarr

VOLUME = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
DIRECTIONS = "space directions: (0,1,0) (-2,0,0) (0,0,3)"


def header_of(path, **options):
    with open_array(path, **options) as stored:
        return stored


def in_millimetres(path):
    stored = header_of(path)
    return pytest.approx([step and step * stored.millimetres for step in stored.spacing], rel=1e-6)


def itks_affine(path):
    image = SimpleITK.ReadImage(str(path))
    rank, affine = image.GetDimension(), np.eye(4)
    size = min(rank, 3)
    affine[:size, :size] = (np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing())[:size, :size]
    affine[:size, 3] = image.GetOrigin()[:size]
    return np.diag([-1, -1, 1, 1]) @ affine


def written_nrrd(path, fields, sizes="2 3 4"):
    start = f"NRRD0004\ntype: uint8\ndimension: {len(sizes.split())}\nsizes: {sizes}\nencoding: raw\n"
    path.write_bytes(f"{start}{fields}\n\n".encode() + bytes(24))
    return path


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii"])
@pytest.mark.parametrize("rank", [2, 4])
def test_itks_files_of_two_and_four_axes(tmp_path, suffix, rank):
    image = SimpleITK.Image([3, 4, 5, 2][:rank], SimpleITK.sitkFloat32)
    direction = np.eye(rank)
    direction[:2, :2] = [[0, 1], [-1, 0]]
    image.SetDirection(direction.ravel().tolist())
    image.SetSpacing([0.5, 2, 3, 7][:rank])
    image.SetOrigin([5, 6, 7, 0][:rank])
    SimpleITK.WriteImage(image, str(path := tmp_path / f"a{suffix}"))
    stored = header_of(path)
    assert (stored.axes, stored.spacing) == ("XYZ?"[:rank], (0.5, 2, 3, None)[:rank])
    np.testing.assert_allclose(stored.affine, itks_affine(path), atol=1e-6)
    assert rank == 2 or stored.world is World.PATIENT


@pytest.mark.parametrize("origin", ["", "\nspace origin: (5,6,7)"])
@pytest.mark.parametrize("space", [": RAS", ": LAS", ": scanner-xyz", ": 3D-right-handed", " dimension: 3"])
def test_nrrds_spaces_are_read_as_itk_reads_them(tmp_path, space, origin):
    stored = header_of(path := written_nrrd(tmp_path / "a.nrrd", f"space{space}\n{DIRECTIONS}{origin}"))
    np.testing.assert_allclose(stored.affine, itks_affine(path))
    assert (stored.world is World.UNNAMED) == ("3" in space)


def test_nrrds_with_time_and_planes_in_space(tmp_path):
    fields = "space: RAST\nspace directions: (0,0,0,9) (1,0,0,0) (0,2,0,0) (0,0,3,0)\n"
    fields += "kinds: time space space space"
    stored = header_of(written_nrrd(tmp_path / "a.nrrd", fields, "1 2 3 4"))
    assert (stored.axes, stored.spacing) == ("TXYZ", (None, 1, 2, 3))
    np.testing.assert_array_equal(stored.affine, np.diag([1, 2, 3, 1]))
    plane = written_nrrd(tmp_path / "b.nrrd", "space: RAS\nspace directions: (2,0,0) (0,0,3)", "4 6")
    np.testing.assert_array_equal(header_of(plane).affine[:3, :2], [[2, 0], [0, 0], [0, 3]])


@pytest.mark.parametrize("fields", ["", "ElementSpacing = -2 3 4\n", "ElementSize = 2 3 4\nOffset = 1 2 3\n"])
def test_metaimages_defaults_are_itks(tmp_path, fields):
    text = f"ObjectType = Image\nNDims = 3\nDimSize = 2 3 4\n{fields}ElementType = MET_UCHAR\n"
    (path := tmp_path / "a.mha").write_bytes(f"{text}ElementDataFile = LOCAL\n".encode() + bytes(24))
    stored = header_of(path)
    assert stored.spacing == SimpleITK.ReadImage(str(path)).GetSpacing()
    assert stored.has_default_step == (not fields)
    np.testing.assert_allclose(stored.affine, itks_affine(path))


def test_each_axis_may_have_its_own_unit(tmp_path):
    units = ["um", "mm", "cm"]
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME, {"spacings": [2, 3, 4], "units": units})
    assert in_millimetres(tmp_path / "a.nrrd") == [0.002, 3, 40]
    turned = f'space: RAS\n{DIRECTIONS}\nspace units: "um" "mm" "cm"'
    assert in_millimetres(written_nrrd(tmp_path / "b.nrrd", turned)) == [1, 0.002, 30]
    notes = {"axes": "ZYX", "unit": "microns", "yunit": "nanometers", "zunit": "mm", "spacing": 3}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, resolution=(2, 4), metadata=notes)
    assert in_millimetres(tmp_path / "a.tif") == [3, 2.5e-7, 5e-4]
    notes = {f"PhysicalSize{axis}": 2 for axis in "ZYX"} | {
        "PhysicalSizeZUnit": "dm",
        "PhysicalSizeYUnit": "pm",
    }
    tifffile.imwrite(
        tmp_path / "a.ome.tif", VOLUME, photometric="minisblack", metadata={"axes": "ZYX"} | notes
    )
    assert in_millimetres(tmp_path / "a.ome.tif") == [200, 2e-9, 2e-3]
    ome_zarr(tmp_path / "a.zarr", VOLUME, scale=[2, 3, 4], units=["decimeter", "picometer", "nanometer"])
    assert in_millimetres(tmp_path / "a.zarr") == [200, 3e-9, 4e-6]


@pytest.mark.parametrize(
    ("notes", "density", "spacing"),
    [
        ({"unit": "micron"}, 5, (1, 0.2, 0.2)),
        ({"unit": "nm", "zunit": "um"}, 0.01, (1, 0.1, 0.1)),
        ({"unit": "nm", "zunit": "pixel", "spacing": 2}, 0.01, (None, 0.1, 0.1)),
        ({"unit": "inch"}, 300, (None, 1 / 300, 1 / 300)),
    ],
)
def test_imagej_leaves_out_a_z_step_of_1(tmp_path, notes, density, spacing):
    notes = {"axes": "ZYX"} | notes
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, resolution=(density, density), metadata=notes)
    assert header_of(tmp_path / "a.tif").spacing == pytest.approx(spacing)


def test_ome_has_no_default_step(tmp_path):
    notes = {"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUME, photometric="minisblack", metadata=notes)
    assert header_of(tmp_path / "a.ome.tif").spacing == (None, 0.2, 0.2)
    assert header_of(ome_zarr(tmp_path / "a.zarr", VOLUME)).spacing == (None, None, None)
    assert header_of(ome_zarr(tmp_path / "b.zarr", VOLUME, scale=[1, 1, 1])).has_default_step


def test_a_qform_is_kept_only_where_it_differs(tmp_path):
    oblique = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(3.1, 0.2, 0.01) * 0.7, [90, -80, 700])
    image = nibabel.Nifti1Image(VOLUME, oblique)
    for qform, differs in ((oblique, False), (np.eye(4), True)):
        image.set_qform(qform, 1, update_affine=False)
        nibabel.save(image, tmp_path / "a.nii")
        assert (header_of(tmp_path / "a.nii").other_affine is not None) == differs


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
@pytest.mark.parametrize(
    ("in_header", "on_disk"), [("NFC", "NFC"), ("NFD", "NFC"), ("NFC", "NFD"), ("cp1252", "NFC")]
)
def test_a_data_file_with_accents_is_found(tmp_path, suffix, in_header, on_disk):
    name, header = "Müller 50%.raw", tmp_path / f"a{suffix}"
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOLUME.T), str(header))
    spelled = (
        name.encode("cp1252") if in_header == "cp1252" else unicodedata.normalize(in_header, name).encode()
    )
    header.write_bytes(header.read_bytes().replace(b"a.raw", spelled))
    (tmp_path / "a.raw").rename(tmp_path / unicodedata.normalize(on_disk, name))
    with open_array(header) as stored:
        np.testing.assert_array_equal(stored.whole(), VOLUME)


@pytest.mark.parametrize(
    ("notes", "nodata", "start"),
    [
        ({}, None, [0, 1, 2]),
        ({"_FillValue": 1}, 1, [0, 1, 2]),
        ({"missing_value": [2, 0]}, 2, [2, 1, 2]),
        ({"_FillValue": base64.b64encode(struct.pack("<d", 2)).decode()}, 2, [0, 1, 2]),
        ({"_FillValue": "NaN", "missing_value": 1}, np.nan, [0, np.nan, 2]),
        ({"_FillValue": 0, "scale_factor": 0.25, "add_offset": -0.25}, np.nan, [np.nan, 0, 0.25]),
    ],
)
def test_zarr_follows_the_cf_conventions(tmp_path, notes, nodata, start):
    array = zarr.create_array(tmp_path / "a.zarr", shape=VOLUME.shape, dtype="f4", attributes=notes)
    array[...] = VOLUME
    with open_array(tmp_path / "a.zarr") as stored:
        np.testing.assert_equal((stored.nodata, stored.whole()[0, 0, :3]), (nodata, start))
