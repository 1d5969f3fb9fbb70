"""The classifier's monitor, through `dubio.Monitor`."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import dubio
from dubio import DubioWarning, Monitor
from dubio.monitor.classifier import fitting, geometry, memory
from dubio.monitor.classifier.sentences import Lead
from dubio.table.classifier import embedding_columns, embeddings_of, predictions_of, probability_columns
from dubio.table.classifier_rows import classifier_table
from dubio.workflows.monitor import fitted_of
from tests.classifiers import made_up
from tests.refusals import refused

STORED = Path(__file__).parent.parent / "data" / "monitor-v2"
NUMBERS = ["priority", "novelty", "p_value"]


@pytest.fixture(scope="module")
def reference():
    return made_up.table(300, seed=1, name="known")


@pytest.fixture(scope="module")
def new():
    return made_up.table(300, seed=2)


@pytest.fixture(scope="module")
def others():
    return made_up.table(100, seed=3, name="other", unfamiliar=True)


@pytest.fixture(scope="module")
def monitor(reference):
    return Monitor.fit(reference)


def table_of(logits, embeddings=None, **more):
    cases = [f"case_{row}" for row in range(len(logits))]
    return classifier_table(cases=cases, logits=logits, embeddings=embeddings, **more)


def bare(table):
    return table.drop(columns=embedding_columns(table))


def auroc(familiar, unfamiliar):
    return roc_auc_score([0] * len(familiar) + [1] * len(unfamiliar), np.r_[familiar, unfamiliar])


@pytest.mark.parametrize(("count", "width"), [(200, 16), (30, 120)])
def test_distances_are_those_of_their_definitions(count, width, monkeypatch):
    monkeypatch.setattr(geometry, "_BLOCK", 2000)
    known, new = (made_up.table(count, names=("a", "b"), seed=seed, width=width) for seed in (1, 2))
    checked = Monitor.fit(known).check(new)
    theirs, ours = normalize(embeddings_of(known)), normalize(embeddings_of(new))
    classes = predictions_of(known)
    distances = np.where(predictions_of(new)[:, None] == classes, cdist(ours, theirs), np.inf)
    assert checked["neighbour_distance"].to_numpy() == pytest.approx(np.sort(distances)[:, :5].mean(1), 1e-3)
    means = np.array([theirs[classes == each].mean(0) for each in (0, 1)])
    covariance = np.cov((theirs - means[classes]).T, bias=True) + 0.1 * theirs.var(0).mean() * np.eye(width)
    expected = cdist(ours, means, "mahalanobis", VI=np.linalg.inv(covariance)).min(1)
    assert checked["class_distance"].to_numpy() == pytest.approx(expected, 1e-3)


def test_the_nearest_others_fill_up_a_rare_class():
    angles = np.radians([60, 60, 60, 90, 90, 180])
    kept = memory.memory_of(np.c_[np.cos(angles), np.sin(angles)], np.array([0, 0, 0, 0, 0, 1]))
    found = kept.distances(np.array([[3.0, 0], [3, 0]]), np.array([1, 2]))["neighbour_distance"]
    assert found == pytest.approx([(2 + 3 + 2**0.5) / 5, (3 + 2 * 2**0.5) / 5], 1e-3)


def test_it_finds_unfamiliar_cases_and_errors(monitor, new, others):
    ours, theirs = monitor.check(new), monitor.check(others)
    assert auroc(ours["novelty"], theirs["novelty"]) > auroc(new["entropy"], others["entropy"]) + 0.05
    assert roc_auc_score(new["correct"] == 0, ours["priority"]) > 0.8
    assert monitor.drift(theirs).drifted and not monitor.drift(ours).drifted
    assert theirs["reason"][theirs["flagged"]].str.contains("far from the|unusual for every").mean() > 0.8


def test_a_far_case_comes_early_however_sure_the_model_is(monitor, new):
    far = made_up.outputs(1)
    far["embeddings"][0] = -embeddings_of(new)[predictions_of(new) == 0].mean(0)
    sure = table_of(np.array([[9.0, 0, 0, 0]]), far["embeddings"], classes=made_up.NAMES)
    checked = monitor.check(sure).iloc[0]
    assert checked["flagged"] and checked["priority"] > monitor.check(new)["priority"].median()
    assert checked["reason"].endswith("reference cases predicted as cat; the model is sure of cat (over 99%)")


@pytest.mark.parametrize("score", ["entropy", "energy", "margin_loss"])
def test_chosen_scores_count_on_one_side(reference, new, score):
    monitor = Monitor.fit(reference, scores=[score])
    checked = monitor.check(new)
    assert monitor.scores == (score,)
    assert checked["novelty"].rank().equals(new[score].rank()) and checked["priority"].is_unique
    as_high = (reference[score].to_numpy() >= new[score].to_numpy()[:, None]).sum(1)
    assert checked["p_value"].to_numpy() == pytest.approx((1 + as_high) / 301)


def test_other_choices_keep_the_monitors_of_before(reference, new, caplog):
    assert str(Monitor.fit(reference[:40], method="gmm")).startswith("gmm monitor")
    with caplog.at_level(logging.INFO, "dubio"):
        monitor = Monitor.fit(reference.assign(mine=np.arange(300.0)), scores="entropy,mine")
    assert "both sides" in caplog.text and monitor.check(new.assign(mine=-900.0))["flagged"].all()
    with refused("--evidence map,embedding"):
        Monitor.fit(reference, scores="entropy,class_distance")
    with refused("no shape evidence"):
        Monitor.fit(reference, evidence="map,shape")


def test_epistemic_counts_on_one_side_whatever_its_scale(reference, new):
    generator = np.random.default_rng(0)
    known = generator.normal(-40, 3, 300)
    known[0] = 1e9
    monitor = Monitor.fit(bare(reference).assign(epistemic=known))
    high, low = (monitor.check(bare(new).assign(epistemic=value)) for value in (500, -500))
    assert high["flagged"].all() and not low["flagged"].any()
    assert high["reason"].str.contains("high epistemic").all()


def test_a_heads_uncertainties_are_read_as_in_the_first_release(reference, new, others):
    heads, table = (
        ["predictive", "aleatoric", "epistemic"],
        made_up.predicted(pd.concat([new, others]).reset_index()),
    )
    monitor = Monitor.fit(made_up.predicted(reference))
    assert set(heads) <= set(monitor.reference_range.index) & set(monitor.explain(table))
    alone = monitor.check(table[heads])
    assert alone["flagged"][:300].mean() < 0.1 < alone["flagged"][300:].mean()
    assert alone["reason"].str.len().all() and monitor.drift(alone[300:]).drifted
    assert "expected_dice" in Monitor.fit(reference[:40].assign(dice=reference["correct"])).check(new[:3])


def test_priority_keeps_the_order_of_a_forests_votes():
    def votes(shares):
        names = [f"case_{row}" for row in range(len(shares))]
        return classifier_table(cases=names, probabilities=np.c_[np.array(shares), 1 - np.array(shares)])

    monitor = Monitor.fit(votes([1.0] * 20 + [0.8, 0.6] * 5))
    assert (np.diff(monitor.check(votes([1.0, 0.9, 0.8, 0.7]))["priority"]) > 0).all()


@pytest.mark.parametrize("size", [20, 60])
def test_false_alarms_keep_their_rate(size):
    batch, pool = made_up.table(300, seed=0), made_up.table(size * 25, seed=size)
    rates = [Monitor.fit(pool[draw::25]).check(batch)["flagged"].mean() for draw in range(25)]
    assert 0.025 < np.mean(rates) < 0.07


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_copies_and_groups_are_held_out_together(new, jitter):
    made = made_up.outputs(60, seed=4)
    embeddings = np.repeat(made["embeddings"], 6, 0) + jitter * np.random.default_rng(0).normal(
        size=(360, 16)
    )
    table = table_of(np.repeat(made["logits"], 6, 0), embeddings, classes=made_up.NAMES)
    monitor = Monitor.fit(table, groups=np.arange(360) // 6 if jitter else None)
    assert "in 60 groups" in str(monitor) and monitor.check(new)["flagged"].mean() < 0.12
    if jitter:
        assert Monitor.fit(table).check(new)["flagged"].mean() > 0.5


def test_a_case_is_judged_on_what_both_have(monitor, reference, new, caplog):
    mixed = new.copy()
    mixed.loc[:99, embedding_columns(new)] = np.nan
    with caplog.at_level(logging.INFO, "dubio"):
        checked, plain = monitor.check(mixed), Monitor.fit(bare(reference)).check(new)
    assert "without embeddings for 100 cases" in caplog.text and "monitor has no embeddings" in caplog.text
    pd.testing.assert_frame_equal(checked[NUMBERS][:100], plain[NUMBERS][:100])
    pd.testing.assert_frame_equal(checked[100:], monitor.check(new[100:]))
    assert checked["p_value_map"].equals(plain["p_value"]) and not monitor.drift(checked).drifted
    alone = Monitor.fit(reference, evidence="embedding")
    assert alone.check(new)["p_value"].equals(monitor.check(new)["p_value_embedding"])
    with refused("reads only embeddings"):
        alone.check(bare(new))
    without_logits = made_up.table(300, seed=2, logits=False)
    assert monitor.check(without_logits)["p_value"].equals(monitor.check(new)["p_value"])


def test_order_and_labels_change_nothing(monitor, reference, new):
    expected = monitor.check(new, risk=0.1)
    columns = [name for name in new if name not in probability_columns(new)] + probability_columns(new)[::-1]
    changed = new[columns].assign(label="cat", correct=0)
    pd.testing.assert_frame_equal(Monitor.fit(reference[::-1]).check(changed, risk=0.1), expected)
    unlabelled = Monitor.fit(reference.drop(columns=["label", "correct"]))
    pd.testing.assert_frame_equal(unlabelled.check(new), expected.drop(columns="decision"))


def test_another_model_is_refused(monitor, new):
    with refused("have 3 classes, and the reference's have 4"):
        monitor.check(made_up.table(5, names=("cat", "dog", "fox")))
    with refused("classes yak, where the reference's have owl.*--names"):
        monitor.check(made_up.table(5, names=("cat", "dog", "fox", "yak")))
    with refused("have 8 numbers each.*--evidence map"):
        monitor.check(made_up.table(5, width=8))
    with refused("fitted on a classifier's outputs"):
        monitor.check(pd.DataFrame({"case": ["a"], "avg": [0.1]}))


def test_invalid_cases_are_passed_over(reference):
    made = made_up.outputs(30)
    made["logits"][0] = np.nan
    table = table_of(made["logits"], made["embeddings"], classes=made_up.NAMES)
    monitor = Monitor.fit(table)
    checked = monitor.check(table)
    assert monitor.size == 29 and checked[NUMBERS].isna().sum().eq(1).all() and "NaN" in checked["reason"][0]
    assert monitor.check(table[:1])["priority"].isna().all() and monitor.check(table[:0]).empty
    assert monitor.explain(table).iloc[0].isna().all()


def test_explanations_sum_to_novelty(monitor, others):
    explained = monitor.explain(others)
    assert tuple(explained) == monitor.scores == tuple(monitor.reference_range.index)
    assert explained.sum(axis=1).to_numpy() == pytest.approx(
        monitor.check(others)["novelty"] - monitor.baseline
    )


def odd_outputs(kind, seed):
    generator = np.random.default_rng(seed)
    logits, embeddings = generator.normal(size=(60, 1000 if kind == "many" else 3)), generator.random((60, 5))
    if kind == "saturated":
        logits *= 1e4
    if kind == "one class":
        logits[:, 0] += 20
    if kind == "some zero":
        embeddings[::3] = 0
    if kind == "one number":
        embeddings = embeddings[:, :1]
    return table_of(logits, embeddings)


@pytest.mark.parametrize("kind", ["many", "saturated", "one class", "some zero", "one number"])
def test_odd_outputs_are_judged(kind):
    checked = Monitor.fit(odd_outputs(kind, 0)).check(odd_outputs(kind, 1))
    assert np.isfinite(checked[NUMBERS]).all(axis=None) and checked["flagged"].mean() < 0.2


def test_a_class_that_the_reference_never_predicts_is_named(reference, new):
    checked = Monitor.fit(reference[reference["prediction"] != "owl"]).check(new)
    reasons = checked["reason"][checked["flagged"] & (new["prediction"] == "owl")]
    assert len(reasons) and reasons.str.startswith("no reference case was predicted as owl").all()


def test_embeddings_that_are_all_alike_are_left_out():
    with pytest.warns(DubioWarning, match="goes without them"):
        monitor = Monitor.fit(table_of(made_up.outputs(30)["logits"], np.zeros((30, 4))))
    assert monitor.scores == ("max_softmax_loss", "entropy")


def test_a_large_reference_is_sampled(reference, new, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_CASES", 200)
    monkeypatch.setattr(memory, "_MOST_NUMBERS", 120 * 16)
    monitor = Monitor.fit(reference)
    assert monitor.size == 200 and fitted_of(monitor).memory.embeddings.shape == (120, 16)
    assert monitor.check(new)["flagged"].mean() < 0.1


@pytest.mark.parametrize(
    ("most", "next_most", "words"),
    [
        (0.46, 0.41, "torn between cat (46%) and dog (41%)"),
        (0.7, 0.2, "leans to cat (70%) over dog (20%)"),
        (0.3, 0.004, "unsure among several classes, led by cat (30%) and dog (under 1%)"),
        (0.999, 0, "the model is sure of cat (over 99%)"),
    ],
)
def test_words_for_confidence(most, next_most, words):
    assert str(Lead("cat", "dog", most, next_most)) == words


def test_a_saved_monitor_is_the_same_and_names_no_case(monitor, new, tmp_path):
    monitor.save(file := tmp_path / "monitor.json")
    assert "known_" not in file.read_text()
    pd.testing.assert_frame_equal(Monitor.load(file).check(new, risk=0.1), monitor.check(new, risk=0.1))


def test_a_stored_monitor_judges_as_it_did():
    table = pd.read_csv(STORED / "classifier.csv")
    checked = Monitor.load(STORED / "classifier.json").check(table, risk=0.2)
    for name in NUMBERS:
        assert checked[name].to_numpy() == pytest.approx(table[f"gave_{name}"], abs=1e-5)
    assert list(checked["decision"]) == list(table["gave_decision"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored["held_out"]["entropy"].pop(),
        lambda stored: stored["held_out"].pop("rivalry"),
        lambda stored: stored.pop("memory"),
        lambda stored: stored["classes"].pop(),
        lambda stored: stored["outcomes"]["groups"].pop(),
        lambda stored: stored["memory"]["embeddings"].pop(),
        lambda stored: stored["memory"].update(embeddings=["AAA=", "not base64"]),
        lambda stored: stored["memory"].update(embeddings=7),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    stored = json.loads((STORED / "classifier.json").read_text())
    damage(stored)
    (file := tmp_path / "monitor.json").write_text(json.dumps(stored))
    with refused("is damaged"):
        Monitor.load(file)


def test_the_real_outputs_reach_their_targets(data):
    files = data / "classification" / "outputs"
    known, test, other = (
        dubio.score(files / f"{name}.npz") for name in ("reference", "test", "ood_cifar100")
    )
    monitor = Monitor.fit(known)
    checked = monitor.check(test)
    assert auroc(checked["novelty"], monitor.check(other)["novelty"]) >= 0.86
    assert roc_auc_score(test["correct"] == 0, checked["priority"]) >= 0.855
