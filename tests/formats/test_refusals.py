"""Damaged, enormous and dangerous files get a quick refusal that names them."""

import gzip
import io
import json
import pickle
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from dubio.errors import InputError, naming, wording
from dubio.formats import SUFFIXES, open_array
from tests.formats.writers import WRITERS

VALUES = np.random.default_rng(0).random((2, 3, 17, 18), np.float32)
ONE_FILE = [name for name in WRITERS if not name.endswith((".zarr", ".nhdr", ".mhd"))]


def whole(path, **options):
    with open_array(path, **options) as stored:
        return stored.whole()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_missing_empty_and_foreign_files(tmp_path, suffix, content):
    path = tmp_path / f"case{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError) as refusal:
        whole(path)
    assert str(refusal.value).startswith(
        f"{path}: {({None: 'does not exist', b'': 'is empty'}).get(content, '')}"
    )


@pytest.mark.parametrize("name", ["missing.npy", "empty.npy", "foreign.h5", "cut.nii.gz", "a.pkl"])
def test_a_refusal_names_its_file_once(tmp_path, name):
    (tmp_path / "empty.npy").touch()
    (tmp_path / "foreign.h5").write_text("text")
    (tmp_path / "a.pkl").write_text("text")
    cut = tmp_path / "cut.nii.gz"  # it opens, and is refused on reading
    WRITERS["packed.nii.gz"](cut, VALUES)
    cut.write_bytes(cut.read_bytes()[:-999])
    with pytest.raises(InputError) as refusal, naming("another"):
        whole(tmp_path / name)
    assert str(refusal.value).startswith(f"{tmp_path / name}: ")
    assert str(refusal.value).count(f"{name}: ") == 1


def test_advice_names_a_flag_on_the_command_line_and_a_keyword_in_python(tmp_path):
    np.savez(tmp_path / "two.npz", a=VALUES, b=VALUES)
    zarr.open_group(tmp_path / "a.zarr", mode="w").create_group("inner")
    palette = Image.new("P", (2, 2))
    palette.putpalette([255, 0, 0])
    palette.save(tmp_path / "a.png")
    for name, key, advised in (
        ("two.npz", None, "key"),
        ("two.npz", "c", "key"),
        ("a.zarr", "inner", "key"),
        ("a.png", None, "labels"),
    ):
        with pytest.raises(InputError) as refusal:
            whole(tmp_path / name, key=key)
        assert f" --{advised}" in wording(refusal.value).command_line
        assert f" {advised}=" in str(refusal.value)


@pytest.mark.parametrize("name", ONE_FILE)
def test_a_file_cut_anywhere_is_refused_or_still_right(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, VALUES)
    content, refused = path.read_bytes(), 0
    for share in (0.01, 0.1, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97):
        path.write_bytes(content[: int(share * len(content))])
        try:
            np.testing.assert_array_equal(whole(path), VALUES, err_msg=f"cut at {share}")
        except InputError as error:
            assert str(error).startswith(str(path))
            refused += 1
    assert refused >= 6


