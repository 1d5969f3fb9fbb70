import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from dubio import InputError, Monitor
from dubio.errors import DubioWarning
from dubio.monitor.ranking import rank_without_reference
from dubio.table.files import write_table
from tests.monitor.tables import SCORES, table

RECIPES = [{}, {"scaling": "quantile"}, {"method": "gmm"}, {"method": "gmm", "scaling": "beta"}]
every_recipe = pytest.mark.parametrize("options", RECIPES, ids=str)


@pytest.fixture(scope="module")
def monitor():
    return Monitor.fit(table(60))


def as_dubio_writes(frame, **settings):
    settings = {"measure": "entropy", "classes": 2, "background": 0, "ignore": "none"} | settings
    scores = list(frame.columns[1:])
    return frame.assign(status="ok", note="", **settings)[["case", "status", "note", *scores, *settings]]


@pytest.mark.parametrize("shift", [8, -8])
def test_a_shift_in_either_direction_is_flagged_and_comes_first(monitor, shift):
    checked = monitor.check(pd.concat([table(50, 1), table(20, 2, bca=shift, qfr=shift)]))
    assert list(checked)[:6] == ["case", "priority", "novelty", "p_value", "flagged", "reason"]
    assert checked["flagged"][50:].all()
    assert checked["flagged"][:50].sum() <= 5
    assert dubio.auroc(checked["priority"], np.arange(70) >= 50) > 0.95


def test_among_ordinary_cases_priority_follows_doubt_and_novelty_does_not(monitor):
    new = table(300, 1, dice=True)
    checked = monitor.check(new)
    by_priority, by_novelty = (
        dubio.eaurc(checked[name], 1 - new["dice"]) for name in ("priority", "novelty")
    )
    assert by_priority < by_novelty / 2


@every_recipe
def test_results_depend_on_neither_the_batch_nor_the_order_of_rows(options):
    reference, new = table(30, dice=True), pd.concat([table(6, 1), table(3, 2, eds=6)], ignore_index=True)
    monitor = Monitor.fit(reference, **options)
    whole = monitor.check(new)
    assert_frame_equal(pd.concat(monitor.check(new[i : i + 1]) for i in range(9)), whole, check_exact=True)
    shuffled = Monitor.fit(reference.sample(frac=1, random_state=0), **options)
    assert_frame_equal(shuffled.check(new.iloc[::-1, ::-1])[::-1], whole, check_exact=True)


@every_recipe
def test_constant_columns_and_duplicate_rows_just_work(options):
    constants = {"ata_0.7": 0.0, "foreground": 1.0}
    monitor = Monitor.fit(pd.concat([table(20)] * 2).assign(**constants), **options)
    checked = monitor.check(table(200, 1).assign(**constants))
    assert np.isfinite(checked[["priority", "novelty"]]).all(axis=None)
    assert checked["flagged"].mean() < 0.2


def test_a_change_in_a_constant_score_counts_unless_it_is_slight():
    monitor = Monitor.fit(table(40).assign(foreground=1.0))
    typical = table(2).assign(**dict.fromkeys(SCORES, 0.4), foreground=[0.9999, 0.5])
    assert list(monitor.check(typical)["flagged"]) == [False, True]


@pytest.mark.parametrize("method", ["default", "gmm"])
def test_a_reference_of_identical_rows_flags_only_other_rows(method):
    reference = pd.concat([table(1)] * 25)
    checked = Monitor.fit(reference, method=method).check(pd.concat([table(1), table(1, 1)]))
    assert list(checked["flagged"]) == [False, True]


@pytest.mark.parametrize("factor", [1e-20, 1e12])
def test_the_unit_of_an_own_score_does_not_matter(factor):
    def novelty(scale):
        reference, new = (table(30, seed, scores=["a", "b"]) for seed in (0, 1))
        return Monitor.fit(reference.assign(a=reference["a"] * scale)).check(new.assign(a=new["a"] * scale))

    np.testing.assert_allclose(novelty(factor)["novelty"], novelty(1)["novelty"])


