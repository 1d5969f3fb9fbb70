"""Evaluation with shape, image and embedding evidence, held against `review` and scikit-learn's AUROC."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import dubio
from dubio.errors import DubioWarning
from dubio.evaluation.findings import findings, kind_findings, left_out_findings
from dubio.table.files import write_table
from tests.refusals import refused

pytestmark = pytest.mark.filterwarnings("ignore:.*not seem to belong")

SPLITS = {"reference": {}, "test": {}, "noisy": {"noise": 40}, "twin": {}}
IMAGES = "{source}/../images"
#: Few scores keep the ablations quick.
QUICK = {"scores": "mor,bca", "evidence": "map,shape,image"}
KINDS = ["novelty_map", "novelty_shape", "novelty_image"]


def write_split(folder, seed, noise=4):
    """Discs. The noise is in the images only, so no other kind of evidence can see it."""
    rng = np.random.default_rng(seed)
    for number in range(24):
        y, x = np.indices((40, 40)) - rng.uniform(17, 23, (2, 1, 1))
        depth = rng.uniform(8, 12) - np.hypot(y, x * rng.uniform(0.8, 1.2))
        logit = depth * rng.uniform(0.8, 1.6) + 3 * ndimage.gaussian_filter(rng.normal(size=depth.shape), 2)
        arrays = {
            "predictions": 255 / (1 + np.exp(-logit)),
            "masks": logit > 0,
            "truth": depth > rng.uniform(-1, 1),
            "images": np.clip(80 + 80 * (depth > 0) + rng.normal(0, noise, depth.shape), 0, 255),
        }
        for name, array in arrays.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array.astype(np.uint8)).save(folder / name / f"{folder.name}_{number:02}.png")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discs")
    for seed, (name, changes) in enumerate(SPLITS.items()):
        write_split(folder / name, seed, **changes)
    return folder


@pytest.fixture(scope="module")
def scored(files):
    return {
        name: dubio.score(files / name / "predictions", images=IMAGES, truth="{source}/../truth", **QUICK)
        for name in SPLITS
    }


@pytest.fixture(scope="module")
def tables(scored):
    return evaluate(scored, "noisy")


def evaluate(splits, shift, **options):
    return dubio.evaluate(
        reference=splits["reference"], test=splits["test"], ood={shift: splits[shift]}, **options
    )


def without(table, *starts):
    return table.drop(columns=[name for name in table if name.startswith(starts)])


def auroc(test, shifted):
    return roc_auc_score([0] * len(test) + [1] * len(shifted), [*test, *shifted])


def assert_as_reviewed(tables, sources, splits, **options):
    for split in splits:
        reviewed = dubio.review(sources[split], reference=sources["reference"], **options).set_index("case")
        cases = tables["cases"].query("split == @split").set_index("case")
        for method in ("novelty", "priority"):
            np.testing.assert_allclose(cases[method], reviewed.loc[cases.index, method], rtol=1e-9)
        assert tables["flags"].set_index("split")["flagged"][split] == reviewed["flagged"].mean()


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        (QUICK | {"groups": {f"reference_{number:02}": number // 2 for number in range(24)}}, KINDS),
        ({"evidence": "shape,image", "seed": 3}, KINDS[1:]),
        ({"scores": "mor,bca"}, []),
    ],
)
def test_files_are_judged_as_in_a_review(files, options, kinds):
    sources = {name: files / name / "predictions" for name in SPLITS}
    tables = evaluate(sources, "noisy", images=IMAGES, **options)
    assert_as_reviewed(tables, sources, ["test", "noisy"], images=IMAGES, **options)
    assert [name for name in tables["cases"] if name.startswith("novelty_")] == kinds


def test_a_reference_table_decides_which_scores_files_get(files):
    sources = {name: files / name / "predictions" for name in SPLITS}
    sources["reference"] = dubio.score(sources["reference"], scores="plm_7,bca", evidence="map,shape")
    assert_as_reviewed(evaluate(sources, "noisy"), sources, ["test"])


def test_a_suite_and_the_flags_take_evidence_and_an_encoder(files, cli, tmp_path):
    timm, encoder = pytest.importorskip("timm"), tmp_path / "encoder"
    arguments = {"channels": (8, 8, 16, 16), "stem_width": 8}
    model = timm.create_model("resnet10t", **arguments)
    timm.models._hub.save_for_hf(model, encoder, model_args=arguments, safe_serialization=True)
    sources = {name: files / name / "predictions" for name in SPLITS}
    (tmp_path / "suite.toml").write_text(
        f"encoder = 'encoder'\nevidence = ['shape', 'embedding']\n[datasets.discs]\n"
        f"reference = '{sources['reference']}'\ntest = '{sources['test']}'\nood = '{sources['noisy']}'"
    )
    assert cli("evaluate", tmp_path / "suite.toml", "--images", IMAGES, "-o", tmp_path / "out").code == 0
    tables = {name: pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("cases", "flags")}
    assert list(tables["cases"])[4:] == ["novelty", "priority", "novelty_shape", "novelty_embedding"]
    assert_as_reviewed(tables, sources, ["noisy"], images=IMAGES, encoder=encoder, evidence="shape,embedding")


def test_each_kind_is_a_method_with_its_own_flags(scored, tables):
    assert_as_reviewed(tables, scored, ["test", "noisy"])
    monitor = dubio.Monitor.fit(scored["reference"])
    metrics = tables["metrics"].query("shift == 'noisy'").set_index("method")
    flags = tables["flags"].set_index("split")
    for kind in ("map", "shape", "image"):
        others = [f"{other}." for other in ("shape", "image") if other != kind]
        others += [] if kind == "map" else ["mor", "bca"]
        test, noisy = (monitor.check(without(scored[name], *others)) for name in ("test", "noisy"))
        assert metrics["auroc"][f"novelty_{kind}"] == pytest.approx(auroc(test["novelty"], noisy["novelty"]))
        assert flags[f"flagged_{kind}"]["noisy"] == noisy["flagged"].mean()
    for name in ("ranks", "roc", "risk_coverage"):
        assert set(KINDS) <= set(tables[name]["method"])
    [finding] = kind_findings(tables)
    assert finding.startswith("noisy is seen best by image evidence (AUROC 1.000, 100% flagged)")


def test_other_kinds_leave_the_maps_tables_as_they_are(scored, tables):
    plain = evaluate({name: without(table, "shape.", "image.") for name, table in scored.items()}, "noisy")
    for name in ("ablations", "scalings", "histograms"):
        pd.testing.assert_frame_equal(tables[name], plain[name])
    of_map = ["gmm_all", "gmm_int", "gmm_spa", "mor", "bca"]
    pd.testing.assert_frame_equal(tables["cases"][of_map], plain["cases"][of_map])
    assert set(tables["metrics"]["method"]) == {"novelty", "priority", *KINDS, *of_map}


def test_the_explanation_is_summed_by_kind(scored, tables):
    monitor = dubio.Monitor.fit(scored["reference"])
    means = tables["shapley"].query("monitor == 'novelty' and split == 'noisy'").set_index("score")["mean"]
    assert set(means.index) == {"mor", "bca", "shape", "image"}
    assert means.idxmax() == "image"
    assert means.sum() == pytest.approx(monitor.check(scored["noisy"])["novelty"].mean() - monitor.baseline)


@pytest.mark.parametrize("lacking", [24, 1])
def test_lacking_images_is_no_shift(scored, lacking, tmp_path):
    twin = scored["test"].copy()
    twin.loc[: lacking - 1, twin.columns.str.startswith("image.")] = np.nan
    ood = {"twin": twin, "noisy": scored["noisy"]}
    with pytest.warns(DubioWarning, match="twin: not every case has image evidence"):
        tables = dubio.evaluate(reference=scored["reference"], test=scored["test"], ood=ood, output=tmp_path)
    metrics = tables["metrics"].set_index("shift")
    np.testing.assert_allclose(metrics.loc["twin", "auroc"], 0.5, atol=0.01)
    assert "novelty_image" not in set(metrics.loc["twin", "method"])
    assert "novelty_image" in set(metrics.loc["noisy", "method"])
    assert set(metrics.loc["twin", "judged_on"]) == {"map shape"}
    [finding] = left_out_findings(tables)
    assert finding == "Compared without image evidence, which not every case has: twin."
    assert finding in (tmp_path / "evaluation.html").read_text()
    assert tables["cases"].query("split == 'twin'")["novelty_image"].isna().sum() == lacking


@pytest.mark.parametrize("split", ["test", "noisy"])
def test_masks_against_probabilities_are_compared_on_the_rest(scored, split, tmp_path):
    splits = scored | {split: without(scored[split], "mor", "bca")}
    with pytest.warns(DubioWarning, match="not every case has map evidence"):
        tables = evaluate(splits, "noisy", output=tmp_path)
    methods = tables["metrics"].query("shift == 'noisy'")["method"]
    assert list(methods) == ["novelty", "priority", *KINDS[1:]]
    assert "ablations" not in tables


def test_a_gradual_shift_is_followed_on_what_every_level_has(scored, tmp_path):
    for name, table in (scored | {"bare": without(scored["test"], "image.")}).items():
        write_table(table, tmp_path / f"{name}.csv")
    (tmp_path / "suite.toml").write_text(
        "[datasets.a]\nreference = 'reference.csv'\ntest = 'test.csv'\ngradual = ['bare.csv', 'test.csv']"
    )
    with pytest.warns(DubioWarning, match="level 1: not every case has image"):
        assert set(dubio.evaluate(tmp_path / "suite.toml")["gradual"]["rising"]) == {0}


def test_splits_with_no_kind_in_common_are_refused(scored):
    splits = {
        "test": without(scored["test"], "shape.", "image."),
        "noisy": without(scored["noisy"], "mor", "bca"),
    }
    with refused("No kind of evidence is common to all cases of test, noisy"):
        evaluate(scored | splits, "noisy")


@pytest.mark.parametrize(
    ("namesake", "said"), [("test", "splits go without"), ("reference", "reference goes")]
)
def test_one_folder_of_images_is_not_given_to_different_cases(files, namesake, said, tmp_path):
    for name in ("reference", "test"):
        shutil.copytree(files / name / "images", tmp_path / "images", dirs_exist_ok=True)
    (tmp_path / "other").mkdir()
    for file in (files / "twin/predictions").iterdir():
        shutil.copy(file, tmp_path / "other" / file.name.replace("twin", namesake))
    sources = {name: files / name / "predictions" for name in SPLITS} | {"twin": tmp_path / "other"}
    sources["reference"] = shutil.copytree(sources["reference"], tmp_path / "reference")
    with pytest.warns(DubioWarning) as caught:
        tables = evaluate(sources, "twin", images=tmp_path / "images")
    assert sum(said in str(each.message) for each in caught) == 1
    assert set(tables["metrics"]["judged_on"]) == {"map shape"}


def test_what_the_monitor_says_is_said_once(scored, caplog):
    splits = {name: table.assign(stored_as="float32") for name, table in scored.items()}
    splits["reference"] = without(scored["reference"], "image.")
    with caplog.at_level(logging.INFO, "dubio"), pytest.warns(DubioWarning) as caught:
        evaluate(splits, "noisy")
    assert caplog.messages == [
        "data, test, noisy: The monitor has no image evidence, so the cases' is not used."
    ]
    [warning] = [str(each.message) for each in caught if "stored as" in str(each.message)]
    assert warning.startswith("data, test, noisy: The predictions of 24 cases are stored as float")


def test_masks_alone(files, tmp_path):
    sources = {name: files / name / "masks" for name in SPLITS}
    options = {"truth": "{source}/../truth", "kind": "masks"}
    tables = evaluate(sources, "twin", output=tmp_path, **options)
    assert_as_reviewed(tables, sources, ["test", "twin"], **options)
    assert set(tables["metrics"]["method"]) == {"novelty", "priority"}
    assert not {"ablations", "scalings", "histograms"} & set(tables)
    page = (tmp_path / "evaluation.html").read_text()
    assert "gmm_all" not in page and "no uncertainty map" in page

    cases = tables["cases"].query("split != 'reference'")
    settings = [1 - cases.query("split == 'test'")["dice"], 1 - cases["dice"]]
    chance = np.mean([dubio.eaurc(np.zeros(len(risk)), risk) for risk in settings])
    assert findings(tables)[1].endswith(f"A random order has {chance:.4f}.")
