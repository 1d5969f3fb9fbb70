"""One contract for every format: any region equals the same region of the array that was written."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from dubio.errors import InputError
from dubio.formats import contiguous, open_array, split_suffix, streams
from tests.formats.writers import WRITERS


def random_region(rng, shape):
    bounds = (sorted(rng.choice(n + 1, 2, replace=False)) if rng.random() < 0.6 else (0, n) for n in shape)
    return tuple(slice(int(start), int(stop)) for start, stop in bounds)


@pytest.fixture
def small_steps(monkeypatch):
    """Small arrays take the paths of large ones."""
    monkeypatch.setattr(contiguous, "_SHORT_RUN", 200)
    monkeypatch.setattr(contiguous, "_BUFFER_BYTES", 1500)
    monkeypatch.setattr(streams, "_STEP", 700)
    monkeypatch.setattr(streams, "_MOST_MILESTONES", 4)
    monkeypatch.setattr(streams, "_MOST_BOOKMARKS", 5)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_regions_equal_the_array(tmp_path, small_steps, name, dtype):
    rng = np.random.default_rng(0)
    values = (rng.random((2, 5, 19, 21)) * 255).astype(dtype)
    WRITERS[name](tmp_path / name, values)
    with open_array(tmp_path / name) as stored:
        assert (stored.shape, stored.dtype) == (values.shape, dtype)
        assert len(stored.axes) == len(stored.spacing) == 4
        for _ in range(3 if name.endswith(".zarr") else 20):
            region = random_region(rng, values.shape)
            np.testing.assert_array_equal(stored.read(region), values[region], strict=True)
        np.testing.assert_array_equal(stored.whole(), values, strict=True)


@pytest.mark.parametrize("name", ["plain.npy", "big.npy", "deflated.npz", "strips.tif", "text.nrrd"])
def test_changing_what_was_read_does_not_change_the_next_read(tmp_path, name):
    values = np.arange(2 * 6 * 7, dtype=np.float32).reshape(2, 6, 7)
    WRITERS[name](tmp_path / name, values)
    with open_array(tmp_path / name) as stored:
        stored.read((slice(0, 1), slice(0, 6), slice(0, 7)))[:] = 0
        stored.whole()[:] = 0
        np.testing.assert_array_equal(stored.whole(), values)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "plain.npy",
            "fortran.npy",
            "stored.npz",
            "deflated.npz",
            "packed.nii.gz",
            "plain.tif",
            "strips.tif",
        ),
        *("gzip.nrrd", "packed.mha", "chunked.hdf5", "p.safetensors"),
    ],
)
def test_a_slab_of_all_channels_takes_little_more_than_its_own_memory(tmp_path, name):
    values = np.zeros((4, 64, 128, 256), np.float32)
    values[:, 60] = 1
    WRITERS[name](tmp_path / name, values)
    with open_array(tmp_path / name) as stored:
        tracemalloc.start()
        slab = stored.read((slice(0, 4), slice(60, 62), slice(0, 128), slice(0, 256)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    np.testing.assert_array_equal(slab, values[:, 60:62])
    assert peak < values.nbytes / 3


def test_all_slabs_of_a_deflated_array_cost_under_two_passes(tmp_path, monkeypatch):
    values = np.random.default_rng(0).integers(0, 9, (6, 12, 64, 128)).astype(np.float32)
    np.savez_compressed(tmp_path / "a.npz", values)
    inflated, advance = [], streams.Inflated._advance

    def counting(*arguments, **options):
        inflated.append(len(piece := advance(*arguments, **options)))
        return piece

    monkeypatch.setattr(streams.Inflated, "_advance", counting)
    with open_array(tmp_path / "a.npz") as stored:
        slabs = [stored.read((slice(0, 6), slice(z, z + 1), slice(0, 64), slice(0, 128))) for z in range(12)]
    np.testing.assert_array_equal(np.concatenate(slabs, axis=1), values)
    assert values.nbytes < sum(inflated) < 2 * values.nbytes


@pytest.mark.parametrize("name", ["stored.npz", "deflated.npz", "packed.nii.gz", "gzip.nrrd", "packed.mha"])
def test_one_flipped_bit_is_noticed_in_slabs_and_whole(tmp_path, small_steps, name):
    # Noise does not compress, so the flip changes one value and leaves the stream well formed.
    values = np.random.default_rng(0).integers(0, 256, (3, 8, 30, 30), dtype=np.uint8)
    path = tmp_path / name
    WRITERS[name](path, values)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 4
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"), open_array(path) as stored:
        for z in range(8):
            stored.read((slice(0, 3), slice(z, z + 1), slice(0, 30), slice(0, 30)))
    with pytest.raises(InputError, match="damaged"), open_array(path) as stored:
        stored.whole()


@pytest.mark.parametrize(("extras", "said"), [({}, "CRC error"), ({"dpi": (72, 72)}, "checksum")])
def test_a_flipped_bit_in_a_png_is_noticed(tmp_path, extras, said):
    path, values = tmp_path / "a.png", np.random.default_rng(0).integers(0, 256, (255, 256), dtype=np.uint8)
    Image.fromarray(values).save(path, compress_level=0, **extras)
    damaged = bytearray(path.read_bytes())
    damaged[5000] ^= 4
    path.write_bytes(damaged)
    with pytest.raises(InputError, match=said), open_array(path) as stored:
        stored.whole()


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.b c.NII.GZ", ("a.b c", ".nii.gz")),
        ("é.ome.tiff", ("é", ".ome.tiff")),
        ("007.npz", ("007", ".npz")),
        ("a.pkl", None),
        (".npy", None),
    ],
)
def test_suffixes(name, parts):
    assert split_suffix(name) == parts
