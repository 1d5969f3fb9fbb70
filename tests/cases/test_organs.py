"""A folder for each case, with a binary file for each organ."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from dubio.errors import AmbiguousInputError
from dubio.sources.options import ReadOptions
from tests.cases.made import assert_scores, one, save, settled, table, view
from tests.cases.test_large import shrink
from tests.refusals import refused


def slab(start, stop):
    mask = np.zeros((4, 6, 12), np.uint8)
    mask[1:3, 2:4, start:stop] = 1
    return mask


def case(folder, **organs):
    for name, (start, stop) in organs.items():
        save(folder / f"{name}.nii.gz", slab(start, stop).T, affine=np.diag([1.0, 2, 3, 1]))
    return folder


@pytest.fixture(params=["", "segmentations"])
def root(tmp_path, request):
    case(tmp_path / "out/s1" / request.param, liver=(0, 4), spleen=(6, 8), aorta=(0, 0))
    case(tmp_path / "out/s2" / request.param, liver=(0, 4), aorta=(9, 10))
    case(tmp_path / "truth/s1/segmentations", liver=(0, 2), spleen=(6, 8), aorta=(0, 0))
    case(tmp_path / "truth/s2/segmentations", liver=(0, 4), spleen=(6, 8), aorta=(9, 10))
    for name in ("s1", "s2"):
        save(tmp_path / "out" / name / "ct.nii.gz", np.arange(288, dtype=np.int16).reshape(12, 6, 4))
    return tmp_path / "out"


@pytest.mark.parametrize("given", ["folder", "glob", "folders", "files", "manifest", "giant"])
def test_organs_pair_by_name(root, given, monkeypatch):
    if given == "giant":
        shrink(monkeypatch, giant=100, band=72)
    truth = root.parent / "truth"
    listed = {"case": ["s1", "s2"], "prediction": sorted(root.iterdir()), "truth": sorted(truth.iterdir())}
    sources = {
        "glob": root / "*",
        "folders": sorted(root.iterdir()),
        "files": sorted(root.rglob("*.nii.gz")),
        "manifest": pd.DataFrame(listed),
    }
    rows = table(sources.get(given, root), truth=None if given == "manifest" else truth)
    assert rows["dice"].to_dict() == pytest.approx({"s1": (2 / 3 + 1) / 2, "s2": 2 / 3})
    assert list(rows["note"]) == ["", ""]


def test_one_case_with_its_names_spacing_and_scan(root):
    seen = view(root / "s1", images=root)
    assert seen.class_names == {0: "background", 1: "aorta", 2: "liver", 3: "spleen"}
    assert np.array_equal(seen.labels, 2 * slab(0, 4) + 3 * slab(6, 8))
    assert seen.spacing == (3, 2, 1) and seen.image.shape == (4, 6, 12)
    assert all(files.convention.named_classes for files in settled(root, ReadOptions()))


def test_the_smaller_organ_has_an_overlap(tmp_path):
    folder = case(tmp_path / "out/s1", cyst=(1, 2), liver=(0, 4), tumour=(2, 4))
    assert list(view(folder).labels[1, 2, :5]) == [2, 1, 3, 3, 0]
    assert "organs overlap" in one(folder)["note"]


def test_dice_leaves_out_organs_that_one_side_lacks(tmp_path, said):
    folder = case(tmp_path / "out/s1", liver=(0, 4), tumour=(2, 4), spleen=(6, 8))
    case(tmp_path / "truth/s1", liver=(0, 4), aorta=(9, 10))
    assert one(folder, truth=tmp_path / "truth")["dice"] == 1
    assert "aorta, spleen, tumour" in said()


def test_truth_as_a_label_map_is_refused(root):
    for name in ("s1", "s2"):
        save(root.parent / f"maps/{name}.nii.gz", slab(0, 4).T)
    with refused("a file of the same name for each organ", AmbiguousInputError):
        table(root, truth=root.parent / "maps")


def test_a_file_that_is_no_organ_makes_its_case_invalid(tmp_path):
    for name in "abc":
        case(tmp_path / name, wing=(0, 4), tail=(6, 8))
    save(tmp_path / "b/wing.nii.gz", (slab(0, 4) + slab(0, 2)).T, affine=np.diag([1.0, 2, 3, 1]))
    save(tmp_path / "c/wing.nii.gz", slab(0, 4).T[1:])
    rows = table(tmp_path)
    assert list(rows["status"]) == ["ok", "invalid", "invalid"]
    assert "not the mask of one organ" in rows.loc["b", "note"] and "one grid" in rows.loc["c", "note"]


def test_folds_and_probabilities_are_no_organs(tmp_path):
    for fold in ("fold_0", "fold_1"):
        case(tmp_path / "folds" / fold, anna=(0, 4), bert=(6, 8))
    with refused("--ensemble"):
        table(tmp_path / "folds")
    assert list(table(tmp_path / "folds", ensemble=True).index) == ["anna", "bert"]
    flat = case(tmp_path / "flat", brain=(0, 4), scan_a=(0, 4), scan_b=(0, 4), scan_c=(0, 4))
    assert len(table(flat)) == 4
    for name in ("liver", "spleen"):
        save(tmp_path / f"soft/{name}.nii.gz", 0.9 * slab(0, 4).astype(np.float32))
    assert list(table(tmp_path / "soft").index) == ["liver", "spleen"]


@pytest.mark.parametrize("is_glob", [False, True])
def test_folds_of_organs(tmp_path, is_glob):
    for name in ("s1", "s2"):
        case(tmp_path / "fold_0" / name, wing=(0, 4), tail=(6, 8))
        case(tmp_path / "fold_1" / name, wing=(0, 2), tail=(6, 8))
    rows = table(tmp_path / "fold_*" if is_glob else sorted(tmp_path.iterdir()), ensemble=True)
    assert_scores(rows.loc["s2"], {"pairwise_dice_loss": 1 / 6, "avg": 8 / 288, "samples": 2})


def test_a_changed_organ_is_scored_again(root, cli):
    command = ("score", root, "--truth", root.parent / "truth", "-o", root.parent / "scores.csv")
    assert cli(*command).code == 0
    case(root.parent / "truth/s1/segmentations", liver=(0, 4))
    assert "1 of 2 cases are already scored" in cli(*command).err
    assert pd.read_csv(command[-1])["dice"][0] == 1


def test_many_organs_take_the_memory_of_a_few(tmp_path):
    for number in range(60):
        organ = np.zeros((128, 128, 64), np.uint8)
        organ[20:100, 20:100, number] = 1
        save(tmp_path / f"s1/rib_left_{number}.nii.gz", organ)
    one(tmp_path)
    tracemalloc.start()
    one(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * organ.nbytes
