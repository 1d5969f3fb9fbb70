"""Which methods are better than which, over all settings.

`p_bootstrap` is a normal approximation to the paired resamples, which hold the reference and its monitors
fixed. `p_wilcoxon` is by signed ranks over the settings, and takes five to reach 0.05. The columns that end
in `_holm` are corrected over all ordered pairs of methods.
"""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dubio.evaluation.bootstrap import SIGNS, summary
from dubio.monitor.rank_tests import holm, midranks

#: Up to this many pairs, Wilcoxon's test goes through every choice of signs.
_EXACT = 13


def compare(metric: str, settings: Sequence[Mapping[str, np.ndarray]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Means, the best first, and tests of each method against each other one. Only those in every setting.

    A setting gives each method's value on the cases themselves, then on each resample.
    """
    methods = [name for name in settings[0] if all(name in setting for setting in settings)]
    values = np.array([[setting[name] for setting in settings] for name in methods])
    # Rounding keeps equal results that were summed in different orders tied.
    merit = SIGNS[metric] * values.round(12)
    mean_ranks = pd.DataFrame(merit[..., 0]).rank(ascending=False).mean(axis=1)
    ranks = pd.DataFrame(
        {"metric": metric, "method": name, "mean_rank": rank, **summary("mean", each.mean(axis=0))}
        for name, rank, each in zip(methods, mean_ranks, values, strict=True)
    ).assign(settings=len(settings))

    rows = []
    for first, second in itertools.combinations(range(len(methods)), 2):
        gains = (merit[first] - merit[second]).round(12)
        by_setting, by_resample = wilcoxon(gains[:, 0]), wilcoxon(gains[:, 1:].ravel())
        for side, (one, other) in enumerate([(first, second), (second, first)]):
            gain = summary("gain", (-1) ** side * gains.mean(axis=0))
            rows.append(
                {"metric": metric, "method": methods[one], "other": methods[other], **gain}
                | {"p_bootstrap": _above_zero(gain["gain"], gain["gain_std"])}
                | {"p_wilcoxon": by_setting[side], "p_wilcoxon_resamples": by_resample[side]}
            )
    pairs = pd.DataFrame(rows)
    for test in ("p_bootstrap", "p_wilcoxon"):
        pairs.insert(list(pairs).index(test) + 1, f"{test}_holm", holm(pairs[test].to_numpy()))
    # The pairs test differences of these means, so no method is ahead of the first.
    order = np.lexsort((mean_ranks, -merit[..., 0].mean(axis=1).round(12)))
    return ranks.iloc[order].reset_index(drop=True), pairs


def _above_zero(value: float, deviation: float) -> float:
    """A one-sided p-value from the normal law. Counting 500 resamples could never pass Holm's correction."""
    if deviation < 1e-12:
        return 0.0 if value > 1e-12 else 1.0
    return math.erfc(value / deviation / math.sqrt(2)) / 2


def wilcoxon(differences: np.ndarray) -> tuple[float, float]:
    """One-sided signed-rank p-values that the differences lie above zero, and below. Zeros are dropped.

    SciPy's test gives the same, but is too slow with ties for hundreds of pairs of methods.
    """
    differences = differences[differences != 0]
    ranks = midranks(np.abs(differences))
    observed = float(np.sign(differences) @ ranks)
    if len(ranks) > _EXACT:
        deviation = math.sqrt(ranks @ ranks)
        return _above_zero(observed, deviation), _above_zero(-observed, deviation)
    sums = np.zeros(1)
    for rank in ranks:
        sums = np.concatenate([sums + rank, sums - rank])
    return float((sums >= observed).mean()), float((sums <= observed).mean())
