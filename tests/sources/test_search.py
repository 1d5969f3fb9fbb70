"""Finding and pairing, which go by names alone."""

import pickle
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from dubio import InputError
from dubio.errors import DubioWarning
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from tests.refusals import refused


@pytest.fixture(autouse=True)
def touch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

    return make


def found(*sources, **options):
    return {case.name: case for case in find_cases(sources, ReadOptions(**options))}


def test_clutter_is_left_out_and_names_stay_as_they_are(touch):
    clutter = [
        ".DS_Store",
        "._a.png",
        "Thumbs.db",
        "run.log",
        "a.pkl",
        "__MACOSX/a.png",
        "a.jpg",
        "old/b.png",
    ]
    cases = ["007.PNG", "a.b c.nii.gz", "Zoë.ome.tif", "=1+1.npy", "s.zarr/zarr.json", "x[1].npy"]
    touch(*(f"out/{name}" for name in clutter + cases))
    assert list(found("out")) == ["007", "=1+1", "Zoë", "a.b c", "s", "x[1]"]
    assert list(found("out/*")) == ["007", "=1+1", "Zoë", "a.b c", "b", "s", "x[1]"]
    assert list(found("out/x[1].npy", "out/s.zarr")) == ["x[1]", "s"]


def test_accents_pair_however_they_are_stored(touch):
    touch("out/Zoë.npy", unicodedata.normalize("NFD", "truth/Zoë.png"))
    assert found("out", truth="truth")["Zoë"].truth.exists()


@pytest.mark.parametrize(("sources", "other"), [(["a"], "a/x.png"), (["a", "b"], "b/x.npy")])
def test_two_files_of_one_name_are_refused(touch, sources, other):
    touch("a/x.npy", other)
    with pytest.raises(InputError, match=r"a.x\.npy and .*x\.(png|npy) both give the case name x"):
        found(*sources)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere", "no such file"),
        ("*.npy", "no file matches"),
        ("logs", "holds no"),
        ("logs/a.log", "reads"),
    ],
)
def test_a_source_without_predictions(touch, source, message):
    touch("logs/a.log")
    with pytest.raises(InputError, match=message):
        found(source)


def test_the_closest_name_wins(touch):
    touch("out/a_prob.npy", "out/b.npy", "out/b_seg.npy", "out/c_0000.npy", "out/c_0001.npy")
    touch("truth/a_mask.png", "truth/b.png", "truth/b_seg.png", "truth/c_0001.png")
    cases = found("out", truth="truth")
    paired = {name: case.truth and case.truth.stem for name, case in cases.items()}
    assert paired == {"a_prob": "a_mask", "b": "b", "b_seg": "b_seg", "c_0000": None, "c_0001": "c_0001"}
    assert "missing from --truth" in cases["c_0000"].problem.command_line


def test_two_masks_for_one_case_are_refused(touch):
    touch("out/a.npy", "truth/a.png", "truth/a.tif")
    with pytest.raises(InputError, match=r"a\.png and .*a\.tif"):
        found("out", truth="truth")
    assert found("out", truth="truth/*.tif")["a"].truth.suffix == ".tif"


def test_source_stands_for_each_folder_and_truth_may_be_absent_beside_one(touch):
    touch("old/out/a.npy", "old/truth/a.png", "new/out/b.npy")
    for sources in (["old/out", "new/out"], ["*/out/*.npy"]):
        cases = found(*sources, truth="{source}/../truth")
        assert cases["a"].truth.samefile("old/truth/a.png")
        assert (cases["b"].truth, cases["b"].problem) == (None, None)
    with refused("--labels"):
        found("new/out", labels="{source}/../truth")
    with refused("--truth typo"):
        found("new/out", truth="typo")
    with pytest.warns(DubioWarning, match=r"it has a\.png; one case is b"):
        assert found("new/out", truth="old/truth")["b"].truth is None


def test_a_missing_image_is_no_problem(touch):
    touch("out/a.npy", "out/b.npy", "images/a.jpg")
    cases = found("out", images="images")
    assert (cases["a"].image.name, cases["b"].image, cases["b"].problem) == ("a.jpg", None, None)


def test_a_manifest(touch, tmp_path):
    touch("study/p/1.npy", "study/p/2.npy", "study/t/x.png", "study/truth/b.png")
    text = "Case;Prediction;Truth;Group\n007;p/1.npy;t/x.png;1\nb;p\\2.npy;;\nc;p/3.npy;;2\n"
    (tmp_path / "study/cases.csv").write_text(text)
    cases = found("study/cases.csv", truth="{source}/truth")
    assert [path.as_posix() for path in cases["007"].paths] == ["study/p/1.npy", "study/t/x.png"]
    assert [path.as_posix() for path in cases["b"].paths] == ["study/p/2.npy", "study/truth/b.png"]
    assert [case.group for case in cases.values()] == ["1", None, "2"]
    assert "no such file" in cases["c"].problem
    assert pickle.loads(pickle.dumps(cases)) == cases


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"prediction": ["a.npy"]}, "one column `case`"),
        ({"case": [None], "prediction": ["a.npy"]}, "row 1 has no case name"),
        ({"case": ["a", "a"], "prediction": ["a.npy", "b.npy"]}, "both give"),
        ({"case": [], "prediction": []}, "lists no cases"),
    ],
)
def test_a_faulty_manifest(touch, columns, message):
    touch("a.npy", "b.npy")
    with pytest.raises(InputError, match=message):
        found(pd.DataFrame(columns))


