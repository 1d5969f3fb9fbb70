"""Every score against its plain definition."""

import numpy as np
import pytest
from scipy import ndimage

import dubio
from dubio.scores.catalog import FAMILIES, PRESETS
from tests.scores import plain

EVERY = [
    *PRESETS["paper"],
    *("gea", "ata_0.45", "ata_0", "aqa_0", "aqa_0.55", "aqa_1", "plm_1", "plm_3", "plm_32", "foreground"),
    *("sca_1", "sca_9", "wca_1:0.7_2:0.3", "boundary_1", "interior_1", "boundary_2_2_faces", "interior_0_2"),
    *("max", "sum", "std", "gmean", "hmean", "quantile_0", "quantile_0.5", "quantile_0.93", "quantile_1"),
    *("ats_0.3", "atv_0.3", "atd_0.3", "aqd_0.6", "moran", "geary"),
]
SHAPES = [
    (1, 1),
    (1, 17),
    (23, 1),
    (2, 2),
    (37, 53),
    (75, 64),
    (9, 1700),
    (2, 2, 2),
    (13, 21, 11),
    (56, 9, 52),
]


def smooth(rng, shape):
    field = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    return field / (np.abs(field).max() + 1e-9)


TEXTURES = {
    "noise": lambda rng, shape: rng.random(shape),
    "smooth": lambda rng, shape: np.abs(smooth(rng, shape)),
    "saturated": lambda rng, shape: (3 * smooth(rng, shape)).clip(0, 1),
    "8-bit": lambda rng, shape: np.round(255 * smooth(rng, shape) ** 4) / 255,
    "nearly flat": lambda rng, shape: 0.6 + 1e-3 * rng.random(shape),
    "tiny": lambda rng, shape: 1e-25 * rng.random(shape),
}


def case(shape, texture, seed=0):
    rng = np.random.default_rng(seed)
    return TEXTURES[texture](rng, shape).astype("f"), np.digitize(smooth(rng, shape), [-0.1, 0.3])


def check(found, u, **options):
    expected = {name: plain.score(name, u, **options) for name in found}
    assert found == pytest.approx(expected, rel=2e-5, abs=2e-5 if u.max() > 1e-9 else 1e-30)


def test_the_whole_catalog_is_covered():
    assert {name.split("_")[0] for name in EVERY} == set(FAMILIES) - {"soft_dice_loss", "pairwise_dice_loss"}


@pytest.mark.parametrize("texture", TEXTURES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_scores(aggregate, shape, texture):
    u, labels = case(shape, texture)
    check(aggregate(u, EVERY, labels=labels), u, labels=labels)


@pytest.mark.parametrize("shape", [(40, 67), (14, 23, 12)], ids=str)
@pytest.mark.parametrize("background", [0, 2, None])
def test_ignored_pixels(aggregate, shape, background):
    u, labels = case(shape, "smooth")
    labels[np.random.default_rng(1).random(shape) < 0.1] = 255
    labels[2:14, :12] = 255
    options = {"labels": labels, "background": background, "ignore": 255}
    found = aggregate(u, EVERY, **options)
    check(found, u, **options)
    assert aggregate(np.where(labels == 255, 1, u), EVERY, **options) == pytest.approx(found)


@pytest.mark.parametrize(
    ("spacing", "thick"), [((5, 1, 1), 0), ((1, 3.5, 1), 1), ((0.5, 0.5, 2), 2), ((3, 1, 1), None)]
)
def test_thick_slices(aggregate, spacing, thick):
    u, labels = case((26, 14, 22), "smooth")
    check(aggregate(u, EVERY, labels=labels, spacing=spacing), u, labels=labels, thick=thick)


@pytest.mark.parametrize("weight", ["mor", "eds", "ent", "gea"])
@pytest.mark.parametrize("shape", [(1, 9), (45, 130), (7, 12, 9)], ids=str)
def test_decompose(shape, weight):
    u, _ = case(shape, "smooth")
    high, low = dubio.decompose(u, weight)
    w = plain.weight(u.astype(float), weight)
    np.testing.assert_allclose(high, u * w, atol=1e-5)
    np.testing.assert_allclose(low, u * (1 - w), atol=1e-5)


def test_a_patch_is_found_wherever_it_lies_in_a_wide_map(aggregate):
    for left in (0, 700, 745, 790, 1480, 2250):
        u = np.zeros((60, 2300), "f")
        u[7:57, left : left + 50] = 0.5
        u[-10:, -10:] += 0.25 * (left < 2000)
        assert aggregate(u, "plm_10,plm_50") == pytest.approx({"plm_10": 0.5, "plm_50": 0.5})


def test_more_values_than_one_packed_histogram_holds():
    u = np.full((2100, 2100), np.nextafter(np.float32(0.5), 0), "f")
    u[:210] = 0.75
    assert dubio.aggregate(u, "aqa_0.5,aqa_0.9") == pytest.approx(
        {"aqa_0.5": 0.55, "aqa_0.9": 0.75}, abs=1e-6
    )
