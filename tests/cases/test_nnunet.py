import json

import nibabel
import numpy as np
import pytest
from scipy.special import expit

import dubio
from dubio import InputError
from tests.cases.made import (
    argmax,
    assert_scores,
    both,
    entropy,
    expected,
    logits,
    nnunet,
    one,
    probabilities,
    save,
    table,
    view,
)
from tests.refusals import refused

TURNED = {
    "LPS": np.diag([-1.0, -1, 4, 1]),
    "PIL": np.array([[0, 0, -4.0, 9], [-1, 0, 0, 3], [0, -1, 0, 2], [0, 0, 0, 1]]),
}


@pytest.mark.parametrize("grid", [(4, 5, 6), (6, 6, 6)])
@pytest.mark.parametrize("with_json", [True, False])
def test_the_mask_equals_the_argmax_and_gives_the_spacing(tmp_path, grid, with_json):
    p = probabilities(2, *grid)
    nnunet(tmp_path, p, affine=np.diag([1.0, 2, 3, 1]))
    if not with_json:
        (tmp_path / "dataset.json").unlink()
    seen = view(tmp_path)
    assert np.array_equal(seen.labels, argmax(p))
    assert seen.spacing == (3, 2, 1)
    assert_scores(one(tmp_path), expected(p))


@pytest.mark.parametrize("source", ["case.npz", "case.nii.gz", "*", "*.npz"])
def test_a_file_or_glob_finds_the_rest_of_its_case(tmp_path, source):
    p = probabilities(3, 4, 8, 8)
    nnunet(tmp_path, p, affine=np.diag([1.0, 1, 5, 1]))
    save(tmp_path / "progress.png", np.zeros((4, 4), np.uint8))
    assert_scores(one(tmp_path / source), expected(p, spacing=(5, 1, 1)))


@pytest.mark.parametrize("orientation", TURNED)
@pytest.mark.parametrize("grid", [(6, 6, 6), (5, 6, 7)])
@pytest.mark.parametrize("plans", [True, False])
def test_truth_and_images_follow_a_reoriented_mask(tmp_path, orientation, grid, plans):
    p, truth = probabilities(3, *grid), argmax(probabilities(3, *grid, seed=1))
    affine = TURNED[orientation]
    back = nibabel.orientations.ornt_transform(
        nibabel.io_orientation(np.eye(4)), nibabel.io_orientation(affine)
    )

    def stored(ras):
        return nibabel.apply_orientation(ras.T, back)

    out = nnunet(tmp_path / "out", p, mask=stored(argmax(p)), affine=affine)
    if plans:
        (out / "plans.json").write_text(json.dumps({"image_reader_writer": "NibabelIOWithReorient"}))
    save(tmp_path / "truth/case.nii.gz", stored(truth), affine=affine)
    save(tmp_path / "images/case_0000.nii.gz", stored(p[1]), affine=affine)
    save(tmp_path / "images/case_0001.nii.gz", stored(p[2]), affine=affine)
    seen = view(out, truth=tmp_path / "truth", images=tmp_path / "images")
    assert np.array_equal(seen.labels, argmax(p))
    assert np.array_equal(seen.truth, truth)
    assert np.array_equal(seen.image, p[1])
    spacing = (4, 1, 1) if orientation == "LPS" else (1, 1, 4)
    wanted = expected(p, spacing=spacing) | {"dice": dubio.dice(argmax(p), truth)}
    assert_scores(one(out, truth=tmp_path / "truth"), wanted)


def test_a_post_processed_mask_is_the_one_scored(tmp_path):
    p = probabilities(3, 8, 8, 8)
    mask = argmax(p)
    mask[:2] = 0
    assert_scores(one(nnunet(tmp_path, p, mask=mask.T)), expected(p, labels=mask))


def test_bad_cases_are_invalid_and_the_others_finish(tmp_path, cli):
    p = probabilities(3, 8, 8, 8)
    out = tmp_path / "out"
    for name in ("good", "no_mask", "no_npz", "cut"):
        nnunet(out, p, name=name)
    nnunet(out, p, name="other_mask", mask=argmax(probabilities(3, 8, 8, 8, seed=5)))
    nnunet(out, p[:, 1:, 1:], name="cropped", mask=argmax(p).T)
    nnunet(out, np.where(p > 0.99, np.nan, p), name="nan", mask=argmax(p).T)
    save(out / "channels.npz", probabilities(2, 8, 8, 8))
    save(out / "channels.nii.gz", argmax(p).T)
    (out / "no_mask.nii.gz").unlink()
    (out / "no_npz.npz").unlink()
    (out / "cut.npz").write_bytes((out / "cut.npz").read_bytes()[:500])
    causes = {
        "no_mask": "mask is missing",
        "no_npz": "--save_probabilities",
        "cut": "cut short",
        "other_mask": "does not match the most probable",
        "cropped": "never resized",
        "nan": "NaN",
        "channels": "describes 3",
    }
    rows = table(out)
    assert_scores(rows.loc["good"], expected(p))
    for name, cause in causes.items():
        assert rows.loc[name, "status"] == "invalid"
        assert cause in rows.loc[name, "note"] and name in rows.loc[name, "note"]
    assert cli("score", out, "-o", tmp_path / "scores.csv").code == 3


