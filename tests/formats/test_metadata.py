"""Axes, spacing, orientation and keys come from the file."""

import json

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import data_files, list_keys, open_array
from tests.formats.writers import WRITERS, zarr_array

VOLUME = np.arange(6 * 5 * 7, dtype=np.float32).reshape(6, 5, 7)
STACK = np.stack([VOLUME, -VOLUME], axis=1)
#: Voxel axes along anterior, left and superior, with steps of 1, 2 and 3.
RAS = np.array([[0, -2, 0, -10], [1, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1.0]])


def described(path, **options):
    with open_array(path, **options) as stored:
        return stored.axes, stored.spacing


def whole(path, **options):
    with open_array(path, **options) as stored:
        return stored.whole()


def test_three_medical_formats_agree_on_one_geometry(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOLUME, RAS), tmp_path / "a.nii.gz")
    directions = [[0, -1, 0], [2, 0, 0], [0, 0, 3]]
    header = {
        "space": "left-posterior-superior",
        "space directions": directions,
        "space origin": [10, 20, 30],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME, header)
    image = SimpleITK.GetImageFromArray(VOLUME.T)
    image.SetDirection([0, 1, 0, -1, 0, 0, 0, 0, 1])
    image.SetOrigin([10, 20, 30])
    image.SetSpacing([1, 2, 3])
    by_itk = ("itk.nii.gz", "itk.nrrd", "itk.nhdr", "itk.mha", "itk.mhd")
    for name in by_itk:
        SimpleITK.WriteImage(image, str(tmp_path / name), useCompression=True)
    for name in ("a.nii.gz", "a.nrrd", *by_itk):
        with open_array(tmp_path / name) as stored:
            assert (stored.axes, stored.spacing) == ("XYZ", (1, 2, 3))
            np.testing.assert_allclose(stored.affine, RAS)
            np.testing.assert_array_equal(stored.whole(), VOLUME)


def test_nifti_applies_its_slope_as_nibabel_does(tmp_path):
    image = nibabel.Nifti1Image(VOLUME / VOLUME.max(), RAS)
    image.set_data_dtype(np.int16)
    nibabel.save(image, tmp_path / "a.nii")
    np.testing.assert_allclose(
        whole(tmp_path / "a.nii"), nibabel.load(tmp_path / "a.nii").get_fdata(), atol=1e-6
    )


def test_nifti_with_only_a_qform_and_an_extension(tmp_path):
    image = nibabel.Nifti1Image(VOLUME, None)
    image.set_qform(RAS, 1)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 500))
    nibabel.save(image, tmp_path / "a.nii.gz")
    with open_array(tmp_path / "a.nii.gz") as stored:
        np.testing.assert_allclose(stored.affine, RAS, atol=1e-5)
        np.testing.assert_array_equal(stored.whole(), VOLUME)


def test_a_colour_nifti_is_an_image_and_no_prediction(tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), dtype=np.uint8)
    packed = colours.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0]
    nibabel.save(nibabel.Nifti1Image(packed, RAS), tmp_path / "a.nii")
    np.testing.assert_array_equal(whole(tmp_path / "a.nii", role="image"), colours)
    with pytest.raises(InputError, match="not real numbers"):
        whole(tmp_path / "a.nii")


def test_vector_images_have_their_channels_first(tmp_path):
    vectors = np.stack([VOLUME, -VOLUME])
    header = {
        "space": "RAS",
        "kinds": ["vector", "domain", "domain", "domain"],
        "space directions": [[np.nan] * 3, *np.diag([1.0, 2, 3])],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), vectors, header)
    image = SimpleITK.GetImageFromArray(vectors.T, isVector=True)
    image.SetSpacing([1, 2, 3])
    SimpleITK.WriteImage(image, str(tmp_path / "a.mha"))
    for name in ("a.nrrd", "a.mha"):
        assert described(tmp_path / name) == ("?XYZ", (None, 1, 2, 3))
        np.testing.assert_array_equal(whole(tmp_path / name), vectors)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("name", ["a.mha", "a.nrrd"])
def test_every_type_that_itk_writes(tmp_path, name, dtype):
    values = np.arange(-3, 3).reshape(2, 3).astype(dtype)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values.T), str(tmp_path / name))
    np.testing.assert_array_equal(whole(tmp_path / name), values, strict=True)


