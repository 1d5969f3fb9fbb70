"""Objects and their scores: by hand, against scikit-image and SciPy, and however the case is cut up."""

import json
import tempfile
from math import exp, isnan, pi, sqrt
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.special import entr
from skimage.measure import regionprops

from dubio.cases import memory
from dubio.cases.resolve import resolve
from dubio.errors import InputError
from dubio.evidence import fit, slabs
from dubio.evidence.objects import finding, measure
from dubio.monitor.objects.model import SCORES
from dubio.sources.options import read_options
from tests.cases.made import save, settled
from tests.evidence.cases import blobs, texture


def measured(mask, foreground=None, *, name="a", kinds=tuple(SCORES), **given):
    """With `foreground` as its probabilities, or else alone. Arrays among the options are saved."""
    with tempfile.TemporaryDirectory() as folder:
        if foreground is None:
            source, given = mask, {"kind": "masks"} | given
        else:
            source, given = foreground.astype(np.float32), {"kind": "probabilities", "labels": mask} | given
        options = {
            key: save(Path(folder, key, f"{name}.npy"), each) if isinstance(each, np.ndarray) else each
            for key, each in given.items()
            if each is not None or key == "background"
        }
        reading = read_options({"axes": "ZYX"[-source.ndim :]} | options)
        (files,) = settled(save(Path(folder, f"source/{name}.npy"), source), reading)
        with resolve(files, reading) as case:
            return measure(case, kinds, has_image=files.image is not None)


def sure(mask):
    return np.where(mask > 0, 0.9, 0.1)


def drawn(*rows):
    return np.array([[int(letter.replace(".", "0")) for letter in row] for row in rows], np.uint8)


CELLS = drawn(
    "......",
    ".3377.",
    ".3377.",
    "......",
    "5....7",
)


def test_numbers_are_objects_however_many_pieces_they_have():
    found = measured(CELLS, sure(CELLS))
    columns = found.columns
    assert list(columns) == ["object", "label", "size", "y", "x", *SCORES["map"], *SCORES["shape"]]
    assert (found.cells, found.notes) == ({}, [])
    assert (columns["object"], columns["label"], columns["size"]) == ([3, 5, 7], [1, 1, 1], [4, 1, 5])
    assert (columns["y"], columns["x"]) == ([1.5, 4, 2], [1.5, 0, 3.8])
    assert columns["detached"] == [0, 0, 0.2]
    assert columns["contact"] == [0.25, 0, 0.166667]
    assert columns["border"] == [0, 0.5, 0.166667]
    # A square of side s has the moments of a circle of radius s / √3.
    assert columns["fill"][:2] == pytest.approx([3 / pi] * 2, abs=1e-6)
    assert columns["roughness"][:2] == pytest.approx([sqrt(3) / 2] * 2, abs=1e-6)
    assert columns["elongation"][:2] == [1, 1]
    assert json.loads(json.dumps(columns)) == columns


def test_huge_numbers_are_kept():
    mask = np.where(CELLS == 7, 2_000_000_001, CELLS.astype(np.int64))
    assert measured(mask, sure(mask)).columns["object"] == [3, 5, 2_000_000_001]


@pytest.mark.parametrize("value", [1, 255])
@pytest.mark.parametrize("has_map", [False, True])
def test_a_binary_mask_gives_its_pieces(value, has_map):
    mask = np.uint8(value) * (CELLS > 0)
    found = measured(mask, sure(mask) if has_map else None, truth=mask)
    assert all(map(isnan, found.columns["object"]))
    assert (found.columns["label"], found.columns["size"]) == ([1, 1, 1], [8, 1, 1])
    assert (found.columns["iou"], found.cells) == ([1, 1, 1], {})
    assert ("uncertainty" in found.columns) == has_map


def test_a_source_of_numbered_masks_keeps_even_a_lone_number():
    assert measured(np.uint8(CELLS == 7), name="a_cp_masks").columns["size"] == [4, 1]  # 0 and 1 are binary
    lone = measured(np.uint8(7) * (CELLS == 7), name="a_cp_masks").columns
    assert (lone["object"], lone["label"], lone["size"]) == ([7], [1], [5])


