"""The features of a mask, against scikit-image and values worked out by hand."""

from math import log, prod

import numpy as np
import pytest
from scipy.stats import entropy
from skimage.measure import label, regionprops

from dubio.cases import memory
from dubio.evidence import shape, slabs
from tests.cases.made import argmax, one, probabilities, save
from tests.evidence.cases import blobs, of_kind, row_for


def features(mask, **options):
    return of_kind(row_for(mask, **options), "shape")


def close(values):
    return pytest.approx(values, rel=1e-5, abs=1e-6)


def plain(mask, spacing=None, without=(0,)):
    steps = np.array(spacing or [1] * mask.ndim) / min(spacing or [1])
    letters, voxel = "zyx"[-mask.ndim :], prod(steps)
    classes = [int(each) for each in np.unique(mask) if each not in without]
    foreground = np.isin(mask, classes)

    def place(inside):
        (region,) = regionprops(inside.astype(np.uint8))
        return (np.array(region.centroid) + 0.5) / mask.shape

    values = {"classes": len(classes)}
    for number in classes:
        inside = mask == number
        faces = [np.diff(np.pad(inside, 1), axis=axis).sum() for axis in range(mask.ndim)]
        volume, surface = inside.sum() * voxel, np.dot(faces, voxel / steps)
        own = {
            "present": 1,
            "size": log(inside.mean()),
            "thickness": log(volume / surface),
            "compactness": log(volume ** (1 - 1 / mask.ndim) / surface),
            "pieces": entropy([piece.area for piece in regionprops(label(inside, connectivity=1))]),
        }
        own |= {f"place_{letter}": at for letter, at in zip(letters, place(inside), strict=True)}
        if len(classes) > 1:
            offsets = place(inside) - place(foreground)
            own |= {f"offset_{letter}": by for letter, by in zip(letters, offsets, strict=True)}
            own["share"] = log(inside.sum() / foreground.sum())
        values |= {f"{name}.{number}": value for name, value in own.items()}
    return values


def test_a_rectangle_by_hand():
    mask = np.zeros((10, 20), np.uint8)
    mask[1:5, 10:19] = 1
    assert features(mask) == close(
        {
            "classes": 1,
            "present.1": 1,
            "size.1": log(36 / 200),
            "thickness.1": log(36 / 26),
            "compactness.1": log(6 / 26),
            "pieces.1": 0,
            "place_y.1": 3 / 10,
            "place_x.1": 14.5 / 20,
        }
    )


def test_two_classes_by_hand():
    mask = np.zeros((4, 8), np.uint8)
    mask[:, :1], mask[:, 5:] = 1, 4
    found = features(mask)
    wanted = {"share.1": log(1 / 4), "share.4": log(3 / 4), "offset_x.1": -4.5 / 8, "offset_x.4": 1.5 / 8}
    wanted |= {"classes": 2, "offset_y.1": 0, "thickness.1": log(4 / 10)}
    assert {name: found[name] for name in wanted} == close(wanted)


def test_pieces_join_through_faces_and_count_by_their_size():
    assert features(np.eye(5, dtype=np.uint8))["pieces.1"] == close(log(5))
    speck = np.zeros((40, 40), np.uint8)
    speck[:27, :37], speck[39, 39] = 1, 1
    assert features(speck)["pieces.1"] == close(entropy([999, 1]))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (5, 1, 1), (0.5, 2.5, 0.5), (2, 1, 5)])
def test_a_cube_is_as_compact_at_any_spacing(spacing):
    mask = np.pad(np.ones([round(10 / step) for step in spacing], np.uint8), 2)
    found = features(mask, spacing=spacing)
    assert found["compactness.1"] == close(log(1 / 6))
    assert found["thickness.1"] == close(log(10 / min(spacing) / 6))


@pytest.mark.parametrize(
    ("grid", "spacing"),
    [
        ((31, 40), None),
        ((31, 40), (0.5, 0.8)),
        ((1, 50), None),
        ((9, 14, 17), None),
        ((9, 14, 17), (3, 0.7, 0.9)),
    ],
)
@pytest.mark.parametrize("pixels", [1, 750, 2**20])
def test_against_scikit_image_in_slabs_of_any_size(grid, spacing, pixels, monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", pixels)
    mask = blobs(*grid, classes=4)
    assert features(mask, spacing=spacing) == close(plain(mask, spacing))


@pytest.mark.parametrize("seed", range(6))
def test_speckled_pieces_that_wind_through_many_slabs(seed, monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    grid, density = [((41, 30), 0.58), ((13, 9, 8), 0.33)][seed % 2]
    mask = (np.random.default_rng(seed).random(grid) < density).astype(np.uint8)
    assert features(mask) == close(plain(mask))


@pytest.mark.parametrize("turns", range(4))
def test_a_comb_is_one_piece_whichever_slab_holds_its_back(turns, monkeypatch):
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    comb = np.zeros((9, 9), np.uint8)
    comb[:, ::2] = comb[-1] = 1
    assert features(np.rot90(comb, turns))["pieces.1"] == 0


@pytest.mark.parametrize("grid", [(23, 30), (11, 9, 10)])
def test_a_giant_in_bands(grid, monkeypatch):
    monkeypatch.setattr(memory, "GIANT_PIXELS", 100)
    monkeypatch.setattr(memory, "BAND_PIXELS", 95)
    mask = blobs(*grid)
    assert features(mask) == close(plain(mask))


def test_empty_and_full_masks():
    assert features(np.zeros((6, 7), np.uint8)) == {"classes": 0}
    assert features(np.zeros((5, 6, 7), np.uint8)) == {"classes": 0}
    full = np.ones((6, 7), np.uint8)
    assert features(full) == close(plain(full))


def test_background_and_the_ignored_label_have_no_features():
    mask = blobs(20, 24, classes=4)
    assert features(mask, background=2, ignore=3) == close(plain(mask, without=(2, 3)))
    assert features(mask, background=None) == close(plain(mask, without=()))


def test_labels_beyond_a_byte():
    mask = np.array([0, 1, 257, 40000], np.uint16)[blobs(20, 24, classes=4)]
    assert features(mask) == close(plain(mask))


def test_probabilities_give_the_shape_of_their_argmax(tmp_path):
    p = probabilities(3, 20, 24)
    assert of_kind(one(save(tmp_path / "a.npy", p)), "shape") == close(plain(argmax(p)))


def test_a_finished_map_has_no_shape(tmp_path):
    path = save(tmp_path / "a.npy", probabilities(2, 20, 24)[0])
    assert of_kind(one(path, kind="uncertainty"), "shape") == {}


def test_the_limit_on_classes(monkeypatch):
    monkeypatch.setattr(shape, "MOST_CLASSES", 3)
    assert features(blobs(20, 24, classes=4))["classes"] == 3
    row = row_for(blobs(20, 24, classes=5))
    assert of_kind(row, "shape") == {}
    assert row["note"] == "no shape evidence: the mask has more than 3 classes"