@pytest.mark.parametrize(
    ("field", "changed", "before_values"),
    [
        ("BinaryDataByteOrderMSB = False", "BinaryDataByteOrderMSB = True", b""),
        ("ElementDataFile", "HeaderSize = 5\nElementDataFile", b"other"),
        ("ElementDataFile", "HeaderSize = -1\nElementDataFile", b"other"),
    ],
)
def test_metaimages_that_itk_reads_but_does_not_write(tmp_path, field, changed, before_values):
    header, data = tmp_path / "a.mhd", tmp_path / "a.raw"
    WRITERS["detached.mhd"](header, VOLUME.astype(np.uint16))
    assert field in header.read_text()
    header.write_text(header.read_text().replace(field, changed))
    data.write_bytes(before_values + data.read_bytes())
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(header))).T
    np.testing.assert_array_equal(whole(header), expected, strict=True)
    assert data_files(header) == [header, data]


@pytest.mark.parametrize("skips", ["byte skip: -1", "line skip: 1\nbyte skip: 3"])
def test_a_detached_nrrd_skips_another_header(tmp_path, skips):
    (tmp_path / "a.raw").write_bytes(b"other\nabc" + bytes([0, 1, 0, 2, 1, 0, 1, 1]))
    fields = "type: unsigned short\ndimension: 2\nsizes: 2 2\nendian: big\nencoding: raw\ndata file: a.raw"
    (tmp_path / "a.nhdr").write_text(f"NRRD0004\n{fields}\n{skips}\n")
    assert whole(tmp_path / "a.nhdr").tolist() == [[1, 256], [2, 257]]
    assert data_files(tmp_path / "a.nhdr") == [tmp_path / "a.nhdr", tmp_path / "a.raw"]
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match=r"a\.raw.*no such file"):
        whole(tmp_path / "a.nhdr")


def test_ome_tiff_sizes_come_in_one_unit(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, metadata={"axes": "ZCYX", **sizes})
    assert described(tmp_path / "a.ome.tif") == ("ZCYX", (2, None, 0.5, 0.25))


def test_an_ome_tiff_set_is_read_across_its_files_or_refused(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
            f'Type="float" SizeX="7" SizeY="5" SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", VOLUME[c], description=xml, metadata=None)
    np.testing.assert_array_equal(whole(tmp_path / "0.ome.tif"), VOLUME[:2])
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(InputError, match=r"0\.ome\.tif"):
        whole(tmp_path / "0.ome.tif")


def test_imagej_hyperstack(tmp_path):
    notes = {"axes": "ZCYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 2), metadata=notes, truncate=True)
    assert described(tmp_path / "a.tif") == ("ZCYX", (3, None, 0.5, 0.25))
    np.testing.assert_array_equal(whole(tmp_path / "a.tif"), STACK)


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        ({}, "???"),  # an array of (Y, X, C) is laid out the same way
        ({"metadata": {"axes": "CYX"}}, "CYX"),
        ({"metadata": {"axes": "SYX"}}, "SYX"),
        ({"metadata": None}, "?YX"),
        ({"metadata": None, "planarconfig": "contig"}, "YXC"),
    ],
)
def test_a_plain_tiff_names_only_the_axes_that_it_knows(tmp_path, options, axes):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, photometric="minisblack", **options)
    assert described(tmp_path / "a.tif")[0] == axes
    np.testing.assert_array_equal(whole(tmp_path / "a.tif"), VOLUME)


def test_a_pyramid_gives_its_finest_level_and_two_images_need_a_key(tmp_path):
    plane = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(plane, subifds=1, tile=(16, 32))
        file.write(plane[::2, ::2], subfiletype=1, tile=(16, 16))
        file.write(plane + 1)
    with pytest.raises(AmbiguousInputError, match=r"0, 1.*key="):
        whole(tmp_path / "a.ome.tif")
    assert list_keys(tmp_path / "a.ome.tif") == ["0", "1"]
    with open_array(tmp_path / "a.ome.tif", key="0") as stored:
        assert stored.chunks == (16, 32)
        np.testing.assert_array_equal(stored.whole(), plane)
    np.testing.assert_array_equal(whole(tmp_path / "a.ome.tif", key="1"), plane + 1)