def test_classes_give_pieces_but_for_background_and_ignore():
    assert measured(CELLS, ignore=5).columns["label"] == [3, 7, 7]
    assert measured(CELLS, background=None).columns["size"] == [20, 4, 1, 4, 1]


def test_the_core_is_weighted_by_distance_from_the_centre():
    mask = drawn(".....", ".111.", ".....")
    foreground = np.array([[0, 0, 0, 0, 0], [0, 1, 0.5, 1, 0], [0, 0, 0, 0, 0]])
    columns = measured(mask, foreground).columns
    assert columns["uncertainty"] == pytest.approx([1 / 3], abs=1e-4)
    assert columns["core_uncertainty"] == pytest.approx([1 / (1 + 2 * exp(-12 / 9))], abs=1e-4)
    assert columns["elongation"] == [3]


def test_spacing_stretches_a_volume():
    mask = np.zeros((4, 8, 8), np.uint8)
    mask[:2, 2:6, 2:6] = 1
    columns = measured(mask, spacing=(2, 1, 1)).columns
    assert [columns[name] for name in ("z", "y", "x", "elongation")] == [[0.5], [3.5], [3.5], [1]]
    assert columns["border"] == [0.166667]  # one face of a cube
    assert measured(mask).columns["elongation"] == [2]


def test_iou_and_f1_tell_merged_cells_where_dice_cannot():
    truth = drawn("11122.4", "11122.4", ".......", "3......")
    mask = drawn("66666.2", "66666..", ".......", "...9...")
    found = measured(mask, sure(mask), truth=truth)
    assert found.columns["iou"] == [0.5, 0.6, 0]
    assert found.cells == {"object_f1": 0.285714}  # one match of 3 + 4; 0.5 is none
    blind = measured(mask, sure(mask))
    assert {name: found.columns[name] for name in blind.columns} == blind.columns


def test_iou_is_with_pieces_of_the_same_class_and_leaves_out_ignored_pixels():
    truth = drawn("112.11", "99...9")
    mask = drawn("111.22", "11...3")
    found = measured(mask, truth=truth, ignore=9)
    assert found.columns["iou"] == pytest.approx([2 / 3, 0, np.nan], abs=1e-6, nan_ok=True)
    assert "object_f1" not in found.cells


def test_a_finer_truth_is_sampled():
    logits = np.where(CELLS > 0, 5.0, -5.0).astype(np.float32)
    truth = np.kron(CELLS, np.ones((4, 4), np.uint8))
    found = measured(None, np.stack([-logits, logits]), kind="logits", axes="CYX", truth=truth)
    assert found.columns["iou"] == [0.5, 1, 0.2]


def test_an_empty_mask_has_columns_and_no_rows():
    empty = np.zeros_like(CELLS)
    found = measured(empty, sure(empty), truth=CELLS, images=texture(*CELLS.shape))
    assert found.cells == {"object_f1": 0}
    assert "seam" in found.columns and not any(found.columns.values())


def test_the_image_by_hand_and_as_its_negative():
    mask = drawn("......", ".1122.", "......")
    image = np.array([[0] * 6, [0, 8, 4, 2, 6, 0], [0] * 6], np.float32)
    spread = image.std()
    step = (6 - 2 / 6) / spread  # the first cell's mean, less that of its six neighbours
    wanted = {
        "contrast": step,
        "edge": (3 * 8 + 2 * 4 + 2) / 6 / spread,
        "variation": 2 / spread / (step + 0.03),
        "hollow": 0,
        "seam": 3 / spread / (step + 0.03),
    }
    for shown in (image, -image):
        columns = measured(mask, sure(mask), images=shown).columns
        assert {name: columns[name][0] for name in wanted} == pytest.approx(wanted, abs=1e-5)


