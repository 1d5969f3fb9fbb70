"""The sentences that open an evaluation."""

import numpy as np
import pytest

from dubio.evaluation.comparison import compare
from dubio.evaluation.findings import findings


def tables_of(metric, by_setting):
    """Each resample moves a method's value by its own small noise."""
    rng = np.random.default_rng(0)
    settings = [
        {name: values[place] + np.append(0, rng.normal(0, 0.002, 200)) for name, values in by_setting.items()}
        for place in range(3)
    ]
    return dict(zip(("ranks", "comparisons"), compare(metric, settings), strict=True))


@pytest.mark.parametrize(("metric", "mean"), [("auroc", "AUROC 0.900"), ("eaurc", "E-AURC 0.1000")])
def test_two_narrow_wins_do_not_outweigh_a_clear_loss(metric, mean):
    aurocs = {"priority": [0.91, 0.91, 0.6], "bca": [0.9, 0.9, 0.9], "mine": [0.901, 0.899, 0.899]}
    tables = tables_of(
        metric, aurocs if metric == "auroc" else {k: 1 - np.array(v) for k, v in aurocs.items()}
    )
    assert list(tables["ranks"]["method"]) == ["bca", "mine", "priority"]
    assert tables["ranks"]["mean_rank"].idxmin() == 2
    assert findings(tables)[0].endswith(
        f": the mean uncertainty of the predicted classes (bca), with mean {mean} over 3 settings. "
        "It is not clearly ahead of your own score (mine)."
    )