def test_hdf5_axis_tags_labels_and_element_size(tmp_path):
    tags = [{"key": key, "resolution": step} for key, step in zip("zcyx", (4, 0, 0.5, 0), strict=True)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("exported_data", data=STACK).attrs["axistags"] = json.dumps({"axes": tags})
        file.create_dataset("fiji", data=STACK).attrs["element_size_um"] = [3.0, 2.0, 1.0]
        for dimension, label in zip(file.create_dataset("b/c", data=VOLUME).dims, "yxc", strict=True):
            dimension.label = label
    assert described(tmp_path / "a.h5") == ("ZCYX", (4, None, 0.5, None))
    assert described(tmp_path / "a.h5", key="fiji") == ("????", (None, 3, 2, 1))
    assert described(tmp_path / "a.h5", key="/b/c")[0] == "YXC"


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("inside", ["", "0"])
def test_ome_zarr(tmp_path, version, inside):
    path = tmp_path / "a.ome.zarr"
    root = zarr.open_group(path, mode="w", zarr_format=version)
    group = root.create_group(inside) if inside else root
    axes = [
        {"name": "z", "unit": "millimeter"},
        {"name": "k", "type": "channel"},
        {"name": "y"},
        {"name": "x"},
    ]
    levels = [
        {"path": name, "coordinateTransformations": [{"type": "scale", "scale": [0.003, 1, step, step]}]}
        for name, step in (("s0", 0.5), ("s1", 1))
    ]
    pyramid = {"multiscales": [{"axes": axes, "datasets": levels}]}
    group.attrs.update(pyramid if version == 2 else {"ome": pyramid})
    zarr_array(path / inside / "s0", STACK, zarr_format=version)
    zarr_array(path / inside / "s1", STACK[..., ::2, ::2], zarr_format=version)
    (path / ".DS_Store").write_bytes(b"x")
    assert described(path) == ("ZCYX", (3, None, 0.5, 0.5))
    np.testing.assert_array_equal(whole(path), STACK)
    assert described(path, key=f"{inside}/s1") == ("ZCYX", (3, None, 1, 1))
    with pytest.raises(InputError, match="no array named 'other'"):
        whole(path, key="other")


def test_zarr_dimension_names(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w")
    zarr_array(tmp_path / "a.zarr" / "p", VOLUME, dimension_names=["class", "y", "x"])
    zarr_array(tmp_path / "a.zarr" / "x", np.arange(7))
    assert list_keys(tmp_path / "a.zarr") == ["p", "x"]
    assert described(tmp_path / "a.zarr")[0] == "CYX"


def test_bfloat16(tmp_path):
    header = json.dumps({"p": {"dtype": "BF16", "shape": [1, 3], "data_offsets": [0, 6]}}).encode()
    values = bytes.fromhex("803f 003f 20c0")
    (tmp_path / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + values)
    assert whole(tmp_path / "a.safetensors").tolist() == [[1, 0.5, -2.5]]


def test_keys(tmp_path):
    np.savez(tmp_path / "usual.npz", epistemic=VOLUME, probabilities=STACK, labels=VOLUME + 1)
    np.savez(tmp_path / "other.npz", a=VOLUME, b=STACK)
    assert whole(tmp_path / "usual.npz").shape == STACK.shape
    assert whole(tmp_path / "usual.npz", role="mask").min() == 1
    assert whole(tmp_path / "other.npz", key="b").shape == STACK.shape
    with pytest.raises(AmbiguousInputError, match=r"other\.npz: .*a, b.*key="):
        whole(tmp_path / "other.npz")
    with pytest.raises(InputError, match=r"no array named 'c'.*a, b"):
        whole(tmp_path / "other.npz", key="c")
    WRITERS["plain.npy"](tmp_path / "a.npy", VOLUME)
    assert list_keys(tmp_path / "a.npy") == []


def test_real_files_equal_what_their_own_libraries_read(data):
    readers = {
        "nrrd/*.n[rh]*": lambda path: nrrd.read(str(path))[0],
        "*/*.nii.gz": lambda path: np.asarray(nibabel.load(path).dataobj),
        "*/*.tif*": tifffile.imread,
    }
    compared = 0
    for pattern, read in readers.items():
        for path in (data / "formats").glob(pattern):
            np.testing.assert_array_equal(whole(path), read(path), err_msg=str(path))
            compared += 1
    assert compared >= 11
