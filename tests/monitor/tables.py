"""Score tables for the tests."""

import numpy as np
import pandas as pd
import pytest

SCORES = ["avg", "aqa_0.9", "bca", "qfr", "mor", "eds"]
#: For references with wild cases, or so many references that one has such a case by chance.
may_name_suspects = pytest.mark.filterwarnings("ignore:.*seem to belong with the rest")


def table(size, seed=0, *, scores=SCORES, dice=False, **shifts):
    """Correlated scores near 0.4, with deviations of 0.05. A keyword moves one by so many deviations."""
    rng = np.random.default_rng(seed)
    z = 0.8 * rng.normal(size=(size, 1)) + 0.6 * rng.normal(size=(size, len(scores)))
    frame = pd.DataFrame(0.4 + 0.05 * (z + [shifts.get(name, 0) for name in scores]), columns=scores)
    frame.insert(0, "case", [f"case_{seed}_{number:03}" for number in range(size)])
    if dice:
        frame["dice"] = np.clip(1.2 - frame["bca"] + rng.normal(0, 0.02, size), 0, 1)
    return frame
