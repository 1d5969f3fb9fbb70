"""Label maps with no probabilities: which sources are taken so, and what their labels mean."""

import json

import numpy as np
import pytest
from PIL import Image

import dubio
from dubio import DubioWarning, InputError
from dubio.cases import mask_sources
from dubio.cases.resolve import resolve
from dubio.errors import AmbiguousInputError
from dubio.sources.options import ReadOptions
from tests.cases.made import argmax, nnunet, one, probabilities, save, settled, table, view
from tests.cases.test_large import shrink
from tests.refusals import refused

MASK = np.zeros((12, 16), np.uint8)
MASK[2:6, 2:6], MASK[6:10, 8:14] = 1, 3
TRUTH = MASK.copy()
TRUTH[2:6, 2:4] = 0
#: Class 1 has 16 pixels against 8 true ones, and class 3 is right.
DICE = (2 * 8 / 24 + 1) / 2
VOLUME = np.stack([0 * MASK, MASK, MASK, 0 * MASK, 0 * MASK])


def scattered(count, seed):
    """Squares numbered from 1, in random places."""
    mask = np.zeros((64, 64), np.uint16)
    for label, cell in enumerate(np.random.default_rng(seed).permutation(64)[:count], 1):
        mask[8 * (cell // 8) :, 8 * (cell % 8) :][:5, :5] = label
    return mask


@pytest.mark.parametrize("kind", ["auto", "masks"])
@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("a.png", MASK),
        ("a.tif", MASK.astype(np.uint16)),
        ("a.npy", MASK.astype(np.float32)),
        ("a.npz", MASK.astype(np.int64)),
        ("a.nii.gz", MASK.T.astype(np.int16)),
        ("a.npy", np.eye(4, dtype=np.uint8)[MASK]),
        ("a.h5", np.stack([label == MASK for label in range(4)])),
    ],
)
def test_a_label_map_has_dice_and_no_map(tmp_path, name, array, kind, said):
    save(tmp_path / "out" / name, array)
    row = one(tmp_path / "out", kind=kind, truth=save(tmp_path / "truth/a.png", TRUTH).parent)
    assert (row["status"], row["dimensions"], row["dice"]) == ("ok", 2, pytest.approx(DICE))
    assert not {"avg", "measure", "classes", "samples"} & set(row)
    assert ("no probabilities" in said()) == (kind == "auto")


def test_what_a_resolved_mask_holds(tmp_path):
    save(tmp_path / "a.nii.gz", VOLUME.T, affine=np.diag([1.0, 2, 3, 1]))
    with resolve(*settled(tmp_path, ReadOptions()), ReadOptions()) as case:
        (band,) = case.bands()
    assert (case.measure, case.classes, case.has_labels, case.spacing) == (None, None, True, (3, 2, 1))
    assert band.values.strides == (0, 0, 0) and band.values.dtype == np.float32
    assert np.array_equal(band.labels, VOLUME) and np.array_equal(band.classes, VOLUME)


def test_palette_indices_are_labels(tmp_path):
    picture = Image.fromarray(MASK)
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    picture.save(tmp_path / "a.png")
    assert np.array_equal(view(tmp_path).labels, MASK)


@pytest.mark.parametrize(("ours", "theirs"), [(255, 255), (255, 1), (1, 255), (1, 1)])
def test_binary_masks_are_class_1(tmp_path, ours, theirs):
    save(tmp_path / "out/a.png", np.uint8(ours) * (MASK == 1))
    save(tmp_path / "truth/a.png", np.uint8(theirs) * (TRUTH == 1))
    assert one(tmp_path / "out", truth=tmp_path / "truth")["dice"] == pytest.approx(2 / 3)
    assert np.array_equal(view(tmp_path / "out").labels, MASK == 1)


@pytest.mark.parametrize(("count", "kind"), [(117, np.uint8), (150, np.uint8), (300, np.uint16)])
def test_many_classes(tmp_path, count, kind):
    rng = np.random.default_rng(0)
    mask = np.repeat(rng.permutation(count + 1), rng.integers(3, 20, count + 1)).astype(kind)
    save(tmp_path / "out/a.tif", np.tile(mask, (4, 1)))
    save(tmp_path / "truth/a.tif", np.tile(np.where(mask == 7, 0, mask), (4, 1)))
    with pytest.warns(DubioWarning, match=f"1 to {count} are taken as classes"):
        assert one(tmp_path / "out", truth=tmp_path / "truth")["dice"] == pytest.approx(1 - 1 / count)


