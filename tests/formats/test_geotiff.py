"""A GeoTIFF's pixel size, place and marks of no data. The tags are those that rasterio writes."""

import numpy as np
import pytest

from dubio.errors import InputError
from dubio.formats import list_keys, open_array
from tests.formats.geotiffs import NORTH, UTM, WEST, geotiff

BANDS = np.arange(2 * 8 * 10, dtype=np.uint8).reshape(2, 8, 10)
VALID = np.arange(80).reshape(8, 10) >= 20
LOWEST = float(np.finfo(np.float32).min)


def opened(path, **options):
    with open_array(path, **options) as stored:
        return stored, stored.whole()


@pytest.mark.parametrize(
    ("keys", "spacing", "unit"),
    [
        (UTM, (20, 10), 1000),
        ({1024: 1, 3072: 32633}, (20, 10), 1000),
        ({1024: 1, 3072: 2263, 3076: 9003}, (20, 10), 304.8006),
        ({1024: 1, 3072: 32767, 3076: 9002}, (20, 10), 304.8),
        ({1024: 1, 3072: 2263}, (20, 10), None),
        ({1024: 1, 3072: 3857, 3076: 9001}, (20, 10), None),
        ({1024: 2, 2048: 4326, 2054: 9102}, (None, None), None),
    ],
)
def test_pixel_size_and_unit(tmp_path, keys, spacing, unit):
    stored, _ = opened(geotiff(tmp_path / "a.tif", BANDS[0], keys=keys))
    assert (stored.spacing, stored.millimetres) == (spacing, pytest.approx(unit))


def test_a_corner_a_centre_and_a_matrix_give_one_place(tmp_path):
    first_centre = (WEST + 5, NORTH - 10)
    area = geotiff(tmp_path / "a.tif", BANDS)
    point = geotiff(tmp_path / "b.tif", BANDS, corner=first_centre, keys=UTM | {1025: 2})
    upwards = geotiff(tmp_path / "c.tif", BANDS, corner=(WEST, NORTH - 160), steps=(10, 20))
    for path, row in ((area, 0), (point, 0), (upwards, 7)):
        assert tuple(opened(path)[0].affine[:2] @ [0, row, 0, 1]) == first_centre


@pytest.mark.parametrize(
    ("text", "dtype", "pixel", "nodata"),
    [
        ("255", "u1", 255, 255),
        ("-9999", "u1", 0, None),
        ("-9999.9", "f4", -9999.9, float(np.float32(-9999.9))),
        ("nan", "f4", np.nan, np.nan),
        ("-3.4028234663852886e+38", "f4", LOWEST, LOWEST),
        ("-3.4028235e+38", "f4", LOWEST, LOWEST),
        ("-3.40282e+38", "f4", LOWEST, float(np.float32(-3.40282e38))),
    ],
)
def test_nodata_is_what_its_pixels_read_as(tmp_path, text, dtype, pixel, nodata):
    array = np.where(VALID, 1, pixel).astype(dtype)
    stored, values = opened(geotiff(tmp_path / "a.tif", array, tags={42113: text}))
    np.testing.assert_equal(stored.nodata, nodata)
    np.testing.assert_equal(float(values[0, 0]), nodata or 0)


def test_a_nodata_that_is_no_number_is_refused(tmp_path):
    with pytest.raises(InputError, match="is no number"):
        opened(geotiff(tmp_path / "a.tif", BANDS, tags={42113: "none"}))


@pytest.mark.parametrize("layout", ["separate", "contig"])
def test_each_band_has_its_scale_and_offset(tmp_path, layout):
    items = [("scale", 0, 0.01), ("offset", 1, 1), ("scale", 1, -0.005)]
    notes = "".join(f'<Item name="{r.upper()}" sample="{b}" role="{r}">{v}</Item>' for r, b, v in items)
    tags = {42112: f"<GDALMetadata>{notes}</GDALMetadata>", 42113: "3"}
    axis = 0 if layout == "separate" else -1
    path = geotiff(tmp_path / "a.tif", np.moveaxis(BANDS, 0, axis), tags=tags, planarconfig=layout)
    stored, values = opened(path)
    wanted = np.where(BANDS == 3, np.nan, [0.01 * BANDS[0], 1 - 0.005 * BANDS[1]])
    np.testing.assert_allclose(np.moveaxis(values, axis, 0), wanted, atol=1e-6)
    assert np.isnan(stored.nodata)
    assert opened(path, role="image")[1].dtype == np.uint8


@pytest.mark.parametrize("array", [BANDS, BANDS[0]])
def test_an_internal_mask_marks_no_data_and_overviews_are_passed_over(tmp_path, array):
    path = geotiff(tmp_path / "a.tif", array, mask=VALID)
    assert list_keys(path) == []
    for role, mark in (("prediction", np.nan), ("mask", -1)):
        stored, values = opened(path, role=role)
        np.testing.assert_equal((stored.nodata, values), (mark, np.where(VALID, array.astype(float), mark)))
    stored, values = opened(geotiff(path, array, mask=VALID, tags={42113: "255"}))
    np.testing.assert_equal((stored.nodata, values), (255, np.where(VALID, array, 255)))


def test_alpha_marks_no_data_unless_it_may_be_a_fourth_class(tmp_path):
    bands = np.stack([*BANDS, VALID * np.uint8(255)])
    stored, values = opened(geotiff(tmp_path / "a.tif", bands, extrasamples=(0, 2)))
    np.testing.assert_equal((stored.nodata, values), (np.nan, np.where(VALID, BANDS, np.nan)))
    four = np.concatenate([BANDS, BANDS])
    stored, values = opened(geotiff(tmp_path / "b.tif", four, photometric="rgb", extrasamples=(2,)))
    np.testing.assert_equal((stored.nodata, values), (None, four))
