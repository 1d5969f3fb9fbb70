"""The tone and texture of a raw image, against plain formulas and values worked out by hand."""

import subprocess
import sys
import tracemalloc
from math import asinh, log, sqrt

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from dubio.evidence import windows
from dubio.table.evidence import feature_of
from tests.cases.made import one, probabilities, save
from tests.evidence.cases import image_of, of_kind, row_for, texture

FAINT = 1e-3
UNITS = ("brightness", "contrast", "level")
LOWEST = np.finfo(np.float32).min


def features(image, grid=None, **options):
    """With an empty mask, there are no features of a class."""
    found = of_kind(row_for(np.zeros(grid or image.shape, np.uint8), image, **options), "image")
    assert np.isfinite(list(found.values())).all()
    assert all(feature_of(f"image.{name}") for name in found)
    found.pop("classes", None)
    return found


def close(values, tolerance=1e-4):
    return pytest.approx(values, rel=2e-5, abs=tolerance)


def only(found, names):
    return {name: found[name] for name in names}


def without_units(found):
    return only(found, set(found) - set(UNITS))


def colours(*grid, channels=3):
    return np.stack([texture(*grid, seed=seed) // (1 + seed) for seed in range(channels)], axis=-1)


def plain(planes):
    """Of grey planes (N, Y, X)."""
    planes = planes.astype(np.float64)
    mean, spread = planes.mean(), planes.std()
    grey = (planes - mean) / spread
    y, x = np.meshgrid(*[(np.arange(side) + 0.5) / side * 2 - 1 for side in grey.shape[1:]], indexing="ij")
    values = {"brightness": asinh(mean), "contrast": log(spread), "level": asinh(mean / spread), "colour": 0}
    values |= {"tilt_y": (grey * y).mean(), "tilt_x": (grey * x).mean(), "rim": (grey * (x**2 + y**2)).mean()}
    for rank in (1, 5, 25, 50, 75, 95, 99):
        values[f"percentile_{rank}"] = asinh(np.sort(grey, axis=None)[grey.size * rank // 100])
    strengths = []
    for level in range(4):
        grey = grey[:, : grey.shape[1] // 2 * 2, : grey.shape[2] // 2 * 2]
        a, b, c, d = (grey[:, row::2, column::2] / 4 for row in (0, 1) for column in (0, 1))
        grey, across, down, diagonal = a + b + c + d, a - b + c - d, a + b - c - d, a - b - c + d
        detail = np.linalg.norm([across, down, diagonal], axis=0)
        strengths.append(strength := log(detail.mean() + FAINT))
        values[f"evenness_{level}"] = log(np.quantile(detail, 0.5, method="higher") + FAINT) - strength
        values[f"peaks_{level}"] = log(sqrt((detail**2).mean()) + FAINT) - strength
        values[f"noise_{level}"] = log(abs(diagonal).mean() + FAINT) - strength
        values[f"direction_{level}"] = log((abs(across).mean() + FAINT) / (abs(down).mean() + FAINT))
    return values | {f"detail_{level}": each for level, each in enumerate(-np.diff([*strengths, 0]))}


def test_an_image_and_a_volume_against_the_plain_formulas():
    image, volume = texture(45, 70), texture(6, 33, 40)
    assert features(image) == close(plain(image[None]))
    assert features(volume) == close(plain(volume))


@pytest.mark.parametrize("axis", range(3))
def test_slices_lie_across_the_thick_axis(axis):
    volume, spacing = texture(6, 33, 40), np.roll([5, 1, 1], axis).tolist()
    assert features(np.moveaxis(volume, 0, axis), spacing=spacing) == close(plain(volume))


def test_two_halves_by_hand():
    image = np.full((32, 32), 10, np.uint8)
    image[:, 16:] = 30
    wanted = {"brightness": asinh(20), "contrast": log(10), "level": asinh(2), "tilt_x": 0.5, "tilt_y": 0}
    wanted |= {"rim": 0, "percentile_25": asinh(-1), "percentile_75": asinh(1), "detail_3": log(FAINT)}
    assert only(features(image), wanted) == close(wanted)


def test_stripes_and_a_chessboard_by_hand():
    y, x = np.indices((32, 32))
    full = log((1 + FAINT) / FAINT)
    stripes = {"direction_0": full, "noise_0": -full, "detail_0": full, "evenness_0": 0, "peaks_0": 0}
    assert only(features(x % 2), stripes) == close(stripes)
    assert features(y % 2)["direction_0"] == close(-full)
    board = {"direction_0": 0, "noise_0": 0, "detail_0": full, "detail_1": 0}
    assert only(features((x + y) % 2), board) == close(board)


def test_colours_by_hand():
    """Grey is 10 or 30. Red is 5 above it, green twice as far from 20, and blue is what remains."""
    grey = np.where(np.indices((16, 16))[1] < 8, 10, 30)
    image = np.stack([grey + 5, 2 * grey - 20, np.full_like(grey, 15)], axis=-1).astype(np.uint8)
    wanted = {"balance_0": asinh(0.5), "balance_1": 0, "balance_2": asinh(-0.5)}
    wanted |= {"range_0": log(1 + FAINT), "range_1": log(2 + FAINT), "range_2": log(FAINT)}
    wanted |= {"colour_0": 0, "colour_1": log(101), "colour_2": log(101), "colour": 2 / 3 * log(101)}
    assert features(image, (16, 16), suffix=".png") == close(plain(grey[None]) | wanted)


@pytest.mark.parametrize(
    ("dtype", "factor", "offset"),
    [
        ("uint16", 257, 0),
        ("int16", 8, -1024),
        ("float32", 1 / 255, 0),
        ("float64", 1e-9, 0),
        ("float16", 1, 0),
    ],
)
def test_only_three_features_depend_on_the_units(dtype, factor, offset):
    image = colours(40, 48)
    other = (image * float(factor) + offset).astype(dtype)
    found, grey = features(other, (40, 48)), other.mean(axis=-1, dtype=np.float64)
    assert without_units(found) == close(without_units(features(image, (40, 48))))
    assert only(found, UNITS) == close(only(plain(grey[None]), UNITS))


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
def test_grey_saved_as_colour_is_grey(suffix):
    image = texture(40, 48)
    assert features(np.dstack([image] * 3), image.shape, suffix=suffix) == close(features(image))


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 255), ("float32", 1)])
@pytest.mark.parametrize("channels", [1, 3])
def test_an_opaque_alpha_is_no_channel(dtype, white, channels):
    image = (colours(40, 48, channels=channels) * (white / 255)).astype(dtype)
    with_alpha = np.dstack([image, np.full((40, 48), white, dtype)])
    assert features(with_alpha, (40, 48)) == features(image, (40, 48))


def test_a_fourth_stain_is_a_channel_even_if_blank():
    image = colours(40, 48, channels=4)
    assert "balance_3" in features(image, (40, 48))
    image[..., 3] = 0
    assert "balance_3" in features(image, (40, 48))


def test_the_first_eight_channels_count_wherever_their_axis_is():
    image = colours(40, 48, channels=10)
    found = features(image[..., :8], (40, 48))
    assert features(image, (40, 48)) == found == features(np.moveaxis(image, -1, 0), (40, 48))
    assert "balance_7" in found


def test_a_volume_of_several_channels():
    volume = colours(6, 33, 40, channels=2)
    wanted = plain(volume.mean(axis=-1))
    del wanted["colour"]
    assert only(features(np.moveaxis(volume, -1, 0), (6, 33, 40)), wanted) == close(wanted)


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, LOWEST, -LOWEST, np.finfo(np.float64).min])
def test_a_missing_value_is_its_own_channels_median(missing):
    image = colours(40, 48, channels=2) * [1.0, 100.0]
    filled = image.copy()
    filled[:3] = np.median(image[3:], axis=(0, 1))
    image[:3] = missing
    assert features(image, (40, 48)) == close(features(filled, (40, 48)))