def test_invalid_rows_are_left_out_of_the_fit_and_are_never_flagged(monitor):
    broken = as_dubio_writes(table(3, 5, avg=50)).assign(status="invalid", note="cut short", classes=None)
    fitted = Monitor.fit(pd.concat([broken, as_dubio_writes(table(60))]))
    new = pd.concat([broken[:1], as_dubio_writes(table(3, 1).assign(mor=[np.nan, np.inf, 0.4]))])
    checked = fitted.check(new)
    assert list(checked["reason"][:3]) == ["cut short", *["no usable value for mor"] * 2]
    assert checked[["priority", "novelty", "p_value"]][:3].isna().all(axis=None)
    assert not checked["flagged"].any()
    assert checked["novelty"].iloc[3] == monitor.check(new[3:])["novelty"].iloc[0]
    assert list(fitted.explain(new).isna().all(axis=1)) == [True, True, True, False]


@pytest.mark.parametrize("method", ["default", "gmm"])
def test_tables_with_no_valid_rows(method):
    monitor = Monitor.fit(table(20, dice=True), method=method)
    assert monitor.check(table(5)[:0]).shape == (0, monitor.check(table(5)).shape[1])
    checked = monitor.check(pd.DataFrame({"case": ["a"], "status": ["invalid"], "note": ["empty file"]}))
    assert (checked["reason"][0], monitor.drift(checked).drifted) == ("empty file", False)


def test_reference_rows_with_gaps_are_left_out_with_a_warning():
    reference = table(25)
    reference.loc[3, "qfr"] = np.nan
    with pytest.warns(DubioWarning, match="case_0_003 has no usable value for qfr"):
        assert Monitor.fit(reference).size == 24


def test_own_and_epistemic_scores_are_used_but_stray_numbers_are_not():
    written = as_dubio_writes(table(30, scores=["avg", "mine", "epistemic_avg"]))
    assert Monitor.fit(written).scores == ("avg", "mine", "epistemic_avg")
    with pytest.warns(DubioWarning, match="not known to be scores: age"):
        assert "age" not in Monitor.fit(written.assign(age=range(30), dice=0.9)).scores
    assert Monitor.fit(written.assign(age=range(30)), scores="avg, age").scores == ("avg", "age")


def test_a_table_of_own_scores_only_is_used_whole_and_says_so(caplog):
    own = table(30, scores=["energy", "distance"]).reset_index().assign(site="a")
    with caplog.at_level(logging.INFO, "dubio"):
        monitor = Monitor.fit(own)
    assert "taken as scores: energy, distance." in caplog.text
    checked = monitor.check(table(5, 1, scores=["energy", "distance"], energy=9))
    assert checked["priority"].rank().equals(checked["novelty"].rank())
    assert checked["reason"].str.startswith("energy is far higher").all()


def test_a_preset_does_without_the_scores_that_need_labels():
    maps = np.random.default_rng(0).random((20, 8, 8))
    rows = pd.DataFrame([dubio.aggregate(each) for each in maps])
    monitor = Monitor.fit(rows, scores="paper")
    assert len(monitor.scores) == 13
    assert list(monitor.check(rows[:2])["case"]) == ["0", "1"]


def test_truth_changes_no_flag_and_that_of_new_cases_changes_nothing(monitor):
    with_truth, new = Monitor.fit(table(60, dice=True)), table(20, 1, dice=True)
    same = ["novelty", "p_value", "flagged"]
    assert_frame_equal(with_truth.check(new)[same], monitor.check(new)[same])
    assert_frame_equal(with_truth.check(new), with_truth.check(new.assign(dice=0.0)))


@pytest.mark.parametrize(
    "change", [{"measure": "msp"}, {"classes": 3}, {"ignore": 255}, {"background": None}]
)
def test_scores_made_another_way_are_refused(change):
    reference, other = as_dubio_writes(table(20)), as_dubio_writes(table(5, 1), **change)
    with pytest.raises(InputError, match=f"{next(iter(change))} is .* here and .* in the reference"):
        Monitor.fit(reference).check(other)
    with pytest.raises(InputError, match="mixes scores"):
        Monitor.fit(pd.concat([reference, other]))