def test_an_ensemble_needs_distinct_members(touch):
    touch("a/x.npy", "a/y.npy", "first.npy", "second.npy")
    assert len(found("first.npy", "second.npy", ensemble=True)["first"].predictions) == 2
    with pytest.raises(InputError, match="two or more"):
        found("a", ensemble=True)
    with pytest.raises(InputError, match="more than once"):
        found("a", "./a/", ensemble=True)


@pytest.mark.parametrize(
    "option",
    [
        {"kind": "probs"},
        {"axes": "CHW"},
        {"axes": "YYX"},
        {"background": "sky"},
        {"ignore": 2.5},
        {"spacing": "1,0,1"},
        {"spacing": 3},
        {"dice": "mean"},
        {"measure": "variance"},
        {"truth": 3},
        {"measure": "msp", "kind": "uncertainty"},
        {"ensemble": True, "kind": "uncertainty"},
    ],
)
def test_a_bad_option_is_named(option):
    with refused(f"--{next(iter(option))}"):
        ReadOptions(**option)


def test_options_as_text(tmp_path):
    typed = ReadOptions(axes="cyx", background="None", ignore="255", spacing="3,1,1", truth=tmp_path)
    assert typed == ReadOptions(
        axes="CYX", background=None, ignore=255, spacing=(3, 1, 1), truth=str(tmp_path)
    )


@pytest.mark.parametrize(
    "sources",
    [["m/fold_*"], ["m"], ["m/*/out/*.npy"], [f"m/fold_{k}/out/{c}.npy" for k in "01" for c in "ab"]],
)
def test_one_glob_may_span_the_members_of_an_ensemble(touch, sources):
    touch(*(f"m/fold_{fold}/out/{case}.npy" for fold in "01" for case in "ab"))
    files = {name: [str(f) for f in c.predictions] for name, c in found(*sources, ensemble=True).items()}
    assert files == {case: [f"m/fold_{fold}/out/{case}.npy" for fold in "01"] for case in "ab"}


def test_a_member_within_a_glob_is_named_when_it_lacks_a_case(touch):
    touch("fold_0/a.npy", "fold_0/b.npy", "fold_1/a.npy")
    assert "fold_1: this member has no prediction for b" in found("fold_*", ensemble=True)["b"].problem


def test_a_shell_may_give_a_prediction_and_its_mask_apart(touch):
    files = ["p/a.nii.gz", "p/a.npz", "p/b.nii.gz", "p/b.npz"]
    touch(*files)
    Path("p/dataset.json").write_text('{"labels": {"background": 0, "liver": 1}, "file_ending": ".nii.gz"}')
    cases = found(*files)
    assert {name: case.labels.name for name, case in cases.items()} == {"a": "a.nii.gz", "b": "b.nii.gz"}
    assert list(found("p/a.nii.gz")) == ["a"]


def test_nnunets_model_folder_points_to_its_validation_folders(touch):
    touch(*(f"m/fold_{k}/{name}" for k in "01" for name in ("progress.png", f"validation/{k}.npz")))
    with pytest.raises(InputError, match=r"'m/fold_\*/validation'"):
        found("m")


def test_an_image_beside_its_mask_is_not_taken_for_truth(touch):
    touch("out/a.npy", "data/a.tif", "data/a_mask.tif")
    with pytest.raises(InputError, match=r"'data/\*_mask.tif'"):
        found("out", truth="data")
    case = found("out", truth="data/*_mask.tif", images="data")["a"]
    assert (case.truth.name, case.image.name) == ("a_mask.tif", "a.tif")


def test_another_cases_mask_is_no_rival(touch):
    touch("out/a.npy", "out/a_label.npy", "truth/a.png", "truth/a_label.png")
    assert [case.truth.name for case in found("out", truth="truth").values()] == ["a.png", "a_label.png"]


def test_ilastiks_masks_are_found_beside_its_images(touch):
    touch("out/a.tif", "out/a_Probabilities.h5", "out/a_Simple Segmentation.h5")
    case = found("out", labels="{source}", images="{source}")["a_Probabilities"]
    assert (case.labels.name, case.image.name) == ("a_Simple Segmentation.h5", "a.tif")


def test_a_path_that_the_shell_cut_at_a_space(touch):
    touch("My Plate/a.npy")
    with refused("My: no such file.*in quotes"):
        found("My", "Plate")
    with refused("M: no such file.*Check the path"):
        found("M")