def test_an_image_that_cannot_be_used_costs_only_its_own_evidence():
    mask, half_missing = np.ones((20, 24), np.uint8), colours(20, 24, channels=2) * [1, np.nan]
    for image, cause in [
        (np.full((20, 24), np.nan), "it holds no finite value"),
        (half_missing, "its channel 1 holds no finite value"),
    ]:
        row = row_for(mask, image)
        assert row["note"] == f"no evidence from the image: {cause}"
        assert not of_kind(row, "image")
        assert row["shape.classes"] == 1
    assert "it is not 3-D" in row_for(np.ones((5, 20, 24), np.uint8), texture(20, 24))["note"]


@pytest.mark.parametrize("value", [0, 0.1, 255, -1024, 1e20])
def test_a_constant_image(value):
    found = features(np.full((20, 24), value, np.float32))
    assert found["brightness"] == close(asinh(value))
    assert found["detail_3"] == close(log(FAINT))
    assert not any(found[name] for name in set(found) - {*UNITS, "detail_3"})


def test_channels_that_cancel_out():
    image = texture(20, 24).astype(np.float32)
    assert features(np.dstack([image, -image]), (20, 24))["brightness"] == 0


@pytest.mark.parametrize("grid", [(1, 30), (30, 1), (2, 2), (3, 5), (2, 2, 2)])
def test_a_tiny_image_has_the_usual_columns(grid):
    image = texture(*grid, smooth=0)
    found = features(image)
    assert found.keys() == plain(texture(1, 16, 16)).keys()
    assert found["contrast"] == close(log(image.std()))
    assert found["detail_3"] == close(log(FAINT))


