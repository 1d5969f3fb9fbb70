"""The folders that Cellpose and StarDist leave."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import distance_transform_edt
from scipy.special import expit

import dubio
from dubio.sources.options import ReadOptions
from tests.cases.made import assert_scores, both, entropy, one, save, settled, table
from tests.refusals import refused

ROWS, COLUMNS = np.mgrid[:40, :60]
RADII = np.stack([np.hypot(ROWS - 20, COLUMNS - centre) for centre in (14, 44)])
CELLPROB = np.float32(10 - RADII.min(axis=0))
CELLS = np.uint16((RADII.argmin(axis=0) + 1) * (CELLPROB > 0))
IMAGE = np.uint16(900 * expit(CELLPROB) + np.random.default_rng(0).uniform(0, 50, CELLS.shape))
COLOURS = np.uint8(np.random.default_rng(0).integers(0, 255, (*CELLS.shape, 3)))
PROB = np.float32(distance_transform_edt(CELLS) / distance_transform_edt(CELLS).max())
WANTED = {"avg": entropy(both(expit(CELLPROB))).mean(), "classes": 2}


def cellpose(folder, name="a", ending="_cp_masks", *, cellprob=True, in_folders=False):
    """As version 4 writes with every option for saving."""
    masks, flows, outlines = (
        folder / each if in_folders else folder for each in ("masks", "flows", "outlines")
    )
    save(folder / f"{name}.tif", IMAGE)
    np.save(folder / f"{name}_seg.npy", {"masks": CELLS})
    for suffix in (".png", ".tif"):
        save(masks / f"{name}{ending}{suffix}", CELLS)
    save(folder / f"{name}_cp_output{ending}.png", COLOURS)
    save(outlines / f"{name}_outlines{ending}.png", COLOURS)
    save(flows / f"{name}_flows{ending}.tif", COLOURS)
    save(flows / f"{name}_dP{ending}.tif", np.stack([CELLPROB, CELLPROB]))
    if cellprob:
        save(flows / f"{name}_cellprob{ending}.tif", CELLPROB)
    return folder


@pytest.mark.parametrize("how", ["plain", "ending", "in_folders", "shell"])
def test_cellpose_with_no_options(tmp_path, how):
    for name in "ab":
        cellpose(
            tmp_path / "out",
            name,
            "_mine" if how == "ending" else "_cp_masks",
            in_folders=how == "in_folders",
        )
        save(tmp_path / f"truth/{name}_masks.tif", CELLS)
    source = sorted((tmp_path / "out").iterdir()) if how == "shell" else tmp_path / "out"
    rows = table(source, truth=tmp_path / "truth")
    assert list(rows.index) == ["a", "b"]
    assert_scores(rows.loc["a"], WANTED | {"dice": 1, "labels_from": "masks"})
    assert [case.image.name for case in settled(source, ReadOptions())] == ["a.tif", "b.tif"]
    assert list(dubio.score(source, level="object", workers=1)["object"]) == [1, 2, 1, 2]


def test_cellpose_beside_its_truth(tmp_path):
    save(cellpose(tmp_path) / "a_masks.tif", np.uint16(CELLS == 1))
    assert one(tmp_path, truth=tmp_path / "*_masks.tif")["dice"] == pytest.approx(2 / 3)
    assert one(tmp_path, truth=tmp_path)["dice"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("slices", [3, 5])
def test_cellpose_volumes(tmp_path, slices):
    photometric = {"photometric": "rgb", "planarconfig": "separate"} if slices == 3 else {}
    save(tmp_path / "a_cp_cellprob.tif", np.stack([CELLPROB] * slices), **photometric)
    save(tmp_path / "a_cp_masks.tif", np.stack([CELLS] * slices), **photometric)
    assert_scores(one(tmp_path), WANTED | {"case": "a"})


def test_a_case_with_only_one_of_the_two(tmp_path):
    cellpose(tmp_path)
    cellpose(tmp_path, "b", cellprob=False)
    save(tmp_path / "c_cp_cellprob.tif", CELLPROB)
    save(tmp_path / "d.tif", IMAGE)
    notes = table(tmp_path)["note"]
    assert notes["a"] == "" and "--kind masks" in notes["b"]
    assert "no masks" in notes["c"] and "no masks" in notes["d"]
    rows = table(tmp_path, kind="masks")
    assert list(rows.index[rows["status"] == "ok"]) == ["a_cp_masks", "b_cp_masks"]


def test_one_kind_of_file_keeps_its_name(tmp_path):
    cellpose(tmp_path, cellprob=False)
    assert_scores(one(tmp_path), {"case": "a_cp_masks"})
    cellpose(tmp_path)
    assert_scores(one(tmp_path / "a_cp_masks.png"), {"case": "a_cp_masks"})
    assert_scores(one(tmp_path / "*cellprob*"), WANTED | {"case": "a_cellprob_cp_masks"})
    listed = pd.DataFrame({"case": ["x"], "prediction": [tmp_path / "a_cellprob_cp_masks.tif"]})
    assert_scores(one(listed), WANTED)


def test_a_cell_probability_after_the_sigmoid(tmp_path):
    save(tmp_path / "a_cellprob.tif", expit(CELLPROB))
    save(tmp_path / "a_cp_masks.png", CELLS)
    assert_scores(one(tmp_path), WANTED)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize("has_masks", [False, True])
def test_unsigned_integers_are_no_logits(tmp_path, kind, has_masks):
    save(tmp_path / "a_cellprob.tif", kind(np.rint(expit(CELLPROB) * np.iinfo(kind).max)))
    if has_masks:
        save(tmp_path / "a_cp_masks.png", CELLS)
    assert_scores(one(tmp_path), WANTED, 3e-3)


def test_in_folders_with_masks_alone(tmp_path):
    save(tmp_path / "a.tif", IMAGE)
    save(tmp_path / "masks/a_cp_masks.tif", CELLS)
    row = one(tmp_path)
    assert_scores(row, {"case": "a_cp_masks", "image_stored_as": "uint16"})
    assert "avg" not in row


def test_predictions_above_cellposes_masks_stay_predictions(tmp_path):
    masks = save(tmp_path / "masks/a_cp_masks.tif", CELLS).parent
    save(tmp_path / "a.tif", expit(CELLPROB))
    with pytest.warns(dubio.DubioWarning, match="a_cp_masks.tif.*raw image"):
        assert_scores(one(tmp_path), WANTED)
    assert_scores(one(tmp_path, kind="probabilities"), WANTED)
    assert one(tmp_path, kind="masks")["case"] == "a_cp_masks"
    save(tmp_path / "a.tif", np.uint8(CELLS))
    assert_scores(one(tmp_path, truth=masks), {"case": "a", "dice": 1})


@pytest.mark.parametrize("image", ["a", "a_img"])
@pytest.mark.parametrize("truth", ["a_masks", "a_gt"])
@pytest.mark.parametrize("ending", ["_cp_masks", "_stardist"])
def test_training_names_keep_their_truth(tmp_path, image, truth, ending):
    save(tmp_path / f"{image}.tif", IMAGE)
    save(tmp_path / f"{image}{ending}.tif", CELLS)
    save(tmp_path / f"{truth}.tif", np.uint16(CELLS == 1))
    assert one(tmp_path)["case"] == image + ending
    for place in (tmp_path, tmp_path / f"*{truth[1:]}.tif"):
        assert one(tmp_path, truth=place)["dice"] == pytest.approx(2 / 3)
    with refused(rf"\*{truth[1:]}.tif"):  # the image is never taken as truth
        table(tmp_path / f"*{ending}.tif", truth=tmp_path)


def test_truth_that_is_all_in_the_source(tmp_path):
    save(tmp_path / "a.npy", expit(CELLPROB))
    with refused("all its files are read as part of"):
        table(tmp_path, truth=tmp_path)


@pytest.mark.parametrize("name", ["stardist_a_mask.npy", "a_stardist.npy", "a_stardist.png"])
def test_probabilities_with_stardists_names(tmp_path, name):
    p = expit(CELLPROB)
    save(tmp_path / name, np.uint8(np.rint(255 * p)) if name.endswith(".png") else p)
    assert_scores(one(tmp_path), WANTED, 3e-3)


def test_the_windows_picture_is_no_probability(tmp_path):
    save(tmp_path / "a_cp_cellprob.tif", np.uint8(255 * (CELLPROB - CELLPROB.min()) / np.ptp(CELLPROB)))
    save(tmp_path / "a_cp_flows_0.tif", COLOURS[..., 0])
    save(tmp_path / "a_cp_masks.png", CELLS)
    with pytest.warns(dubio.DubioWarning, match="for display"):
        assert "avg" not in one(tmp_path)


def test_masks_among_another_models_probabilities(tmp_path):
    save(tmp_path / "a_cp_masks.png", CELLS)
    save(tmp_path / "other_flows.npy", expit(CELLPROB))
    rows = table(tmp_path)
    assert pd.isna(rows.loc["a_cp_masks", "avg"])
    assert_scores(rows.loc["other_flows"], WANTED)


def test_pickles_alone_are_refused(tmp_path):
    save(tmp_path / "a.tif", IMAGE)
    np.save(tmp_path / "a_seg.npy", {"masks": CELLS})
    with refused("never loads.*--save_tif"):
        table(tmp_path)


@pytest.mark.parametrize(
    ("labels", "prob", "dist"),
    [
        ("a.stardist", None, None),
        ("a.labels", None, None),
        ("a_labels", "a_prob", None),
        ("a_labels", "a_prob", "a_dist"),
        ("a StarDist labels", "a StarDist probability", "a StarDist distances"),
        ("a-Label Image", "a-Probability_Score Image", "a-Distance Image"),
    ],
)
def test_stardist_is_judged_by_its_labels(tmp_path, said, labels, prob, dist):
    files = {"a": IMAGE, labels: CELLS, prob: PROB[::2, ::2], dist: np.float32(np.dstack([CELLS] * 8))}
    for name in filter(None, files):
        save(tmp_path / f"out/{name}.tif", files[name])
    save(tmp_path / "truth/a.tif", CELLS)
    row = one(tmp_path / "out", truth=tmp_path / "truth")
    assert_scores(row, {"case": labels, "dice": 1, "image_stored_as": "uint16"})
    assert "avg" not in row and ("distance to the object's edge" in said()) == bool(prob)


def test_stardists_prob_as_the_source(tmp_path):
    save(tmp_path / "out/a.tif", PROB)
    labels = save(tmp_path / "labels/a.tif", CELLS).parent
    with pytest.warns(dubio.DubioWarning, match="StarDist's prob.*Give the labels as the SOURCE"):
        assert one(tmp_path / "out", labels=labels, truth=labels)["dice"] == 1
    save(tmp_path / "truth/a.tif", 5 * CELLS)
    (labels / "a.tif").rename(labels / "a.stardist.tif")
    assert one(labels, truth=tmp_path / "truth")["dice"] == 1


@pytest.mark.parametrize(
    ("prediction", "ending", "labels"),
    [
        ("a_prob.tif", "_labels.tif", CELLS),
        ("a_prob.tif", "_instances.tif", CELLS),
        ("a.tif", "_cp_masks.tif", CELLS),
        ("a.tif", ".stardist.tif", CELLS),
        ("a.png", "_label.png", np.uint8(255 * (CELLS > 0))),
        ("a.png", "_labels.png", CELLS),
        ("a.png", "_cp_masks.png", CELLS),
    ],
)
def test_masks_among_probabilities_are_no_cases(tmp_path, prediction, ending, labels):
    p, is_bytes = expit(CELLPROB), prediction.endswith(".png")
    save(tmp_path / "out" / prediction, np.uint8(np.rint(255 * p)) if is_bytes else p)
    mask = save(tmp_path / f"out/a{ending}", labels)
    with refused(rf"give '.*\*{ending}' as the SOURCE.*--labels"):
        table(tmp_path / "out")
    assert "avg" not in one(tmp_path / f"out/*{ending}")
    (tmp_path / "labels").mkdir()
    mask.rename(tmp_path / "labels" / mask.name)
    assert_scores(one(tmp_path / "out", labels=tmp_path / "labels"), WANTED, 3e-3 if is_bytes else 1e-4)


def test_numbered_masks_get_advice_for_cellpose(tmp_path, said):
    one(cellpose(tmp_path, cellprob=False))
    assert "--save_flows" in said() and "nnU-Net" not in said()
