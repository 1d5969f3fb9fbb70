import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss, roc_auc_score

import dubio
from dubio.errors import DubioWarning
from dubio.evaluation.answer import answer
from dubio.report.evaluation import evaluation_page
from dubio.table.classifier import embedding_columns, probabilities_of
from dubio.table.classifier_rows import classifier_table
from dubio.table.files import write_table
from tests.classifiers.made_up import NAMES, outputs, predicted, saved, table
from tests.monitor import tables as of_segmenters
from tests.refusals import refused

SCORES = ["max_softmax_loss", "margin_loss", "entropy", "energy"]
DISTANCES = ["neighbour_distance", "class_distance"]
METHODS = ["novelty", "priority", *SCORES, *DISTANCES]
HOSTILE = "</script><b>x"

# Every set has the same case names, as sets numbered by row do.
REFERENCE, TEST, AGAIN = table(120), table(150, seed=1), table(80, seed=2)
OTHER = table(60, seed=3, unfamiliar=True)


def row_of(tables, name, **where):
    rows = tables[name]
    (place,) = np.flatnonzero((rows[list(where)] == pd.Series(where)).all(axis=1))
    return rows.iloc[place]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("evaluation")


@pytest.fixture(scope="module")
def tables(folder):
    ood = {"other": OTHER, HOSTILE: AGAIN}
    return dubio.evaluate(reference=REFERENCE, test=TEST.assign(site="north"), ood=ood, output=folder)


def test_the_methods_are_those_of_a_review(tables):
    reviewed = dubio.review(TEST, reference=REFERENCE).sort_values("case")
    cases = tables["cases"]
    described = ["dataset", "split", "case", "prediction", "label", "correct"]
    assert list(cases) == [*described, *METHODS, "kept_columns", "site"]
    assert cases.loc[cases["split"] == "test", METHODS].to_numpy() == pytest.approx(
        reviewed[METHODS].to_numpy()
    )
    assert row_of(tables, "flags", split="test")["flagged"] == reviewed["flagged"].mean()


def test_aurocs_are_those_of_scikit_learn(tables):
    cases = tables["cases"]
    for method in METHODS:
        both = cases[cases["split"].isin(["test", "other"])]
        found = row_of(tables, "metrics", shift="other", method=method)
        assert found["auroc"] == pytest.approx(roc_auc_score(both["split"] == "other", both[method]))
        assert found[["error_auroc", "aurc"]].isna().all()
        for shift, splits in ("none", ["test"]), (HOSTILE, ["test", HOSTILE]):
            some = cases[cases["split"].isin(splits)]
            wrong = 1 - some["correct"].to_numpy(int)
            found = row_of(tables, "metrics", shift=shift, method=method)
            assert found["error_auroc"] == pytest.approx(roc_auc_score(wrong, some[method]))
            assert found["error_auroc_low"] < found["error_auroc"] < found["error_auroc_high"]
            assert found["eaurc"] == pytest.approx(dubio.eaurc(some[method], wrong))


def test_accuracy_and_calibration_are_those_of_scikit_learn(tables):
    assert list(tables["accuracy"]["split"]) == ["reference", "test", HOSTILE]
    found, probabilities = row_of(tables, "accuracy", split="test"), probabilities_of(TEST)
    accuracy = accuracy_score(TEST["label"], TEST["prediction"])
    briers = [
        brier_score_loss(TEST["label"] == name, p) for name, p in zip(NAMES, probabilities.T, strict=True)
    ]
    assert found["accuracy"] == pytest.approx(accuracy)
    assert found["accuracy_std"] == pytest.approx((accuracy * (1 - accuracy) / len(TEST)) ** 0.5, rel=0.1)
    exact = binomtest(TEST["correct"].sum(), len(TEST)).proportion_ci()
    assert list(found[["accuracy_low", "accuracy_high"]]) == pytest.approx(exact)
    assert found["brier"] == pytest.approx(sum(briers))

    right, sure = calibration_curve(TEST["correct"].astype(int), probabilities.max(1), n_bins=15)
    bins = tables["reliability"].query("split == 'test' and cases > 0")
    assert bins["cases"].sum() == len(TEST)
    assert list(bins["accuracy"]) == pytest.approx(right)
    assert list(bins["confidence"]) == pytest.approx(sure)
    assert found["calibration_error"] == pytest.approx(np.average(abs(right - sure), weights=bins["cases"]))