def npy_header(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return buffer.getvalue()


def claim_npz(path, side):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", npy_header((side,) * 3))


def claim_nifti(path, side):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    path.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def claim_png(path, side):
    Image.new("L", (1, 1)).save(path)
    content = path.read_bytes()
    head = b"IHDR" + struct.pack(">II", *[int(side**1.5)] * 2) + content[24:29]
    path.write_bytes(content[:12] + head + struct.pack(">I", zlib.crc32(head)) + content[33:])


def claim_tiff(path, side, **options):
    tifffile.imwrite(path, np.zeros((16, 16), np.float32), metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(int(side**1.5))


def claim_safetensors(path, side):
    header = json.dumps(
        {"p": {"dtype": "F32", "shape": [side] * 3, "data_offsets": [0, 4 * side**3]}}
    ).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header)


def text(template):
    return lambda path, side: path.write_text(template.format(f"{side} {side} {side}"))


NRRD = "NRRD0004\ntype: float\ndimension: 3\nsizes: {}\nendian: little\nencoding: "
CLAIMS = {
    "a.npy": lambda path, side: path.write_bytes(npy_header((side,) * 3)),
    "a.npz": claim_npz,
    "a.nii.gz": claim_nifti,
    "a.png": claim_png,
    "a.tif": claim_tiff,
    "tiled.tif": lambda path, side: claim_tiff(path, side, tile=(16, 16), compression="zlib"),
    "a.safetensors": claim_safetensors,
    "gzip.nrrd": text(NRRD + "gzip\n\nxx"),
    "text.nrrd": text(NRRD + "ascii\n\n1 2"),
    "a.mha": text("NDims = 3\nDimSize = {}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\nxx"),
}


@pytest.mark.parametrize("name", CLAIMS)
@pytest.mark.parametrize("side", [6300, 900], ids=["terabyte", "within the limit"])
def test_a_header_that_claims_too_much_allocates_nothing(tmp_path, name, side):
    CLAIMS[name](tmp_path / name, side)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"limit|cut short"), open_array(tmp_path / name):
            pass
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_sparse_containers_are_held_to_the_limits(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("p", (6300,) * 3, "f4", chunks=(64,) * 3)
    zarr.create_array(tmp_path / "a.zarr", shape=(6300,) * 3, chunks=(64,) * 3, dtype="f4")
    zarr.create_array(tmp_path / "b.zarr", shape=(2000,) * 3, chunks=(2000,) * 3, dtype="f4")
    for name, limit in (("a.h5", "512 GiB"), ("a.zarr", "512 GiB"), ("b.zarr", "4 GiB")):
        with pytest.raises(InputError, match=f"limit of {limit}"), open_array(tmp_path / name):
            pass


class Marker:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    marker = Marker(tmp_path / "unpickled")
    np.save(tmp_path / "a.npy", np.array([[marker]]), allow_pickle=True)
    np.savez(tmp_path / "a.npz", probabilities=np.array([[marker]]))
    for name in ("b.npy", "b.npz", "b.pkl", "b.pt"):
        (tmp_path / name).write_bytes(pickle.dumps(marker))
    store = tmp_path / "a.zarr"
    zarr.create_array(store, shape=(2, 2), dtype="f4", zarr_format=2, compressors=None)
    metadata = json.loads((store / ".zarray").read_text()) | {"filters": [{"id": "pickle"}]}
    (store / ".zarray").write_text(json.dumps(metadata))
    (store / "0.0").write_bytes(pickle.dumps(marker))
    for name in ("a.npy", "a.npz", "b.npy", "b.npz", "b.pkl", "b.pt", "a.zarr"):
        with pytest.raises(InputError, match=r"never (unpickles|loads)"):
            whole(tmp_path / name)
    assert not marker.path.exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((2, 2), complex), "not real numbers"),
        (np.array([["a"]]), "not real numbers"),
        (np.zeros((0, 4)), "no values"),
        (np.zeros((1,) * 17), "17 axes"),
    ],
)
def test_arrays_that_are_no_maps(tmp_path, values, cause):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match=cause):
        whole(tmp_path / "a.npy")


FUZZED = (
    *("plain.npy", "deflated.npz", "plain.nii", "packed.nii.gz", "strips.tif", "tiles.tiff", "raw.nrrd"),
    *("gzip.nrrd", "text.nrrd", "plain.mha", "packed.mha", "p.safetensors"),
)


@pytest.mark.filterwarnings("ignore")  # libraries remark on odd headers, which is no failure here
@pytest.mark.parametrize("name", FUZZED)
def test_fuzzed_headers_give_a_refusal_or_an_array_as_described(tmp_path, name):
    rng, path = np.random.default_rng(0), tmp_path / name
    WRITERS[name](path, VALUES[:, :, :4, :5].copy())
    content, refused = path.read_bytes(), 0
    for _ in range(150):
        mutated = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(min(len(mutated), 360))
            new = (
                rng.bytes(1)
                if rng.random() < 0.5
                else rng.choice(["9", "-", "0", "99999", "", "\n"]).encode()
            )
            mutated[at : at + 1] = new
        path.write_bytes(mutated)
        try:
            with open_array(path) as stored:
                region = tuple(slice(0, min(length, 64)) for length in stored.shape)
                values = stored.read(region)
        except InputError as error:
            assert str(error).startswith(str(path))
            refused += 1
        else:
            assert (values.shape, values.dtype) == (tuple(part.stop for part in region), stored.dtype)
            assert len(stored.axes) == len(stored.spacing) == values.ndim
    assert refused > 10
