import zipfile

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

from dubio.errors import InputError
from dubio.formats import open_array

LABELS = np.array([[0, 1, 2], [3, 1, 0]], np.uint8)
GREY = LABELS * 70


def read(path, role):
    with open_array(path, role=role) as stored:
        values = stored.whole()
        assert (values.shape, values.dtype) == (stored.shape, stored.dtype)
        return values


def with_palette(path, colours, **options):
    picture = Image.fromarray(LABELS)
    picture.putpalette(np.ravel(colours).tolist())
    picture.save(path, **options)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_palette_gives_labels_for_a_mask_and_colours_for_an_image(tmp_path, bits):
    colours = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [224, 224, 192]])
    with_palette(tmp_path / "a.png", colours, bits=bits)
    np.testing.assert_array_equal(read(tmp_path / "a.png", "mask"), LABELS)
    np.testing.assert_array_equal(read(tmp_path / "a.png", "image"), colours[LABELS])
    with pytest.raises(InputError, match=r"palette.*not a prediction"):
        read(tmp_path / "a.png", "prediction")


def test_a_palette_of_greys_holds_a_predictions_values(tmp_path):
    with_palette(tmp_path / "a.png", [[level] * 3 for level in (0, 70, 140, 210)])
    np.testing.assert_array_equal(read(tmp_path / "a.png", "prediction"), GREY)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("role", ["prediction", "mask"])
def test_grey_saved_in_any_mode_is_one_channel(tmp_path, mode, role):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png", role), GREY)


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 2), (4, 5, 3), (4, 5, 4)])
def test_sixteen_bits_are_all_kept(tmp_path, shape):
    values = np.random.default_rng(0).integers(0, 65536, shape, dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    np.testing.assert_array_equal(read(tmp_path / "a.png", "prediction"), values, strict=True)


@pytest.mark.parametrize("shape", [(100, 100), (100, 100, 3)])
def test_a_png_that_is_cut_between_its_chunks_is_called_cut_short(tmp_path, shape):
    whole = bytes(imagecodecs.png_encode(np.random.default_rng(0).integers(0, 65536, shape, dtype=np.uint16)))
    for end in (whole.rindex(b"IDAT") - 4, whole.rindex(b"IDAT") + 4, whole.rindex(b"IEND") - 4):
        (tmp_path / "a.png").write_bytes(whole[:end])
        with pytest.raises(InputError, match="lacks the end of a PNG"):
            read(tmp_path / "a.png", "image")


def test_one_bit(tmp_path):
    Image.fromarray(LABELS > 1).save(tmp_path / "a.png")
    assert read(tmp_path / "a.png", "mask").tolist() == [[0, 0, 1], [1, 0, 0]]
    assert read(tmp_path / "a.png", "prediction").tolist() == [[0, 0, 255], [255, 0, 0]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (10, 3)])
def test_a_bare_grey_png_reads_as_one_with_more_chunks_does(tmp_path, dtype, shape):
    values = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype=dtype)
    for extras in ({}, {"dpi": (72, 72)}, {"transparency": int(values[0, 0])}):
        Image.fromarray(values).save(tmp_path / "a.png", **extras)
        np.testing.assert_array_equal(read(tmp_path / "a.png", "mask"), values, strict=True)


def test_a_colour_mask_is_refused(tmp_path):
    Image.fromarray(np.dstack([GREY, LABELS, GREY])).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="colours do not say which class"):
        read(tmp_path / "a.png", "mask")


@pytest.mark.parametrize("name", ["a.JPG", "a.png"])
def test_jpeg_is_only_for_images_whatever_its_name(tmp_path, name):
    Image.new("RGB", (8, 6), (200, 100, 50)).save(tmp_path / name, "JPEG")
    np.testing.assert_allclose(read(tmp_path / name, "image"), np.full((6, 8, 3), (200, 100, 50)), atol=2)
    for role in ("prediction", "mask"):
        with pytest.raises(InputError, match="lossy"):
            read(tmp_path / name, role)


def test_a_picture_past_pillows_own_limit_is_read(tmp_path, monkeypatch):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    np.testing.assert_array_equal(read(tmp_path / "a.png", "prediction"), GREY)


def test_pngsuite_equals_libpng(data, tmp_path):
    with zipfile.ZipFile(data / "formats" / "pngsuite.zip") as archive:
        archive.extractall(tmp_path)
    paths = list(tmp_path.rglob("*.png"))
    assert len(paths) == 161
    for path in paths:
        expected = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        expected = expected[..., : 1 if expected.shape[-1] < 3 else 3]
        np.testing.assert_array_equal(np.atleast_3d(read(path, "image")), expected, err_msg=path.name)
        if path.name[4:6] == "0g" and (bits := int(path.name[6:8])) < 8:
            np.testing.assert_array_equal(read(path, "mask") * (255 // (2**bits - 1)), expected[..., 0])


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("1", "raw"), ("P", "tiff_lzw"), ("L", "packbits"), ("I;16", "raw"), ("RGB", "jpeg")],
)
def test_tiffs_from_libtiff_read_as_pillow_reads_them(tmp_path, mode, compression):
    ramp = np.add.outer(np.arange(37), np.arange(43)).astype(np.uint8)
    pages = [Image.fromarray(ramp * step).convert(mode) for step in (1, 2)]
    pages[0].save(tmp_path / "a.tif", compression=compression, save_all=True, append_images=pages[1:])
    with Image.open(tmp_path / "a.tif") as picture:
        expected = np.stack([np.asarray(page) for page in ImageSequence.Iterator(picture)])
    if compression == "group4" and tifffile.COMPRESSION.CCITT_T6 not in tifffile.TIFF.DECOMPRESSORS:
        with pytest.raises(InputError, match="CCITT"):
            read(tmp_path / "a.tif", "image")
        return
    values = read(tmp_path / "a.tif", "image")
    np.testing.assert_allclose(values.astype(int), expected.astype(int), atol=compression == "jpeg")