def test_a_source_is_judged_as_a_whole(tmp_path):
    blank = save(tmp_path / "a.png", 0 * MASK)
    other = save(tmp_path / "b.png", (255 * probabilities(2, 12, 16)[1]).astype(np.uint8))
    assert list(table([blank, other])["measure"]) == ["entropy"] * 2
    save(other, MASK)
    assert "measure" not in table([blank, other])
    with refused("--kind masks"):
        one(blank)
    assert one(blank, kind="masks")["status"] == "ok"


def test_probabilities_that_the_survey_missed_are_invalid(tmp_path, monkeypatch):
    monkeypatch.setattr(mask_sources, "_telling_first", lambda paths: paths[:1])
    save(tmp_path / "a.png", MASK)
    save(tmp_path / "b.png", (255 * probabilities(2, 40, 40)[1]).astype(np.uint8))
    assert list(table(tmp_path)["status"]) == ["ok", "invalid"]


@pytest.mark.parametrize(
    "stored",
    [
        np.kron((255 * probabilities(2, 12, 12)[1]).astype(np.uint8), np.ones((4, 4), np.uint8)),
        51 * np.kron(np.arange(6, dtype=np.uint8), np.ones((8, 8), np.uint8)),
        np.stack([100 - 25 * MASK, 25 * MASK]),
    ],
    ids=["enlarged", "coarse", "percent"],
)
def test_flat_probabilities_are_no_masks(tmp_path, stored):
    assert one(save(tmp_path / "a.npy", stored))["measure"] == "entropy"


def test_faint_values_leave_two_readings(tmp_path):
    save(tmp_path / "a.png", np.tile(np.repeat(np.arange(9, dtype=np.uint8), 3), (5, 1)))
    with refused("--kind masks.*--kind probabilities", AmbiguousInputError):
        one(tmp_path)
    assert one(tmp_path, kind="probabilities")["measure"] == "entropy"
    assert "measure" not in one(tmp_path, kind="masks")


@pytest.mark.parametrize("array", [MASK, MASK.astype(np.float32), MASK > 0, argmax(probabilities(4, 8, 8))])
def test_masks_said_to_be_probabilities_are_refused(tmp_path, array):
    with refused("--kind masks"):
        one(save(tmp_path / "a.npy", array), kind="probabilities")


@pytest.mark.parametrize("kind", ["uncertainty", "logits"])
@pytest.mark.parametrize("array", [MASK, 255 * (MASK == 1).astype(np.uint8), (MASK == 1).astype(np.float32)])
def test_masks_said_to_be_maps_or_logits_get_a_warning(tmp_path, array, kind):
    with pytest.warns(DubioWarning, match=f'pass kind="masks" in place of kind="{kind}"'):
        one(save(tmp_path / "a.npy", array), kind=kind)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"scores": "avg"}, "Leave out --scores"), ({"measure": "msp"}, "Leave out --measure msp")],
)
def test_what_needs_a_map_is_refused(tmp_path, options, remedy):
    with refused(remedy, AmbiguousInputError):
        one(save(tmp_path / "a.png", MASK), **options)
    with pytest.raises(InputError, match="no uncertainty"):
        dubio.uncertainty(MASK, kind="masks")


def test_void_is_left_out_of_truth_and_must_be_named_in_a_mask(tmp_path):
    save(tmp_path / "out/a.png", MASK)
    void = save(tmp_path / "truth/a.png", np.where(MASK != TRUTH, np.uint8(255), MASK))
    assert one(tmp_path / "out", truth=void.parent)["dice"] == 1
    with refused("--ignore 255", AmbiguousInputError):
        one(void)
    assert one(void, ignore=255, truth=tmp_path / "out")["dice"] == 1


