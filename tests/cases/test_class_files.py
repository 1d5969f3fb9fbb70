"""A folder for each case, with a file of probabilities for each class."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import dubio
from dubio.errors import AmbiguousInputError
from dubio.sources import class_sums
from tests.cases.made import (
    argmax,
    assert_scores,
    both,
    entropy,
    expected,
    logits,
    probabilities,
    save,
    table,
    view,
)
from tests.cases.test_large import shrink
from tests.refusals import refused

P = probabilities(3, 5, 12, 14)
FLAT = P[:, 2]
MASK = argmax(P)
#: A tumour inside its liver, with a name that sorts first.
NESTED = np.full((2, 12, 14), 0.1, np.float32)
NESTED[1, 2:10, 2:10], NESTED[0, 4:6, 4:6] = 0.8, 0.9


def write(root, planes, names=("liver", "tumour"), suffix=".nii.gz", cases="ab"):
    for case in cases:
        for name, plane in zip(names, planes, strict=True):
            save(root / case / f"{name}{suffix}", plane.T if suffix == ".nii.gz" else plane)
    return root


def masks(mask, labels=(1, 2)):
    return [np.uint8(mask == label) for label in labels]


def names_file(folder, *rows):
    (folder / "names.csv").write_text("\n".join(["label,name", *rows]))
    return folder / "names.csv"


@pytest.mark.parametrize("suffix", [".nii.gz", ".npy", ".tif", ".h5"])
@pytest.mark.parametrize("has_background", [False, True])
def test_volumes(tmp_path, said, suffix, has_background):
    first = 0 if has_background else 1
    write(tmp_path, P[first:], ("Background", "liver", "tumour")[first:], suffix)
    rows = table(tmp_path)
    assert list(rows.index) == ["a", "b"]
    assert_scores(rows.loc["b"], expected(P) | {"classes": 3})
    assert ("Background as class 0" if has_background else "background is the rest") in said()


@pytest.mark.parametrize(("suffix", "kind"), [(".png", np.uint8), (".png", np.uint16), (".tif", np.uint8)])
def test_pictures_with_names_of_no_known_class(tmp_path, suffix, kind):
    write(tmp_path, np.rint(FLAT[1:] * np.iinfo(kind).max).astype(kind), ("tail_prob", "wing_prob"), suffix)
    assert_scores(table(tmp_path).loc["a"], {"avg": entropy(FLAT).mean()}, 3e-3)


@pytest.mark.parametrize("given", ["glob", "folders", "files", "manifest", "giant", "axes"])
def test_truth_in_folders(tmp_path, monkeypatch, given):
    root, truth = (
        write(tmp_path / "out", P[1:]),
        write(tmp_path / "truth", masks(MASK), ("Liver", "tumour_mask")),
    )
    save(root / "a/ct.nii.gz", np.int16(1000 * P[0].T))
    save(root / "a/seg.nii.gz", MASK.T)
    if given == "giant":
        shrink(monkeypatch, giant=100, band=340)
    folders = sorted(root.iterdir())
    listed = pd.DataFrame({"case": ["a", "b"], "prediction": folders, "truth": sorted(truth.iterdir())})
    sources = {
        "glob": root / "*",
        "folders": folders,
        "files": sorted(root.rglob("*.gz")),
        "manifest": listed,
    }
    options = {"manifest": {}, "axes": {"truth": truth, "axes": "XYZ"}}.get(given, {"truth": truth})
    rows = table(sources.get(given, root), **options)
    assert len(rows) == 2
    assert_scores(rows.loc["a"], expected(P) | {"dice": 1, "note": ""})


def test_one_case_with_its_names_and_scan(tmp_path):
    write(tmp_path, P[1:], cases="a")
    save(tmp_path / "a/ct.nii.gz", np.int16(1000 * P[0].T))
    for source in (tmp_path, tmp_path / "a"):
        seen = view(source, images=tmp_path)
        assert seen.class_names == {0: "background", 1: "liver", 2: "tumour"}
        assert np.array_equal(seen.labels, MASK) and seen.image.shape == MASK.shape


@pytest.mark.parametrize("role", ["truth", "labels"])
def test_a_label_map_needs_names(tmp_path, role):
    root = write(tmp_path / "out", P[1:])
    for case in "ab":
        save(tmp_path / f"maps/{case}.nii.gz", np.uint8([0, 4, 1])[MASK].T)
    with refused("stand for liver, tumour. Give --names", AmbiguousInputError):
        table(root, **{role: tmp_path / "maps"})
    with refused("stand for tumour"):
        table(root, names=names_file(tmp_path, "4,liver", "1,tumor"), **{role: tmp_path / "maps"})
    assert table(root, truth=tmp_path / "maps", truth_map="4=1,1=2").loc["a", "dice"] == 1
    names = names_file(tmp_path, "0,air", "4,liver", "1,Tumour")
    row = table(root, names=names, **{role: tmp_path / "maps"}).loc["a"]
    assert_scores(row, expected(P) | {"note": ""} | ({"dice": 1} if role == "truth" else {}))


def test_numbered_files_number_a_label_map(tmp_path):
    p = probabilities(12, 20, 24)
    root = write(tmp_path / "out", p, [f"class_{number}" for number in range(12)], ".npy")
    for case in "ab":
        save(tmp_path / f"maps/{case}.png", np.where(np.arange(24) > 3, argmax(p), np.uint8(255)))
    with refused("pass --ignore 255"):
        table(root, truth=tmp_path / "maps")
    row = table(root, truth=tmp_path / "maps", ignore=255).loc["a"]
    assert_scores(row, {"dice": 1, "classes": 12, "avg": entropy(p).mean(), "note": ""})


def test_one_class_needs_no_names(tmp_path):
    root = write(tmp_path / "out", P[1:2], ["liver"])
    for case in "ab":
        save(tmp_path / f"maps/{case}.nii.gz", np.uint8(P[1] > 0.5).T)
    assert_scores(
        table(root, truth=tmp_path / "maps").loc["a"], expected(both(P[1])) | {"dice": 1, "note": ""}
    )


def test_classes_with_no_background(tmp_path, said):
    names = ("car", "road", "sky")
    root = write(tmp_path / "out", FLAT, names, ".npy")
    truth = write(tmp_path / "truth", masks(argmax(FLAT), range(3)), names, ".png")
    wanted = expected(FLAT, background=None) | {"dice": 1, "note": ""}
    assert_scores(table(root, truth=truth).loc["a"], wanted)
    assert "none is the background" in said()
    assert_scores(table(root, background=2).loc["a"], expected(FLAT, background=2))


def test_one_overlap_makes_every_case_sigmoids(tmp_path, said):
    write(tmp_path / "out", NESTED, ("cyst", "liver"), ".npy", "b")
    write(tmp_path / "out", FLAT[1:], ("cyst", "liver"), ".npy", "a")
    write(tmp_path / "truth", np.uint8(NESTED > 0.5), ("cyst", "liver"), ".png")
    rows = table(tmp_path / "out", truth=tmp_path / "truth")
    for case, planes in (("a", FLAT[1:]), ("b", NESTED)):
        assert_scores(
            rows.loc[case], {"avg": np.max([entropy(both(each)) for each in planes], axis=0).mean()}
        )
    assert rows.loc["b", "dice"] == 1 and "independent sigmoids" in said()


def test_an_overlap_that_the_survey_missed(tmp_path, monkeypatch):
    monkeypatch.setattr(class_sums, "_MOST_VALUES", 1)
    write(tmp_path, FLAT[1:], suffix=".npy", cases="abcdefgh")
    write(tmp_path, NESTED, suffix=".npy", cases="i")
    assert "pass --kind probabilities" in table(tmp_path).loc["i", "note"]
    wanted = np.max([entropy(both(each)) for each in NESTED], axis=0).mean()
    assert_scores(table(tmp_path, kind="probabilities").loc["i"], {"avg": wanted})


@pytest.mark.parametrize("planes", [NESTED, FLAT[1:]])
def test_dice_leaves_out_a_class_that_truth_lacks(tmp_path, said, planes):
    root = write(tmp_path / "out", planes, ("cyst", "liver"), ".npy")
    liver = NESTED[1] > 0.5 if planes is NESTED else argmax(FLAT) == 2
    truth = write(tmp_path / "truth", np.uint8([liver, ~liver]), ("liver", "aorta"), ".png")
    assert table(root, truth=truth).loc["a", "dice"] == 1
    assert "only the predictions have: aorta, cyst" in said()


def test_unknown_names_that_overlap_may_be_cases(tmp_path):
    write(tmp_path, NESTED, ("anna", "bert"), ".npy")
    with refused("--ensemble.*probabilities for each class, --kind probabilities"):
        table(tmp_path)
    assert list(table(tmp_path, ensemble=True).index) == ["anna", "bert"]
    assert list(table(tmp_path, kind="probabilities").index) == ["a", "b"]


def test_logits(tmp_path):
    z = logits(3, 12, 14)
    write(tmp_path / "soft", z, ("bg", "liver", "tumour"), ".npy")
    write(tmp_path / "sigmoid", logit(NESTED), suffix=".npy")
    with refused("--kind logits"):
        table(tmp_path / "soft")
    assert_scores(table(tmp_path / "soft", kind="logits").loc["a"], expected(probabilities(3, 12, 14)))
    wanted = np.max([entropy(both(expit(logit(each)))) for each in NESTED], axis=0).mean()
    assert_scores(table(tmp_path / "sigmoid", kind="logits").loc["a"], {"avg": wanted})


def test_percentages_are_not_misread(tmp_path):
    with refused("--scale 100"):
        table(write(tmp_path / "floats", 100 * P[1:]))
    with pytest.warns(dubio.DubioWarning, match="scale=100"):
        table(write(tmp_path / "bytes", np.uint8(np.rint(100 * P[1:]))))
    for folder in ("floats", "bytes"):
        assert_scores(table(tmp_path / folder, scale=100).loc["a"], {"avg": entropy(P).mean()}, 5e-3)


@pytest.mark.parametrize("mark", [-9999, np.nan, 255])
def test_pixels_with_no_data(tmp_path, mark):
    planes = np.uint8(np.rint(255 * FLAT[1:])) if mark == 255 else FLAT[1:].copy()
    planes[:, :4] = mark
    row = table(write(tmp_path, planes, suffix=".tif"), nodata=mark).loc["a"]
    assert_scores(row, {"avg": entropy(FLAT)[4:].mean(), "classes": 3}, 3e-3)


def test_a_bad_case_leaves_the_others(tmp_path):
    write(tmp_path, P[1:], cases="abcdefg")
    (tmp_path / "b/tumour.nii.gz").unlink()
    save(tmp_path / "c/spleen.nii.gz", P[0].T)
    save(tmp_path / "d/liver.nii.gz", P[1].T[1:])
    save(tmp_path / "e/liver.nii.gz", np.where(P[1] > 0.9, np.float32("inf"), P[1]).T)
    (tmp_path / "f/liver.nii.gz").write_bytes(b"damaged")
    rows = table(tmp_path)
    causes = ["no file for tumour", "spleen.nii.gz", "one grid", "infinity", "NIfTI"]
    assert all(cause in rows.loc[case, "note"] for case, cause in zip("bcdef", causes, strict=True))
    assert_scores(rows.loc["g"], expected(P))


def test_an_ensemble(tmp_path):
    other = probabilities(3, 5, 12, 14, seed=1)
    write(tmp_path / "fold_0", P[1:])
    write(tmp_path / "fold_1", other[1:])
    rows = table(tmp_path / "fold_*", ensemble=True)
    assert_scores(rows.loc["b"], expected((P + other) / 2) | {"samples": 2})


def test_other_folders_keep_their_cases(tmp_path):
    for city in ("bonn", "ulm"):
        write(tmp_path / "cities", FLAT[1:], (f"{city}_left", f"{city}_right"), ".npy", [city])
    assert len(table(tmp_path / "cities")) == 4
    write(tmp_path / "whole", [FLAT, FLAT], ("liver", "spleen"), ".npy", ["one"])
    assert list(table(tmp_path / "whole").index) == ["liver", "spleen"]
    write(tmp_path / "videos", FLAT[1:], ("0001", "0002"), ".npy")
    with refused("both give the case name 0001"):
        table(tmp_path / "videos")
    write(tmp_path / "folds", FLAT[1:], ("anna", "bert"), ".npy", ["fold_0", "fold_1"])
    with refused("--ensemble"):
        table(tmp_path / "folds")


def test_a_stray_file_above_the_cases(tmp_path, said):
    save(write(tmp_path, P[1:]) / "overview.npy", FLAT)
    assert list(table(tmp_path).index) == ["overview"] and f"give '{tmp_path}/*/'" in said()
    assert_scores(table(f"{tmp_path}/*/").loc["b"], expected(P))


def test_a_manifest_makes_any_folder_a_case(tmp_path):
    for case in "ab":
        write(tmp_path, FLAT[1:], (f"{case}_1", f"{case}_2"), ".npy", case)
    assert len(table(tmp_path)) == 4
    listed = pd.DataFrame({"case": ["a", "b"], "prediction": [tmp_path / "a", tmp_path / "b"]})
    assert_scores(table(listed).loc["b"], expected(FLAT))


def test_a_changed_class_is_scored_again(tmp_path, cli):
    command = ("score", write(tmp_path / "out", P[1:]), "-o", tmp_path / "scores.csv")
    assert cli(*command).code == 0
    save(tmp_path / "out/a/tumour.nii.gz", P[2].T / 2)
    assert "1 of 2 cases are already scored" in cli(*command).err


@pytest.mark.filterwarnings("ignore:(?!The classes' files):dubio.DubioWarning")
def test_a_review_whose_sides_sum_differently(tmp_path):
    for seed in range(19):
        write(tmp_path / "old", probabilities(3, 12, 14, seed=seed)[1:], suffix=".npy", cases=[f"r{seed}"])
    write(tmp_path / "new", NESTED, suffix=".npy")
    with pytest.warns(dubio.DubioWarning, match="do not sum alike"):
        dubio.review(tmp_path / "new", reference=tmp_path / "old", output=tmp_path / "review", workers=1)