def test_an_unusable_image_costs_only_its_scores(monkeypatch):
    def fail(*_, **__):
        raise InputError("is cut short.")

    plain = measured(CELLS, sure(CELLS)).columns
    results = [measured(CELLS, sure(CELLS), images=each) for each in (np.full((5, 6), np.nan), texture(9, 7))]
    monkeypatch.setattr(fit, "_grey_of", fail)
    for found in (*results, measured(CELLS, sure(CELLS), images=texture(5, 6))):
        assert (found.columns, found.notes) == (plain, ["the objects are not held against the image"])


def test_only_the_chosen_kinds_are_measured():
    columns = measured(CELLS, sure(CELLS), kinds=["map"], images=texture(5, 6)).columns
    assert list(columns)[5:] == list(SCORES["map"])


def test_a_finished_map_alone_has_no_objects():
    found = measured(None, sure(CELLS), kind="uncertainty")
    assert (found.columns, found.cells, len(found.notes)) == ({}, {}, 1)


def test_too_many_pieces_give_a_note(monkeypatch):
    monkeypatch.setattr(finding, "MOST_PIECES", 3)
    found = measured(CELLS, sure(CELLS))
    assert (found.columns, found.cells) == ({}, {})
    assert "more than 3 pieces" in found.notes[0]
    mask = np.uint8(CELLS > 0)
    found = measured(mask, sure(mask), truth=CELLS)
    assert found.cells == {} and "iou" not in found.columns
    assert "the truth has more than 3 pieces" in found.notes[0]


def pieces(mask):
    """Numbered as dubio orders them."""
    numbers = np.zeros(mask.shape, int)
    for label in np.unique(mask[mask > 0]):
        numbers += np.where(mask == label, ndimage.label(mask == label)[0] + numbers.max(), 0)
    return numbers


@pytest.mark.parametrize("shape", [(37, 31), (11, 12, 13)])
@pytest.mark.parametrize("is_numbered", [False, True])
def test_cut_into_bands_and_slabs_it_agrees_with_scikit_image(shape, is_numbered, monkeypatch):
    mask, truth = blobs(*shape, classes=5), blobs(*shape, classes=5, smooth=1.4)
    ours, theirs = (mask, truth) if is_numbered else (pieces(mask), pieces(truth))
    foreground = np.random.default_rng(0).uniform(0, 0.5, shape) + 0.5 * (mask > 0) if is_numbered else None
    given = {"truth": truth, "images": texture(*shape)}
    whole = measured(mask, foreground, **given)
    monkeypatch.setattr(slabs, "_PIXELS", 1)
    monkeypatch.setattr(memory, "GIANT_PIXELS", 100)
    monkeypatch.setattr(memory, "BAND_PIXELS", 5 * np.prod(shape[1:]))
    cut = measured(mask, foreground, **given)
    assert cut.cells == whole.cells
    table = pd.DataFrame(cut.columns)
    pd.testing.assert_frame_equal(table, pd.DataFrame(whole.columns), rtol=2e-5, atol=1e-8)

    regions = regionprops(ours)
    assert table["size"].tolist() == [region.area for region in regions]
    centres = table[list("zyx"[-len(shape) :])].to_numpy()
    np.testing.assert_allclose(centres, [region.centroid for region in regions], rtol=1e-5)
    for row, region in zip(table.itertuples(), regions, strict=True):
        own = ours == region.label
        variances = np.linalg.eigvalsh(np.cov(region.coords.T, bias=True) + np.eye(len(shape)) / 12)
        volume = (4 * pi if len(shape) == 2 else 4 / 3 * pi * 5**1.5) * sqrt(variances.prod())
        met = set(theirs[own & (truth > 0) & (is_numbered | (truth == mask))].tolist())
        ious = [(own & (theirs == each)).sum() / (own | (theirs == each)).sum() for each in met]
        wanted = region.area / volume, sqrt(variances[-1] / variances[0]), max(ious, default=0)
        assert (row.fill, row.elongation, row.iou) == pytest.approx(wanted, rel=1e-5)
        if is_numbered:
            entropy = (entr(foreground[own]) + entr(1 - foreground[own])) / np.log(2)
            assert row.uncertainty == pytest.approx(entropy.mean(), abs=1e-4)
