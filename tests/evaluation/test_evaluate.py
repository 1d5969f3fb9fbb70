import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from dubio.errors import DubioWarning
from dubio.evaluation.entries import named_shifts
from dubio.table.files import write_table
from tests.monitor.tables import table
from tests.refusals import refused
from tests.report.chromium import PROGRAM, chromium

# A small random reference can hold a case that passes for a stray.
pytestmark = pytest.mark.filterwarnings("ignore:.*not seem to belong")

SCORES = ["bca", "mor", "eds"]
HOSTILE = "</script><b>x"


def split(size, seed, **shifts):
    return table(size, seed, scores=SCORES, dice=True, **shifts)


REFERENCE, TEST, EDGES = split(30, 0), split(40, 1), split(25, 2, eds=-5)

SUITE = """
scores = "bca,mor,eds"

[datasets.first]
reference = "reference.csv"
test = "test.csv"
ood = { edges = "edges.csv", "</script><b>x" = "doubt.csv" }
gradual.blur = ["test.csv", "level_1.csv", "level_2.csv"]

[datasets.second]
table = "whole.csv"
scores = ["bca", "eds"]
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    # bca rises at both steps, mor at the first only, and eds never. Level 2 lacks a case and is reversed.
    first = TEST.assign(bca=TEST["bca"] + 0.1, mor=TEST["mor"] + 0.1)
    second = TEST.assign(bca=TEST["bca"] + 0.2)[:0:-1]
    whole = pd.concat(
        [REFERENCE.assign(split="reference"), TEST.assign(split="test"), EDGES.assign(split="far")]
    )
    files = {"reference": REFERENCE, "test": TEST, "edges": EDGES, "level_1": first, "level_2": second}
    for name, frame in (
        files | {"whole": whole, "doubt": split(20, 3, bca=2).assign(case=lambda t: HOSTILE + t["case"])}
    ).items():
        write_table(frame, folder / f"{name}.csv")
    (folder / "suite.toml").write_text(SUITE)
    return folder


@pytest.fixture(scope="module")
def tables(suite):
    return dubio.evaluate(suite / "suite.toml", output=suite / "out")


def test_metrics_are_those_of_the_public_functions(tables):
    both = pd.concat([TEST, EDGES])
    checked = dubio.Monitor.fit(REFERENCE).check(both)
    mixture = dubio.Monitor.fit(REFERENCE, method="gmm", scores="mor,eds").check(both)["novelty"]
    metrics = tables["metrics"].set_index(["dataset", "shift", "method"]).sort_index()
    for method, values in {
        "eds": both["eds"],
        "gmm_spa": mixture,
        **checked[["novelty", "priority"]],
    }.items():
        row = metrics.loc["first", "edges", method]
        assert row["auroc"] == pytest.approx(dubio.auroc(values, np.arange(65) >= 40))
        assert row["eaurc"] == pytest.approx(dubio.eaurc(values, 1 - both["dice"]))
    alone = metrics.loc["first", "none", "bca"]
    assert np.isnan(alone["auroc"])
    assert alone["eaurc"] == pytest.approx(dubio.eaurc(TEST["bca"], 1 - TEST["dice"]))


def test_the_bootstrap_has_the_known_spread_of_a_useless_score(tables):
    row = tables["metrics"].query("dataset == 'first' and shift == 'edges' and method == 'mor'").iloc[0]
    assert row["auroc_std"] == pytest.approx(np.sqrt(66 / (12 * 40 * 25)), rel=0.2)
    assert row["auroc_low"] < row["auroc"] < row["auroc_high"]


def test_only_methods_in_every_setting_are_ranked(tables):
    ranks = tables["ranks"].query("metric == 'auroc'")
    assert set(ranks["settings"]) == {3}
    assert "mor" not in set(ranks["method"])
    assert ranks["mean_rank"].mean() == pytest.approx((len(ranks) + 1) / 2)


def test_ablations_and_shapley_values_find_the_score_that_moved(tables):
    for monitor in ("novelty", "gmm_all"):
        where = f"dataset == 'first' and monitor == '{monitor}'"
        aurocs = (
            tables["ablations"]
            .query(f"{where} and shift == 'edges'")
            .set_index(["ablation", "score"])["auroc"]
        )
        assert (aurocs["without"].idxmin(), aurocs["alone"].idxmax()) == ("eds", "eds")
        scalings = tables["scalings"].query(f"{where} and shift == 'edges'").set_index("scaling")["auroc"]
        assert list(scalings.index) == ["standard", "none", "quantile", "beta"]
        assert scalings["standard"] == aurocs["all", ""]
        shapley = tables["shapley"].query(f"{where} and split == 'edges'").set_index("score")
        assert shapley["mean_absolute"].idxmax() == "eds"


def test_a_gradual_shift_follows_each_case(tables):
    gradual = tables["gradual"].set_index("method")
    assert list(gradual.loc[SCORES, "rising"]) == [1, 0.5, 0]
    assert set(gradual["cases"]) == {39}


def test_histograms_and_their_fits_are_densities(tables):
    bins = tables["histograms"].query("dataset == 'first' and score == 'eds'")
    areas = (bins["density"] * (bins["right"] - bins["left"])).groupby(bins["series"]).sum()
    assert set(areas.index) == {"reference", "test", "edges", HOSTILE, "gmm_alone", "gmm_all"}
    np.testing.assert_allclose(areas, 1, atol=0.06)


def test_each_table_is_written(tables, suite):
    assert {path.stem for path in (suite / "out").glob("*.csv")} == set(tables)
    np.testing.assert_allclose(pd.read_csv(suite / "out/metrics.csv")["eaurc"], tables["metrics"]["eaurc"])


@pytest.mark.skipif(PROGRAM is None, reason="no Chromium")
def test_the_page_works_offline_and_keeps_text_as_text(tables, suite):
    with chromium() as browser:
        page = browser.new_page()
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((suite / "out/evaluation.html").as_uri())
        assert page.locator("b").count() == 0
        assert f"first · {HOSTILE}" in page.locator("table").first.inner_text()
        assert [page.input_value(f"#scatter-{axis}") for axis in "xy"] == ["mor", "eds"]
        assert page.locator("#scatter circle").count() == 115
        page.select_option("#scatter-x", "novelty")
        assert page.locator("#scatter circle").count() == 115 + 95
    assert (problems, len(requests)) == ([], 1)


def test_row_order_does_not_matter_and_own_scores_need_no_truth():
    splits = {
        name: table(20, seed, scores=["mine"], mine=9 * seed // 2 - 100)
        for seed, name in enumerate(["reference", "test", "ood"])
    }
    tables = dubio.evaluate(**splits)
    assert not {"risk_coverage", "gradual", "invalid"} & set(tables)
    assert list(tables["metrics"]["method"]) == ["novelty", "priority", "gmm_all", "mine"]
    for name, other in dubio.evaluate(**{name: frame[::-1] for name, frame in splits.items()}).items():
        assert_frame_equal(other, tables[name])


def test_the_command_with_truth_only_a_bad_case_and_an_earlier_run(cli, suite, tables, tmp_path):
    out = shutil.copytree(suite / "out", tmp_path / "out")
    write_table(TEST.assign(status=["invalid"] + ["ok"] * 39, note="cut short"), tmp_path / "test.csv")
    splits = ["--reference", suite / "reference.csv", "--test", tmp_path / "test.csv"]
    outcome = cli("evaluate", *splits, "--scores", "bca", "-o", out)
    assert outcome.code == 3
    assert "case_1_000: cut short" in outcome.err
    assert outcome.out.startswith("Best at putting the worst predictions first")
    assert set(pd.read_csv(out / "metrics.csv")["cases"]) == {39}
    assert not (out / "roc.csv").exists()


def test_flattering_or_partial_inputs_are_pointed_out():
    reference, gappy = REFERENCE[["case", "bca"]], TEST[["case", "bca"]].assign(dice=TEST["dice"][:30])
    with pytest.warns(DubioWarning, match="30 test cases are also in the reference"):
        dubio.evaluate(reference=reference, test=reference, ood=gappy.drop(columns="dice"))
    with pytest.warns(DubioWarning, match="10 of 40 cases have no Dice"):
        assert dubio.evaluate(reference=reference, test=gappy, ood=EDGES)["metrics"]["eaurc"].isna().all()


def test_shifts_are_named_by_what_sets_their_paths_apart():
    test = ["liver/test/predictions"]
    assert list(named_shifts(["liver/mri/predictions", "liver/noisy.csv"], test, False)) == ["mri", "noisy"]
    assert list(named_shifts(["a/mri", "b/mri"], test, False)) == ["a", "b"]
    assert list(named_shifts([TEST, EDGES], test, False)) == ["ood_1", "ood_2"]
    assert named_shifts(["mri/fold_0", "mri/fold_1"], ["ct/fold_0"], True) == {
        "mri": ["mri/fold_0", "mri/fold_1"]
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"test": None}, "both --reference and --test"),
        ({"suite": "suite.toml"}, "not both"),
        ({"test": TEST.drop(columns="dice")}, "nothing to evaluate against"),
        ({"ood": {"test": EDGES}}, "cannot be named test"),
        ({"ood": {"mri": EDGES.drop(columns="mor")}}, "mri: The table lacks the scores mor"),
        ({"ood": EDGES.assign(measure="msp")}, "measure is msp here"),
        ({"ood": EDGES.assign(status="invalid")}, "has no valid case"),
        ({"test": TEST.assign(dice_average="macro"), "ood": EDGES.assign(dice_average="micro")}, "mix micro"),
    ],
)
def test_refusals(arguments, message):
    with refused(message):
        dubio.evaluate(**{"reference": REFERENCE.assign(measure="entropy"), "test": TEST} | arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[datasets.a]\nrefrence = 'x'", "refrence is not a known key. Did you mean 'reference'?"),
        ("[dataset.a]", "Did you mean 'datasets'?"),
        ("zzz = 1", "zzz is not a known key. Choose from:"),
        ("test = 'x'", "test belongs to a data set"),
        ("", "names no data sets"),
        ("[[datasets]]", "datasets must be a table"),
        ("a = ", "is not TOML"),
        ("[datasets.a]\nreference = 'x'", "has no test"),
        ("[datasets.a]\nreference = 'x'\ntest = 3", "test is 3. Give a path in quotes"),
        ("[datasets.a]\nreference = ''", "reference is ''. Give a path in quotes"),
        ("[datasets.a]\nreference = []", "reference is []. Give a path in quotes"),
        ("[datasets.a]\nood = ['a', 3]", "ood is ['a', 3]. Give a path in quotes"),
        ("[datasets.a]\nood.mri = 3", "ood is 3. Give a path in quotes"),
        ("[datasets.a]\nensemble = 'no'", "ensemble must be true or false"),
        ("[datasets.a]\ndice = 'mean'", "choose one of macro, micro"),
        ("[datasets.a]\ngradual.blur = ['x']", "two or more levels"),
        ("[datasets.a]\ntable = 'x'\ntest = 'y'", "both table and test"),
        ("[datasets.a]\ntable = 'test.csv'", "has no column split"),
        ("[datasets.a]\nreference = 'gone'\ntest = 'test.csv'", "gone: no such file or folder"),
        (
            "[datasets.a]\ntable = 'whole.csv'\ngradual = ['test.csv', 'edges.csv']",
            "no case is in every level",
        ),
    ],
)
def test_mistakes_in_a_suite_are_named(text, message, suite, cli, tmp_path):
    (suite / "wrong.toml").write_text(text)
    outcome = cli("evaluate", suite / "wrong.toml", "-o", tmp_path / "out")
    assert outcome.code == 2
    assert message in outcome.err


def test_an_input_is_never_replaced(tmp_path, suite):
    cases = Path(shutil.copy(suite / "test.csv", tmp_path / "cases.csv"))
    with pytest.raises(dubio.InputError, match="is also an input"):
        dubio.evaluate(reference=REFERENCE, test=cases, output=tmp_path)