def test_the_page_and_the_tables_speak_of_a_classifier(tables, folder):
    names = ["metrics", "ranks", "comparisons", "flags", "accuracy", "reliability", "roc", "risk_coverage"]
    names += ["cases"]
    assert list(tables) == names
    assert {file.stem for file in folder.glob("*.csv")} == set(names)
    page = (folder / "evaluation.html").read_text("utf-8")
    assert HOSTILE not in page
    assert not [word for word in ("Dice", "mixture", "mask", "the aggregation paper") if word in page]
    assert page.count("<circle") == (tables["reliability"]["cases"] > 0).sum()
    assert page.count("<title>ideal</title>") == 2


def test_worked_by_hand():
    """The last case has no label, and the one before it is of no class."""
    sure = np.array([0.9, 0.9, 0.7, 0.55, 0.99])
    two = {"classes": NAMES[:2], "cases": list("abcde"), "labels": ["cat", "cat", "dog", "yak", ""]}
    test = classifier_table(probabilities=np.stack([sure, 1 - sure], axis=1), **two)
    tables = dubio.evaluate(reference=table(40, names=NAMES[:2], logits=False, embeddings=False), test=test)

    found = row_of(tables, "accuracy", split="test")
    assert list(found[["cases", "labelled", "errors", "outside_classes"]]) == [5, 4, 2, 1]
    assert found["accuracy"] == 0.5
    assert found["brier"] == pytest.approx((0.02 + 0.02 + 0.98 + (0.55**2 + 0.45**2 + 1)) / 4)
    assert found["calibration_error"] == pytest.approx((0.1 + 0.1 + 0.7 + 0.55) / 4)

    found = row_of(tables, "metrics", method="max_softmax_loss")
    assert list(found[["error_auroc", "error_auroc_low", "eaurc"]]) == pytest.approx([1, 1, 0])
    assert found["aurc"] == pytest.approx((0 + 0 + 1 / 6 + 5 / 12) / 4)
    ideal = tables["risk_coverage"].query("method == 'ideal'")
    assert list(ideal["risk"]) == pytest.approx([0, 0, 0, 1 / 3, 1 / 2])
    said = " ".join(answer(tables))
    for words in "only 4 of 5 cases have a label", "1 of 4 labels are none of", "only 2 errors":
        assert words in said


@pytest.mark.parametrize(("labels", "word"), [(TEST["prediction"], "no"), ("yak", "every")])
@pytest.mark.filterwarnings("ignore:.*classes")
def test_no_order_is_judged_without_both_right_and_wrong(labels, word):
    tables = dubio.evaluate(reference=REFERENCE, test=TEST.assign(label=labels, correct=int(word == "no")))
    assert not {"metrics", "ranks", "risk_coverage"} & set(tables)
    found = row_of(tables, "accuracy", split="test")
    assert found["accuracy"] == (word == "no")
    assert found["accuracy_high"] - found["accuracy_low"] == pytest.approx(1 - 0.025 ** (1 / len(TEST)))
    assert f"test: {word} labelled prediction is wrong" in answer(tables)[-1]
    assert f"{word} labelled prediction is wrong" in evaluation_page(tables)