def test_settings_survive_a_file_and_a_spreadsheet(tmp_path):
    write_table(as_dubio_writes(table(20)), tmp_path / "reference.csv")
    monitor = Monitor.fit(tmp_path / "reference.csv")
    retyped = as_dubio_writes(table(5, 1), classes=2.0, background="0", ignore=np.nan)
    assert_frame_equal(monitor.check(retyped), monitor.check(table(5, 1)))


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (table(3), {}, "has 3 cases, and a monitor needs at least 10"),
        (table(20)[["case"]], {}, "no score columns"),
        (table(20).to_numpy(), {}, "Expected a score table"),
        (table(20).assign(avg="high"), {}, "column avg holds something that is not a number"),
        (table(20).assign(dice=87.0), {}, "not as a percentage"),
        (table(20)[["avg", "avg"]], {}, "more than one column named avg"),
        (table(20, dice=True), {"scores": "avg,dice"}, "dice is not a score"),
        (table(20), {"scores": "spatial"}, "lacks the scores ent"),
        (table(20), {"scores": 3}, "3 is no score"),
        (table(20), {"method": "pca"}, "default, gmm"),
        (table(20), {"scaling": "log"}, "standard, none, quantile, beta"),
        (table(20), {"seed": -1}, "seed"),
        (table(20, avg=50), {"scaling": "beta"}, r"needs scores in \[0, 1\], but avg"),
    ],
)
def test_refusals_name_the_cause(reference, options, message):
    with pytest.raises(InputError, match=message):
        Monitor.fit(reference, **options)


@pytest.mark.parametrize("alpha", [0, 1, 5, -0.1, float("nan"), "0.05"])
def test_alpha_is_a_rate(monitor, alpha):
    with pytest.raises(InputError, match="between 0 and 1"):
        monitor.check(table(2), alpha=alpha)


def test_reference_range(monitor):
    expected = np.quantile(table(60)["mor"], [0, 0.05, 0.5, 0.95, 1])
    np.testing.assert_allclose(
        monitor.reference_range.loc["mor", ["min", "low", "median", "high", "max"]], expected
    )


def test_without_a_reference_doubt_alone_ranks():
    cases = pd.DataFrame(
        {"case": list("abc"), "avg": [0.9, 0, 0], "bca": [0.1, 0.4, np.nan], "qfr": [0.3, 0.2, 1]}
    )
    ranked = rank_without_reference(cases).cases
    np.testing.assert_allclose(ranked["priority"], [0.2, 0.3, np.nan])
    assert ranked["reason"][1] == "mean uncertainty of the predicted classes is 0.4"
    assert not ranked["flagged"].any()
    reasons = rank_without_reference(cases[:2].assign(soft_dice_loss=[0.28, 1], foreground=[0.1, 0])).cases[
        "reason"
    ]
    assert list(reasons) == ["the model expects a Dice of about 0.72", "no foreground was predicted"]
    assert list(rank_without_reference(cases[["case", "avg"]]).cases["priority"]) == [0.9, 0, 0]


def test_the_default_loads_no_heavy_library(tmp_path):
    table(20, dice=True).to_csv(tmp_path / "t.csv", index=False)
    code = (
        "import sys, dubio; dubio.Monitor.fit('t.csv').save('m.json'); m = dubio.Monitor.load('m.json');"
        "m.drift(m.check('t.csv')); print({'sklearn', 'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == "set()"


def test_a_classifiers_class_and_probabilities_are_no_scores():
    predicted = table(20, scores=["predictive", "epistemic", "cat", "dog"]).assign(
        prediction=7, aleatoric=np.nan
    )
    assert Monitor.fit(predicted).scores == ("predictive", "epistemic")
    assert rank_without_reference(predicted[:19]).cases["priority"].equals(predicted["predictive"][:19])
