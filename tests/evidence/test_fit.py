"""A mask held against its image, against plain NumPy and values worked out by hand."""

from dataclasses import replace
from math import asinh, log

import numpy as np
import pytest

from dubio.cases import grids, memory
from dubio.evidence import fit, slabs
from dubio.table.evidence import aspect_of
from tests.cases.made import argmax, one, probabilities, save
from tests.evidence.cases import blobs, of_kind, row_for, texture


def of_fit(row):
    return {
        name: value for name, value in of_kind(row, "image").items() if aspect_of(f"image.{name}") == "fit"
    }


def features(mask, image, **options):
    return of_fit(row_for(mask, image, **options))


def close(values):
    return pytest.approx(values, rel=2e-5, abs=2e-5)


def plain(mask, image, *, axes=None, scaled_by=None):
    """NaN is left out. `axes` are those with neighbours, and `scaled_by` gives the mean and the spread."""
    whole = (image if scaled_by is None else scaled_by).astype(np.float64)
    grey = (image - whole.mean()) / whole.std()
    ours, theirs, steps = [], [], []
    for axis in axes or range(mask.ndim):
        for way in (1, -1):
            labels, values = (np.moveaxis(each, axis, 0)[::way] for each in (mask, grey))
            step = values[1:] - values[:-1]
            for pairs, each in ((ours, labels[1:]), (theirs, labels[:-1]), (steps, step)):
                pairs.append(each[~np.isnan(step)])
    ours, theirs, steps = map(np.concatenate, (ours, theirs, steps))
    usual = abs(steps).mean() + 1e-3
    classes = [each for each in np.unique(mask[~np.isnan(grey)]) if each]
    values = {"classes": len(classes)}
    for number in classes:
        inside = grey[mask == number]
        inner, outer = (steps[(ours == number) & ((theirs == number) == same)] for same in (True, False))
        own = {"inside": asinh(np.nanmean(inside)), "variation": log(np.nanstd(inside) + 0.03)}
        if inner.size:
            own["grain"] = log(abs(inner).mean() / usual + 0.1)
        if outer.size:
            own |= {"edge": log(abs(outer).mean() / usual + 0.1), "step": outer.sum() / abs(outer).sum()}
        values |= {f"{name}.{number}": value for name, value in own.items()}
    return values


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mask_on_a_clean_edge_by_hand(sign):
    """The image standardises to ±1. Of its 24 pairs of neighbours, 4 differ, by 2."""
    mask = np.zeros((4, 4), np.uint8)
    mask[:, 2:] = 1
    assert features(mask, 100 + sign * 20 * mask.astype(np.int16)) == close(
        {
            "classes": 1,
            "inside.1": asinh(sign),
            "variation.1": log(0.03),
            "grain.1": log(0.1),
            "edge.1": log(2 / (8 / 24 + 1e-3) + 0.1),
            "step.1": sign,
        }
    )


def test_an_outline_beside_the_edge_scores_lower():
    mask = np.zeros((40, 40), np.uint8)
    mask[10:25, 10:25] = 1
    image = 400.0 * mask + texture(40, 40)
    right, beside = (features(each, image) for each in (mask, np.roll(mask, (4, 4), (0, 1))))
    assert right["edge.1"] > beside["edge.1"] + 1
    assert right["variation.1"] < beside["variation.1"] - 1