def test_a_setting_is_compared_on_what_all_its_cases_have(tables):
    bare = table(80, seed=2, logits=False, embeddings=False)
    with pytest.warns(DubioWarning, match="bare: not every case has energy and embedding"):
        found = dubio.evaluate(reference=REFERENCE, test=TEST, ood={"bare": bare, "other": OTHER})
    rows = found["metrics"].query("shift == 'bare'").set_index("method")
    assert list(rows.index) == METHODS[:5]
    assert set(found["ranks"]["method"]) == set(METHODS[:5])
    assert answer(found)[-1].startswith("Compared without energy and embedding, which")

    both = pd.concat([TEST.drop(columns=["energy", *embedding_columns(TEST)]), bare], ignore_index=True)
    novelty = dubio.Monitor.fit(REFERENCE).check(both)["novelty"]
    assert rows["auroc"]["novelty"] == pytest.approx(roc_auc_score(both.index >= len(TEST), novelty))
    whole = [each["metrics"].query("shift == 'other'").reset_index(drop=True) for each in (found, tables)]
    assert_frame_equal(*whole)


def test_a_users_own_score_alone_does_not_let_the_labels_in():
    reference, test = (each.assign(own=each["entropy"]) for each in (REFERENCE, TEST))
    tables = dubio.evaluate(reference=reference, test=test, scores="own")
    assert list(tables["metrics"]["method"]) == ["novelty", "priority", "own", SCORES[0], "gmm_all"]
    unlabelled = dubio.review(test.drop(columns=["label", "correct"]), reference=reference, scores="own")
    novelty = tables["cases"].query("split == 'test'")["novelty"]
    assert list(novelty) == pytest.approx(list(unlabelled.sort_values("case")["novelty"]))


def test_test_cases_from_the_reference_are_noticed_under_any_name():
    with pytest.warns(DubioWarning, match="30 test cases are also in the reference"):
        dubio.evaluate(reference=REFERENCE, test=REFERENCE[:30].assign(case=lambda rows: "x" + rows["case"]))


def test_no_labels_and_no_shift_are_refused():
    with refused("nothing to evaluate against. Give shifted cases with --ood, or labels"):
        dubio.evaluate(reference=REFERENCE, test=table(20, seed=1, labels=False))


def test_a_suite_of_files_from_the_command_line(tmp_path, cli):
    for seed, name in enumerate(["reference", "test", "again"]):
        saved(tmp_path / f"{name}.npz", 60, seed=seed, name="case")
    broken = table(30, seed=4).assign(status=["invalid"] + ["ok"] * 29, note="lost")
    write_table(
        pd.concat([REFERENCE.assign(split="reference"), broken.assign(split="test")]), tmp_path / "all.csv"
    )
    (tmp_path / "suite.toml").write_text(
        '[datasets.a]\nreference = "reference.npz"\ntest = "test.npz"\ngradual = ["test.npz", "again.npz"]\n'
        '[datasets.b]\ntable = "all.csv"\n'
    )
    result = cli("evaluate", tmp_path / "suite.toml", "-o", tmp_path / "out")
    assert result.code == 3
    assert "over 2 settings" in result.out
    assert "b · test: accuracy" in result.out
    assert list(pd.read_csv(tmp_path / "out" / "invalid.csv")["case"]) == ["case_0000"]
    assert list(pd.read_csv(tmp_path / "out" / "gradual.csv")["method"]) == METHODS


