import itertools
import math

import numpy as np
import pandas as pd
import pytest

from dubio import Monitor
from tests.monitor.tables import SCORES, table


def novelty_of(monitor):
    return lambda values: monitor.check(pd.DataFrame(values, columns=monitor.scores))["novelty"].to_numpy()


def enumerated(novelty, case, background):
    """Shapley's definition: every coalition, with the scores it lacks taken from each background case."""
    width = len(case)
    coalitions = list(itertools.product([False, True], repeat=width))
    mixed = np.where(np.array(coalitions)[:, None], case, background).reshape(-1, width)
    worth = dict(zip(coalitions, novelty(mixed).reshape(len(coalitions), -1).mean(axis=1), strict=True))
    shapley = np.zeros(width)
    for without, j in itertools.product(coalitions, range(width)):
        if not without[j]:
            gain = worth[*without[:j], True, *without[j + 1 :]] - worth[without]
            shapley[j] += gain / width / math.comb(width - 1, sum(without))
    return shapley


@pytest.mark.parametrize(
    ("options", "width", "tolerance"),
    [({}, 6, 1e-9), ({"method": "gmm"}, 4, 1e-6), ({"method": "gmm"}, 6, 0.05)],
)
def test_shapley_values_equal_enumeration(options, width, tolerance):
    # A mixture's background is its whole reference when that has at most sixteen cases.
    scores = SCORES[:width]
    reference, case = table(16, scores=scores), table(1, 1, scores=scores, bca=4, avg=-3)
    monitor = Monitor.fit(reference, **options)
    with pytest.warns(UserWarning, match="needs 19"):
        exact = enumerated(novelty_of(monitor), case[scores].to_numpy()[0], reference[scores].to_numpy())
    np.testing.assert_allclose(monitor.explain(case).iloc[0], exact, atol=tolerance * np.abs(exact).max())


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")
def test_shapley_values_equal_those_of_shap():
    shap = pytest.importorskip("shap")
    reference, new = table(20), table(2, 1, eds=4)
    monitor = Monitor.fit(reference)
    explainer = shap.KernelExplainer(novelty_of(monitor), reference[SCORES].to_numpy())
    theirs = explainer.shap_values(new[SCORES].to_numpy(), l1_reg=False, silent=True)
    np.testing.assert_allclose(monitor.explain(new), theirs, atol=1e-8)
    assert monitor.baseline == pytest.approx(explainer.expected_value)


@pytest.mark.parametrize("options", [{}, {"scaling": "beta"}, {"method": "gmm"}], ids=str)
def test_shapley_values_sum_to_the_difference_from_the_baseline(options):
    monitor, new = Monitor.fit(table(40), **options), table(10, 1, mor=3)
    np.testing.assert_allclose(
        monitor.explain(new).sum(axis=1) + monitor.baseline, monitor.check(new)["novelty"]
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, "like the reference cases"),
        ({"eds": 0.8}, "uncertainty lies along edges far more than in the reference"),
        ({"mor": 0.05}, "uncertainty is far less clustered than in the reference"),
        (
            {"eds": 0.8, "mor": 0.1},
            "uncertainty lies along edges far more, and uncertainty is far less clustered, "
            "than in the reference",
        ),
        ({"epistemic_avg": 0.9}, "mean epistemic uncertainty is far higher than in the reference"),
    ],
)
@pytest.mark.parametrize("method", ["default", "gmm"])
def test_reasons_name_what_changed(changes, reason, method):
    scores = ["bca", "mor", "eds", "epistemic_avg"]
    case = pd.DataFrame([dict.fromkeys(scores, 0.4) | changes])
    assert Monitor.fit(table(100, scores=scores), method=method).check(case)["reason"][0] == reason


def test_a_case_that_is_odd_only_in_combination_is_not_called_extreme():
    reference = table(100, scores=["mor"])
    monitor = Monitor.fit(reference.assign(eds=reference["mor"], ent=reference["mor"]))
    reason = monitor.check(pd.DataFrame({"mor": [0.37], "eds": [0.455], "ent": [0.37]}))["reason"][0]
    assert reason == "uncertainty lies along edges more than the case's other scores would suggest"


def test_an_ordinary_case_of_high_priority_says_why():
    case = pd.DataFrame([dict.fromkeys(SCORES, 0.45) | {"qfr": 0.5, "bca": 0.42, "aqa_0.9": 0.42}])
    reason = Monitor.fit(table(200)).check(case)["reason"][0]
    assert reason == "not unusual as a whole, but the model is less sure than on 86% of the reference"
