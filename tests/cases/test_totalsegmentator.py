"""TotalSegmentator's previews and probabilities, and other volumes with no header."""

import pickle

import nibabel
import numpy as np
import pytest

from dubio.errors import AmbiguousInputError
from tests.cases.made import argmax, one, probabilities, save, table
from tests.refusals import refused

P = probabilities(3, 6, 10, 12)
IN_RAS = nibabel.Nifti1Image(argmax(P).T, np.diag([1.5, 1.5, 1.5, 1]))
TURNS = {
    "LAS": [[0, -1], [1, 1], [2, 1]],
    "LPS": [[0, -1], [1, -1], [2, 1]],
    "coronal": [[0, 1], [2, -1], [1, 1]],
}


def truth(folder, turn, names="a"):
    folder.mkdir()
    for name in names:
        nibabel.save(IN_RAS.as_reoriented(np.array(TURNS[turn])), folder / f"{name}.nii.gz")
    return folder


def npz(folder, entry=None):
    save(folder / "a.npz", P)
    if entry:
        (folder / "a.pkl").write_bytes(pickle.dumps({"nibabel_stuff": {entry: np.eye(4)}}))
    return folder


@pytest.mark.parametrize("turn", TURNS)
def test_the_pickle_says_that_it_lies_in_ras(tmp_path, turn):
    assert one(npz(tmp_path / "out", "reoriented_affine"), truth=truth(tmp_path / "truth", turn))["dice"] == 1


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("entry", [None, "original_affine"])
def test_an_unmarked_npz_is_refused_until_truth_is_in_ras(tmp_path, turn, entry):
    out, true = npz(tmp_path / "out", entry), truth(tmp_path / "truth", turn)
    with refused("seem to lie in RAS.*as_closest_canonical", AmbiguousInputError):
        one(out, truth=true)
    canonical = nibabel.as_closest_canonical(nibabel.load(true / "a.nii.gz"))
    save(true / "a.nii.gz", np.asarray(canonical.dataobj), affine=canonical.affine)
    assert one(out, truth=true)["dice"] == 1


@pytest.mark.parametrize("is_mask", [False, True])
def test_volumes_that_lie_as_their_truth_get_a_remark(tmp_path, said, is_mask):
    for name, p in (("a", P), ("b", P[..., ::-1])):  # one mirrored prediction is the model's fault
        save(tmp_path / f"out/{name}.npy", argmax(p) if is_mask else p)
    rows = table(
        tmp_path / "out", truth=truth(tmp_path / "truth", "LAS", "ab"), kind="masks" if is_mask else "auto"
    )
    assert rows.loc["b", "dice"] == 1 and rows.loc["a", "dice"] < 0.6
    assert "not in RAS" in said()


@pytest.mark.parametrize("mask_is_beside", [False, True])
def test_the_models_own_grid_is_named(tmp_path, mask_is_beside):
    scan = np.pad(argmax(P).T.repeat(2, 0).repeat(2, 1), ((0, 7), (0, 0), (3, 0)))
    out = npz(tmp_path / "out", "original_affine")
    true = save(tmp_path / "truth/a.nii.gz", scan).parent
    if mask_is_beside:
        save(out / "a.nii.gz", scan)
    with refused("model's own grid.*--kind masks"):
        one(out, truth=true)
    save(out / "a.nii.gz", scan)
    assert one(out, truth=true, kind="masks")["dice"] == 1


def test_previews_and_statistics_are_passed_over(tmp_path):
    picture = np.uint8(np.random.default_rng(0).integers(0, 255, (20, 30, 3)))
    save(tmp_path / "ml/a.nii.gz", argmax(P).T)
    for label, organ in enumerate(["liver", "spleen"], 1):
        save(tmp_path / f"a/{organ}.nii.gz", np.uint8(argmax(P) == label).T)
    npz(tmp_path / "a", "reoriented_affine")
    for folder in (tmp_path / "ml", tmp_path / "a"):
        save(folder / "preview_total.png", picture)
        (folder / "statistics.json").write_text("{}")
        assert table(folder)["status"].to_dict() == {"a": "ok"}
