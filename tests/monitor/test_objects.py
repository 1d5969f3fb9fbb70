"""The priority and reason of objects, with a reference, its truth, or neither."""

from dataclasses import replace
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks import objects as benchmark
from dubio.monitor.objects import signs as words
from dubio.monitor.objects.model import ORDINARY, SCORES, fit_objects, rank_objects

USUAL = {
    "label": 1,
    "size": 100,
    "uncertainty": 0.2,
    "core_uncertainty": 0.0,
    "fill": 0.96,
    "elongation": 1.3,
    "roughness": 1.0,
    "detached": 0.0,
    "contact": 0.0,
    "border": 0.0,
    "contrast": 2.0,
    "edge": 1.0,
    "variation": 0.4,
    "hollow": -0.3,
    "seam": np.nan,
}


def image_with(others=20, case="a", **first):
    """Equal objects, but for the first."""
    rows = [USUAL | first] + [USUAL] * others
    return pd.DataFrame([{"case": case, "object": number} | row for number, row in enumerate(rows, 1)])


def cells(cases, seed):
    """Smooth ones are wrong, which no sign says."""
    rng = np.random.default_rng(seed)
    table = pd.concat([image_with(case=f"c{case}") for case in range(cases)], ignore_index=True)
    for name in ("size", "uncertainty", "contrast", "roughness"):
        table[name] = table[name] * rng.lognormal(0, 0.2, len(table))
    return table.assign(iou=np.where(table["roughness"] < 0.8, 0.2, 0.9))


def fitted(reference):
    return fit_objects(reference, pd.factorize(reference["case"])[0], 0)


@pytest.fixture(scope="module")
def taught():
    return fitted(cells(20, 0))


def test_the_priority_by_hand():
    priority = rank_objects(image_with(uncertainty=0.3, core_uncertainty=0.3))["priority"]
    poor = -4 + 3 / 10  # of 100 pixels
    unsure = (4 - 2 * 20 / 22) * log((0.3 + 0.1) / (0.1 + 0.1))
    assert priority[0] == pytest.approx(1 - expit(-poor - unsure) * expit(4))
    assert priority[1] == pytest.approx(1 - expit(-poor) * expit(4), abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"size": 200, "fill": 0.85, "elongation": 2.0}, words.MERGED),
        ({"size": 50, "contact": 0.4}, words.FRAGMENT),
        ({"size": 25, "contact": 0.4, "seam": 0.8}, words.SMALL),
        ({"size": 25, "contact": 0.4, "object": np.nan}, words.SMALL),
        ({"size": 12, "border": 0.3}, words.CUT_OFF),
        ({"size": 20}, words.SMALL),
        ({"size": 200}, words.LARGE),
        ({"uncertainty": 0.8, "core_uncertainty": 0.7}, words.UNSURE),
        ({"detached": 0.4}, words.IN_PIECES),
        ({"size": 60, "border": 0.3}, ORDINARY),
    ],
)
def test_reasons(changes, reason):
    objects = image_with(**changes)
    for result in (rank_objects(objects), fitted(image_with()).check(objects)):
        assert result["reason"].tolist() == [reason] + [ORDINARY] * 20
        assert result["priority"].idxmax() == 0


def test_an_object_alone_is_held_against_its_class_and_one_in_a_crowd_against_that():
    monitor = fitted(pd.concat([image_with(), image_with(case="b").assign(label=2, size=15)]))
    assert monitor.check(image_with(0, size=15))["reason"].item() == words.SMALL_ALONE
    assert monitor.check(image_with(0, size=15, label=2))["reason"].item() == ORDINARY
    assert set(monitor.check(image_with(40).assign(size=15))["reason"]) == {ORDINARY}


def test_a_swarm_of_specks_does_not_set_the_norm():
    objects = image_with(5).assign(size=[5000, 3, 3, 3, 3, 3])
    assert rank_objects(objects)["reason"].tolist() == [ORDINARY] + [words.SMALL_ALONE] * 5


def test_truth_teaches_what_no_sign_shows(taught):
    new = cells(10, 1)
    result = taught.check(new)
    assert roc_auc_score(new["iou"] < 0.5, result["priority"]) > 0.95
    assert result["reason"][new["iou"] < 0.5].mode().item() == "like objects that were wrong in the reference"


def test_a_result_depends_on_neither_the_batch_nor_its_truth(taught):
    new = cells(4, 1).sample(frac=1, random_state=0)
    new.loc[new["case"] == "c0", list(SCORES["map"])] = np.nan
    alone = pd.concat([taught.check(own.drop(columns="iou")) for _, own in new.groupby("case")])
    pd.testing.assert_frame_equal(taught.check(new), alone.loc[new.index], check_exact=True)


@pytest.mark.parametrize("kinds", [["image"], ["map"], ["image", "map"]])
def test_it_judges_on_the_kinds_that_both_have(taught, kinds):
    new = cells(10, 1)
    lesser = fitted(benchmark.without(cells(20, 0), *kinds))
    for result in (taught.check(benchmark.without(new, *kinds)), lesser.check(new)):
        assert roc_auc_score(new["iou"] < 0.5, result["priority"]) > 0.95


def test_unknown_classes_bare_sizes_and_empty_tables(taught):
    objects = image_with(size=10).assign(label=7)
    nothing = objects.iloc[:0]
    for monitor in (taught, fitted(nothing), fitted(pd.DataFrame({"case": []}))):
        monitor.try_out()
        for given in (objects, objects[["case", "label", "size"]]):
            result = monitor.check(given)
            assert result["priority"].between(0, 1).all() and result["priority"].idxmax() == 0
        assert monitor.check(nothing).shape == (0, 2)
    assert rank_objects(pd.DataFrame()).shape == (0, 2)


def test_little_truth_or_none_that_is_wrong_changes_nothing():
    reference = cells(20, 0)
    for iou in (reference["iou"][:30], 0.9, 0.1, np.nan):
        assert fitted(reference.assign(iou=iou)).lessons == []


def test_one_large_image_is_enough_to_learn_from():
    assert fitted(cells(20, 0).assign(case="slide")).lessons


def test_parts_that_do_not_fit_are_refused(taught):
    taught.try_out()
    lesson, norms = taught.lessons[-1], taught.norms
    for changes in (
        {"kinds": ["sound"]},
        {"kinds": ["map"]},
        {"norms": replace(norms, labels=[1, 2])},
        {"norms": replace(norms, spreads=-norms.spreads)},
        {"lessons": [replace(lesson, weights=lesson.weights[1:])]},
        {"lessons": [replace(lesson, knots=lesson.knots[:, ::-1])]},
    ):
        with pytest.raises(ValueError, match="object"):
            replace(taught, **changes).try_out()


def test_wrong_nuclei_are_found(data):
    nuclei = data / "segmentation" / "nuclei"
    reference, test = (
        benchmark.objects_in(nuclei / each, benchmark.NUMBERED) for each in ("reference", "test")
    )
    assert (len(test), (test["iou"] < 0.5).sum()) == (3597, 492)
    assert benchmark.auroc(test, test["uncertainty"]) == pytest.approx(0.768, abs=0.001)
    assert benchmark.auroc(test, fitted(reference.drop(columns="iou")).check(test)["priority"]) > 0.87
    assert benchmark.auroc(test, fitted(reference).check(test)["priority"]) > 0.91