def test_noise_raises_and_blur_lowers_the_fine_detail():
    image = texture(96, 96, smooth=1).astype(np.float32)
    noise = np.random.default_rng(1).normal(size=image.shape)
    noisy = [features(image + amount * noise) for amount in (0, 5, 10, 20)]
    blurred = [features(gaussian_filter(image, sigma)) for sigma in (0, 1, 2)]
    for name in ("noise_0", "detail_0"):
        assert (np.diff([found[name] for found in noisy]) > 0.02).all()
        assert (np.diff([found[name] for found in blurred]) < -0.02).all()


@pytest.mark.parametrize("grid", [(47, 233, 189), (500, 64, 63), (330, 500)])
def test_percentiles_see_the_whole_width(grid):
    """The first two widths are multiples of the step that their number of pixels suggests."""
    ramp = np.broadcast_to(np.arange(grid[-1], dtype=np.uint16), grid)
    found = features(ramp)
    for rank in (5, 25, 50, 75, 95):
        assert found[f"percentile_{rank}"] == close(asinh((rank / 100 - 0.5) * sqrt(12)), 0.07)


@pytest.mark.parametrize(
    ("shape", "wanted"),
    [
        ((1, 1024, 1024), (1, 1, 1024, 1024)),
        ((1, 30_000, 30_000), (1, 16, 256, 256)),
        ((1, 100, 50_000), (1, 4, 100, 256)),
        ((1, 300, 512, 512), (1, 8, 512, 512)),
        ((1, 300, 2000, 2000), (1, 64, 256, 256)),
        ((30, 64, 64), (8, 1, 64, 64)),
    ],
)
def test_only_the_sample_of_a_large_image_is_read(shape, wanted):
    array, sizes = np.broadcast_to(np.uint8(1), shape), []

    def read(region):
        sizes.append(array[region].size)
        return array[region]

    found = windows.windows_of(image_of(array, read), None)
    assert found.values.shape == wanted
    assert sum(sizes) == found.values.size
    assert (found.y.mean(), found.x.mean()) == close((0, 0), 1e-3)


def test_the_sample_is_held_only_once():
    array = np.broadcast_to(np.arange(256.0), (8, 16, 256, 256))
    tracemalloc.start()
    try:
        found = windows.windows_of(image_of(array, lambda region: array[region].copy()), None)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * found.values.nbytes
    finally:
        tracemalloc.stop()


def test_tiles_show_what_the_whole_image_does(monkeypatch):
    image = texture(400, 400) + np.linspace(0, 100, 400)
    whole = features(image)
    monkeypatch.setattr(windows, "_WHOLE_PLANE", 1)
    monkeypatch.setattr(windows, "_TILE", 64)
    assert features(image) == close(whole, 0.1)


def test_a_finished_map_has_tone_and_texture(tmp_path):
    source = save(tmp_path / "maps/a.npy", probabilities(2, 20, 24)[0])
    row = one(source, kind="uncertainty", images=save(tmp_path / "images/a.png", texture(20, 24)))
    assert of_kind(row, "image") == close(plain(texture(20, 24)[None]))
    assert row["image_stored_as"] == "uint8"


def test_shape_and_image_need_no_torch(tmp_path):
    save(tmp_path / "p/a.npy", probabilities(2, 20, 24))
    save(tmp_path / "images/a.png", texture(20, 24))
    code = (
        "import sys, dubio; table = dubio.score('p', images='images', evidence='shape,image');"
        "assert {'shape.size.1', 'image.edge.1'} <= set(table) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("spacing", [None, (1, 5, 1), (1, 1, 5)])
def test_a_small_volume_gives_the_same_sample_in_one_read_as_slice_by_slice(monkeypatch, spacing):
    array = np.random.default_rng(0).random((3, 4, 5, 6))
    at_once = windows.windows_of(image_of(array, array.__getitem__), spacing)
    monkeypatch.setattr(windows, "_ONE_READ", 0)
    by_slice = windows.windows_of(image_of(array, array.__getitem__), spacing)
    assert np.array_equal(at_once.values, by_slice.values)