def test_regions_are_painted_in_order_and_zero_outside_the_crop(tmp_path):
    p = expit(logits(2, 6, 8, 8))
    p[:, :2] = 0
    mask = np.where(p[1] > 0.5, 1, np.where(p[0] > 0.5, 3, 0)).astype(np.uint8)
    labels = {"background": 0, "whole": [1, 3], "core": 1}
    out = nnunet(tmp_path / "out", p, mask=mask.T, labels=labels, regions_class_order=[3, 1])
    save(tmp_path / "truth/case.nii.gz", mask.T)
    values = np.maximum(entropy(both(p[0])), entropy(both(p[1])))
    assert_scores(one(out, truth=tmp_path / "truth"), dubio.aggregate(values, labels=mask) | {"dice": 1})
    assert view(out).class_names == {0: "background", 3: "whole without core", 1: "core"}
    (out / "dataset.json").unlink()
    with pytest.raises(InputError, match=r"needs its dataset\.json"):
        one(out)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp", ".nii.gz"])
def test_two_dimensions(tmp_path, suffix):
    p = probabilities(3, 12, 12)
    row = one(nnunet(tmp_path, p[:, None], suffix=suffix))
    assert_scores(row, expected(p) | {"dimensions": 2})


def test_a_tiff_volume_has_its_spacing_in_json(tmp_path):
    p = probabilities(2, 3, 8, 8)
    nnunet(tmp_path, p, suffix=".tif")
    (tmp_path / "case.json").write_text('{"spacing": [4, 1, 1]}')
    assert_scores(one(tmp_path), expected(p, spacing=(4, 1, 1)))


def test_the_ignore_label_comes_from_dataset_json(tmp_path):
    p = probabilities(2, 6, 6, 6)
    truth = argmax(p)
    truth[:3] = 2
    out = nnunet(tmp_path / "out", p, labels={"background": 0, "organ": 1, "ignore": 2})
    save(tmp_path / "truth/case.nii.gz", truth.T)
    assert_scores(one(out, truth=tmp_path / "truth"), expected(p) | {"dice": 1, "ignore": 2})


def test_version_1_is_half_precision_and_zero_outside_the_crop(tmp_path):
    p = probabilities(3, 6, 7, 8).astype(np.float16)
    p[:, :, :3] = 0
    save(tmp_path / "case.npz", p, key="softmax")
    save(tmp_path / "case.nii.gz", argmax(p).T)
    (tmp_path / "plans.pkl").write_bytes(b"never opened")
    row = one(tmp_path)
    assert_scores(row, {name: expected(p)[name] for name in ("avg", "bca", "qfr")}, 1e-3)
    save(tmp_path / "case.npz", p[:, :, 3:], key="softmax")
    with pytest.raises(InputError, match="cropped"):
        one(tmp_path)


def test_validation_folders_use_the_json_of_their_model(tmp_path):
    folders = [tmp_path / f"fold_{fold}/validation" for fold in range(2)]
    for fold, folder in enumerate(folders):
        labels = {"background": 0, "organ": 1, "ignore": 2}
        nnunet(folder, probabilities(2, 4, 5, 6, seed=fold), name=f"case_{fold}", labels=labels)
        (folder / "dataset.json").replace(tmp_path / "dataset.json")
        (folder / "summary.json").write_text("{}")
    assert table(tmp_path / "fold_*/validation")["ignore"].to_dict() == {"case_0": 2, "case_1": 2}
    with refused("without --ensemble"):
        table(folders, ensemble=True)


def test_fold_folders_as_an_ensemble(tmp_path):
    members = [probabilities(3, 6, 6, 6, seed=seed) for seed in range(3)]
    mean = np.mean(members, axis=0)
    affine = TURNED["LPS"]
    folds = [
        nnunet(tmp_path / f"fold_{i}", p, mask=argmax(p).T[::-1, ::-1], affine=affine)
        for i, p in enumerate(members)
    ]
    save(tmp_path / "truth/case.nii.gz", argmax(mean).T[::-1, ::-1], affine=affine)
    row = one(folds, ensemble=True, truth="{source}/../truth")
    assert_scores(row, expected(mean, spacing=(4, 1, 1)) | {"dice": 1, "samples": 3})
    information = entropy(mean) - np.mean([entropy(p) for p in members], axis=0)
    assert_scores(one(folds, ensemble=True, measure="mutual_information"), {"avg": information.mean()})
    with refused("pass --ensemble"):
        table(folds)


@pytest.mark.parametrize("marked", [True, False])
def test_a_folder_without_probabilities_says_how_to_get_them(tmp_path, marked, said):
    nnunet(tmp_path, probabilities(3, 4, 5, 6))
    (tmp_path / "case.npz").unlink()
    if marked:
        (tmp_path / "plans.json").write_text("{}")
    assert one(tmp_path)["status"] == "ok"
    assert "--save_probabilities" in said()


@pytest.mark.parametrize(
    "text", ["{", '{"labels": {"background": 0, "a": [1, 2]}}', '{"labels": {"a": null}}']
)
def test_a_damaged_dataset_json_is_named(tmp_path, text):
    nnunet(tmp_path, probabilities(2, 4, 5, 6))
    (tmp_path / "dataset.json").write_text(text)
    with pytest.raises(InputError, match=r"dataset\.json"):
        table(tmp_path)