def test_void_in_the_truth_of_masks_of_0_and_255(tmp_path):
    save(tmp_path / "out/a.png", np.uint8(255) * (MASK == 1))
    truth = (TRUTH == 1).astype(np.uint8)
    truth[2:6, 2] = 255  # 12 predicted pixels are left, and 8 true ones
    save(tmp_path / "truth/a.png", truth)
    with refused("--ignore 255", AmbiguousInputError):
        one(tmp_path / "out", truth=tmp_path / "truth")
    assert one(tmp_path / "out", truth=tmp_path / "truth", ignore=255)["dice"] == pytest.approx(16 / 20)


def test_numbered_objects_are_one_class(tmp_path, said):
    for seed, count in enumerate((4, 12, 30, 9)):
        objects = scattered(count, seed)
        save(tmp_path / f"out/{seed}.png", objects)
        save(tmp_path / f"binary/{seed}.png", (objects > 0).astype(np.uint8))
        save(tmp_path / f"truth/{seed}.png", np.maximum(objects, 1) - 1)  # without the first object
    for source in ("binary", "out"):
        assert table(tmp_path / source, truth=tmp_path / "truth").loc["0", "dice"] == pytest.approx(6 / 7)
    assert "number objects" in said()
    with resolve(settled(tmp_path / "out", ReadOptions())[0], ReadOptions()) as case:
        (band,) = case.bands()
    assert (band.labels.max(), band.classes.max()) == (4, 1)


def test_classes_that_keep_their_place_are_no_objects(tmp_path):
    for count in (12, 20, 30, 40):
        save(tmp_path / f"{count}.png", scattered(count, seed=0))
    with pytest.warns(DubioWarning, match="taken as classes"):
        assert not any(case.masks.name == "OBJECTS" for case in settled(tmp_path, ReadOptions()))


@pytest.mark.parametrize("marked", [True, False])
def test_nnunet_without_probabilities(tmp_path, marked):
    p = probabilities(3, 6, 6, 6)
    folder = nnunet(tmp_path / "out", p)
    save(tmp_path / "truth/case.nii.gz", argmax(p).T)
    assert one(folder, kind="masks", truth=tmp_path / "truth")["dice"] == 1
    (folder / "case.npz").unlink()
    if marked:
        (folder / "plans.json").write_text(json.dumps({"image_reader_writer": "NibabelIOWithReorient"}))
    seen = view(folder, truth=tmp_path / "truth")
    assert seen.class_names[2] == "class 2" and seen.uncertainty is None
    assert np.array_equal(seen.labels, argmax(p)) and np.array_equal(seen.truth, argmax(p))


def test_truth_is_turned_by_its_header(tmp_path):
    save(tmp_path / "out/a.nii.gz", VOLUME.T)
    mirrored = np.diag([-1.0, 1, 1, 1])
    mirrored[0, 3] = 15
    save(tmp_path / "truth/a.nii.gz", VOLUME.T[::-1], affine=mirrored)
    assert one(tmp_path / "out", truth=tmp_path / "truth")["dice"] == 1


def test_a_giant_goes_by_bands(tmp_path, monkeypatch):
    shrink(monkeypatch, giant=100, band=48)
    save(tmp_path / "out/a.npy", MASK)
    save(tmp_path / "truth/a.npy", TRUTH)
    assert one(tmp_path / "out", truth=tmp_path / "truth")["dice"] == pytest.approx(DICE)
    with resolve(*settled(tmp_path / "out", ReadOptions()), ReadOptions()) as case:
        assert [band.classes.shape for band in case.bands()] == [(3, 16)] * 4


def test_a_lone_map_with_a_long_faint_tail_is_no_mask(tmp_path):
    row = np.concatenate(
        [np.tile(np.repeat([0, 1, 2, 1], [9, 3, 6, 4]), 20), np.arange(3, 255, 3), np.arange(9)]
    )
    assert one(save(tmp_path / "a.png", np.tile(row.astype(np.uint8), (4, 1))))["measure"] == "entropy"


@pytest.mark.parametrize("folder", ["teeth/test/truth", "camvid/test/labels", "nuclei/test/objects"])
def test_real_classes_and_objects(data, folder):
    readings = {case.masks.name for case in settled(data / "segmentation" / folder, ReadOptions())}
    assert readings == {"OBJECTS" if "objects" in folder else "CLASSES"}
