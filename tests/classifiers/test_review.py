"""A review of a classifier's outputs: the sign-off, doubtful labels, nearest cases and the verdict."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import dubio
from dubio import DubioWarning, Monitor
from dubio.table.classifier import embeddings_of, labels_of, probabilities_of
from tests.classifiers import made_up
from tests.refusals import refused


@pytest.fixture(scope="module")
def reference():
    return made_up.table(300, seed=1, name="known")


@pytest.fixture(scope="module")
def new():
    return made_up.table(200, seed=2)


@pytest.fixture(scope="module")
def others():
    return made_up.table(100, seed=3, name="other", unfamiliar=True)


def unlabelled(table):
    return table.drop(columns=["label", "correct"])


def test_the_sign_off_keeps_its_risk():
    pool, wrong, accepted = made_up.table(7200, seed=5), [], []
    for draw in range(12):
        cases = pool[draw::12]
        is_accepted = Monitor.fit(cases[:300]).check(cases[300:], risk=0.05)["decision"] == "accept"
        wrong.append((cases[300:]["correct"][is_accepted] == 0).sum() / max(is_accepted.sum(), 1))
        accepted.append(is_accepted.mean())
    assert np.mean(wrong) < 0.06 and np.mean(accepted) > 0.5


def test_marks_stand_in_for_labels(reference, new):
    marks = dict(
        zip(reference["case"], np.where(reference["correct"] == 1, "accepted", "rejected"), strict=True)
    )
    expected = Monitor.fit(reference).check(new, risk=0.1)["decision"]
    by_marks = Monitor.fit(unlabelled(reference), marks=marks).check(new, risk=0.1)["decision"]
    assert by_marks.equals(expected) and set(expected) == {"accept", "review"}


def test_cases_without_a_label_count_as_wrong(reference, new):
    partly = reference.assign(correct=reference["correct"].mask(reference.index % 2 == 0))
    with pytest.warns(DubioWarning, match="150 of the 300 reference cases have neither a label nor a mark"):
        assert set(Monitor.fit(partly).check(new, risk=0.1)["decision"]) == {"review"}


def test_drift_voids_the_promise(reference, others):
    with pytest.warns(DubioWarning, match="The promise is void"):
        assert set(dubio.review(others, reference=reference, risk=0.1)["decision"]) == {"review"}


def test_what_cannot_be_signed_off_is_refused(reference, new):
    with refused("--good is a Dice.*Give only --risk 0.05"):
        dubio.review(new, reference=reference, good=0.8)
    with refused("none has a label or a mark"):
        dubio.review(new, reference=unlabelled(reference), risk=0.05)


def test_a_label_that_the_model_rules_out_is_doubted(reference, new):
    row = new["max_softmax_loss"].idxmin()
    wrong = next(name for name in made_up.NAMES if name != new["prediction"][row])
    flipped = new.copy()
    flipped.loc[row, ["label", "correct"]] = wrong, 0
    table = dubio.review(flipped, reference=reference)
    of_label = probabilities_of(table)[np.arange(len(table)), labels_of(table)]
    assert table["truth_doubt"].to_numpy() == pytest.approx(1 - of_label)
    worst = table.loc[table["truth_doubt"].idxmax()]
    assert worst["case"] == new["case"][row]
    assert worst["reason"] == (
        f"its label {wrong} gets under 1% and {worst['prediction']} over 99%, so check the label"
    )
    assert "truth_doubt" not in dubio.review(unlabelled(new), reference=reference)


def test_nearest_cases_are_named_only_by_a_reference(reference, new):
    table = dubio.review(new, reference=reference)
    search = NearestNeighbors(n_neighbors=5, metric="cosine").fit(embeddings_of(reference))
    expected = reference["case"].to_numpy()[search.kneighbors(embeddings_of(table))[1]]
    assert [json.loads(cell) for cell in table["nearest_cases"]] == expected.tolist()
    assert "nearest_cases" not in dubio.review(new, monitor=Monitor.fit(reference))
    pd.testing.assert_frame_equal(dubio.review(table, reference=reference), table)


def test_with_no_reference_the_batch_is_its_own(new, others):
    table = dubio.review(pd.concat([new, others[:10]], ignore_index=True))
    assert table["p_value"].isna().all() and not table["flagged"].any()
    assert roc_auc_score(table["case"].str.startswith("other"), table["novelty"]) > 0.75
    assert not table["reason"].str.contains("reference").any()
    few = dubio.review(new[:8])
    assert few["priority"].equals(few["max_softmax_loss"]) and few["novelty"].isna().all()
    assert dubio.review(new, scores="energy")["energy"].is_monotonic_decreasing


@pytest.mark.parametrize(("evidence", "judged_on"), [("map", "max_softmax_loss entropy"), ("embedding",) * 2])
def test_evidence_chooses_outputs_or_embeddings(reference, new, evidence, judged_on):
    for against in ({"reference": reference}, {"monitor": Monitor.fit(reference)}):
        assert set(dubio.review(new, evidence=evidence, **against)["judged_on"]) == {judged_on}
    assert dubio.review(new, evidence=evidence)["novelty"].notna().all()


def test_the_command_speaks_of_classes(reference, new, others, cli, tmp_path):
    batch = pd.concat([new.assign(site="A"), others.assign(site="B")])
    batch.to_csv(cases := tmp_path / "cases.csv", index=False)
    reference.to_csv(known := tmp_path / "known.csv", index=False)
    options = ["--reference", known, "-o", tmp_path / "out"]
    outcome = cli("review", cases, *options, "--risk", "0.1", "--by", "site", "--fail-on", "drift")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert outcome.code == 4 and summary["accuracy"] == pytest.approx(new["correct"].mean())
    assert summary["sign_off"]["void_for"] == ["site B"] and summary["sign_off"]["accepted"] > 100
    assert "expected to be misclassified" in outcome.out and "of 200 labelled cases" in outcome.out
    said = (outcome.out + outcome.err).replace(str(tmp_path), "").lower()
    assert not any(word in said for word in ("dice", "mask", "structure", "slice"))
    assert "that is a result" in cli("review", cases, *options, "--by", "prediction").err
