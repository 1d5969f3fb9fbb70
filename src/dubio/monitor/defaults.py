"""The default monitor's one setting for all data. benchmarks/monitors.py compares it with its rivals.

A saved monitor holds its own copy of each of these, so changing them never changes a saved monitor's results.
"""

from collections.abc import Sequence

import numpy as np

from dubio.table.columns import EPISTEMIC_PREFIX

#: The share of each score's variance that is added to the covariance's diagonal.
SHRINKAGE = 0.1

#: Mild shifts mostly raise uncertainty, so a rise in these scores counts extra towards novelty.
RISING, RISE_WEIGHT = ("bca", "aqa_0.9"), 8.0

#: Scores that rise as the model grows less sure of its own mask.
DOUBT = ("bca", "qfr", "soft_dice_loss", "pairwise_dice_loss")
#: What stands in for them in a table made without labels, or a classifier's.
DOUBT_WITHOUT_LABELS = ("aqa_0.9", "plm_10", "avg", "predictive")

#: Novelty adds to priority above this quantile of the reference's, at this rate for each factor of e.
GATE, RATE = 0.5, 4.0


def doubt_scores(scores: Sequence[str]) -> list[int]:
    """The places of the scores that say how unsure the model is, if there are any."""
    for names in (DOUBT, DOUBT_WITHOUT_LABELS):
        if places := [place for place, score in enumerate(scores) if score in names]:
            return places
    return []


def rise(scores: Sequence[str]) -> np.ndarray:
    """For each score, the extra weight that a rise in it has in novelty."""
    return np.array([RISE_WEIGHT * (score.removeprefix(EPISTEMIC_PREFIX) in RISING) for score in scores])