@pytest.mark.filterwarnings("ignore:.*not seem to belong")
def test_classifiers_and_segmenters_in_one_suite_are_ranked_apart(tmp_path, cli):
    masks = [of_segmenters.table(20, seed, scores=["bca"], dice=True) for seed in (0, 1)]
    for name, (reference, test) in {"photos": (REFERENCE, TEST), "masks": masks}.items():
        write_table(
            pd.concat([reference.assign(split="reference"), test.assign(split="test")]),
            tmp_path / f"{name}.csv",
        )
    suite, out = tmp_path / "suite.toml", tmp_path / "out"
    suite.write_text('datasets.a.table = "photos.csv"\ndatasets.b.table = "masks.csv"')
    assert "Of the classifiers (a), ranked by themselves" in cli("evaluate", suite, "-o", out).out
    ranks, metrics = (pd.read_csv(out / f"{name}.csv") for name in ("ranks", "metrics"))
    means = ranks.query("metric == 'eaurc' and method == 'priority'").set_index("models")["mean"]
    own = metrics.query("method == 'priority'").set_index("dataset")["eaurc"]
    assert means.to_dict() == pytest.approx({"classifiers": own["a"], "segmenters": own["b"]})
    assert 'href="evaluation-classifiers.html"' in (out / "evaluation.html").read_text("utf-8")
    assert "Brier" in (out / "evaluation-classifiers.html").read_text("utf-8")
    dubio.evaluate(reference=REFERENCE, test=TEST[:30], output=out)
    assert [page.name for page in out.glob("*.html")] == ["evaluation.html"]


def test_the_tables_of_dubio_predict_give_what_they_gave_in_the_first_release():
    reference, test, other = (predicted(each[:40]) for each in (REFERENCE, TEST, OTHER))
    tables = dubio.evaluate(reference=reference, test=test, ood=other)
    assert {"ablations", "scalings", "shapley", "histograms"} <= set(tables)
    assert "dice_average" in tables["metrics"] and tables["cases"]["dice"].isna().all()
    mixture = dubio.Monitor.fit(reference, method="gmm")
    assert mixture.scores == ("predictive", "aleatoric", "epistemic")
    found = tables["cases"].query("split == 'test'")["gmm_all"]
    assert list(found) == pytest.approx(list(mixture.check(test)["novelty"]))
    assert "this classifier" in evaluation_page(tables)


@pytest.mark.parametrize("choice", [{"scores": "energy"}, {"evidence": "embedding"}])
def test_the_baseline_stands_beside_any_choice(tables, choice):
    found = dubio.evaluate(reference=REFERENCE, test=TEST, ood={"other": OTHER}, **choice)
    for shift, metric in ("none", "error_auroc"), ("other", "auroc"):
        ours, usual = (row_of(each, "metrics", shift=shift, method=SCORES[0]) for each in (found, tables))
        assert ours[metric] == pytest.approx(usual[metric])
    assert " ".join(answer(found)).count("max softmax has AUROC") == 2
    novelty = dubio.review(TEST, reference=REFERENCE, **choice).sort_values("case")["novelty"]
    assert list(found["cases"].query("split == 'test'")["novelty"]) == pytest.approx(list(novelty))


def test_a_shift_goes_without_another_data_sets_labels(tmp_path):
    files = {name: saved(tmp_path / f"{name}.npz", 40, seed=len(name)) for name in ("reference", "test")}
    other = tmp_path / "other.npz"
    np.savez(other, **outputs(30, seed=3, unfamiliar=True), labels=["apple", "pear"] * 15)
    with pytest.warns(DubioWarning, match="other: its labels cannot be matched"):
        tables = dubio.evaluate(**files, ood=other)
    assert list(tables["accuracy"]["split"]) == ["reference", "test"]
    assert row_of(tables, "metrics", shift="other", method="novelty")["auroc"] > 0.7
    with refused("its labels are names"):
        dubio.evaluate(reference=files["reference"], test=other)


def test_the_figures_on_cifar(data):
    files = {name: data / "classification" / "outputs" / f"{name}.npz" for name in ("reference", "test")}
    tables = dubio.evaluate(**files, ood=files["test"].with_name("ood_cifar100.npz"))
    found = tables["metrics"].groupby("method")[["auroc", "error_auroc"]].max().round(3)
    expected = [[0.793, 0.858], [0.810, 0.845], [0.808, 0.799]]
    assert found.loc[["max_softmax_loss", "entropy", "energy"]].to_numpy().tolist() == expected
    assert row_of(tables, "accuracy", split="test")["accuracy"] == 0.823