@pytest.mark.parametrize("grid", [(31, 40), (1, 50), (50, 1), (9, 14, 17)])
@pytest.mark.parametrize("pixels", [1, 750, 2**20])
def test_against_numpy_in_slabs_of_any_size(grid, pixels, monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", pixels)
    mask, image = blobs(*grid), texture(*grid)
    assert features(mask, image) == close(plain(mask, image))


def test_an_outline_that_lies_on_a_seam(monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    mask, image = np.repeat([1, 0, 300], 2 * 8).reshape(6, 8).astype(np.uint16), texture(6, 8)
    found = features(mask, image)
    assert found == close(plain(mask, image))
    assert {"edge.1", "edge.300"} <= set(found)


def test_a_giant_in_bands(monkeypatch):
    monkeypatch.setattr(memory, "GIANT_PIXELS", 100)
    monkeypatch.setattr(memory, "BAND_PIXELS", 95)
    mask, image = blobs(23, 30), texture(23, 30)
    assert features(mask, image) == close(plain(mask, image))


@pytest.mark.parametrize(
    ("spacing", "axes"), [((1.9, 1, 1), (0, 1, 2)), ((2, 1, 1), (1, 2)), ((0.8, 0.8, 5), (0, 1))]
)
def test_thick_slices_are_no_neighbours(spacing, axes):
    mask, image = blobs(9, 14, 17), texture(9, 14, 17)
    assert features(mask, image, spacing=spacing) == close(plain(mask, image, axes=axes))


@pytest.mark.parametrize(
    ("dtype", "factor", "offset"), [("uint16", 257, 0), ("int16", 8, -1024), ("float32", 1 / 255, 0)]
)
def test_units_do_not_matter(dtype, factor, offset):
    mask, image = blobs(31, 40), texture(31, 40)
    assert features(mask, (image * float(factor) + offset).astype(dtype)) == close(plain(mask, image))


def test_channels_are_averaged_without_alpha():
    mask, colours = blobs(31, 40), texture(31, 40, 3)
    wanted = close(plain(mask, colours.mean(axis=-1)))
    with_alpha = np.dstack([colours, np.full((31, 40), 255, np.uint8)])
    assert features(mask, np.moveaxis(colours, -1, 0)) == wanted
    assert features(mask, with_alpha) == wanted
    assert features(mask, with_alpha, suffix=".png") == wanted


@pytest.mark.parametrize("missing", [np.nan, np.inf, np.finfo(np.float32).min])
def test_missing_pixels_are_left_out(missing):
    mask = blobs(31, 40)
    mask[:3, :3] = 7
    image = (texture(31, 40) + 300.0 * (mask == 1)).astype(np.float32)
    filled, blank = image.copy(), image.copy()
    filled[:12], blank[:12], image[:12] = np.median(image[12:]), np.nan, missing
    found = features(mask, image)
    assert found == close(plain(mask, blank, scaled_by=filled))
    assert "inside.7" not in found


def test_a_constant_image_has_no_edge():
    found = features(blobs(20, 24, classes=2), np.full((20, 24), 7, np.uint8))
    floors = {"variation.1": log(0.03), "grain.1": log(0.1), "edge.1": log(0.1)}
    assert found == close({"classes": 1, "inside.1": 0, "step.1": 0} | floors)


def test_what_a_class_lacks_has_no_cell():
    image, lone = texture(8, 8), np.zeros((8, 8), np.uint8)
    assert features(lone, image) == {"classes": 0}
    assert set(features(lone + 1, image)) == {"classes", "inside.1", "variation.1", "grain.1"}
    lone[3, 3] = 1
    assert set(features(lone, image)) == {"classes", "inside.1", "variation.1", "edge.1", "step.1"}


@pytest.mark.parametrize(("grid", "zoom"), [((15, 20), 2), ((15, 20), 3), ((5, 7, 9), 2)])
def test_a_finer_image_gives_the_middle_of_each_block(grid, zoom, monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    mask, image = blobs(*grid), texture(*[zoom * side for side in grid])
    middles = image[(slice(zoom // 2, None, zoom),) * len(grid)]
    assert features(mask, image) == close(plain(mask, middles, scaled_by=image))


@pytest.mark.parametrize("grid", [(10, 12), (30, 36), (40, 24), (24, 20)])
def test_an_image_on_another_grid_gives_tone_and_texture_only(grid):
    image = texture(*grid)
    row = row_for(blobs(20, 24), image)
    assert of_fit(row) == {}
    assert "not on the prediction's grid" in row["note"]
    assert row["image.contrast"] == close(log(image.std()))


def test_a_nifti_image_that_is_stored_the_other_way_round(tmp_path, monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    mask, image = blobs(8, 9, 10), texture(8, 9, 10)
    flipped = np.diag([1.0, 1, -1, 1])
    flipped[2, 3] = 9
    images = save(tmp_path / "images/a.nii.gz", image[..., ::-1], affine=flipped)
    row = one(save(tmp_path / "masks/a.nii.gz", mask), kind="masks", images=images)
    assert of_fit(row) == close(plain(mask, image))


def test_probabilities_give_the_fit_of_their_argmax(tmp_path):
    p, image = probabilities(3, 20, 24), texture(20, 24)
    row = one(save(tmp_path / "p/a.npy", p), images=save(tmp_path / "images/a.png", image))
    assert of_fit(row) == close(plain(argmax(p), image))


def test_a_chunked_image_is_not_decoded_again_for_each_slab(monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    regions = []

    def watched(stored):
        return replace(stored, read=lambda region: regions.append(region) or stored.read(region))

    monkeypatch.setattr(grids, "in_memory", watched)
    mask, image = blobs(40, 30), texture(40, 30)
    assert features(mask, image, suffix=".h5", saving={"chunks": (16, 30)}) == close(plain(mask, image))
    assert [(rows.start, rows.stop) for rows, _ in regions[1:]] == [(0, 16), (16, 32), (32, 40)]


def test_the_limit_on_classes(monkeypatch):
    monkeypatch.setattr(fit, "MOST_CLASSES", 3)
    row = row_for(blobs(20, 24, classes=5), texture(20, 24), evidence="image")
    assert of_fit(row) == {}
    assert "classes, so it is not held against the image" in row["note"]
